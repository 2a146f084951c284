"""aiomysql's pool, with aiomysql's own reader on a fake connection."""

import asyncio
from importlib.metadata import version
from typing import Any

import aiomysql.connection
import aiomysql.pool

from schedref.pools import Connection, Pool


class FakeConnection:
    def __init__(self, wire: Connection) -> None:
        self.wire, self.closed = wire, False
        self._reader = getattr(aiomysql.connection, "_StreamReader", asyncio.StreamReader)()
        wire.on_drop = self._hear_the_server_leave

    def _hear_the_server_leave(self) -> None:
        """From 8.0.24, MySQL sends an error before it drops an idle connection."""
        self._reader.feed_data(b"an error packet")
        self._reader.feed_eof()

    def close(self) -> None:
        self.closed = True
        self.wire.close()

    def get_transaction_status(self) -> bool:
        return False


class ConnectionPool(Pool):
    name = f"aiomysql {version('aiomysql')}"
    replaces_dropped = True
    closes_in_use = True

    async def create(self, limit: int) -> Any:
        async def connect(**options: Any) -> FakeConnection:
            return FakeConnection(await self.connect())

        self.patch(aiomysql.pool, "connect", connect)
        return await aiomysql.create_pool(minsize=0, maxsize=limit)

    def use(self, pool: Any) -> Any:
        return pool.acquire()

    def discard(self, pool: Any, held: Any) -> None:
        held.close()

    async def close(self, pool: Any) -> None:
        pool.close()
        await pool.wait_closed()

    def resource(self, held: Any) -> object:
        return held.wire
