"""Tries an adapter out without judging any law, and says what is wrong with it."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from attrs import frozen

from schedref.conformance import registry
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge, NotOffered
from schedref.conformance.running.open import (
    TargetSpec,
    blaming_the_call,
    components_for,
    open_target,
    program_of,
)
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.target import Target
from schedref.conformance.wire.client import Conversation, Program
from schedref.invariants.text import count, listing

CASES = 10
OK, NOTE, PROBLEM = "ok", "note", "problem"


@frozen
class Remark:
    level: str
    text: str


def handshake(spec: TargetSpec, names: Sequence[str]) -> Iterator[Remark]:
    """It ends with `CannotJudge` at a problem that leaves nothing more to try."""
    components = components_for(spec, names)
    if program := program_of(spec, [one.name for one in components]):
        with blaming_the_call(spec):
            offered, remarks = _greet(program, components, is_named=bool(names))
        yield from remarks
        components = offered
    tried = 0
    for component in components:
        try:
            with closing(open_target(component, spec)) as target:
                yield from _try_cases(component, target)
            tried += 1
        except NotOffered as refusal:
            yield Remark(PROBLEM if names else NOTE, str(refusal))
    if not tried:
        raise CannotJudge("it offers nothing that can be judged")


def _greet(
    program: Program, wanted: Sequence[Component], *, is_named: bool
) -> tuple[list[Component], list[Remark]]:
    with closing(Conversation(program, [one.name for one in wanted])) as conversation:
        status = conversation.close()
    declared = conversation.welcome.components
    remarks = [Remark(OK, f"{conversation.name} answers hello, and offers {listing(declared)}")]
    if status != 0:
        text = f"when its input ends it should exit with 0 at once, but its status was {status}"
        remarks.append(Remark(NOTE, text))
    known = registry.component_names()
    for name in sorted(set(declared).difference(known)):
        remarks.append(Remark(PROBLEM, f"no component {name!r}; there are: {listing(known)}"))
    for one in wanted:
        if refusal := conversation.refusal(one.name):
            if is_named or not declared:
                remarks.append(Remark(PROBLEM, str(refusal)))
            continue
        refusable = (f"no-{feature}" for feature in one.assumed_features)
        for feature in sorted(declared[one.name].difference(one.features, refusable)):
            text = f"{one.name} has no feature {feature!r}; there are: {listing(one.features)}"
            remarks.append(Remark(PROBLEM, text))
    return [one for one in wanted if one.name in declared], remarks


def _try_cases(component: Component, target: Target) -> Iterator[Remark]:
    name = component.name
    runs = []
    for index in range(CASES):
        runs.append(run := walk(component, target, 0, index, laws=()))
        for finding in run.findings.values():
            command = component.narrator.command(run.steps[-1].command)
            raise CannotJudge(
                f"{name}: step {finding.step} of a case ({command}) ended in a {finding.kind}: "
                f"{finding.actual}\n`schedref check` gives a short trace of it."
            )
    steps = sum(len(run.steps) for run in runs)
    yield Remark(OK, f"{name}: its replies to {count(steps, 'command')} fit the schema")
    if all(run_case(component, target, run.case, laws=()).steps == run.steps for run in runs):
        yield Remark(OK, f"{name}: after a reset, the same commands get the same replies")
    else:
        text = (
            f"{name}: the same case got other replies the second time. Does reset forget "
            "everything, and seed any random choice? If not, traces will not replay."
        )
        yield Remark(NOTE, text)
    if missing := sorted(set(component.features) - target.features):
        skipped = listing(law.name for law in component.laws if law.needs - target.features)
        yield Remark(NOTE, f"{name}: it lacks {listing(missing)}; laws to be skipped: {skipped}")
