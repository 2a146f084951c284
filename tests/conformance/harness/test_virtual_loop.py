import asyncio
from contextlib import closing

import pytest

from schedref.conformance.harness.virtual_loop import Livelock, LoopBlocked, VirtualLoop


@pytest.fixture
def loop():
    with closing(VirtualLoop()) as loop:
        yield loop


def test_float_delays_meet_exactly_and_fire_in_the_order_set(loop):
    fired = []

    async def sleep(name, *delays):
        for delay in delays:
            await asyncio.sleep(delay)
        fired.append((name, loop.now_ms))

    loop.create_task(sleep("in parts", 0.1, 0.2))
    loop.create_task(sleep("at once", 0.3))
    loop.advance(300, settle=False)
    assert (fired, loop.next_timer_ms()) == ([], 0)
    loop.settle()
    assert fired == [("at once", 300), ("in parts", 300)]
    assert not loop.tasks


def test_a_task_that_never_yields_is_caught_by_its_work(loop):
    async def spin():
        while True:
            loop.time_module.time()

    loop.create_task(spin())
    with pytest.raises(LoopBlocked, match="without yielding"):
        loop.settle()


def test_a_task_that_never_sleeps_is_caught_by_its_turns(loop):
    async def spin():
        while True:
            await asyncio.sleep(0)

    loop.create_task(spin())
    with pytest.raises(Livelock):
        loop.advance(1)


def test_an_error_is_unretrieved_until_it_is_asked_for(loop):
    async def fail():
        raise KeyError

    task = loop.create_task(fail())
    loop.settle()
    assert loop.unretrieved() == [task.exception()]
    assert loop.unretrieved() == []


def test_an_infinite_delay_never_ends():
    loop, fired = VirtualLoop(), []
    loop.call_later(float("inf"), fired.append, "later")
    loop.call_at(float("inf"), fired.append, "at")
    loop.advance(10**12)
    assert fired == []


def test_a_set_of_tasks_and_futures_has_the_same_order_in_every_case():
    def make(loop):
        tasks = [loop.create_task(asyncio.sleep(0)) for _ in range(20)]
        return tasks + [loop.create_future() for _ in range(20)]

    # All stay alive, so no two have the same address.
    loops = [VirtualLoop() for _ in range(5)]
    made = [make(loop) for loop in loops]
    for loop in loops:
        loop.settle()
    assert len({tuple(map(some.index, set(some))) for some in made}) == 1


def test_an_error_is_logged_once_nobody_can_retrieve_it(loop, caplog):
    async def fail():
        raise ValueError("lost")

    loop.may_yet_be_retrieved = lambda error: loop.now_ms < 100
    loop.create_task(fail())
    loop.advance(50)
    assert not caplog.records
    for _ in range(2):
        loop.advance(50)
    assert [record.message for record in caplog.records] == ["Task exception was never retrieved"]


def test_overdue_timers_fire_by_deadline_and_a_turn_can_stop_between_them(loop):
    fired = []
    loop.advance(5000)
    loop.call_at(4, fired.append, "later")
    loop.call_at(3, fired.append, "earlier")
    assert (loop.is_idle, loop.next_timer_ms()) == (False, 0)
    loop.call(loop.run_turn, 1)
    loop.call_soon(fired.append, "next turn")
    assert fired == ["earlier"]
    loop.turn()
    assert fired == ["earlier", "later"]
