"""Describes a queue, so that `schedref check` can judge it."""

from collections.abc import Mapping
from dataclasses import dataclass

from schedref.described import Description

__all__ = ["Item", "Queue"]


@dataclass(frozen=True)
class Item:
    """A piece of work, with a name that is unique in its queue. It cannot be ordered with `<`."""

    name: str
    priority: int = 0
    flow: str = "a"
    cost: int = 1
    # On the clock of `time.monotonic`.
    deadline: float | None = None

    def __hash__(self) -> int:
        # The same in every process, so that a set of items has one order.
        return int.from_bytes(self.name.encode(), "little")


class Queue(Description):
    """Describes a queue. Define `create`, `push` and `pop`. Any method may be async.

    create()                a new, empty queue
    push(queue, item)       adds an item
    pop(queue)              takes out the next item and returns it, or None if nothing waits

    Each further method that you define puts more of the queue to the test:

    peek(queue)             what `pop` would return
    remove(queue, item)     takes out an item that waits
    size(queue)             the number of items that wait
    """

    # Within a flow, the higher priority goes first.
    by_priority: bool = False
    # Among a flow's equals, the older item goes first.
    first_come: bool = False
    # No waiting flow starves.
    fair: bool = False
    # Flows are served in proportion to `self.weights`, counted in items or else `by_cost`.
    weighted: bool = False
    by_cost: bool = False
    # It holds at most `self.capacity` items. Then `push` returns False, or raises `full_error`.
    has_capacity: bool = False
    full_error: type[BaseException] | tuple[type[BaseException], ...] = ()
    # An item is dropped once its deadline has passed.
    has_deadlines: bool = False

    # These are set for each case, before `create`. Every flow has a weight.
    weights: Mapping[str, int]
    capacity: int

    component = "workqueue"
    schedref_adapter = "schedref.conformance.harness.workqueue:QueueAdapter"
