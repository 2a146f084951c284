"""A router's end of a capacity queue in another process. It renews its leases by heartbeats."""

import asyncio
import itertools
import uuid
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from schedref.engine._inputs import whole_number
from schedref.engine.capacity._server import HEARTBEAT_S

# A server that has answered none of this many heartbeats hangs.
UNANSWERED_MAX = 4


class Transport(Protocol):
    """Carries calls to a `Server`. `acquire` logs its failures, and `release` has no answer."""

    def acquire(self, ticket: str) -> Awaitable[str | None]: ...

    def renew(self, tickets: dict[str, str | None]) -> Awaitable[None]: ...

    def release(self, ticket: str) -> None: ...


class Grant(NamedTuple):
    ticket: str
    replica: str


class Client:
    """`backoff(attempt)` sleeps, for longer with each attempt."""

    def __init__(
        self,
        transport: Transport,
        backoff: Callable[[int], Awaitable[None]],
        warn: Callable[[str], object],
        max_fault_retries: int = 3,
    ) -> None:
        self._transport = transport
        self._backoff = backoff
        self._warn = warn
        self._faults_max = whole_number(max_fault_retries, "max_fault_retries")
        self._tickets = map(f"{uuid.uuid4().hex}-{{}}".format, itertools.count())
        # The tickets to renew, each with its replica once it has one.
        self._open: dict[str, str | None] = {}
        self._asks: dict[str, asyncio.Timeout] = {}
        self._is_beating = False
        self._unanswered = 0

    async def acquire(self, is_usable: Callable[[str], bool]) -> Grant | None:
        """A slot on a usable replica, or None if the server cannot be reached."""
        faults = refusals = 0
        while faults < self._faults_max:
            if self._server_hangs():
                await self._backoff(self._faults_max)
                if self._server_hangs():
                    return None
            try:
                grant = await self._ask()
            except Exception:
                await self._backoff(faults)
                faults += 1
                continue
            if grant is not None:
                if is_usable(grant.replica):
                    return grant
                # Either end may have the older list of replicas, so no update need be coming.
                self.release(grant.ticket)
            await self._backoff(refusals)
            refusals += 1
        return None

    def release(self, ticket: str) -> None:
        del self._open[ticket]
        self._transport.release(ticket)

    async def _ask(self) -> Grant | None:
        ticket = next(self._tickets)
        self._open[ticket] = None
        self._keep_beating()
        try:
            async with asyncio.timeout(None) as self._asks[ticket]:
                replica = await self._transport.acquire(ticket)
        except BaseException:
            # The ask may be in line, or its token on the way.
            self.release(ticket)
            raise
        finally:
            self._asks.pop(ticket, None)
        if replica is None:
            del self._open[ticket]
            return None
        self._open[ticket] = replica
        return Grant(ticket, replica)

    def _server_hangs(self) -> bool:
        return self._unanswered >= UNANSWERED_MAX

    def _keep_beating(self) -> None:
        if not self._is_beating:
            self._is_beating = True
            asyncio.get_running_loop().call_later(HEARTBEAT_S, self._beat)

    def _beat(self) -> None:
        self._is_beating = False
        if not self._open:
            return
        self._keep_beating()
        answer = asyncio.ensure_future(self._transport.renew(dict(self._open)))
        answer.add_done_callback(self._on_answer)
        self._unanswered += 1
        if self._unanswered == UNANSWERED_MAX:
            self._warn("The capacity queue hangs, so requests do without it")
            while self._asks:
                self._asks.popitem()[1].reschedule(0)

    def _on_answer(self, answer: "asyncio.Future[None]") -> None:
        """An error counts too, since asks then fail by themselves."""
        self._unanswered = 0
        if not answer.cancelled():
            answer.exception()
