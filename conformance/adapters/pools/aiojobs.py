"""aiojobs' scheduler. It runs a coroutine instead of lending a slot, so a job is the holder."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiojobs

from schedref.pools import Pool


class Scheduler(Pool):
    name = f"aiojobs {aiojobs.__version__}"

    def create(self, limit: int) -> Any:
        return aiojobs.Scheduler(limit=limit)

    @asynccontextmanager
    async def use(self, pool: Any) -> AsyncIterator[None]:
        started, done = asyncio.Event(), asyncio.Event()

        async def work() -> None:
            started.set()
            await done.wait()

        job = await pool.spawn(work())
        try:
            await started.wait()
            yield
        finally:
            done.set()
            if not started.is_set():
                await job.close()

    async def close(self, pool: Any) -> None:
        await pool.close()
