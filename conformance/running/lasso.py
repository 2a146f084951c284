"""Counterexamples that never end: how they are written as traces, and judged again."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from schedref.conformance.case import Case
from schedref.conformance.component import Component
from schedref.conformance.formats.trace import Finding, Step, Trace
from schedref.conformance.running.moments import history
from schedref.conformance.running.run import Run, run_case
from schedref.conformance.target import MachineTarget
from schedref.invariants.scope import Progress
from schedref.invariants.search.breadth_first import Lasso

FOR_EVER = "for ever"
# A replay cannot go on for ever. It goes round this often, or for about this many steps.
ROUNDS = 50
STEPS_MAX = 5_000


def as_trace(component: Component, target: str, lasso: Lasso) -> Trace:
    steps = tuple(Step(command, reply) for command, reply in (*lasso.stem, *lasso.cycle))
    return Trace(
        component=component.name,
        target=target,
        features=frozenset(component.features),
        verdict=Finding(lasso.law, len(steps), "progress in the end", lasso.actual, FOR_EVER),
        note=f"Assumed:  {component.scope.fairness}" if component.scope else "",
        loop=len(lasso.stem) + 1 if lasso.cycle else None,
        config=lasso.config,
        steps=steps,
    )


def is_lasso(trace: Trace) -> bool:
    return trace.verdict is not None and trace.verdict.kind == FOR_EVER


def unrolled(trace: Trace) -> Case:
    """The trace's case, with its cycle repeated."""
    commands = trace.case.commands
    cycle = commands[trace.loop - 1 :] if trace.loop else ()
    rounds = min(ROUNDS, STEPS_MAX // len(cycle)) if cycle else 0
    return Case(trace.config, commands + cycle * max(rounds - 1, 1))


def recurrence(trace: Trace, run: Run) -> Trace | None:
    """The lasso as the target ran it, if it did so and the wait never ended.

    The cycle is known to be fair only for the recorded replies, so a target that replies otherwise
    is cleared. So is one that the model behaves like: then the cycle was edited and is not fair.
    """
    if not is_lasso(trace) or not _is_stuck(trace, run):
        return None
    component = run.component
    if trace.target != "model":
        reference = MachineTarget(component.model, frozenset(component.features))
        control = run_case(component, reference, run.case, ())
        if _is_stuck(trace, control):
            return None
    steps = tuple(run.steps[: len(trace.steps)])
    return evolve(run.trace(), verdict=trace.verdict, loop=trace.loop, steps=steps, note=trace.note)


def _is_stuck(trace: Trace, run: Run) -> bool:
    agrees = run.component.model().agrees
    if not run.alive or not all(
        recorded.reply is not None and agrees(recorded.reply, seen.reply)
        for recorded, seen in zip(trace.steps, run.steps, strict=False)
    ):
        return False
    stem = trace.loop - 1 if trace.loop else len(trace.steps)
    ledgers = [moment.ledger for moment in history(run.trace())[stem:]]
    due = run.component.scope.progress if run.component.scope else ()
    return any(
        _waits(one, ledgers, len(trace.steps) - stem) for one in due if one.law == trace.key[0]
    )


def _waits(progress: Progress, ledgers: Sequence[Any], cycle_length: int) -> bool:
    if progress.and_stays:
        return all(map(progress.waiting, ledgers[:: cycle_length or 1]))
    return bool(set.intersection(*(set(progress.waiting(ledger)) for ledger in ledgers)))
