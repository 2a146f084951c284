"""Tornado's semaphore."""

from datetime import timedelta
from typing import Any

import tornado.locks
import tornado.util

from schedref.pools import Pool


class Semaphore(Pool):
    name = f"tornado {tornado.version} Semaphore"
    first_come = True
    timeout_error = tornado.util.TimeoutError

    def create(self, limit: int) -> Any:
        return tornado.locks.Semaphore(limit)

    async def acquire(self, pool: Any) -> None:
        # `async with` takes no timeout.
        await (pool.acquire(timedelta(seconds=self.timeout)) if self.timeout else pool.__aenter__())

    def release(self, pool: Any, held: None) -> None:
        pool.release()
