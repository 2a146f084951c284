"""What the laws of `pool` leave out: closing a busy pool, misuse, and failing to disconnect."""

import asyncio
from contextlib import suppress

import pytest

from schedref.engine import Pool, PoolClosed
from schedref.pools._server import Connection, Server


def on_a_loop(test):
    """From Python 3.12 it runs again with eager tasks."""

    async def main(factory):
        server = Server()
        server.reports = []
        loop = asyncio.get_running_loop()
        loop.set_task_factory(factory)
        loop.set_exception_handler(lambda loop, context: server.reports.append(context))
        await asyncio.wait_for(test(server), 60)
        assert server.reports == []

    def run():
        for factory in {None, getattr(asyncio, "eager_task_factory", None)}:
            asyncio.run(main(factory))

    return run


def reported(server):
    reports, server.reports = server.reports, []
    return [(report["message"], type(report["exception"])) for report in reports]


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

    def interrupted(connection):
        raise asyncio.CancelledError

    for disconnect in (fail_later, lambda connection: 1 / 0, interrupted):
        pool = Pool(server.connect, disconnect, limit=1)
        pool.discard(await pool.acquire())
        await settle()
        assert pool.free == 1
    kinds = OSError, ZeroDivisionError, asyncio.CancelledError
    assert reported(server) == [("A pool could not close a connection", kind) for kind in kinds]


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


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"connect": None}, TypeError),
        ({"disconnect": 1}, TypeError),
        ({"limit": 0}, ValueError),
        ({"keep_on": KeyError()}, TypeError),
        ({"keep_on": (KeyError, int)}, TypeError),
        ({"keep_on": [KeyError]}, TypeError),
        ({"is_alive": settle}, TypeError),
        ({"disconnect_timeout_s": float("inf")}, ValueError),
    ],
)
def test_a_bad_argument_is_named(options, error):
    with pytest.raises(error, match=f"^{next(iter(options))} must"):
        Pool(**{"connect": settle, "disconnect": print, "limit": 1, **options})


@on_a_loop
async def test_a_block_that_raises_closes_its_connection_unless_the_error_is_named(server):
    for keep_on in (LookupError, (OSError, KeyError)):
        async with Pool(server.connect, Connection.close, limit=1, keep_on=keep_on) as pool:
            for error in (KeyError, ValueError, asyncio.CancelledError, GeneratorExit):
                with pytest.raises(error):
                    async with pool.hold() as connection:
                        raise error
                assert (connection.is_closed, pool.free) == (error is not KeyError, 1)
        assert not server.open


@on_a_loop
async def test_a_hold_serves_one_block_at_a_time(server):
    pool = Pool(server.connect, Connection.close, limit=2)
    hold = pool.hold(timeout_s=0.001)
    server.is_slow = True
    first = asyncio.create_task(hold.__aenter__())
    await asyncio.sleep(0)
    with pytest.raises(RuntimeError, match="already entered"):
        await hold.__aenter__()
    with pytest.raises(TimeoutError):
        await first
    server.speed_up()
    pool.release(await pool.acquire())
    for _ in range(2):
        async with hold:
            with pytest.raises(RuntimeError, match="already entered"):
                await hold.__aenter__()
    assert pool.free == 2


@on_a_loop
async def test_a_disconnect_that_hangs_is_cancelled_and_frees_its_slot_once(server):
    cancelled, done = asyncio.Event(), asyncio.Event()

    async def stubborn(connection):
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        cancelled.set()
        await done.wait()

    pool = Pool(server.connect, stubborn, limit=1, disconnect_timeout_s=0.001)
    pool.discard(await pool.acquire())
    assert pool.free == 0
    await cancelled.wait()
    assert pool.free == 1
    assert reported(server) == [("A pool could not close a connection", TimeoutError)]
    done.set()
    await settle()
    assert pool.free == 1


def discarded(loop, disconnect, **settings):
    pool = Pool(Server().connect, disconnect, limit=1, **settings)
    acquiring = loop.create_task(pool.acquire())
    loop.settle()
    loop.call(pool.discard, acquiring.result())
    return pool


