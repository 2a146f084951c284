"""httpcore's pool, which httpx uses. A slot is held from a response's head until it is closed."""

from types import SimpleNamespace
from typing import Any

import httpcore

from schedref.pools import Connection, Pool


class Stream(httpcore.AsyncNetworkStream):
    def __init__(self, wire: Connection) -> None:
        self.wire = wire

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        pass

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        await self.wire.ping()
        return b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

    async def aclose(self) -> None:
        await self.wire.aclose()

    def get_extra_info(self, info: str) -> object:
        return self.wire.is_dropped if info == "is_readable" else None


class ConnectionPool(Pool):
    name = f"httpcore {httpcore.__version__}"
    timeout_error = httpcore.PoolTimeout
    replaces_dropped = True

    def create(self, limit: int) -> Any:
        async def connect_tcp(*address: Any, **options: Any) -> Stream:
            return Stream(await self.connect())

        backend = SimpleNamespace(connect_tcp=connect_tcp)
        return httpcore.AsyncConnectionPool(max_connections=limit, network_backend=backend)

    async def acquire(self, pool: Any) -> Any:
        options = {"headers": {"Host": "server"}, "extensions": {"timeout": {"pool": self.timeout}}}
        return await pool.handle_async_request(httpcore.Request("GET", "http://server/", **options))

    async def release(self, pool: Any, held: Any) -> None:
        try:
            await held.aread()
        finally:
            await held.aclose()

    async def discard(self, pool: Any, held: Any) -> None:
        """A response that is closed unread takes its connection with it."""
        await held.aclose()

    async def close(self, pool: Any) -> None:
        await pool.aclose()

    def resource(self, held: Any) -> object:
        return held.extensions["network_stream"].wire
