"""The engine's `CapacityQueue` as a target, behind the client that the Ray drop-in uses."""

import asyncio
import math
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from itertools import cycle
from typing import Any

from schedref.conformance.harness.capacity_world import Grant, Plain, Service, World
from schedref.engine import CapacityQueue, Token
from schedref.engine._capacity_link import Client, Desk

FIRST_BACKOFF_S = 0.025
LAST_BACKOFF_S = 0.5


async def _backoff(attempt: int) -> None:
    await asyncio.sleep(min(FIRST_BACKOFF_S * 2 ** min(attempt, 10), LAST_BACKOFF_S))


def _leave(block: AbstractAsyncContextManager[str]) -> None:
    """Ends an `async with` block in this very turn of the loop, as a release must."""
    with suppress(StopIteration):
        block.__aexit__(None, None, None).send(None)


class CapacityEngine(World):
    features = (*World.features, "revocation", "reservations", "bad-input")

    def open_service(self) -> Service:
        self._engine = _Engine(self)
        return self._engine

    def step(self, command: Plain) -> Plain:
        is_bad = command["type"] == "bad_input"
        call = self.loop.create_task(self._engine.misuse(command["flaw"])) if is_bad else None
        reply = super().step(command)
        if call and call.done():
            reply["invalid"] = isinstance(call.exception(), TypeError | ValueError)
        # The queue needs no closing, and no reply would show that it does.
        if not self.router and not reply["in_line"] and self.loop.next_timer_ms() is not None:
            raise RuntimeError("the queue keeps a timer though nobody waits")
        return reply


class _Engine(Service):
    """The client leaves sleeping and probing to the router that embeds it, which here is this."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._line = _Line(world)
        self._uses_block = cycle((False, True))
        self._client = Client(self._line, _backoff)

    def start_queue(self) -> None:
        self._queue: CapacityQueue[str] = CapacityQueue(
            self.world.ttl_s, clock=self.world.loop.wall_time
        )
        self._limits: dict[str, int] = {}
        self._line.queue = self._queue
        self._line.desk = Desk(self._queue, self.world.acquire_timeout_s or 0)

    def tell_queue(self, limits: dict[str, int]) -> None:
        for replica in sorted(self._limits.keys() - limits.keys()):
            self._queue.unregister(replica)
        for replica, limit in limits.items():
            if self._limits.get(replica) != limit:
                self._queue.register(replica, limit)
        self._limits = dict(limits)

    def tell_router(self, limits: dict[str, int]) -> None:
        self._routable = dict(limits)

    async def misuse(self, flaw: str) -> None:
        name: Any = "r1"
        match flaw:
            case "zero_ttl":
                CapacityQueue(0)
            case "negative_limit":
                self._queue.register(name, -1)
            case "negative_timeout":
                await self._queue.acquire(-1)
            case "name_as_token":
                self._queue.release(name)

    async def acquire(self, timeout_s: float | None) -> Grant | None:
        try:
            if next(self._uses_block):
                block = self._queue.hold(math.inf if timeout_s is None else timeout_s)
                return await block.__aenter__(), partial(_leave, block)
            token = await self._queue.acquire(timeout_s)
        except TimeoutError:
            return None
        return token.replica, partial(self._queue.release, token)

    async def route(self, request_id: str) -> Grant:
        token = await self._client.acquire(lambda replica: replica in self._routable)
        while token is None:
            for replica, limit in self._routable.items():
                if self.world.busy(replica) < limit:
                    return replica, lambda: None
            await asyncio.sleep(LAST_BACKOFF_S)
        return token.replica, partial(self._line.release, token)

    async def route_twice(self, request_id: str) -> Grant:
        _, give_back = await self.route(request_id)
        give_back()
        await _backoff(0)
        return await self.route(request_id)

    def in_flight(self) -> dict[str, int]:
        return self._queue.in_flight()

    def in_line(self) -> int:
        return self._queue.waiting


class _Line:
    queue: CapacityQueue[str]
    desk: Desk

    def __init__(self, world: World) -> None:
        self._world = world

    def acquire(self, ticket: str) -> Awaitable[Token[Any] | None]:
        self._world.asked += 1
        return self._world.link.call(self.desk.acquire, ticket)

    def withdraw(self, ticket: str) -> None:
        self._world.link.send(self.desk.withdraw, ticket)

    def release(self, token: Token[Any]) -> None:
        self._world.link.send(self.queue.release, token)
