"""asyncpg's pool, from 0.30, with asyncpg's own `Connection` over a fake protocol."""

import asyncio
from types import SimpleNamespace
from typing import Any

import asyncpg

from schedref.pools import Connection, Pool

CONFIG = SimpleNamespace(statement_cache_size=0, max_cached_statement_lifetime=0)


class Protocol:
    queries_count = 0

    def __init__(self, wire: Connection) -> None:
        self.abort, self.wire = wire.close, wire
        self.is_connected = lambda: not wire.is_closed
        self._is_cancelling = self.is_in_transaction = lambda: False
        self.set_connection = lambda connection: None
        self.get_settings = lambda: SimpleNamespace(server_version="17.0")

    async def query(self, *query: Any) -> None:
        await self.wire.ping()

    async def close(self, timeout: float | None) -> None:
        await self.wire.aclose()


class ConnectionPool(Pool):
    name = f"asyncpg {asyncpg.__version__}"
    timeout_error = asyncio.TimeoutError
    closes_in_use = True

    async def create(self, limit: int) -> Any:
        async def connect(*address: Any, loop: Any, **options: Any) -> Any:
            wire = await self.connect()
            return asyncpg.Connection(Protocol(wire), wire, loop, None, CONFIG, None)

        return await asyncpg.create_pool(min_size=0, max_size=limit, connect=connect)

    def use(self, pool: Any) -> Any:
        return pool.acquire(timeout=self.timeout)

    def discard(self, pool: Any, held: Any) -> None:
        held.terminate()

    async def close(self, pool: Any) -> None:
        await pool.close()

    def resource(self, held: Any) -> object:
        return held._transport
