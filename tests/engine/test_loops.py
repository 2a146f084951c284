"""The asyncio classes on whichever kind of loop conftest.py has set up."""

import asyncio
import random
from contextlib import asynccontextmanager, closing, suppress

import pytest

from schedref.conformance import registry
from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import walk
from schedref.conformance.views.story import tell
from schedref.engine import AsyncDispatcher, CapacityQueue, PolicyClass, Pool, Router

LIMIT = 3


def test_the_loops_are_of_the_kind_asked_for(loop_kind):
    async def is_eager():
        task = asyncio.create_task(asyncio.Event().wait())
        has_started = task.get_coro().cr_await is not None
        task.cancel()
        return has_started, type(asyncio.get_running_loop()).__module__

    has_started, module = asyncio.run(is_eager())
    assert (has_started, module == "uvloop") == (loop_kind == "eager", loop_kind == "uvloop")
    with closing(VirtualLoop()) as loop:
        task = loop.create_task(is_eager())
        loop.settle()
        assert task.result()[0] == has_started


@pytest.mark.parametrize("name", ["capacity", "pool", "probe", "queue"])
def test_the_conformance_suite_passes(name, loop_kind):
    component = registry.component(name)
    with closing(open_target(component, TargetSpec("engine"))) as target:
        for index in range(150 if loop_kind == "eager" else 2):
            run = walk(component, target, 0, index)
            assert [tell(run.trace(finding)) for finding in run.findings.values()] == []


def tokens():
    queue = CapacityQueue(token_ttl_s=100)
    queue.register("replica", LIMIT)
    return queue.hold


def slots():
    gate = AsyncDispatcher([PolicyClass("a", busy_tokens=LIMIT - 1)])
    gate.add_worker("worker")
    return lambda timeout_s: gate.slot("a", timeout_s=timeout_s)


def connections():
    async def connect():
        return await asyncio.sleep(0, object())

    return Pool(connect, lambda connection: None, limit=LIMIT).hold


def choices():
    class Replica:
        load = 0

        async def probe(self):
            return self.load

    @asynccontextmanager
    async def hold(timeout_s):
        async with asyncio.timeout(timeout_s):
            await router.choose()
            while replica.load >= LIMIT:
                router.report(replica, replica.load)
                await router.choose(retry=True)
        replica.load += 1
        try:
            yield
        finally:
            replica.load -= 1
            router.report(replica, replica.load)

    router, replica = Router(backoff_s=0.001, backoff_max_s=0.001), Replica()
    router.update({replica: LIMIT})
    return hold


@pytest.mark.parametrize("build", [tokens, slots, connections, choices])
def test_real_timers_and_cancellations_neither_pass_the_limit_nor_lose_a_place(build, caplog):
    choose, inside, peaks = random.Random(0), set(), set()

    async def call(hold, number):
        with suppress(TimeoutError):
            async with hold(choose.choice((0.0002, 0.001, 0.0025, 100, None))):
                inside.add(number)
                peaks.add(len(inside))
                try:
                    await asyncio.sleep(choose.choice((0, 0, 0.001)))
                finally:
                    inside.remove(number)

    async def scenario():
        hold, tasks = build(), []
        for number in range(200):
            tasks.append(asyncio.create_task(call(hold, number)))
            if choose.random() < 0.4:
                choose.choice(tasks[-8:]).cancel()
            if choose.random() < 0.4:
                await asyncio.sleep(0)
        await asyncio.wait(tasks, timeout=30)
        assert all(task.cancelled() or task.result() is None for task in tasks)
        async with hold(30), hold(30), hold(30):
            assert max(peaks) == LIMIT

    asyncio.run(scenario())
    assert not caplog.records
