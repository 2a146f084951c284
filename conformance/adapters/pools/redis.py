"""redis-py's asyncio `BlockingConnectionPool`."""

from typing import Any

import redis.asyncio

from schedref.pools import Connection, Pool


class FakeConnection(redis.asyncio.Connection):
    wire: Connection | None = None

    def __init__(self, *, open_wire: Any, **options: Any) -> None:
        super().__init__(**options)
        self.open_wire = open_wire

    async def connect(self) -> None:
        self.wire = self.wire or await self.open_wire()

    async def disconnect(self, *arguments: Any, **options: Any) -> None:
        wire, self.wire = self.wire, None
        if wire:
            await wire.aclose()

    async def can_read(self, *arguments: Any) -> bool:
        return False

    can_read_destructive = can_read


class BlockingPool(Pool):
    name = f"redis-py {redis.__version__}"
    timeout_error = redis.ConnectionError

    def create(self, limit: int) -> Any:
        return redis.asyncio.BlockingConnectionPool(
            limit, self.timeout, connection_class=FakeConnection, open_wire=self.connect
        )

    async def acquire(self, pool: Any) -> Any:
        # Releases before 5.3 want the name of a command.
        return await pool.get_connection(*["PING"] * (redis.VERSION < (5, 3)))

    async def release(self, pool: Any, held: Any) -> None:
        await pool.release(held)

    async def discard(self, pool: Any, held: Any) -> None:
        try:
            await held.disconnect()
        finally:
            await pool.release(held)

    async def close(self, pool: Any) -> None:
        await pool.disconnect()

    def resource(self, held: Any) -> object:
        return held.wire
