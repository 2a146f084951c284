"""redis-py's `BlockingConnectionPool` for threads."""

from typing import Any

import redis

from schedref.pools import BlockingPool


class FakeConnection(redis.Connection):
    wire: Any = None

    def __init__(self, *, open_wire: Any, **options: Any) -> None:
        super().__init__(**options)
        self.open_wire = open_wire

    def connect(self) -> None:
        self.wire = self.wire or self.open_wire()

    def disconnect(self, *arguments: Any, **options: Any) -> None:
        wire, self.wire = self.wire, None
        if wire:
            wire.close()

    def can_read(self, timeout: float = 0) -> bool:
        return False


class ConnectionPool(BlockingPool):
    name = f"redis-py {redis.__version__} on threads"
    timeout_error = redis.ConnectionError

    def create(self, limit: int) -> Any:
        return redis.BlockingConnectionPool(
            limit, self.timeout, connection_class=FakeConnection, open_wire=self.connect
        )

    def acquire(self, pool: Any) -> Any:
        return pool.get_connection()

    def release(self, pool: Any, held: Any) -> None:
        pool.release(held)

    def discard(self, pool: Any, held: Any) -> None:
        held.disconnect()
        pool.release(held)

    def close(self, pool: Any) -> None:
        pool.disconnect()

    def resource(self, held: Any) -> object:
        return held.wire
