"""The engine's `CapacityQueue` as a target, behind the client that the Ray drop-in uses."""

import asyncio
import math
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from itertools import cycle
from typing import Any

from schedref.conformance.harness.capacity_world import ROUTER_FEATURES, Grant, Handle, Plain, World
from schedref.engine import CapacityQueue
from schedref.engine.capacity._client import Client
from schedref.engine.capacity._server import Server

FIRST_BACKOFF_S = 0.025
LAST_BACKOFF_S = 0.5


async def _backoff(attempt: int) -> None:
    await asyncio.sleep(min(FIRST_BACKOFF_S * 2 ** min(attempt, 10), LAST_BACKOFF_S))


def _leave(block: AbstractAsyncContextManager[str]) -> None:
    """Ends an `async with` block in this very turn of the loop, as a release must."""
    with suppress(StopIteration):
        block.__aexit__(None, None, None).send(None)


class CapacityEngine(World):
    """The client leaves sleeping and probing to the router that embeds it, which here is this."""

    features = (*World.features, "revocation", "bad-input", *ROUTER_FEATURES)

    def step(self, command: Plain) -> Plain:
        is_bad = command["type"] == "bad_input"
        call = self.loop.create_task(self.refuses(command["flaw"])) if is_bad else None
        reply = super().step(command)
        if call and call.done():
            reply["invalid"] = call.result()
        # The queue needs no closing, and no reply would show that it does.
        if not self.router and not reply["in_line"] and self.loop.next_timer_ms() is not None:
            raise RuntimeError("the queue keeps a timer though nobody waits")
        return reply

    def start_queue(self) -> None:
        self._uses_block = cycle((False, True))
        self._queue: CapacityQueue[str] = CapacityQueue(self.ttl_s, clock=self.loop.wall_time)
        self._server = Server(self._queue, self.acquire_timeout_s or 0)
        if self.routers_started:
            self._transport.handle = Handle(self, self._server)

    def start_router(self) -> None:
        self._transport: _Transport = _Transport(Handle(self, self._server))
        self._client = Client(self._transport, _backoff, warn=lambda message: None)

    def tell_queue(self, limits: dict[str, int]) -> None:
        self._server.update(limits)

    def tell_router(self, limits: dict[str, int]) -> None:
        self._routable = dict(limits)

    async def refuses(self, flaw: str) -> bool:
        try:
            await self._misuse(flaw)
        except (TypeError, ValueError):
            return True
        return False

    async def _misuse(self, flaw: str) -> None:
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

    async def route(self, request_id: str, *, is_turned_away: bool, is_never_sent: bool) -> Grant:
        if is_turned_away:
            _, give_back = await self._route()
            give_back()
            await _backoff(0)
        return await self._route()

    async def _route(self) -> Grant:
        grant = await self._client.acquire(lambda replica: replica in self._routable)
        while grant is None:
            for replica, limit in self._routable.items():
                if self.busy(replica) < limit:
                    return replica, lambda: None
            await asyncio.sleep(LAST_BACKOFF_S)
        return grant.replica, partial(self._client.release, grant.ticket)

    def in_flight(self) -> dict[str, int]:
        return self._queue.in_flight()

    def in_line(self) -> int:
        return self._queue.waiting


class _Transport:
    def __init__(self, handle: Handle) -> None:
        self.handle = handle

    def __getattr__(self, name: str) -> Any:
        return getattr(self.handle, name).remote
