"""The priority queue of boltons."""

from importlib.metadata import version
from typing import Any

from boltons import queueutils

from schedref.queues import Item, Queue


class PriorityQueue(Queue):
    name = f"boltons {version('boltons')} PriorityQueue"
    by_priority = first_come = True

    def create(self) -> Any:
        return queueutils.PriorityQueue()

    def push(self, queue: Any, item: Item) -> None:
        queue.add(item, item.priority)

    def pop(self, queue: Any) -> Any:
        return queue.pop(default=None)

    def peek(self, queue: Any) -> Any:
        return queue.peek(default=None)

    def remove(self, queue: Any, item: Item) -> None:
        queue.remove(item)

    def size(self, queue: Any) -> int:
        return len(queue)
