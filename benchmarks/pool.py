"""`Pool` beside the fastest of aiohttp's connector, redis-py's blocking pool, psycopg_pool and
asyncpg. httpcore and SQLAlchemy are left out, since they do more than pool.

Tasks on asyncio's own loop each take a connection, use it for one turn, and give it back. The
connections are fakes. The time is CPU time for one use, with the loop's own work included.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks._measure import Row, cpu_seconds, published, speedup
from schedref.engine import Pool
from schedref.pools._server import Connection, Server

USES = 20_000
LIMIT = 10
ENVIRONMENT = Path(__file__).parents[1] / ".environments" / "pools"
PEERS = {
    "aiohttp": "Connector",
    "redis": "BlockingPool",
    "psycopg": "ConnectionPool",
    "asyncpg": "ConnectionPool",
}

# Acquires, releases (which may return something to await), and closes.
Calls = tuple[Callable[[], Awaitable[Any]], Callable[[Any], Any], Callable[[], Awaitable[Any]]]


async def ours(server: Server) -> Calls:
    pool = Pool(server.connect, Connection.close, limit=LIMIT)
    return pool.acquire, pool.release, pool.close


async def theirs(name: str, server: Server) -> Calls:
    """The ready-made class builds the pool. The calls go straight to the library."""
    module = import_module(f"schedref.conformance.adapters.pools.{name}")
    described = getattr(module, PEERS[name])()
    described.connect, described.timeout = server.connect, None
    pool = described.create(LIMIT)
    if name == "aiohttp":
        connect = partial(pool.connect, described.request, [], module.aiohttp.ClientTimeout())
        return connect, module.aiohttp.connector.Connection.release, pool.close
    if name == "redis":
        return pool.get_connection, pool.release, pool.disconnect
    pool = await pool
    if name == "psycopg":
        return pool.getconn, pool.putconn, pool.close
    return pool.acquire, pool.release, pool.close


async def job(open_pool: Callable[[Server], Awaitable[Calls]], tasks: int, uses: int) -> None:
    acquire, release, close = await open_pool(server := Server())

    async def work() -> None:
        for _ in range(uses // tasks):
            connection = await acquire()
            await asyncio.sleep(0)
            if (releasing := release(connection)) is not None:
                await releasing

    await asyncio.gather(*(work() for _ in range(tasks)))
    await close()
    if server.opened > LIMIT or server.open:
        raise RuntimeError("a pool did not reuse its connections, or did not close them")


def use_seconds(open_pool: Callable[[Server], Awaitable[Calls]], tasks: int) -> float:
    return cpu_seconds(lambda: lambda: asyncio.run(job(open_pool, tasks, USES)), repeats=3) / USES


def rows() -> Iterator[Row]:
    sys.path[:0] = map(str, ENVIRONMENT.glob("lib/*/site-packages"))
    for tasks in (LIMIT, 1000):
        peer_s, peer = min((use_seconds(partial(theirs, name), tasks), name) for name in PEERS)
        work = f"One use, {tasks:,} tasks on {LIMIT} connections, beside {peer}"
        yield published(speedup(work, use_seconds(ours, tasks), peer_s))
