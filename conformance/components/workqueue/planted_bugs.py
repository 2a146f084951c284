"""Queues with one planted bug each, and correct ones that choose otherwise than the model."""

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.workqueue.machine import QUANTUM, State, WorkQueue
from schedref.model.workqueue.messages import Push

BOOK = FaultBook("workqueue")


@BOOK.plant("ignores-remove", "leaves-once", "true-size", "matches-reference")
class IgnoresRemove(WorkQueue):
    """Keeps an item that was removed."""

    def remove(self, state: State, item: str) -> State:
        return state


@BOOK.plant("remove-empties", "work-conserving")
class RemoveEmpties(WorkQueue):
    """Loses every item when one is removed."""

    def remove(self, state: State, item: str) -> State:
        return evolve(state, items=())


@BOOK.plant("peeks-at-the-oldest", "peek-is-pop")
class PeeksAtTheOldest(WorkQueue):
    """Says that the oldest item is next, whatever its priority."""

    def peek(self, state: State) -> str | None:
        return next((each.item for each in self.waiting(state)), None)


@BOOK.plant("lowest-first", "priority-first")
class LowestFirst(WorkQueue):
    """Takes a lower number for a higher priority."""

    def best(self, items: list[Push]) -> Push:
        return min(items, key=lambda each: each.priority)


@BOOK.plant("newest-first", "first-come")
class NewestFirst(WorkQueue):
    """Gives a tie to the newest item."""

    def best(self, items: list[Push]) -> Push:
        return super().best(items[::-1])


@BOOK.plant("first-flow-wins", "no-starved-flow", "backlog-holds-up-no-other")
class FirstFlowWins(WorkQueue):
    """Starts from the first flow at each pop."""

    def flow_to_serve(self, state: State, waiting: list[Push]) -> str:
        return min(each.flow for each in waiting)


@BOOK.plant("ignores-weights", "weighted-shares")
class IgnoresWeights(WorkQueue):
    """Gives every flow the same turn."""

    def allowance(self, state: State, flow: str) -> int:
        return QUANTUM


@BOOK.plant("one-too-many", "within-capacity")
class OneTooMany(WorkQueue):
    """Takes one item past its capacity."""

    def is_full(self, state: State) -> bool:
        return self.size(state) > state.config.capacity


@BOOK.plant("serves-the-late", "never-late")
class ServesTheLate(WorkQueue):
    """Drops no item at its deadline."""

    def waiting(self, state: State) -> list[Push]:
        return list(state.items)


@BOOK.variant("long-turns")
class LongTurns(WorkQueue):
    """Lets each turn last three times as long."""

    def allowance(self, state: State, flow: str) -> int:
        return 3 * super().allowance(state, flow)


@BOOK.variant("earliest-deadline")
class EarliestDeadline(WorkQueue):
    """Among equal priorities, serves the earliest deadline first."""

    def best(self, items: list[Push]) -> Push:
        return super().best(sorted(items, key=lambda one: (not one.timeout_ms, one.timeout_ms)))


@BOOK.variant("drops-lazily")
class DropsLazily(WorkQueue):
    """Counts an item past its deadline until a pop finds nothing."""

    def size(self, state: State) -> int:
        return len(state.items)
