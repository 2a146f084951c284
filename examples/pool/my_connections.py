"""A pool of connections, with most of what a class can declare."""

from schedref import engine
from schedref.pools import Pool


class MyConnections(Pool):
    first_come = True
    timeout_error = TimeoutError

    def create(self, limit):
        return engine.Pool(self.connect, lambda connection: connection.close(), limit=limit)

    def use(self, pool):
        return pool.hold(self.timeout)

    def discard(self, pool, held):
        pool.discard(held)

    async def close(self, pool):
        await pool.close()
