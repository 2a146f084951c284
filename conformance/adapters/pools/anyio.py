"""anyio's semaphore and capacity limiter, on its asyncio backend."""

from importlib.metadata import version

import anyio

from schedref.pools import Pool


class Semaphore(Pool):
    name = f"anyio {version('anyio')} Semaphore"

    def create(self, limit: int) -> anyio.Semaphore:
        return anyio.Semaphore(limit)

    def use(self, pool: anyio.Semaphore) -> anyio.Semaphore:
        return pool

    def free(self, pool: anyio.Semaphore) -> int:
        return int(pool.value)


class CapacityLimiter(Pool):
    name = f"anyio {version('anyio')} CapacityLimiter"

    def create(self, limit: int) -> anyio.CapacityLimiter:
        return anyio.CapacityLimiter(limit)

    def use(self, pool: anyio.CapacityLimiter) -> anyio.CapacityLimiter:
        return pool

    def resize(self, pool: anyio.CapacityLimiter, limit: int) -> None:
        pool.total_tokens = limit

    def free(self, pool: anyio.CapacityLimiter) -> int:
        return int(pool.available_tokens)
