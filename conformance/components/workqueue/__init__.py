"""The `workqueue` component."""

import time
from typing import Any

from schedref.conformance import staged
from schedref.conformance.harness.workqueue import QueueWorld
from schedref.engine import PolicyClass, PolicyQueue
from schedref.queues import Item, Queue


class Engine(Queue):
    """The engine's `PolicyQueue`, described as any user's queue would be."""

    by_priority = first_come = fair = weighted = by_cost = has_deadlines = True

    def create(self) -> PolicyQueue[Item]:
        self.entries: dict[Item, Any] = {}
        classes = [PolicyClass(flow, 300 * weight) for flow, weight in self.weights.items()]
        return PolicyQueue(classes, clock=time.monotonic)

    def push(self, queue: PolicyQueue[Item], item: Item) -> None:
        timeout_s = None if item.deadline is None else item.deadline - time.monotonic()
        if timeout_s is None or timeout_s > 0:
            self.entries[item] = queue.enqueue(
                item, item.flow, item.cost, strict_priority=item.priority, timeout_s=timeout_s
            )

    def pop(self, queue: PolicyQueue[Item]) -> Item | None:
        queue.expire()
        entry = queue.pop()
        return entry.payload if entry else None

    def remove(self, queue: PolicyQueue[Item], item: Item) -> None:
        queue.cancel(self.entries[item])

    def size(self, queue: PolicyQueue[Item]) -> int:
        return len(queue)


COMPONENT = staged.component(
    "workqueue",
    "Any queue: items go in, and come out in the order that it declares.",
    QueueWorld,
    Engine,
    {
        "stdlib-queue": "stdlib:PriorityQueue",
        "asyncio-queue": "stdlib:AsyncioQueue",
        "dask-heapset": "dask:Heap",
        "queuelib": "queuelib:RoundRobin",
        "boltons": "boltons:PriorityQueue",
    },
)
