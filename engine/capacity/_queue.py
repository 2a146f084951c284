"""Hands out tokens for the least loaded replica, and lines callers up when there is no room."""

import asyncio
import itertools
import logging
import math
import os
import time
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager
from heapq import heappop, heappush
from typing import Any, Generic, NamedTuple, TypeVar

from schedref.engine._inputs import CALLBACK_ERRORS, Clock, callback, non_negative, whole_number

Replica = TypeVar("Replica", bound=Hashable)

# Clock readings are floats, so a TTL may seem to end a hair late.
TOLERANCE_S = 1e-6
# While callers wait, a clock that has raised is read again after this long.
CLOCK_RETRY_S = 0.01

_LOGGER = logging.getLogger("schedref.capacity")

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
        self._served: OrderedDict[_Ticket, asyncio.Future[None]] = OrderedDict()
        # One token for each served waiter, by serial. Whoever wakes takes the first.
        self._unclaimed: OrderedDict[int, Token[Replica]] = OrderedDict()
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
        self._list(account)
        self._catch_up()

    def unregister(self, replica: Replica) -> None:
        """Removes a replica, if it is known, and voids its tokens.

        A caller that was granted one of them, but has not woken yet, waits again in its old place.
        """
        if account := self._accounts.pop(replica, None):
            self._unlist(account)
            for serial in account.serials:
                self._expiries.pop(serial, None)
                self._revoke(serial)
            self._catch_up()

    async def acquire(self, timeout_s: float | None = None) -> Token[Replica]:
        """Waits its turn for a token. A call that raises, or is cancelled, holds none."""
        if timeout_s is not None:
            timeout_s = non_negative(timeout_s, "timeout_s", allow_infinity=True)
        now = 0.0
        if self._ttl_s is not None and (now := self._clock()) >= self._sweep_at:
            self._serve(now)
        # Waiters are served as soon as there is room, so whatever is left here is free for all.
        return self._take(now) or await self._wait(timeout_s, now)

    def claim(self, replica: Replica) -> Token[Replica]:
        """A token for work that is already on a replica. It comes at once, even above the limit."""
        if (account := self._accounts.get(replica)) is None:
            raise ValueError(f"{replica!r} is not registered")
        serial = next(self._serials)
        if self._ttl_s is not None:
            self._expiries[serial] = self._clock() + self._ttl_s, account
        self._unlist(account)
        account.serials.add(serial)
        self._list(account)
        return Token(account.replica, serial)

    def release(self, token: Token[Replica]) -> None:
        """Does nothing if the token was released before, has expired, or is void."""
        if type(token) is not Token:
            raise TypeError(f"expected a Token from acquire(), not {token!r}")
        account, serial = self._accounts.get(token[0]), token[1]
        if account is not None and serial in account.serials:
            self._free(account, serial)
            if self._waiters:
                self._catch_up()

    def hold(self, timeout_s: float | None = None) -> "AbstractAsyncContextManager[Replica, None]":
        """Holds a token during one `async with` block, and gives the block its replica."""
        return _Hold(self, timeout_s)

    def in_flight(self) -> dict[Replica, int]:
        """The number of tokens out, for each registered replica."""
        if self._ttl_s is not None:
            self._serve(self._clock())
        return {replica: len(account.serials) for replica, account in self._accounts.items()}

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    def _revoke(self, serial: int) -> None:
        """If nobody has woken to this token, the waiter served last goes back into the line."""
        if self._unclaimed.pop(serial, None):
            ticket, wake = self._served.popitem()
            self._waiters[ticket] = wake
            self._waiters.move_to_end(ticket, last=False)

    def _level(self, load: int) -> OrderedDict[_Account, None]:
        if load not in self._levels:
            heappush(self._loads, load)
            self._levels[load] = OrderedDict()
        return self._levels[load]

    def _list(self, account: _Account) -> None:
        if len(account.serials) < account.limit:
            self._level(len(account.serials))[account] = None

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
        """Serves the line on behalf of its waiters, so the clock's error is not this caller's."""
        try:
            now = 0.0 if self._ttl_s is None else self._clock()
        except CALLBACK_ERRORS:
            _LOGGER.exception("The clock failed")
            # Makes the next `acquire` serve the line before it takes a slot.
            self._sweep_at = -math.inf
            self._clear_alarm()
            self._set_alarm(CLOCK_RETRY_S)
        else:
            self._serve(now)

    def _serve(self, now: float) -> None:
        """Frees the expired tokens, and then serves waiters for as long as there is room."""
        if self._ttl_s is not None:
            self._sweep_at = self._sweep(now + TOLERANCE_S, now + self._ttl_s) - TOLERANCE_S
        while self._waiters:
            ticket, wake = next(iter(self._waiters.items()))
            if not wake.cancelled():
                token = self._take(now)
                if token is None:
                    self._set_alarm(self._sweep_at + TOLERANCE_S - now)
                    return
                self._served[ticket] = wake
                self._unclaimed[token.serial] = token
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
            self._revoke(serial)
        return latest

    async def _wait(self, timeout_s: float | None, now: float) -> Token[Replica]:
        loop = asyncio.get_running_loop()
        ticket: _Ticket = loop.create_future()
        wake, timer = ticket, None
        deadline = None if timeout_s is None else loop.time() + timeout_s
        self._waiters[ticket] = wake
        self._set_alarm(self._sweep_at + TOLERANCE_S - now)
        try:
            # It goes round again only if its grant was revoked before it woke.
            while True:
                if deadline is not None:
                    timer = loop.call_at(deadline, self._time_out, ticket)
                await wake
                if self._served.pop(ticket, None):
                    return self._unclaimed.popitem(last=False)[1]
                if ticket not in self._waiters:
                    raise TimeoutError(f"no replica had room within {timeout_s:g} s")
                if timer is not None:
                    timer.cancel()
                wake = self._waiters[ticket] = loop.create_future()
        finally:
            self._waiters.pop(ticket, None)
            # The grant came first, but its caller will never see it.
            if self._served.pop(ticket, None):
                self.release(self._unclaimed.popitem()[1])
            if timer is not None:
                timer.cancel()
            if not self._waiters:
                self._clear_alarm()

    def _time_out(self, ticket: _Ticket) -> None:
        self._catch_up()
        if (wake := self._waiters.pop(ticket, None)) and not wake.done():
            wake.set_result(None)

    def _set_alarm(self, delay_s: float) -> None:
        """Tokens expire lazily, except while somebody waits for their slots."""
        if self._alarm is None and self._ttl_s is not None and self._waiters:
            self._alarm = next(iter(self._waiters)).get_loop().call_later(delay_s, self._ring)

    def _clear_alarm(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
            self._alarm = None

    def _ring(self) -> None:
        self._alarm = None
        self._catch_up()


class _Hold(Generic[Replica]):
    def __init__(self, queue: CapacityQueue[Replica], timeout_s: float | None) -> None:
        self._queue = queue
        self._timeout_s = timeout_s
        self._was_entered = False

    async def __aenter__(self) -> Replica:
        if self._was_entered:
            raise RuntimeError("each `async with` needs its own call of hold()")
        self._was_entered = True
        self._token = await self._queue.acquire(self._timeout_s)
        return self._token.replica

    async def __aexit__(self, *error: object) -> None:
        self._queue.release(self._token)
