"""SQLAlchemy's pools for asyncio and for threads, called as `engine.connect()` calls them."""

import asyncio
from types import SimpleNamespace
from typing import Any

import sqlalchemy
from sqlalchemy.util import await_only, greenlet_spawn

from schedref.pools import BlockingPool, Connection, Pool


class FakeConnection:
    def __init__(self, wire: Connection) -> None:
        self.wire = wire

    def rollback(self) -> None:
        await_only(self.wire.ping())

    def close(self) -> None:
        await_only(self.wire.aclose())


class QueuePool(Pool):
    name = f"SQLAlchemy {sqlalchemy.__version__}"
    timeout_error = sqlalchemy.exc.TimeoutError

    def create(self, limit: int) -> Any:
        return sqlalchemy.AsyncAdaptedQueuePool(
            lambda: FakeConnection(await_only(self.connect())),
            pool_size=limit,
            max_overflow=0,
            timeout=self.timeout,
        )

    async def acquire(self, pool: Any) -> Any:
        return await greenlet_spawn(pool.connect)

    async def release(self, pool: Any, held: Any) -> None:
        await asyncio.shield(asyncio.create_task(greenlet_spawn(held.close)))

    async def discard(self, pool: Any, held: Any) -> None:
        try:
            await greenlet_spawn(held.invalidate)
        finally:
            await self.release(pool, held)

    async def close(self, pool: Any) -> None:
        await greenlet_spawn(pool.dispose)

    def resource(self, held: Any) -> object:
        return held.dbapi_connection.wire


class SyncQueuePool(BlockingPool):
    name = f"SQLAlchemy {sqlalchemy.__version__} on threads"
    timeout_error = sqlalchemy.exc.TimeoutError

    def create(self, limit: int) -> Any:
        def connect() -> Any:
            wire = self.connect()
            return SimpleNamespace(wire=wire, rollback=wire.ping, close=wire.close)

        return sqlalchemy.QueuePool(connect, pool_size=limit, max_overflow=0, timeout=self.timeout)

    def acquire(self, pool: Any) -> Any:
        return pool.connect()

    def release(self, pool: Any, held: Any) -> None:
        held.close()

    def discard(self, pool: Any, held: Any) -> None:
        held.invalidate()

    def close(self, pool: Any) -> None:
        pool.dispose()

    def resource(self, held: Any) -> object:
        return held.dbapi_connection.wire
