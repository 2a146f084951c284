"""On asyncio's own loop. The conformance suite covers the decisions, on virtual time."""

import asyncio
import functools
import math
import pickle
import random
import time
from collections import Counter

import pytest

from schedref.engine import CapacityQueue, Token


def on_the_loop(test):
    @functools.wraps(test)
    def run(*arguments, **keywords):
        asyncio.run(asyncio.wait_for(test(*arguments, **keywords), 30))

    return run


def one_slot(**options):
    queue = CapacityQueue(**options)
    queue.register("r", 1)
    return queue


async def waiter_on(queue, timeout_s=None):
    task = asyncio.create_task(queue.acquire(timeout_s))
    await asyncio.sleep(0)
    return task


@on_the_loop
async def test_a_block_gives_its_token_back_even_if_it_raises():
    queue = one_slot()
    with pytest.raises(KeyError):
        async with queue.hold() as replica:
            assert (replica, queue.in_flight()) == ("r", {"r": 1})
            raise KeyError
    assert queue.in_flight() == {"r": 0}


@on_the_loop
async def test_a_grant_that_races_a_cancel_goes_to_the_next_waiter():
    queue = one_slot()
    token = await queue.acquire()
    first, second = await waiter_on(queue), await waiter_on(queue)
    queue.release(token)
    first.cancel()
    assert (await second).replica == "r"
    assert first.cancelled()
    assert (queue.in_flight(), queue.waiting) == ({"r": 1}, 0)


@on_the_loop
async def test_a_grant_whose_replica_leaves_is_taken_back_and_keeps_its_place_and_deadline():
    queue = CapacityQueue()
    first, second, third = [await waiter_on(queue, limit_s) for limit_s in (None, 0.01, None)]
    queue.register("dying", 2)
    queue.register("healthy", 1)
    queue.unregister("dying")
    token = await first
    assert (token.replica, queue.waiting) == ("healthy", 2)
    with pytest.raises(TimeoutError):
        await second
    queue.release(token)
    assert (await third).replica == "healthy"


@on_the_loop
async def test_a_waiter_whose_replica_leaves_gets_the_room_that_another_has():
    queue = CapacityQueue()
    waiter = await waiter_on(queue)
    queue.register("dying", 1)
    queue.register("healthy", 1)
    queue.unregister("dying")
    assert (await waiter).replica == "healthy"


@on_the_loop
async def test_a_grant_just_before_the_timeout_stands(caplog):
    queue = CapacityQueue()
    waiter = await waiter_on(queue, 0.05)
    time.sleep(0.06)
    asyncio.get_running_loop().call_soon(queue.register, "r", 1)
    (end,) = await asyncio.gather(waiter, return_exceptions=True)
    # uvloop runs timers first.
    assert queue.in_flight() == {"r": isinstance(end, Token)}
    assert caplog.text == ""


@on_the_loop
async def test_a_timeout_leaves_the_line():
    queue = CapacityQueue()
    with pytest.raises(TimeoutError, match=r"within 0\.01 s"):
        await queue.acquire(0.01)
    assert queue.waiting == 0


@on_the_loop
async def test_an_infinite_timeout_waits():
    queue = CapacityQueue()
    waiter = await waiter_on(queue, math.inf)
    await asyncio.sleep(0.01)
    queue.register("r", 1)
    assert (await waiter).replica == "r"


def test_a_leaked_slot_reaches_a_waiter_on_each_new_loop():
    queue = one_slot(token_ttl_s=0.01)
    tokens = {asyncio.run(queue.acquire(30)) for _ in range(3)}
    assert len(tokens) == 3


@on_the_loop
async def test_only_its_own_live_token_frees_a_slot():
    queue = one_slot()
    released = await queue.acquire()
    queue.release(released)
    held = await queue.acquire()
    queue.release(released)
    queue.release(await one_slot().acquire())
    assert queue.in_flight() == {"r": 1}
    queue.release(pickle.loads(pickle.dumps(held)))
    assert queue.in_flight() == {"r": 0}


@on_the_loop
async def test_equally_loaded_replicas_take_turns_and_a_limit_of_zero_drains():
    queue = CapacityQueue()
    for replica in (None, 0, ("a", 1), "drained"):
        queue.register(replica, 2)
    queue.register("drained", 0)
    chosen = []
    for _ in range(6):
        async with queue.hold() as replica:
            chosen.append(replica)
    assert chosen == [None, 0, ("a", 1)] * 2


@pytest.mark.parametrize("ttl_s", [0, -1, math.nan, math.inf, "1", True])
def test_a_bad_ttl_is_refused(ttl_s):
    with pytest.raises((TypeError, ValueError), match="token_ttl_s"):
        CapacityQueue(ttl_s)


