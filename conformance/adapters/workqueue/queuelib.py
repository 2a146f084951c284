"""The round-robin queue of Scrapy's queuelib. It holds the items' numbers."""

from importlib.metadata import version
from typing import Any

from queuelib import RoundRobinQueue
from queuelib.queue import FifoMemoryQueue

from schedref.queues import Item, Queue


class RoundRobin(Queue):
    name = f"queuelib {version('queuelib')} RoundRobinQueue"
    first_come = fair = True

    def create(self) -> Any:
        self.items: list[Item] = []
        return RoundRobinQueue(lambda flow: FifoMemoryQueue())

    def push(self, queue: Any, item: Item) -> None:
        queue.push(len(self.items), item.flow)
        self.items.append(item)

    def pop(self, queue: Any) -> Item | None:
        return None if (number := queue.pop()) is None else self.items[number]

    def peek(self, queue: Any) -> Item | None:
        return None if (number := queue.peek()) is None else self.items[number]

    def size(self, queue: Any) -> int:
        return len(queue)
