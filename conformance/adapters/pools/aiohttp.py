"""aiohttp's connector. `TCPConnector` adds only the way in which a connection is made."""

import asyncio
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from schedref.pools import Connection, Pool

timeout = getattr(aiohttp.helpers, "ceil_timeout", None) or aiohttp.helpers.async_timeout.timeout


class Transport(asyncio.Transport):
    def __init__(self, wire: Connection, protocol: Any) -> None:
        super().__init__()
        self.wire, self.protocol = wire, protocol
        wire.on_drop = self._tell_the_protocol

    def is_closing(self) -> bool:
        return self.wire.is_closed

    def close(self) -> None:
        if not self.wire.is_closed:
            self.wire.close()
            self._tell_the_protocol()

    def _tell_the_protocol(self) -> None:
        asyncio.get_running_loop().call_soon(self.protocol.connection_lost, None)


class FakeConnector(aiohttp.BaseConnector):
    open_wire: Any

    async def _create_connection(self, *request: Any) -> Any:
        protocol = ResponseHandler(asyncio.get_running_loop())
        protocol.wire = await self.open_wire()
        protocol.connection_made(Transport(protocol.wire, protocol))
        return protocol


class Connector(Pool):
    name = f"aiohttp {aiohttp.__version__}"
    timeout_error = asyncio.TimeoutError
    replaces_dropped = True
    closes_in_use = True

    def create(self, limit: int) -> FakeConnector:
        loop = asyncio.get_running_loop()
        self.request = aiohttp.ClientRequest("GET", URL("http://server/"), loop=loop)
        connector = FakeConnector(limit=limit)
        connector.open_wire = self.connect
        return connector

    async def acquire(self, pool: FakeConnector) -> Any:
        # What `ClientTimeout.connect` does: in the session or the connector, by release.
        async with timeout(self.timeout):
            return await pool.connect(self.request, [], aiohttp.ClientTimeout())

    def release(self, pool: FakeConnector, held: Any) -> None:
        held.release()

    def discard(self, pool: FakeConnector, held: Any) -> None:
        held.close()

    async def close(self, pool: FakeConnector) -> None:
        await pool.close()

    def resource(self, held: Any) -> object:
        return held.protocol.wire
