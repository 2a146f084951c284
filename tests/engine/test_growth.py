"""Work and memory as a job grows. Both are counted, so that no machine is too slow."""

import asyncio
import gc
import random
import sys
from collections import deque

import pytest

from schedref.engine import (
    AsyncDispatcher,
    CapacityQueue,
    Demand,
    DemandScheduler,
    Dispatcher,
    Gang,
    NodeType,
    PolicyClass,
    PolicyQueue,
    Worker,
)
from schedref.engine.coordinator import Coordinator, Node

CONTAINERS = (dict, list, set, tuple, deque)


def calls(job, size):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    sys.setprofile(note)
    try:
        job(size)
    finally:
        sys.setprofile(None)
    return count


def references(root):
    """How much the engine's own objects and their containers hold."""
    seen, unvisited, count = {id(root)}, [root], 0
    while unvisited:
        for part in gc.get_referents(unvisited.pop()):
            count += 1
            is_own = type(part).__module__.startswith("schedref.engine")
            if (is_own or isinstance(part, CONTAINERS)) and id(part) not in seen:
                seen.add(id(part))
                unvisited.append(part)
    return count


def workers_come_and_go(size):
    gate = AsyncDispatcher([PolicyClass("a", busy_tokens=1)])

    async def call():
        async with gate.slot("a", timeout_s=100):
            pass

    async def scenario():
        gate.add_worker("first")
        async with gate.slot("a", 2):
            tasks = asyncio.gather(*(call() for _ in range(size)))
            await asyncio.sleep(0)
            for worker in range(size // 2):
                gate.add_worker(worker)
                if worker % 2:
                    gate.remove_worker(worker // 2)
        await asyncio.wait_for(tasks, 30)

    asyncio.run(scenario())


def jobs_request_and_read(size):
    coordinator = Coordinator(lambda: [Node(str(n), {"CPU": 4.5}) for n in range(size // 40 + 1)])
    for job in range(size):
        coordinator.request(job, [{"CPU": 1}], expire_after_s=60)
        coordinator.read(job)
        coordinator.request(job, [{"CPU": 1}], expire_after_s=60)


def sharers_read_after_ticks(size):
    coordinator = Coordinator(lambda: [Node(str(n), {"CPU": 4.5}) for n in range(3)])
    for job in range(size):
        coordinator.request(job, [{"CPU": 0.01}], expire_after_s=60, share=["CPU"])
    for job in range(size):
        coordinator.read(job, fresh=True)


def lanes_are_parked_and_cancelled(size):
    queue = PolicyQueue([PolicyClass("a", policy="wspt")])
    entries = [queue.enqueue(n, "a", 1 + n % 7, worker=n // 4, timeout_s=60) for n in range(size)]
    for entry in entries:
        queue.pop(lambda head: False)
        queue.cancel(entry)


def a_long_lane_is_cancelled(size):
    queue = PolicyQueue([PolicyClass("a")])
    for entry in [queue.enqueue(n, "a", timeout_s=60) for n in range(size)][::-1]:
        queue.cancel(entry)


def a_plan_of_distinct_workers(size):
    total = {"CPU": 4, "memory": 2 * size}
    workers = [Worker(n, "a", total, {"CPU": 1, "memory": size + n}) for n in range(size)]
    DemandScheduler([NodeType("a", total)]).schedule(
        workers, [Demand({"CPU": 1, "memory": 1}, size)]
    )


@pytest.mark.parametrize(
    "job",
    [
        workers_come_and_go,
        jobs_request_and_read,
        sharers_read_after_ticks,
        lanes_are_parked_and_cancelled,
        a_long_lane_is_cancelled,
        a_plan_of_distinct_workers,
    ],
)
def test_five_times_the_size_is_about_five_times_the_work(job):
    assert calls(job, 200) < 6 * calls(job, 40)


@pytest.mark.parametrize("strategy", [None, "PACK", "STRICT_PACK"])
def test_the_work_of_a_plan_does_not_depend_on_counts(strategy):
    def plan(count):
        demand = [Demand({"CPU": 1}, count), Demand({"CPU": 3}, count)]
        tasks, gangs = ([], [Gang(demand, strategy)]) if strategy else (demand, [])
        types = [NodeType("a", {"CPU": 4}), NodeType("b", {"CPU": 7, "GPU": 1})]
        DemandScheduler(types).schedule([], tasks, gangs)

    assert calls(plan, 10_000) < 1.5 * calls(plan, 100)


def test_the_work_of_a_request_does_not_depend_on_how_many_bundles_share_a_node():
    def read(bundles):
        coordinator = Coordinator(lambda: [Node("n", {"CPU": 10**6})])
        coordinator.request("job", [{"CPU": 1}] * bundles, expire_after_s=60)
        return calls(coordinator.read, "job")

    assert read(100) == read(2)


def dispatcher_in_use():
    dispatcher, running = Dispatcher([PolicyClass("a", busy_tokens=3)], id), deque()
    dispatcher.add_worker("idle")
    dispatcher.add_worker("stays")

    def step(number):
        dispatcher.add_worker(number)
        dispatcher.remove_worker(number - 3)
        running.append(dispatcher.submit(number, "a", 2, worker="stays", timeout_s=1000))
        if len(running) > 5:
            dispatcher.finish(running.popleft())

    return dispatcher, step


def queue_in_use():
    queue, dice, entries = PolicyQueue([PolicyClass("a", policy="wspt")]), random.Random(0), []
    queue.enqueue("stays", "a", timeout_s=1, strict_priority=1)
    queue.enqueue("stays too", "a", worker="stays", strict_priority=1)

    def step(number):
        worker = dice.choice([None, "stays", number])
        entries.append(queue.enqueue(number, "a", dice.randint(1, 9), worker=worker, timeout_s=9))
        if len(entries) > 5:
            queue.cancel(entries.pop(dice.randrange(6)))

    return queue, step


def lane_in_use():
    queue = PolicyQueue([PolicyClass("a", policy="lcfs")])
    queue.enqueue("stays", "a", worker="w")
    return queue, lambda number: queue.cancel(queue.enqueue(number, "a", worker="w"))


def coordinator_in_use():
    coordinator = Coordinator(lambda: [Node("n", {"CPU": 4})])

    def step(number):
        coordinator.request("renews", [{"CPU": 1}], expire_after_s=1000 + number)
        coordinator.request(number, expire_after_s=1000, share=["CPU"])
        coordinator.read(number)
        coordinator.cancel(number - 3)

    return coordinator, step


def capacity_in_use():
    queue = CapacityQueue(token_ttl_s=1000)

    def step(number):
        queue.register(number, 3)
        queue.claim(number)
        queue.release(queue.claim(number))
        queue.unregister(number - 3)

    return queue, step


@pytest.mark.parametrize(
    "build", [dispatcher_in_use, queue_in_use, lane_in_use, coordinator_in_use, capacity_in_use]
)
def test_what_has_left_is_not_kept(build):
    (subject, step), sizes = build(), []
    for number in range(600):
        step(number)
        if number < 40 or number >= 590:
            sizes.append(references(subject))
    assert max(sizes[40:]) < 1.5 * max(sizes[:40])
