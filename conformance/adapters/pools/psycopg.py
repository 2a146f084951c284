"""psycopg_pool's `AsyncConnectionPool` and `ConnectionPool`."""

from types import SimpleNamespace
from typing import Any

import psycopg_pool
from psycopg.pq import TransactionStatus

from schedref.pools import BlockingPool, Connection, Pool

FOR_EVER_SECONDS = 1e6


class FakeConnection:
    def __init__(self, wire: Connection) -> None:
        self.wire = wire
        self.pgconn = SimpleNamespace(transaction_status=TransactionStatus.IDLE)

    @property
    def closed(self) -> bool:
        return self.wire.is_closed

    @classmethod
    async def connect(cls, conninfo: str, *, open_wire: Any, **options: Any) -> "FakeConnection":
        return cls(await open_wire())

    async def close(self) -> None:
        """As psycopg's own, it never waits."""
        self.wire.close()
        self.pgconn.transaction_status = TransactionStatus.UNKNOWN


class ConnectionPool(Pool):
    name = f"psycopg_pool {psycopg_pool.__version__}"
    timeout_error = psycopg_pool.PoolTimeout
    closes_in_use = True

    async def create(self, limit: int) -> Any:
        pool = psycopg_pool.AsyncConnectionPool(
            connection_class=FakeConnection,
            kwargs={"open_wire": self.connect},
            min_size=1,
            max_size=limit,
            timeout=self.timeout or FOR_EVER_SECONDS,
            open=False,
        )
        await pool.open(wait=True)
        return pool

    async def acquire(self, pool: Any) -> Any:
        return await pool.getconn()

    async def release(self, pool: Any, held: Any) -> None:
        await pool.putconn(held)

    async def discard(self, pool: Any, held: Any) -> None:
        await held.close()
        await pool.putconn(held)

    async def close(self, pool: Any) -> None:
        await pool.close()

    def resource(self, held: Any) -> object:
        return held.wire


class SyncConnection(FakeConnection):
    @classmethod
    def connect(cls, conninfo: str, *, open_wire: Any, **options: Any) -> Any:
        return cls(open_wire())

    def close(self) -> Any:
        self.wire.close()
        self.pgconn.transaction_status = TransactionStatus.UNKNOWN


class SyncConnectionPool(BlockingPool):
    name = f"psycopg_pool {psycopg_pool.__version__} on threads"
    timeout_error = psycopg_pool.PoolTimeout

    def create(self, limit: int) -> Any:
        pool = psycopg_pool.ConnectionPool(
            connection_class=SyncConnection,
            kwargs={"open_wire": self.connect},
            min_size=1,
            max_size=limit,
            timeout=self.timeout or FOR_EVER_SECONDS,
            open=False,
        )
        pool.open(wait=True)
        return pool

    def acquire(self, pool: Any) -> Any:
        return pool.getconn()

    def release(self, pool: Any, held: Any) -> None:
        pool.putconn(held)

    def discard(self, pool: Any, held: Any) -> None:
        held.close()
        pool.putconn(held)

    def close(self, pool: Any) -> None:
        pool.close()

    def resource(self, held: Any) -> object:
        return held.wire
