"""The standard library's queues."""

import asyncio
import itertools
import platform
import queue
from typing import Any

from schedref.queues import Item, Queue


class PriorityQueue(Queue):
    name = f"Python {platform.python_version()} queue.PriorityQueue"
    by_priority = first_come = has_capacity = True
    full_error = queue.Full

    def create(self) -> Any:
        self.order = itertools.count()
        return queue.PriorityQueue(self.capacity)

    def push(self, line: Any, item: Item) -> None:
        line.put_nowait((-item.priority, next(self.order), item))

    def pop(self, line: Any) -> Any:
        return None if line.empty() else line.get_nowait()[-1]

    def size(self, line: Any) -> Any:
        return line.qsize()


class AsyncioQueue(Queue):
    name = f"Python {platform.python_version()} asyncio.Queue"
    first_come = has_capacity = True
    full_error = asyncio.QueueFull

    def create(self) -> Any:
        return asyncio.Queue(self.capacity)

    def push(self, line: Any, item: Item) -> None:
        line.put_nowait(item)

    async def pop(self, line: Any) -> Any:
        return None if line.empty() else await line.get()

    def size(self, line: Any) -> Any:
        return line.qsize()
