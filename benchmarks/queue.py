"""The policy queue against a bare heap.

Dynamo's own queue cannot be timed alone, so the baseline is `heapq` push and pop on tuples of
score, sequence number and payload, held at the same depth. Both sides get the same requests, and
with one class they must give them back in the same order. The sides take turns, and each
figure is the CPU time of the best of five runs.
"""

import asyncio
import gc
import random
import tracemalloc
from collections import deque
from collections.abc import Iterator
from functools import partial
from heapq import heappop, heappush
from time import monotonic
from typing import Literal

from benchmarks._measure import Row, Work, cost, cpu_seconds, published, size
from schedref.engine import AsyncDispatcher, PolicyClass, PolicyQueue, QueueEntry

DEPTH = 100_000
OPERATIONS = 100_000
CANCELS = 200_000
Policy = Literal["fcfs", "wspt"]
SETUPS: tuple[tuple[Policy, int], ...] = (("fcfs", 1), ("wspt", 1), ("fcfs", 4))


def rows() -> Iterator[Row]:
    generator = random.Random(0)
    sizes = [generator.randint(1, 8000) for _ in range(DEPTH + OPERATIONS)]
    for depth in (100, DEPTH):
        for policy, classes in SETUPS:
            yield published(_against_heap(policy, classes, sizes[: depth + OPERATIONS], depth))
    for is_churned, what in ((False, "serve"), (True, "come and go in one turn, with")):
        large, small = (cpu_seconds(partial(_awaited, n, is_churned)) for n in (3000, 300))
        work = f"`AsyncDispatcher`: 300 workers {what} 3,000 tasks, beside a tenth of each"
        yield published(cost(work, large, small, 15))
    few, many = (cpu_seconds(partial(_lanes, n), 2) / OPERATIONS for n in (10, 10_000))
    yield cost("Enqueue and pop, 10,000 lanes (9,000 parked) beside 10", many, few)
    left = _left_after_cancelling()
    yield Row(f"Memory left by {CANCELS:,} cancelled entries", size(left), "", f"{left:,} bytes")


def _against_heap(policy: Policy, classes: int, sizes: list[int], depth: int) -> Row:
    names = [f"class{place}" for place in range(classes)]
    requests = [(number, names[number % classes], each) for number, each in enumerate(sizes)]
    first, rest = requests[:depth], requests[depth:]
    served: dict[str, list[int]] = {}

    def ours() -> Work:
        queue: PolicyQueue[int] = PolicyQueue(PolicyClass(name, 4096, policy) for name in names)
        for request in first:
            queue.enqueue(*request)

        def work() -> None:
            order = served["ours"] = []
            for number, name, tokens in rest:
                queue.enqueue(number, name, tokens)
                order.append(queue.pop().payload)  # type: ignore[union-attr]

        return work

    def bare() -> Work:
        heap: list[tuple[float, int, int]] = []
        is_fcfs = policy == "fcfs"
        for number, _, tokens in first:
            heappush(heap, (monotonic() if is_fcfs else -1 / tokens, number, number))

        def work() -> None:
            order = served["bare"] = []
            for number, _, tokens in rest:
                heappush(heap, (monotonic() if is_fcfs else -1 / tokens, number, number))
                order.append(heappop(heap)[2])

        return work

    runs = [(cpu_seconds(ours, 1), cpu_seconds(bare, 1)) for _ in range(5)]
    ours_s, bare_s = map(min, zip(*runs, strict=True))
    if classes == 1 and served["ours"] != served["bare"]:
        raise AssertionError("the queue and the heap served different orders")
    what = f"{policy.upper()}, {classes} class{'es' * (classes > 1)}"
    work = f"Enqueue and pop at {depth:,} entries ({what}), beside `heapq`"
    return cost(work, ours_s / OPERATIONS, bare_s / OPERATIONS, 2)


def _awaited(tasks: int, is_churned: bool) -> Work:
    """Tasks wait until workers join, each with room for ten. In churn, older ones leave at once."""
    gate = AsyncDispatcher([PolicyClass("only", busy_tokens=9)])

    async def call() -> None:
        async with gate.slot("only", timeout_s=3600):
            await asyncio.sleep(0)

    async def scenario() -> None:
        gate.add_worker("first")
        async with gate.slot("only", 10):
            calls = asyncio.gather(*(call() for _ in range(tasks)))
            await asyncio.sleep(0)
            for worker in range(tasks // 10):
                gate.add_worker(worker)
                if is_churned and worker % 2:
                    gate.remove_worker(worker // 2)
        await calls

    return lambda: asyncio.run(scenario())


def _lanes(lanes: int) -> Work:
    """The same depth, spread over the lanes. One worker in ten has room."""
    queue: PolicyQueue[None] = PolicyQueue([PolicyClass("only", 4096)])
    free = range(0, lanes, 10)
    has_room = frozenset(free)

    def can_run(entry: QueueEntry[None]) -> bool:
        return entry.worker in has_room

    for number in range(DEPTH):
        queue.enqueue(None, "only", 100, worker=number % lanes)
    queue.pop(lambda entry: False)
    for worker in free:
        queue.recheck_worker(worker)
    workers = [free[number % len(free)] for number in range(OPERATIONS)]

    def work() -> None:
        for worker in workers:
            queue.enqueue(None, "only", 100, worker=worker)
            if queue.pop(can_run) is None:
                raise AssertionError("a runnable lane was left waiting")

    return work


def _left_after_cancelling() -> int:
    """One entry stays at the head throughout, so no pop ever clears the others away."""
    queue: PolicyQueue[int] = PolicyQueue([PolicyClass("only")])
    queue.enqueue(0, "only", timeout_s=3600)
    gc.collect()
    tracemalloc.start()
    try:
        entries = [
            queue.enqueue(number, "only", worker=number % 1000 or None, timeout_s=7200)
            for number in range(CANCELS)
        ]
        while entries:
            queue.cancel(entries.pop())
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def soak(operations: int) -> Iterator[None]:
    """Arrivals on ever new lanes, pops that park them, rechecks, cancels and expiry."""
    now_s = 0.0
    classes = [PolicyClass("a", 300), PolicyClass("b", 100, "wspt"), PolicyClass("c", 50, "lcfs")]
    queue: PolicyQueue[int] = PolicyQueue(classes, clock=lambda: now_s)
    recent: deque[QueueEntry[int]] = deque(maxlen=50)
    for number in range(1, operations + 1):
        move = number % 8
        if move < 4:
            worker = number // 100 if move % 2 else None
            name, tokens = "abc"[number % 3], number % 500
            recent.append(queue.enqueue(number, name, tokens, worker=worker, timeout_s=5))
        elif move == 4:
            queue.pop(lambda entry: entry.payload % 5 > 0)
        elif move == 5:
            queue.cancel(recent[0])
        elif move == 6:
            queue.recheck_worker(number // 100)
        else:
            now_s += 0.01
            queue.expire()
        if number % (operations // 10) == 0:
            yield
