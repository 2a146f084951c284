"""The queue's end of a capacity queue that routers call from other processes.

Every ask has a ticket, and is a lease: unless its router renews it, the ask is withdrawn and its
token released. So neither a dead router nor a lost message keeps a slot.
"""

import asyncio
from collections.abc import Mapping

from attrs import define

from schedref.engine._inputs import non_negative
from schedref.engine.capacity._queue import CapacityQueue, Token

HEARTBEAT_S = 1.0
# Leases are counted in beats and not by a clock, so that a stall at this end expires none.
LEASE_BEATS = 5


@define
class _Lease:
    beats_left: int = LEASE_BEATS
    ask: asyncio.Timeout | None = None
    token: Token[str] | None = None
    is_released: bool = False


class Server:
    def __init__(self, queue: CapacityQueue[str], acquire_timeout_s: float) -> None:
        self._queue = queue
        self._timeout_s = non_negative(acquire_timeout_s, "acquire_timeout_s")
        self._limits: dict[str, int] = {}
        self._suspended: set[str] = set()
        self._leases: dict[str, _Lease] = {}
        self._is_beating = False

    def update(self, limits: Mapping[str, int]) -> None:
        """Replaces the replicas and their limits."""
        old, self._limits = self._limits, dict(limits)
        for replica in sorted(old.keys() - limits.keys()):
            self._queue.unregister(replica)
        # Lower limits first, so that no waiter is served under one that is about to fall.
        for replica in sorted(limits, key=lambda name: limits[name] > old.get(name, 0)):
            if limits[replica] != old.get(replica):
                self._register(replica)

    def suspend(self, replica: str, seconds: float) -> None:
        """Offers a replica to nobody for a while, unless it is suspended already."""
        if replica not in self._suspended:
            self._suspended.add(replica)
            self._register(replica)
            asyncio.get_running_loop().call_later(seconds, self._resume, replica)

    async def acquire(self, ticket: str) -> str | None:
        """The replica of the ticket's token, or None if there was no room in time."""
        if ticket in self._leases:
            # Its release has overtaken it.
            return None
        lease = self._open(ticket, _Lease())
        try:
            async with asyncio.timeout(None) as lease.ask:
                token = await self._queue.acquire(self._timeout_s)
        except TimeoutError:
            return None
        finally:
            lease.ask = None
        if lease.is_released:
            self._queue.release(token)
            return None
        lease.token = token
        return token.replica

    async def renew(self, tickets: Mapping[str, str | None]) -> None:
        """Takes a router's open tickets, each with its replica once it has one."""
        for ticket, replica in tickets.items():
            if lease := self._leases.get(ticket):
                lease.beats_left = LEASE_BEATS
            elif replica in self._limits:
                # The router had only stalled, or has the token from this server's predecessor.
                self._open(ticket, _Lease(token=self._queue.claim(replica)))

    def release(self, ticket: str) -> None:
        """Withdraws the ask, or releases its token.

        The lease stays until it runs out, since this call may have overtaken an ask or a renewal.
        """
        lease = self._leases.get(ticket) or self._open(ticket, _Lease())
        if lease.token is not None:
            self._queue.release(lease.token)
        elif lease.ask is not None and not lease.is_released:
            lease.ask.reschedule(0)
        lease.is_released = True

    def _register(self, replica: str) -> None:
        if replica in self._limits:
            is_suspended = replica in self._suspended
            self._queue.register(replica, 0 if is_suspended else self._limits[replica])

    def _resume(self, replica: str) -> None:
        self._suspended.remove(replica)
        self._register(replica)

    def _open(self, ticket: str, lease: _Lease) -> _Lease:
        self._leases[ticket] = lease
        self._keep_beating()
        return lease

    def _keep_beating(self) -> None:
        if self._leases and not self._is_beating:
            self._is_beating = True
            asyncio.get_running_loop().call_later(HEARTBEAT_S, self._beat)

    def _beat(self) -> None:
        for ticket, lease in list(self._leases.items()):
            lease.beats_left -= 1
            if not lease.beats_left:
                self.release(ticket)
                del self._leases[ticket]
        self._is_beating = False
        self._keep_beating()
