"""The proofs of a queue's laws."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from schedref.invariants.bounds import Bounds, Like, OneOf, Span, drawn
from schedref.invariants.proving.proof import Induction, ProofsOf
from schedref.invariants.proving.symbolic import Path
from schedref.invariants.workqueue.actions import NAMES, WorkQueueActions
from schedref.invariants.workqueue.ledger import WorkQueueLedger
from schedref.model.immutable import evolve
from schedref.model.values import Map
from schedref.model.workqueue.machine import QUANTUM, State, WorkQueue
from schedref.model.workqueue.messages import Config, Flood, Push, Reply, Stream, Wait

_OF = ProofsOf("workqueue", WorkQueueActions)
RANKED = Like(Push, flow=OneOf("a", "b"), priority=Span(), cost=QUANTUM)
TIMED = Like(Push, cost=QUANTUM, timeout_ms=OneOf(None, Span()))
CONFIG = Like(Config, capacity=Span(1))


def _states(bounds: Bounds, path: Path, config: Config) -> tuple[State, WorkQueueLedger]:
    push = bounds.values[0]
    names = NAMES[: path.choice("items", range((bounds.at_once or 0) + 1))]
    items = tuple(drawn(path, name, Like(Push, item=name, **push.fields)) for name in names)
    state = State(config, items, path.choice("turn", "abc"))
    peeked = Reply(WorkQueue().peek(state)) if path.flag("has peeked") else None
    return state, WorkQueueLedger(config, "by-cost" in path.features, items, peeked)


def _oldest_first(state: State, ledger: WorkQueueLedger) -> Mapping[str, str]:
    return {each.item: name for each, name in zip(ledger.items, NAMES, strict=False)}


def _induction(name: str, laws: str, bounds: Bounds) -> Induction:
    return _OF.induction(
        name,
        f"leaves-once work-conserving peek-is-pop true-size within-capacity {laws}",
        bounds,
        invariant="The model holds just the items that the observer has seen go in and not out.",
        states=partial(_states, bounds),
        rename=_oldest_first,
    )


def _flood(path: Path, state: State, ledger: Any) -> Flood:
    streams = Stream("a", 2, is_costly=True), Stream("b", path.choice("backlog", (2, 11)))
    return Flood(tuple(evolve(one, priority=path.integer(one.flow)) for one in streams))


PROOFS = (
    _induction("two-flows", "priority-first first-come", Bounds(CONFIG, (RANKED,), at_once=3)),
    _induction(
        "deadlines",
        "never-late",
        Bounds(CONFIG, (TIMED, Like(Wait, ms=Span())), ("deadlines",), at_once=2),
    ),
    _OF.bounded(
        "a-flood",
        "no-starved-flow backlog-holds-up-no-other weighted-shares",
        Bounds(Like(Config, weights=Map(a=OneOf(1, 3), b=OneOf(1, 3)))),
        commands=_flood,
    ),
)
