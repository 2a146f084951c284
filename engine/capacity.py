"""Hands out tokens for the least loaded replica, and lines callers up when there is no room."""

import asyncio
import itertools
import math
import os
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from heapq import heappop, heappush
from itertools import dropwhile
from typing import Any, Generic, NamedTuple, TypeVar

from schedref.engine._inputs import Clock, callback, non_negative, whole_number

Replica = TypeVar("Replica", bound=Hashable)

# Clock readings are floats, so a TTL may seem to end a hair late.
TOLERANCE_S = 1e-6

# Stands for a waiter. It is the future that the waiter first slept on.
_Ticket = asyncio.Future[None]

_new_tuple: Any = tuple.__new__


class Token(NamedTuple, Generic[Replica]):
    """One slot on `replica`. It is a plain value, so it may cross to another process and back."""

    replica: Replica
    serial: int


class _Account:
    __slots__ = ("limit", "replica", "serials")

    def __init__(self, replica: Any) -> None:
        self.replica = replica
        self.limit = 0
        self.serials: set[int] = set()


class CapacityQueue(Generic[Replica]):
    """Admission control over replicas, which may be any hashable values.

    It belongs to one event loop at a time, and threads may not share it. It runs no task and needs
    no closing. `clock` measures the age of tokens; timeouts follow the event loop.
    """

    def __init__(self, token_ttl_s: float | None = None, *, clock: Clock = time.monotonic) -> None:
        if token_ttl_s is not None and not non_negative(token_ttl_s, "token_ttl_s"):
            raise ValueError("token_ttl_s must be above 0, or None for no limit")
        self._ttl_s = None if token_ttl_s is None else float(token_ttl_s)
        self._clock = callback(clock, "clock")
        self._accounts: dict[Replica, _Account] = {}
        # The replicas with room, by load, longest there first; and a heap of those loads.
        self._levels: dict[int, OrderedDict[_Account, None]] = {}
        self._loads: list[int] = []
        # A random start keeps a dead queue's tokens from meaning anything to its successor.
        self._serials = itertools.count(int.from_bytes(os.urandom(7)))
        # Each waiter with the future that wakes it: those in line, and those served but not awake.
        self._waiters: OrderedDict[_Ticket, asyncio.Future[None]] = OrderedDict()
        self._grants: dict[_Ticket, tuple[Token[Replica], asyncio.Future[None]]] = {}
        # Oldest first. No token expires before `_sweep_at`.
        self._expiries: OrderedDict[int, tuple[float, _Account]] = OrderedDict()
        self._sweep_at = -math.inf
        self._alarm: asyncio.TimerHandle | None = None

    def register(self, replica: Replica, limit: int) -> None:
        """Adds a replica or changes its limit. Tokens above a lowered limit stay valid."""
        limit = whole_number(limit, "limit")
        account = self._accounts.setdefault(replica, _Account(replica))
        self._unlist(account)
        account.limit = limit
        if len(account.serials) < limit:
            self._level(len(account.serials))[account] = None
        self._catch_up()

    def unregister(self, replica: Replica) -> None:
        """Removes a replica, if it is known, and voids its tokens.

        A caller that was granted one of them, but has not woken yet, waits again in its old place.
        """
        if account := self._accounts.pop(replica, None):
            self._unlist(account)
            for serial in account.serials:
                self._expiries.pop(serial, None)
            if self._grants:
                self._revoke_from(replica)

    async def acquire(self, timeout_s: float | None = None) -> Token[Replica]:
        """Waits its turn for a token. A call that raises, or is cancelled, holds none."""
        if timeout_s is not None:
            timeout_s = non_negative(timeout_s, "timeout_s", allow_infinity=True)
        now = 0.0
        if self._ttl_s is not None and (now := self._clock()) >= self._sweep_at:
            self._catch_up()
        # Waiters are served as soon as there is room, so whatever is left here is free for all.
        return self._take(now) or await self._wait(timeout_s)

    def release(self, token: Token[Replica]) -> None:
        """Does nothing if the token was released before, has expired, or is void."""
        if type(token) is not Token:
            raise TypeError(f"expected a Token from acquire(), not {token!r}")
        account, serial = self._accounts.get(token[0]), token[1]
        if account is not None and serial in account.serials:
            self._free(account, serial)
            if self._waiters:
                self._catch_up()

    @asynccontextmanager
    async def hold(self, timeout_s: float | None = None) -> AsyncIterator[Replica]:
        """Holds a token during an `async with` block, and gives the block its replica."""
        token = await self.acquire(timeout_s)
        try:
            yield token.replica
        finally:
            self.release(token)

    def in_flight(self) -> dict[Replica, int]:
        """The number of tokens out, for each registered replica."""
        self._catch_up()
        return {replica: len(account.serials) for replica, account in self._accounts.items()}

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    def _revoke_from(self, replica: Replica) -> None:
        """Later grants go back too, or their callers would overtake."""
        revoked = list(dropwhile(lambda item: item[1][0].replica != replica, self._grants.items()))
        for ticket, (token, wake) in reversed(revoked):
            del self._grants[ticket]
            self._waiters[ticket] = wake
            self._waiters.move_to_end(ticket, last=False)
            if (account := self._accounts.get(token.replica)) and token.serial in account.serials:
                self._free(account, token.serial)
        self._catch_up()

    def _level(self, load: int) -> OrderedDict[_Account, None]:
        if load not in self._levels:
            heappush(self._loads, load)
            self._levels[load] = OrderedDict()
        return self._levels[load]

    def _unlist(self, account: _Account) -> None:
        if len(account.serials) < account.limit:
            del self._levels[len(account.serials)][account]

    def _take(self, now: float) -> Token[Replica] | None:
        levels, loads = self._levels, self._loads
        while loads:
            load = loads[0]
            if level := levels[load]:
                account = level.popitem(False)[0]
                serial = next(self._serials)
                account.serials.add(serial)
                if load + 1 < account.limit:
                    try:
                        levels[load + 1][account] = None
                    except KeyError:
                        self._level(load + 1)[account] = None
                if self._ttl_s is not None:
                    self._expiries[serial] = now + self._ttl_s, account
                return _new_tuple(Token, (account.replica, serial))  # type: ignore[no-any-return]
            del levels[heappop(loads)]
        return None

    def _free(self, account: _Account, serial: int) -> None:
        load = len(account.serials)
        account.serials.remove(serial)
        if self._expiries:
            del self._expiries[serial]
        if load < account.limit:
            del self._levels[load][account]
        if load <= account.limit:
            try:
                self._levels[load - 1][account] = None
            except KeyError:
                self._level(load - 1)[account] = None

    def _catch_up(self) -> None:
        """Frees the expired tokens, and then serves waiters for as long as there is room."""
        now = self._clock()
        if self._ttl_s is not None:
            self._sweep_at = self._sweep(now + TOLERANCE_S, now + self._ttl_s) - TOLERANCE_S
        while self._waiters:
            ticket, wake = next(iter(self._waiters.items()))
            if not wake.cancelled():
                token = self._take(now)
                if token is None:
                    return
                self._grants[ticket] = token, wake
                if not wake.done():
                    wake.set_result(None)
            del self._waiters[ticket]

    def _sweep(self, now: float, latest: float) -> float:
        """Returns when the next token expires: at `latest`, if none is out."""
        while self._expiries:
            serial, (expires_at, account) = next(iter(self._expiries.items()))
            if now < expires_at:
                return expires_at
            self._free(account, serial)
        return latest

    async def _wait(self, timeout_s: float | None) -> Token[Replica]:
        loop = asyncio.get_running_loop()
        ticket: _Ticket = loop.create_future()
        wake, timer = ticket, None
        deadline = None if timeout_s is None else loop.time() + timeout_s
        try:
            # It goes round again only if its grant was revoked before it woke.
            while True:
                self._waiters[ticket] = wake
                self._set_alarm()
                if deadline is not None:
                    timer = loop.call_at(deadline, self._time_out, ticket)
                await wake
                if grant := self._grants.pop(ticket, None):
                    return grant[0]
                if ticket not in self._waiters:
                    raise TimeoutError(f"no replica had room within {timeout_s:g} s")
                if timer is not None:
                    timer.cancel()
                wake = loop.create_future()
        finally:
            self._waiters.pop(ticket, None)
            # The grant came first, but its caller will never see it.
            if self._grants and (grant := self._grants.pop(ticket, None)):
                self.release(grant[0])
            if timer is not None:
                timer.cancel()
            if self._alarm is not None and not self._waiters:
                self._alarm.cancel()
                self._alarm = None

    def _time_out(self, ticket: _Ticket) -> None:
        self._catch_up()
        if (wake := self._waiters.pop(ticket, None)) and not wake.done():
            wake.set_result(None)

    def _set_alarm(self) -> None:
        """Tokens expire lazily, except while somebody waits for their slots."""
        if self._alarm is None and self._ttl_s is not None:
            delay_s = self._sweep_at + TOLERANCE_S - self._clock()
            self._alarm = asyncio.get_running_loop().call_later(delay_s, self._ring)

    def _ring(self) -> None:
        self._alarm = None
        self._catch_up()
        self._set_alarm()
