"""The standard library's semaphore and lock."""

import asyncio

from schedref.pools import Pool


class Semaphore(Pool):
    name = "asyncio.Semaphore"
    first_come = True

    def create(self, limit: int) -> asyncio.Semaphore:
        return asyncio.Semaphore(limit)

    async def acquire(self, pool: asyncio.Semaphore) -> bool:
        return await pool.acquire()

    def release(self, pool: asyncio.Semaphore, held: bool) -> None:
        pool.release()


class Lock(Pool):
    name = "asyncio.Lock"
    first_come = True
    is_lock = True

    def create(self, limit: int) -> asyncio.Lock:
        return asyncio.Lock()

    def use(self, pool: asyncio.Lock) -> asyncio.Lock:
        return pool

    def free(self, pool: asyncio.Lock) -> int:
        return 0 if pool.locked() else 1
