"""aiosqlitepool's pool."""

from importlib.metadata import version
from typing import Any

import aiosqlitepool
from aiosqlitepool.exceptions import PoolConnectionAcquireTimeoutError

from schedref.pools import Connection, Pool

FOR_EVER_SECONDS = 10**6


class FakeConnection:
    def __init__(self, wire: Connection) -> None:
        self.wire, self.rollback, self.close = wire, wire.ping, wire.aclose

    async def execute(self, sql: str) -> None:
        await self.wire.ping()


class ConnectionPool(Pool):
    name = f"aiosqlitepool {version('aiosqlitepool')}"
    timeout_error = PoolConnectionAcquireTimeoutError

    def create(self, limit: int) -> Any:
        async def connect() -> FakeConnection:
            return FakeConnection(await self.connect())

        return aiosqlitepool.SQLiteConnectionPool(connect, limit, self.timeout or FOR_EVER_SECONDS)

    def use(self, pool: Any) -> Any:
        return pool.connection()

    async def close(self, pool: Any) -> None:
        await pool.close()

    def resource(self, held: Any) -> object:
        return held.wire
