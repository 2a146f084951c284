"""The heap in which Dask's scheduler and workers keep their tasks."""

from importlib.metadata import version
from typing import Any

from distributed.collections import HeapSet

from schedref.queues import Item, Queue


class Heap(Queue):
    name = f"distributed {version('distributed')} HeapSet"
    # Not `first_come`: its manual lets an item that is discarded and added again keep its place.
    by_priority = True

    def create(self) -> Any:
        return HeapSet(key=lambda item: -item.priority)

    def push(self, heap: Any, item: Item) -> None:
        heap.add(item)

    def pop(self, heap: Any) -> Any:
        return heap.pop() if heap else None

    def peek(self, heap: Any) -> Any:
        return next(heap.sorted(), None)

    def remove(self, heap: Any, item: Item) -> None:
        heap.discard(item)

    def size(self, heap: Any) -> int:
        return len(heap)
