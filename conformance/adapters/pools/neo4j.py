"""The pool of the Neo4j driver, for a single server."""

from typing import Any

import neo4j
from neo4j._async.config import AsyncPoolConfig
from neo4j._async.io._pool import AsyncDirectBoltPool
from neo4j._conf import WorkspaceConfig
from neo4j.auth_management import AsyncAuthManagers

from schedref.pools import Connection, Pool

FOR_EVER_SECONDS = 1e6


class FakeConnection:
    ssr_enabled = is_reset = False
    local_port, connection_id, unresolved_address = 0, "", "server"

    def __init__(self, wire: Connection) -> None:
        self.wire, self.kill, self.reset = wire, wire.close, wire.ping
        self.closed = lambda: wire.is_closed
        self.defunct = self.stale = self.re_auth = lambda *arguments, **options: False

    async def close(self) -> None:
        if not self.wire.is_closed:
            await self.wire.aclose()


class ConnectionPool(Pool):
    name = f"neo4j {neo4j.__version__}"
    timeout_error = neo4j.exceptions.ConnectionAcquisitionTimeoutError

    def create(self, limit: int) -> Any:
        async def connect(*address: Any) -> FakeConnection:
            return FakeConnection(await self.connect())

        auth = AsyncAuthManagers.static(None)
        config = AsyncPoolConfig(max_connection_pool_size=limit, auth=auth)
        return AsyncDirectBoltPool(connect, config, WorkspaceConfig(), "server")

    async def acquire(self, pool: Any) -> Any:
        return await pool.acquire("READ", self.timeout or FOR_EVER_SECONDS, None, None, None, None)

    async def release(self, pool: Any, held: Any) -> None:
        await pool.release(held)

    def discard(self, pool: Any, held: Any) -> None:
        pool.kill_and_release(held)

    async def close(self, pool: Any) -> None:
        await pool.close()

    def resource(self, held: Any) -> object:
        return held.wire
