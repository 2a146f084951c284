"""`CapacityQueue` beside the class in Ray Serve's capacity queue actor.

Both run in this process on asyncio's own loop, so no remote call is counted. The time is CPU time.

A pair is one acquire and one release, among replicas with a limit of 5. "Idle" has no other token
out and no TTL. "Busy" has two tokens out on each replica and a TTL, and releases the oldest token.
The loads that the two sides end with are compared.

Cancelling is timed from the first `cancel()` until every waiter's task has ended, with the garbage
collector on. Each waiter has a timeout. Afterwards both sides must have no waiter and no token.
"""

import asyncio
import gc
import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks._measure import Row, cost, published, speedup
from schedref.engine import CapacityQueue, Token

LIMIT = 5
HOUR_S = 3600
PAIRS = 4000
REPEATS = 9


class Ours:
    def __init__(self, replicas: int, ttl_s: float | None) -> None:
        self.queue: Any = CapacityQueue(ttl_s)
        for number in range(replicas):
            self.queue.register(f"r{number}", LIMIT)

    def state(self) -> tuple[list[int], int]:
        return sorted(self.queue.in_flight().values()), self.queue.waiting


class Rays:
    def __init__(self, replicas: int, ttl_s: float | None) -> None:
        from ray.serve.experimental.capacity_queue import CapacityQueue as Actor

        plain = Actor.__ray_metadata__.modified_class.__ray_actor_class__
        self.queue: Any = plain(HOUR_S, ttl_s, _enable_long_poll=False)
        for number in range(replicas):
            self.queue.register_replica(f"r{number}", LIMIT)

    def state(self) -> tuple[list[int], int]:
        loads = sorted(load for load, _ in self.queue.get_replica_in_flight().values())
        return loads, self.queue.get_num_waiters()


Side = Callable[[int, float | None], Ours | Rays]
# Seconds for one operation, and the state that is left.
Result = tuple[float, object]


async def pairs(side: Side, replicas: int, is_busy: bool) -> Result:
    built = side(replicas, HOUR_S if is_busy else None)
    acquire, release = built.queue.acquire, built.queue.release
    held = deque([await acquire() for _ in range(2 * replicas * is_busy)])
    started = time.process_time()
    if is_busy:
        for _ in range(PAIRS):
            release(held.popleft())
            held.append(await acquire())
    else:
        for _ in range(PAIRS):
            release(await acquire())
    return (time.process_time() - started) / PAIRS, built.state()


async def cancels(side: Side, waiters: int) -> Result:
    built = side(0, None)
    tasks = [asyncio.create_task(built.queue.acquire(HOUR_S)) for _ in range(waiters)]
    await asyncio.sleep(0)
    if built.state() != ([], waiters):
        raise RuntimeError("not every caller is waiting")
    gc.collect()
    started = time.process_time()
    for task in tasks:
        task.cancel()
    while not tasks[-1].done():
        await asyncio.sleep(0)
    seconds = time.process_time() - started
    return seconds, (built.state(), sum(task.cancelled() for task in tasks))


def best(work: Any, *arguments: Any, repeats: int = REPEATS) -> Result:
    runs: list[Result] = [asyncio.run(work(*arguments)) for _ in range(repeats)]
    return min(runs, key=lambda run: run[0])


def compared(name: str, ours: Result, rays: Result) -> Row:
    if ours[1] != rays[1]:
        raise RuntimeError(f"{name}: the two sides ended differently")
    return speedup(name, ours[0], rays[0])


def rows() -> Iterator[Row]:
    for replicas in (10, 1000):
        for is_busy in (False, True):
            name = f"Acquire and release, {replicas:,} {'busy' if is_busy else 'idle'} replicas"
            # In turns, so that a noisy moment falls on both sides.
            runs = [
                [asyncio.run(pairs(side, replicas, is_busy)) for side in (Ours, Rays)]
                for _ in range(REPEATS)
            ]
            ours, rays = (min(side, key=lambda run: run[0]) for side in zip(*runs, strict=True))
            row = compared(name, ours, rays)
            yield published(row) if is_busy else row
    few = best(cancels, Ours, 5000)
    yield published(compared("Cancel 5,000 waiters", few, best(cancels, Rays, 5000, repeats=1)))
    many = best(cancels, Ours, 100_000, repeats=2)
    name = "Cancel one of 100,000 waiters, beside one of our 5,000"
    yield cost(name, many[0] / 100_000, few[0] / 5000)


def soak(operations: int) -> Iterator[None]:
    now = 0.0
    queue: CapacityQueue[int] = CapacityQueue(token_ttl_s=50, clock=lambda: now)
    chance = random.Random(0).random
    replicas: deque[int] = deque()
    held: deque[Token[int]] = deque(maxlen=100)  # What falls off the end is leaked.
    waiters: deque[asyncio.Task[None]] = deque()

    async def ask(timeout_s: float) -> None:
        try:
            held.append(await queue.acquire(timeout_s))
        except TimeoutError:
            return

    async def work(numbers: range) -> None:
        nonlocal now
        for number in numbers:
            now, draw = number / 10, chance()
            if draw < 0.02 or not replicas:
                replicas.append(number)
                queue.register(number, 1 + number % 7)
                if len(replicas) > 20:
                    queue.unregister(replicas.popleft())
            elif draw < 0.03:
                queue.register(replicas[0], 1 + number % 7)
            elif draw < 0.08:
                waiters.append(asyncio.create_task(ask(HOUR_S)))
                if len(waiters) > 10:
                    waiters.popleft().cancel()
                await asyncio.sleep(0)
            elif draw < 0.53 or not held:
                await ask(0)
            else:
                queue.release(held.popleft())

    with asyncio.Runner() as runner:
        for tenth in range(10):
            runner.run(work(range(operations * tenth // 10, operations * (tenth + 1) // 10)))
            yield
