"""What the laws of `pool` leave out: closing a busy pool, misuse, and failing to disconnect."""

import asyncio

import pytest

from schedref.engine import Pool, PoolClosed
from schedref.pools._server import Connection, Server


def on_a_loop(test):
    def run():
        asyncio.run(asyncio.wait_for(test(Server()), 60))

    return run


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


@on_a_loop
async def test_closing_turns_callers_away_and_waits_for_the_holder(server):
    pool = Pool(server.connect, Connection.aclose, limit=2)
    held = await pool.acquire()
    server.is_slow = True
    connecting, waiting = (asyncio.create_task(pool.acquire()) for _ in range(2))
    await settle()
    assert (pool.free, pool.waiting) == (0, 1)
    closing = asyncio.create_task(pool.close())
    await settle()
    server.speed_up()
    for caller in (connecting, waiting, pool.acquire()):
        with pytest.raises(PoolClosed):
            await caller
    await settle()
    assert not closing.done()
    assert server.open == {held.number}
    pool.release(held)
    await closing
    assert not server.open


@on_a_loop
async def test_a_lower_limit_closes_what_is_idle_and_what_comes_back(server):
    pool = Pool(server.connect, Connection.close, limit=3)
    first, second, third = [await pool.acquire() for _ in range(3)]
    pool.release(first)
    pool.resize(1)
    assert server.open == {second.number, third.number}
    pool.release(second)
    pool.release(third)
    assert server.open == {third.number}


@on_a_loop
async def test_a_block_that_has_discarded_does_not_release_again(server):
    async with Pool(server.connect, Connection.close, limit=1) as pool:
        async with pool.hold() as connection:
            pool.discard(connection)
        assert pool.free == 1
        with pytest.raises(ValueError, match="not held"):
            pool.release(connection)
        assert pool.free == 1


@on_a_loop
async def test_a_block_that_has_released_leaves_the_next_holder_alone(server):
    pool = Pool(server.connect, Connection.close, limit=1)
    async with pool.hold() as connection:
        pool.release(connection)
        assert await pool.acquire() is connection
    assert pool.free == 0


@on_a_loop
async def test_a_failure_to_disconnect_is_reported_and_frees_the_slot(server):
    async def fail_later(connection):
        raise OSError

    reports = []
    asyncio.get_running_loop().set_exception_handler(lambda loop, context: reports.append(context))

    def interrupted(connection):
        raise asyncio.CancelledError

    for disconnect in (fail_later, lambda connection: 1 / 0, interrupted):
        pool = Pool(server.connect, disconnect, limit=1)
        pool.discard(await pool.acquire())
        await settle()
        assert pool.free == 1
    kinds = [type(report["exception"]) for report in reports]
    assert kinds == [OSError, ZeroDivisionError, asyncio.CancelledError]


@on_a_loop
async def test_bad_input_changes_nothing(server):
    pool = Pool(lambda: asyncio.sleep(0), print, limit=2)
    await pool.acquire()
    with pytest.raises(ValueError, match="a new object each time"):
        await pool.acquire()
    with pytest.raises(ValueError, match="timeout_s"):
        await pool.acquire(float("nan"))
    with pytest.raises(ValueError, match="at least 1"):
        pool.resize(0)
    assert (pool.limit, pool.free) == (2, 1)
