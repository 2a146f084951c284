"""aiopg's pool."""

import asyncio
from types import SimpleNamespace
from typing import Any

import aiopg.pool

from schedref.pools import Connection, Pool


class FakeConnection:
    raw = SimpleNamespace(get_transaction_status=lambda: 0)

    def __init__(self, wire: Connection) -> None:
        self.wire = wire

    @property
    def closed(self) -> bool:
        return self.wire.is_closed

    def close(self) -> "asyncio.Future[None]":
        """As aiopg's own, it returns a future that is done."""
        self.wire.close()
        done = asyncio.get_running_loop().create_future()
        done.set_result(None)
        return done

    def free_cursor(self) -> None:
        pass


class ConnectionPool(Pool):
    name = f"aiopg {aiopg.__version__}"
    timeout_error = asyncio.TimeoutError
    closes_in_use = True

    async def create(self, limit: int) -> Any:
        async def connect(*address: Any, **options: Any) -> FakeConnection:
            return FakeConnection(await self.connect())

        self.patch(aiopg.pool, "connect", connect)
        return await aiopg.create_pool(minsize=0, maxsize=limit, timeout=self.timeout)

    def use(self, pool: Any) -> Any:
        return pool.acquire()

    def discard(self, pool: Any, held: Any) -> None:
        held.close()

    async def close(self, pool: Any) -> None:
        pool.close()
        await pool.wait_closed()

    def resource(self, held: Any) -> object:
        return held.wire
