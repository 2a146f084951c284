"""A case with its replies and verdict, as one versioned file that a person can edit."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from attrs import evolve, frozen

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.component import Component
from schedref.conformance.errors import CRASH, InputError
from schedref.conformance.formats import codec, files
from schedref.invariants.text import listing

FORMAT = 1
STEPS_MAX = 100_000
UNSTABLE = "This was seen once, but did not happen again when the same steps were repeated."
_VALUES = re.compile(r"""'[^']*'|"[^"]*"|\S*[/\d]\S*""")

# A law, and one way to break it.
Key = tuple[str, str]


@frozen
class Step:
    """A hand-written step, or one that the target never answered, has no reply."""

    command: Any
    reply: Any = None


@frozen
class Finding:
    """A broken law. Steps count from 1. `log` has the exceptions that the target had met."""

    law: str
    step: int
    expected: str
    actual: str
    kind: str = ""
    log: str = ""

    @property
    def is_crash(self) -> bool:
        return self.kind == CRASH and self.law.endswith(".responds")

    @property
    def key(self) -> Key:
        """Crashes differ by their exception and its function or, with no traceback, their words."""
        if not self.is_crash:
            return self.law, self.kind
        if frames := re.findall(r'^  File ".*", line \d+, in (.*)', self.log, re.MULTILINE):
            return self.law, f"{CRASH}: {self.actual.partition(':')[0]} in {frames[-1]}"
        return self.law, f"{CRASH}: {_VALUES.sub('', self.actual)}"


@frozen(kw_only=True)
class Trace:
    """`loop` is the number of the step at which a liveness counterexample's cycle begins."""

    format: int = FORMAT
    component: str
    title: str = ""
    note: str = ""
    classification: Literal["", "bug", "design limit"] = ""
    defect: str = ""
    target: str = ""
    features: frozenset[str] | None = None
    verdict: Finding | None = None
    blame: tuple[str, ...] = ()
    loop: int | None = None
    config: Any
    steps: tuple[Step, ...]

    @property
    def case(self) -> Case:
        return Case(self.config, tuple(step.command for step in self.steps))

    @property
    def finding(self) -> Finding:
        """The verdict of a trace that must have one."""
        if self.verdict is None:
            raise ValueError("only a trace with a verdict is a counterexample")
        return self.verdict

    @property
    def key(self) -> Key:
        return self.finding.key

    @property
    def is_unstable(self) -> bool:
        return self.note == UNSTABLE


def dumps(trace: Trace) -> str:
    """One line for each step, so that steps are easy to move and delete."""
    messages = registry.component(trace.component).messages
    head = {"format": FORMAT, **codec.encode_briefly(evolve(trace, config=None, steps=()), Trace)}
    head["config"] = codec.encode_briefly(trace.config, messages.config)
    del head["steps"]
    steps = []
    for step in trace.steps:
        plain = {"command": codec.encode_briefly(step.command, messages.command)}
        if step.reply is not None:
            plain["reply"] = codec.encode_briefly(step.reply, messages.reply)
        steps.append(f"    {_line(plain)}")
    fields = [f'  "{key}": {_line(value)},' for key, value in head.items()]
    return "\n".join(["{", *fields, '  "steps": [', ",\n".join(steps), "  ]", "}", ""])


def _line(plain: Any) -> str:
    return json.dumps(plain, ensure_ascii=False)


def write_trace(path: Path, trace: Trace) -> None:
    files.write_text(path, dumps(trace))


def read_trace(path: Path) -> Trace:
    plain = files.read_json(path)
    try:
        return from_plain(plain)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def from_plain(plain: Any) -> Trace:
    _check_envelope(plain)
    head: Trace = _decode({**plain, "steps": []}, Trace, "")
    owner = registry.component(head.component)
    trace = evolve(
        head,
        component=owner.name,
        config=_decode(head.config, owner.messages.config, "config: "),
        steps=tuple(_step(owner, step, number) for number, step in enumerate(plain["steps"], 1)),
    )
    _check_references(owner, trace)
    return trace


def _check_envelope(plain: Any) -> None:
    if not isinstance(plain, dict) or "results" in plain:
        raise InputError('not a trace: expected an object with "component", "config" and "steps"')
    version = _decode(plain.get("format", FORMAT), int, "format: ")
    if version < 1:
        raise InputError(f"format: expected {FORMAT}, found {version!r}")
    if version > FORMAT:
        raise InputError(
            f"format: a newer schedref wrote this trace (format {version}); "
            f"this one reads format {FORMAT}"
        )
    if len(_decode(plain.get("steps"), tuple[Any, ...], "steps: ")) > STEPS_MAX:
        raise InputError(f"steps: more than the limit of {STEPS_MAX:,}")


def _step(owner: Component, plain: Any, number: int) -> Step:
    step: Step = _decode(plain, Step, f"step {number}: ")
    command = _decode(step.command, owner.messages.command, f"step {number}: command: ")
    if step.reply is None:
        return Step(command)
    return Step(command, _decode(step.reply, owner.messages.reply, f"step {number}: reply: "))


def _decode(plain: Any, declared: Any, place: str) -> Any:
    try:
        return codec.decode(plain, declared)
    except codec.DecodeError as error:
        raise InputError(f"{place}{error}") from error


def _check_references(owner: Component, trace: Trace) -> None:
    if trace.verdict and not owner.law(trace.verdict.law):
        known = listing(law.name for law in owner.laws)
        raise InputError(f"verdict.law: no law {trace.verdict.law!r}; there are: {known}")
    numbers = {"verdict.step": trace.verdict.step if trace.verdict else None, "loop": trace.loop}
    if not trace.steps and numbers["verdict.step"] == 0:
        # It is stuck at its very start.
        del numbers["verdict.step"]
    for field, number in numbers.items():
        if number is not None and not 1 <= number <= len(trace.steps):
            raise InputError(
                f"{field}: names step {number}, but the trace has {len(trace.steps)}; "
                f'if steps were deleted, delete "{field.partition(".")[0]}" too'
            )


def scenario_paths(owner: Component) -> list[Path]:
    return sorted(owner.scenarios.glob("*.json")) if owner.scenarios else []
