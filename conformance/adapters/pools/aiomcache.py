"""aiomcache's pool, with `minsize` equal to `maxsize`: it never grows past the first."""

import asyncio
from typing import Any

import aiomcache.pool

from schedref.pools import Connection, Pool


class ConnectionPool(Pool):
    name = f"aiomcache {aiomcache.__version__}"
    replaces_dropped = True

    def create(self, limit: int) -> Any:
        async def open_connection(*address: Any) -> tuple[asyncio.StreamReader, Connection]:
            wire, reader = await self.connect(), asyncio.StreamReader()
            wire.on_drop = reader.feed_eof
            return reader, wire

        self.patch(asyncio, "open_connection", open_connection)
        return aiomcache.pool.MemcachePool("server", 0, minsize=limit, maxsize=limit)

    async def acquire(self, pool: Any) -> Any:
        return await pool.acquire()

    def release(self, pool: Any, held: Any) -> None:
        pool.release(held)

    def discard(self, pool: Any, held: Any) -> None:
        """As the client does after any error in a command."""
        held.reader.set_exception(ConnectionError())
        pool.release(held)

    async def close(self, pool: Any) -> None:
        await pool.clear()

    def resource(self, held: Any) -> object:
        return held.writer