@on_the_loop
async def test_bad_input_changes_nothing():
    queue = one_slot()
    for replica, limit in (("r", -1), ("new", 1.5), ("new", True), ([], 1)):
        with pytest.raises((TypeError, ValueError)):
            queue.register(replica, limit)
    for timeout_s in (-1, math.nan, "1"):
        with pytest.raises((TypeError, ValueError), match="timeout_s"):
            await queue.acquire(timeout_s)
    with pytest.raises(TypeError, match="expected a Token"):
        queue.release("r")
    assert (queue.in_flight(), queue.waiting) == ({"r": 0}, 0)
    assert (await queue.acquire(0)).replica == "r"


@on_the_loop
async def test_a_storm_of_cancels_and_timeouts_keeps_limits_and_loses_no_slot():
    chance, queue, running, peaks = random.Random(0), CapacityQueue(), Counter(), set()
    for replica in range(3):
        queue.register(replica, 2)

    async def request():
        async with queue.hold(chance.choice((0, 0.001, None))) as replica:
            running[replica] += 1
            peaks.add(running[replica])
            try:
                for _ in range(chance.randrange(6)):
                    await asyncio.sleep(0)
            finally:
                running[replica] -= 1

    tasks = []
    for _ in range(1000):
        tasks += [asyncio.create_task(request()) for _ in range(4)]
        chance.choice(tasks[-30:]).cancel()
        await asyncio.sleep(0)
    ends = await asyncio.gather(*tasks, return_exceptions=True)
    assert {type(end) for end in ends} == {type(None), TimeoutError, asyncio.CancelledError}
    assert peaks == {1, 2}
    assert (queue.in_flight(), queue.waiting) == ({0: 0, 1: 0, 2: 0}, 0)


@on_the_loop
async def test_one_hold_serves_one_block():
    queue = CapacityQueue()
    queue.register("r", 2)
    block = queue.hold()
    async with block:
        with pytest.raises(RuntimeError, match="its own call of hold"):
            await block.__aenter__()
        assert queue.in_flight() == {"r": 1}
    assert queue.in_flight() == {"r": 0}


@on_the_loop
async def test_a_claim_counts_above_the_limit_and_expires_like_any_token():
    now = [0]
    queue = one_slot(token_ttl_s=10, clock=lambda: now[0])
    first = queue.claim("r")
    with pytest.raises(TimeoutError):
        await queue.acquire(0)
    queue.claim("r")
    assert queue.in_flight() == {"r": 2}
    queue.release(first)
    now[0] = 9
    assert queue.in_flight() == {"r": 1}
    now[0] = 10
    assert queue.in_flight() == {"r": 0}
    queue.register("r", 2)
    queue.claim("r")
    assert (await queue.acquire(0)).replica == "r"
    with pytest.raises(ValueError, match="'other' is not registered"):
        queue.claim("other")


@on_the_loop
async def test_nobody_wakes_to_a_token_that_has_expired_on_a_replica_that_has_left():
    now = [0]
    queue = CapacityQueue(token_ttl_s=10, clock=lambda: now[0])
    waiter = await waiter_on(queue)
    queue.register("dying", 1)
    now[0] = 10
    queue.register("dying", 1)
    queue.unregister("dying")
    queue.register("healthy", 1)
    assert (await waiter).replica == "healthy"


@pytest.mark.parametrize("error", [OSError, asyncio.CancelledError])
@pytest.mark.parametrize("event", ["release", "register", "expiry", "timeout"])
@on_the_loop
async def test_a_clock_that_raises_once_strands_no_waiter(event, error, caplog):
    errors = []

    def clock():
        if errors:
            raise errors.pop()
        return time.monotonic()

    queue = one_slot(token_ttl_s=0.02 if event == "expiry" else 600, clock=clock)
    token = await queue.acquire()
    waiter = await waiter_on(queue, 0.01 if event == "timeout" else None)
    errors.append(error)
    if event == "release":
        queue.release(token)
    elif event == "register":
        queue.register("r", 2)
    (end,) = await asyncio.gather(waiter, return_exceptions=True)
    assert type(end) is (TimeoutError if event == "timeout" else Token)
    assert "The clock failed" in caplog.text


@on_the_loop
async def test_after_a_failed_reading_a_newcomer_overtakes_nobody():
    readings = [0, 0, 0]
    queue = one_slot(token_ttl_s=600, clock=readings.pop)
    token = await queue.acquire()
    waiter = await waiter_on(queue)
    queue.release(token)
    with pytest.raises(IndexError):
        await queue.acquire()
    readings += [0] * 9
    with pytest.raises(TimeoutError):
        await queue.acquire(0)
    assert (await waiter).replica == "r"


@on_the_loop
async def test_without_a_ttl_the_clock_is_never_read(caplog):
    queue = one_slot(clock=[].pop)
    token = await queue.acquire()
    waiter = await waiter_on(queue)
    queue.release(token)
    await waiter
    assert (queue.in_flight(), caplog.text) == ({"r": 1}, "")
