"""Run `schedref check --target my_pool:MyPool` in this folder."""

import asyncio

from schedref.pools import Pool


class MyPool(Pool):
    def create(self, limit):
        return asyncio.Semaphore(limit)

    async def acquire(self, pool):
        return await pool.acquire()

    def release(self, pool, held):
        pool.release()
