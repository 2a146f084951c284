"""The callers of a pool as asyncio's tasks, on the virtual loop."""

import asyncio
from types import FrameType
from typing import Any

from schedref.conformance.harness.described import Plain, called
from schedref.conformance.harness.places import awaiting
from schedref.conformance.harness.pool_world import BlockError, Caller, PoolWorld
from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.pools._server import Server

# `Condition.wait` swallows cancellations until it has its lock, so the repeats must end.
CANCELS_MAX = 20


class TaskWorld(PoolWorld):
    """It is made and used inside `loop.entered()`."""

    def __init__(self, user: Any, loop: VirtualLoop, config: Plain) -> None:
        super().__init__(user, loop, Server(), config)
        self._loop = loop
        creating = loop.create_task(called(user.create, self._limit))
        self._wait_while(lambda: not creating.done())
        if not creating.done():
            loop.refuse("never returns from `create`")
        self._pool = creating.result()

    def abandon(self) -> None:
        """Lets every task end on this loop, rather than in the garbage collector."""
        self.server.speed_up()
        for _ in range(5):
            for task in (tasks := asyncio.all_tasks(self._loop)):
                task.cancel()
            if not tasks:
                break
            self._loop.run_until_idle()

    def _start_caller(self, name: str, deadline_ms: int | None) -> None:
        caller = self._callers[name] = Caller(name, deadline_ms, asyncio.Event())
        caller.task = self._loop.create_task(self._use_pool(caller))

    async def _use_pool(self, caller: Caller) -> None:
        user, pool = self._user, self._pool
        if hasattr(user, "use"):
            async with user.use(pool) as held:
                await self._hold(caller, held)
                if caller.is_broken:
                    await called(user.discard, pool, held)
            return
        held = await called(user.acquire, pool)
        try:
            await self._hold(caller, held)
        finally:
            await called(user.discard if caller.is_broken else user.release, pool, held)

    async def _hold(self, caller: Caller, held: Any) -> None:
        self._begin_block(caller, held)
        try:
            await caller.told_to_release.wait()
            if caller.raises:
                raise BlockError
        except BaseException as error:
            self._end_block(caller, error)
            raise
        self._end_block(caller, None)

    def _interrupt(self, caller: Caller, repeats: bool) -> None:
        def again(left: int) -> None:
            if left and not caller.task.done():
                self._note_place(caller)
                caller.task.cancel()
                self._loop.call_soon(again, left - 1)

        if caller.task.cancel() and repeats:
            self._loop.call_soon(again, CANCELS_MAX)

    def _start_resizing(self, limit: int) -> "asyncio.Task[None]":
        async def resize(earlier: "list[asyncio.Task[None]]") -> None:
            for task in earlier:
                await task
            await called(self._user.resize, self._pool, limit)
            self._resized(limit)

        return self._loop.create_task(resize(list(self._resizes)))

    def _start_closing(self) -> "asyncio.Task[None]":
        return self._loop.create_task(called(self._user.close, self._pool))

    def _tasks_left(self) -> list[str]:
        return sorted(
            "close" if task is self._closing else getattr(task.get_coro(), "__qualname__", "a task")
            for task in asyncio.all_tasks(self._loop)
            if getattr(task.get_coro(), "cr_code", None) is not self._use_pool.__code__
        )

    def _frames(self, task: Any) -> list[FrameType]:
        return list(awaiting(task.get_coro()))