def test_a_disconnect_has_five_seconds_and_leaves_no_timer(loop):
    discarded(loop, Connection.aclose)
    assert loop.next_timer_ms() == 5000
    loop.settle()
    assert loop.next_timer_ms() is None


def test_a_disconnect_that_ends_as_its_time_runs_out_has_not_failed(loop):
    closing = loop.create_future()
    pool = discarded(loop, lambda connection: closing, disconnect_timeout_s=0)
    loop.call_soon(closing.set_result, None)
    loop.settle()
    assert (pool.free, loop.errors) == (1, [])


@on_a_loop
async def test_disconnect_may_call_back_in_and_is_never_nested(server):
    calls = []

    def disconnect(connection):
        calls.append(connection.number)
        pool.resize(1)
        calls.append(connection.number)

    pool = Pool(server.connect, disconnect, limit=4)
    for connection in [await pool.acquire() for _ in range(4)]:
        pool.release(connection)
    pool.resize(2)
    assert calls[:4] == [1, 1, 2, 2]
    await pool.close()
    assert calls[4:] == [3, 3, 4, 4]


@on_a_loop
async def test_a_lower_limit_closes_no_more_than_it_must(server):
    pool = Pool(server.connect, Connection.close, limit=5)
    for connection in [await pool.acquire() for _ in range(3)]:
        pool.release(connection)
    for limit, left in ((4, {1, 2, 3}), (2, {2, 3}), (2, {2, 3}), (3, {2, 3})):
        pool.resize(limit)
        assert (server.open, pool.limit, pool.free) == (left, limit, limit)
    assert (await pool.acquire()).number == 3


@on_a_loop
async def test_an_idle_connection_that_is_not_alive_is_closed_and_never_lent(server):
    def is_alive(connection):
        return {1: True, 2: True, 3: False}[connection.number]

    pool = Pool(server.connect, Connection.close, limit=4, is_alive=is_alive)
    for connection in [await pool.acquire() for _ in range(4)]:
        pool.release(connection)
    assert (await pool.acquire()).number == 2
    assert (server.open, pool.free) == ({1, 2}, 3)
    assert reported(server) == [("A pool could not check a connection", KeyError)]


@on_a_loop
async def test_a_waiter_that_gives_up_leaves_the_line_and_closing_passes_it_over(server):
    pool = Pool(server.connect, Connection.close, limit=1)
    held = await pool.acquire()
    first, second = (asyncio.create_task(pool.acquire()) for _ in range(2))
    await settle()
    first.cancel()
    await settle()
    assert pool.waiting == 1
    closing = asyncio.create_task(pool.close())
    second.cancel()
    await settle()
    pool.release(held)
    await closing
    assert (pool.free, pool.waiting, server.open) == (0, 0, set())


@on_a_loop
async def test_ctrl_c_in_disconnect_loses_no_slot_and_no_connection(server):
    def disconnect(connection):
        connection.close()
        if connection.number == 1:
            raise KeyboardInterrupt

    pool = Pool(server.connect, disconnect, limit=3)
    for connection in [await pool.acquire() for _ in range(3)]:
        pool.release(connection)
    with pytest.raises(KeyboardInterrupt):
        pool.resize(1)
    await pool.close()
    assert not server.open


@on_a_loop
async def test_leaving_a_pool_closes_it_and_it_never_connects_again(server):
    async with Pool(server.connect, Connection.close, limit=1) as pool:
        pool.release(await pool.acquire())
    with pytest.raises(PoolClosed):
        await pool.acquire()
    assert (server.opened, server.open) == (1, set())


@on_a_loop
async def test_a_higher_limit_serves_a_waiter_and_closing_fails_the_rest_in_order(server):
    pool, ended = Pool(server.connect, Connection.close, limit=1), []
    held = await pool.acquire()
    waiters = [asyncio.create_task(pool.acquire()) for _ in range(3)]
    for waiter in waiters:
        waiter.add_done_callback(ended.append)
    await settle()
    pool.resize(2)
    await settle()
    assert ended == waiters[:1]
    closing = asyncio.create_task(pool.close())
    await settle()
    assert ended == waiters
    assert [type(waiter.exception()) for waiter in waiters[1:]] == [PoolClosed] * 2
    pool.release(held)
    pool.release(waiters[0].result())
    await closing
