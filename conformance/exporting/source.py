"""Writes Python source. Text from a trace enters it only as a literal, a comment or a new name."""

import ast
import math
import re
import textwrap
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.formats.trace import Trace
from schedref.invariants.law import Event
from schedref.invariants.text import printable
from schedref.model.machine import NO_OPINION

WIDTH = 88
INDENT = " " * 4
SETTLE = "loop.run()"
TEMPLATES = Path(__file__).parent / "templates"


class Code(str):
    """An expression, which `literal` leaves as it is."""


def literal(value: Any) -> str:
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        quoted = repr(value)
        return quoted if '"' in quoted else f'"{quoted[1:-1]}"'
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return 'float("nan")' if isinstance(value, float) and math.isnan(value) else repr(value)


def seconds(milliseconds: int) -> float:
    return milliseconds / 1000 if milliseconds % 1000 else milliseconds // 1000


def call(function: str, /, *arguments: Any, **keywords: Any) -> Code:
    """On one line if that fits in a function's body, and otherwise a line for each argument."""
    parts = [*map(literal, arguments), *(f"{name}={literal(v)}" for name, v in keywords.items())]
    line = f"{function}({', '.join(parts)})"
    if len(INDENT + line) <= WIDTH or not parts:
        return Code(line)
    return Code(block(f"{function}(", *(f"{part}," for part in parts)) + "\n)")


def block(head: str, *body: str) -> str:
    return "\n".join([head, *(textwrap.indent(line, INDENT) for line in body)])


def wait(milliseconds: int, *, is_interrupted: bool) -> list[str]:
    """If it is interrupted, the timers of its last instant have yet to fire."""
    if not is_interrupted:
        return [f"loop.run({seconds(milliseconds)})"]
    almost = f"loop.run({seconds(milliseconds)} - 1e-6)"
    return (
        [almost, "loop.now += 1e-6  # Timers are due, and have not fired."] if milliseconds else []
    )


def _without_idle_runs(steps: Iterable[str]) -> list[str]:
    """Any run of the loop first does what is left to do, and leaves nothing."""
    kept: list[str] = []
    for line in steps:
        if line.startswith("loop.run(") and kept[-1:] == [SETTLE]:
            kept.pop()
        if line != SETTLE or not (kept and re.fullmatch(r"loop\.run\([\d.]*\)", kept[-1])):
            kept.append(line)
    return kept


class Variables:
    """A variable for each name in a trace, which shadows nothing that a template uses."""

    def __init__(self) -> None:
        self._chosen: dict[tuple[str, str], Code] = {}

    def __call__(self, kind: str, name: str) -> Code:
        if (kind, name) not in self._chosen:
            is_plain = re.fullmatch(r"[a-z][0-9]{0,3}", name) and name not in self._chosen.values()
            self._chosen[kind, name] = Code(name if is_plain else f"{kind}_{len(self._chosen) + 1}")
        return self._chosen[kind, name]


def events(component: Component, trace: Trace) -> list[Event[Any, Any, Any]]:
    """Each step as the laws saw it. One that was never answered leaves the ledger as it was."""
    ledger, seen = component.ledger.open(trace.config, trace.features or frozenset()), []
    for step in trace.steps:
        after = ledger if step.reply is None else ledger.record(step.command, step.reply)
        seen.append(Event(ledger, step.command, step.reply, after))
        ledger = after
    return seen


def model_reply(component: Component, trace: Trace) -> Any:
    """The reference model's last reply, having followed the target's choices where it can."""
    model = component.model()
    state, reply = model.start(trace.config), None
    for step in trace.steps:
        state, reply = model.follow(state, step.command, step.reply)
    return trace.steps[-1].reply if reply is NO_OPINION else reply


def broken_law(trace: Trace) -> tuple[str, str]:
    """Its name without the component's, and the kind of breach."""
    return (trace.verdict.law.partition(".")[2], trace.verdict.kind) if trace.verdict else ("", "")


def pytest_file(
    component: Component, trace: Trace, steps: Iterable[str], checks: Iterable[str], **facts: Any
) -> str:
    """Fills in the component's template, and drops the imports and helpers that go unused."""
    law = component.law(trace.verdict.law) if trace.verdict else None
    name, kind = broken_law(trace)
    is_about_replying = name in ("responds", "loop-never-frozen")
    if not (checks := list(checks)):
        raise InputError(
            "the target's last reply differs from the model's only in what a test cannot see, "
            "such as the order of events within one instant"
        )
    if trace.verdict:
        found = f"Expected: {trace.verdict.expected}. On {trace.target}: {trace.verdict.actual}."
        checks[:0] = (f"# {line}" for line in textwrap.wrap(printable(found), WIDTH - 6))
    text = (
        _templates()
        .get_template(f"{component.name}.py.jinja")
        .render(
            title=re.sub(r"\W+", "_", name or "behaves_like_the_reference_model", flags=re.ASCII),
            meaning=textwrap.fill(law.meaning if law else component.summary, WIDTH - 6),
            body=textwrap.indent("\n".join([*_without_idle_runs(steps), "", *checks]), INDENT),
            may_spin=is_about_replying and kind not in ("crash", "no sleep"),
            law=name,
            **facts,
        )
    )
    return _without_unused(text)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(literal=literal, seconds=seconds)
    return environment


def _without_unused(text: str) -> str:
    tree = ast.parse(text)
    optional = {name: node for node in tree.body if (name := _defined_by(node))}
    kept = [node for node in tree.body if node not in optional.values()]
    for node in kept:
        used = {getattr(part, "id", None) or getattr(part, "arg", None) for part in ast.walk(node)}
        kept += (optional.pop(name) for name in list(optional) if name in used)
    dropped = {number for node in optional.values() for number in _line_numbers(node)}
    text = "\n".join(line for n, line in enumerate(text.split("\n"), 1) if n not in dropped)
    return re.sub(r"\n{4,}", "\n\n\n", re.sub(r"\n{3,}(?=import |from )", "\n\n", text))


def _line_numbers(node: ast.stmt) -> range:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)


def _defined_by(node: ast.stmt) -> str | None:
    """The one name that a statement of a template defines, unless pytest looks for it."""
    match node:
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name.partition(".")[0]
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return None if name.startswith("test_") else name
    return None
