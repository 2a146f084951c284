"""Makes a trace of a breach found in a log.

The replies are what the log shows. It does not show demand or the cloud, so the commands are the
simplest ones that account for those replies.
"""

from collections.abc import Iterator

from attrs import evolve

from schedref.audit.causes import AT_A_MAXIMUM
from schedref.audit.entries import ROUND_GAP_MS, Change
from schedref.audit.findings import STUCK, Occurrence
from schedref.conformance import catalogue
from schedref.conformance.formats.trace import Finding, Step, Trace, read_trace
from schedref.invariants.law import Breach
from schedref.model.reconciler import messages as say
from schedref.model.reconciler.commands import Command, Limit, Rounds, Stall, Submit
from schedref.model.reconciler.lifecycle import ROUND_INTERVAL_MS, Status
from schedref.model.reconciler.machine import Effect, Played, WorldReply
from schedref.model.reconciler.messages import Config
from schedref.model.values import EMPTY, Map

NOTE = (
    "The replies come from a log. It shows neither demand nor the cloud, so the group's size and "
    "the other commands are inferred."
)
# What a trace can hold.
COUNT_MAX = 100_000
SPAN_MAX = 10**12
STALLS = {Status.REQUESTED: Stall(creation=True), Status.ALLOCATED: Stall(boot=True)}


def trace_of(law: str, breach: Breach, found: Occurrence, log: str) -> Trace:
    if found.defect:
        scenario = read_trace(catalogue.defect(found.defect).symptoms[0].path)
        note = f"Likely cause: {found.cause} These steps are the known defect's, not the log's."
        return evolve(scenario, title=f"{log}, {found.start.place}: {found.what}", note=note)
    name = next((change.group for change in found.history), "")
    wanted = min(max(1, found.waiting), COUNT_MAX)
    group = say.Group("workers" if name in ("", say.HEAD_GROUP) else name, max_replicas=wanted)
    limits = found.limits
    config = Config((group,))
    if limits.speed_percent and limits.concurrent_launches:
        slots = min(limits.concurrent_launches, COUNT_MAX)
        config = Config((group,), min(limits.speed_percent, 10**9), slots)
    steps = tuple(_steps(law, found, group))
    return Trace(
        component="reconciler",
        title=f"{log}, {found.start.place}: {found.what}",
        note=f"Likely cause: {found.cause} {NOTE}",
        target=log,
        features=frozenset({"records", "timing"}),
        verdict=Finding(law, len(steps), breach.expected, breach.actual, breach.kind),
        config=config,
        steps=steps,
    )


def _steps(law: str, found: Occurrence, group: say.Group) -> Iterator[Step]:
    rounds = _rounds(found.history)
    if rounds or found.waiting:
        yield _given(Submit(say.Work(group.max_replicas)))
    if rounds and (stall := _stall_behind(law, found.history[-1])):
        yield _given(stall)
    numbers: dict[str, int] = {}
    previous_ms = rounds[0][0].time_ms - ROUND_INTERVAL_MS if rounds else 0
    for changes in rounds:
        if any(map(_is_trimmed, changes)):
            yield _given(Limit(group.name))
        error = found.error if changes is rounds[-1] else None
        yield _round(changes[0].time_ms - previous_ms, _played(changes, group, numbers, error))
        previous_ms = changes[0].time_ms
    if found.silent_ms:
        silent = say.Actions(cpu_us=min(found.silent_ms * 1000, SPAN_MAX))
        yield Step(Rounds(timed=True), WorldReply((Played(silent),), group.max_replicas))
    elif law == STUCK:
        yield _round(found.end.time_ms - (previous_ms or found.start.time_ms), Played())
    elif not rounds:
        yield _round(ROUND_INTERVAL_MS, Played(say.Actions(error=found.error)))


def _rounds(history: tuple[Change, ...]) -> list[list[Change]]:
    rounds: list[list[Change]] = []
    for change in history:
        if not rounds or change.time_ms - rounds[-1][-1].time_ms >= ROUND_GAP_MS:
            rounds.append([])
        rounds[-1].append(change)
    return rounds


def _stall_behind(law: str, last: Change) -> Stall | None:
    """What the cloud must have failed to do, for the instance to be where it was."""
    if law == STUCK:
        return STALLS.get(last.new)
    return STALLS.get(last.old) if last.old and _is_trimmed(last) else None


def _is_trimmed(change: Change) -> bool:
    return AT_A_MAXIMUM in change.text


def _played(
    changes: list[Change], group: say.Group, numbers: dict[str, int], error: str | None
) -> Played:
    transitions = tuple(
        say.Transition(numbers.setdefault(one.instance, len(numbers)), group.name, one.new, one.old)
        for one in changes
    )
    launched = sum(one.new is Status.REQUESTED for one in changes)
    scales = (say.Scale(group.name, launched),) if launched else ()
    effect = Effect(launched=Map({group.name: launched}) if launched else EMPTY)
    return Played(say.Actions(scales=scales, transitions=transitions, error=error), effect)


def _given(command: Command) -> Step:
    return Step(command, WorldReply())


def _round(after_ms: int, played: Played) -> Step:
    return Step(Rounds(1, min(max(0, after_ms), SPAN_MAX)), WorldReply((played,)))
