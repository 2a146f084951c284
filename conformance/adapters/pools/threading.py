"""The standard library's semaphore for threads."""

import threading

from schedref.pools import BlockingPool


class Semaphore(BlockingPool):
    name = "threading.Semaphore"
    timeout_error = TimeoutError

    def create(self, limit: int) -> threading.Semaphore:
        return threading.Semaphore(limit)

    def acquire(self, pool: threading.Semaphore) -> None:
        if not pool.acquire(timeout=self.timeout):
            raise TimeoutError

    def release(self, pool: threading.Semaphore, held: None) -> None:
        pool.release()
