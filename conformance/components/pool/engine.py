"""The engine's `Pool` as a target, described as any user's would be."""

from contextlib import AbstractAsyncContextManager

from schedref import engine
from schedref.pools import Connection, Pool


class EnginePool(Pool):
    first_come = True
    replaces_dropped = True
    closes_in_use = True
    drops_interrupted = True
    timeout_error = TimeoutError

    def create(self, limit: int) -> engine.Pool[Connection]:
        return engine.Pool(self.connect, Connection.aclose, limit=limit, is_alive=_is_alive)

    def use(self, pool: engine.Pool[Connection]) -> AbstractAsyncContextManager[Connection]:
        return pool.hold(self.timeout)

    def discard(self, pool: engine.Pool[Connection], held: Connection) -> None:
        pool.discard(held)

    def resize(self, pool: engine.Pool[Connection], limit: int) -> None:
        pool.resize(limit)

    async def close(self, pool: engine.Pool[Connection]) -> None:
        await pool.close()

    def free(self, pool: engine.Pool[Connection]) -> int:
        return pool.free


def _is_alive(connection: Connection) -> bool:
    return not connection.is_dropped
