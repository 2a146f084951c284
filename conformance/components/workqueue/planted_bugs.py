"""Queues with one planted bug each, and correct ones that choose otherwise than the model."""

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.workqueue.machine import QUANTUM, State, WorkQueue
from schedref.model.workqueue.messages import Push

BOOK = FaultBook("workqueue")


@BOOK.plant(
    "ignores-remove", "leaves-once", "true-size", "matches-reference", rule=WorkQueue.remove
)
def _(self: WorkQueue, state: State, item: str) -> State:
    """Keeps an item that was removed."""
    return state


@BOOK.plant("remove-empties", "work-conserving", rule=WorkQueue.remove)
def _(self: WorkQueue, state: State, item: str) -> State:
    """Loses every item when one is removed."""
    return evolve(state, items=())


@BOOK.plant("peeks-at-the-oldest", "peek-is-pop", rule=WorkQueue.peek)
def _(self: WorkQueue, state: State) -> str | None:
    """Says that the oldest item is next, whatever its priority."""
    return next((each.item for each in self.waiting(state)), None)


@BOOK.plant("lowest-first", "priority-first", rule=WorkQueue.best)
def _(self: WorkQueue, items: list[Push]) -> Push:
    """Takes a lower number for a higher priority."""
    return min(items, key=lambda each: each.priority)


@BOOK.plant("newest-first", "first-come", rule=WorkQueue.best)
def _(self: WorkQueue, items: list[Push]) -> Push:
    """Gives a tie to the newest item."""
    return WorkQueue.best(self, items[::-1])


@BOOK.plant(
    "first-flow-wins", "no-starved-flow", "backlog-holds-up-no-other", rule=WorkQueue.flow_to_serve
)
def _(self: WorkQueue, state: State, waiting: list[Push]) -> str:
    """Starts from the first flow at each pop."""
    return min(each.flow for each in waiting)


@BOOK.plant("ignores-weights", "weighted-shares", rule=WorkQueue.allowance)
def _(self: WorkQueue, state: State, flow: str) -> int:
    """Gives every flow the same turn."""
    return QUANTUM


@BOOK.plant("one-too-many", "within-capacity", rule=WorkQueue.is_full)
def _(self: WorkQueue, state: State) -> bool:
    """Takes one item past its capacity."""
    return self.size(state) > state.config.capacity


@BOOK.plant("serves-the-late", "never-late", rule=WorkQueue.waiting)
def _(self: WorkQueue, state: State) -> list[Push]:
    """Drops no item at its deadline."""
    return list(state.items)


@BOOK.variant("long-turns", rule=WorkQueue.allowance)
def _(self: WorkQueue, state: State, flow: str) -> int:
    """Lets each turn last three times as long."""
    return 3 * WorkQueue.allowance(self, state, flow)


@BOOK.variant("earliest-deadline", rule=WorkQueue.best)
def _(self: WorkQueue, items: list[Push]) -> Push:
    """Among equal priorities, serves the earliest deadline first."""
    return WorkQueue.best(self, sorted(items, key=lambda one: (not one.timeout_ms, one.timeout_ms)))


@BOOK.variant("drops-lazily", rule=WorkQueue.size)
def _(self: WorkQueue, state: State) -> int:
    """Counts an item past its deadline until a pop finds nothing."""
    return len(state.items)
