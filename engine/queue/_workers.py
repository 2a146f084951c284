"""A dispatcher's workers and their loads."""

from collections.abc import Hashable, Iterable
from heapq import heappop, heappush
from itertools import count
from typing import Any

from attrs import Factory, define

from schedref.engine._inputs import non_negative, whole_number
from schedref.engine.queue.classes import NEVER, PolicyClass

# A class's `busy_tokens` and `busy_fraction`.
Threshold = tuple[int | None, float | None]
# A worker's load, and its number in the order of joining.
Rank = tuple[int, int, "Worker"]


@define(eq=False)
class Worker:
    name: Hashable
    number: int
    batch_tokens: float
    load: int = 0
    running: set[Any] = Factory(set)
    # Its one valid item in the heaps. None once it has left.
    rank: Rank | None = None

    def has_room(self, threshold: Threshold) -> bool:
        tokens, fraction = threshold
        if tokens is not None and self.load > tokens:
            return False
        return fraction is None or not self.load > fraction * self.batch_tokens


class Workers(dict[Hashable, Worker]):
    """By name. Each threshold has a heap of the workers below it, from which removal is lazy."""

    def __init__(self, classes: Iterable[PolicyClass]) -> None:
        self._heaps: dict[Threshold, list[Rank]] = {}
        self._needing_batch: list[str] = []
        self._numbers = count()
        for each in classes:
            self._heaps[each.busy_tokens, each.busy_fraction] = []
            if each.busy_fraction is not None and each.busy_tokens is None:
                self._needing_batch.append(each.name)

    def join(self, name: Hashable, batch_tokens: int | None) -> None:
        if name is None:
            raise ValueError("a worker cannot be named None")
        if batch_tokens is not None:
            batch_tokens = whole_number(batch_tokens, "batch_tokens")
            non_negative(batch_tokens, "batch_tokens")
        if name in self:
            return
        if batch_tokens is None and self._needing_batch:
            raise ValueError(
                f"worker {name!r} needs batch_tokens: class {self._needing_batch[0]!r} is limited "
                "only by busy_fraction, which is a share of it"
            )
        batch = NEVER if batch_tokens is None else batch_tokens
        self[name] = Worker(name, next(self._numbers), batch)
        self.add_load(self[name], 0)

    def leave(self, name: Hashable) -> Worker:
        self[name].rank = None
        return self.pop(name)

    def add_load(self, worker: Worker, tokens: int) -> None:
        worker.load += tokens
        worker.rank = rank = worker.load, worker.number, worker
        for threshold, heap in self._heaps.items():
            if worker.has_room(threshold):
                heappush(heap, rank)
                if len(heap) > 2 * len(self):
                    heap[:] = sorted(item for item in heap if item is item[2].rank)

    def least_loaded(
        self, policy_class: PolicyClass, allowed: Iterable[Hashable] | None
    ) -> Worker | None:
        """Of those with room. A tie goes to the first in `allowed`, or the first that joined."""
        threshold = policy_class.busy_tokens, policy_class.busy_fraction
        if allowed is not None:
            known = filter(None, map(self.get, allowed))
            roomy = (worker for worker in known if worker.has_room(threshold))
            return min(roomy, key=lambda worker: worker.load, default=None)
        heap = self._heaps[threshold]
        while heap and heap[0] is not heap[0][2].rank:
            heappop(heap)
        return heap[0][2] if heap else None
