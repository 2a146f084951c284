"""The router's public class."""

import asyncio
import logging
import random
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Generic, Protocol, TypeVar

from schedref.engine._inputs import CALLBACK_ERRORS, Clock, callback, non_negative, whole_number
from schedref.engine.router._line import Line
from schedref.engine.router._round import probe_round

_LOGGER = logging.getLogger("schedref.router")
_SEARCHES_MAX = 50
_DOUBLINGS_MAX = 64
_REDRAWS_MAX = 8
# Keeps an entry through its last instant, however the sum of two floats is rounded.
_ROUNDING_S = 1e-9


class ReplicaDied(Exception):
    """Raised by a probe: the replica is gone for good."""


class ReplicaUnavailable(Exception):
    """Raised by a probe: the replica cannot be reached for now."""


class Replica(Hashable, Protocol):
    """Anything hashable that can be asked for its queue length."""

    async def probe(self) -> int:
        """The number of requests that the replica has now."""


ReplicaType = TypeVar("ReplicaType", bound=Replica)


class Router(Generic[ReplicaType]):
    """Gives callers, in order, the less loaded of two random replicas. It reserves nothing.

    It belongs to one event loop, and threads may not share it.
    """

    def __init__(
        self,
        *,
        cache_s: float | None = 10.0,
        deadline_s: float = 0.1,
        deadline_max_s: float = 1.0,
        slow_deadline_s: float = 60.0,
        backoff_s: float = 0.025,
        backoff_max_s: float = 0.5,
        clock: Clock = time.monotonic,
        seed: int | None = None,
    ) -> None:
        self._cache_s = None if cache_s is None else non_negative(cache_s, "cache_s") + _ROUNDING_S
        self._deadline_s = _positive(deadline_s, "deadline_s")
        self._deadline_max_s = max(self._deadline_s, _positive(deadline_max_s, "deadline_max_s"))
        self._slow_deadline_s = non_negative(slow_deadline_s, "slow_deadline_s")
        self._backoff_s = _positive(backoff_s, "backoff_s")
        self._backoff_max_s = _positive(backoff_max_s, "backoff_max_s")
        self._clock = callback(clock, "clock")
        callback(self.candidates, "candidates")
        self._random = random.Random(seed).random
        self._limits: dict[ReplicaType, int] = {}
        self._pool: list[ReplicaType] = []
        self._places: dict[ReplicaType, int] = {}
        self._has_replicas = asyncio.Event()
        # Each queue length, and the time after which it is no longer trusted.
        self._cache: dict[ReplicaType, tuple[int, float]] = {}
        # Those whose last known length, trusted or not, was at their limit.
        self._full: set[ReplicaType] = set()
        self._line: Line[ReplicaType] = Line()
        # The one that drew last comes last.
        self._searches: OrderedDict[object, asyncio.Task[None]] = OrderedDict()
        self._slow_probes: dict[ReplicaType, asyncio.Task[None]] = {}
        self._refreshes: set[ReplicaType] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        # The replicas of a refresh that has yet to start, which callers that do not wait add to.
        self._gathered: list[ReplicaType] = []

    @property
    def replicas(self) -> Sequence[ReplicaType]:
        """Those of the last update that have not died since."""
        return tuple(self._limits)

    @property
    def waiting(self) -> int:
        return len(self._line)

    def update(self, limits: Mapping[ReplicaType, int]) -> None:
        """Replaces the replicas, each with the number of requests at which it is full."""
        asyncio.get_running_loop()
        checked = _checked(limits)
        new = [replica for replica in checked if replica not in self._limits]
        self._line.recall((self._limits.keys() - checked.keys()).__contains__)
        self._limits, self._pool = checked, list(checked)
        self._cache = {one: entry for one, entry in self._cache.items() if one in checked}
        self._places = {one: place for place, one in enumerate(checked)}
        self._full = {one for one, entry in self._cache.items() if entry[0] >= checked[one]}
        self._has_replicas.set()
        self._refresh(new, attempt=0)
        self._staff()

    async def choose(self, *, retry: bool = False) -> ReplicaType:
        """Waits for a replica with room. A retry goes ahead of those who ask for the first time."""
        candidates = None
        if self._pool and not self._line.callers:
            candidates = self.candidates(0)
            replica = self._from_cache(candidates, None)
            if replica is not None:
                return replica
        waiter = self._line.join(retry)
        try:
            self._staff(candidates)
            return await self._line.wait(waiter)
        finally:
            self._line.leave(waiter)
            self._dismiss()

    def queue_length(self, replica: ReplicaType) -> int | None:
        """From the cache, while it is trusted."""
        entry = self._cache.get(replica)
        return entry[0] if entry is not None and self._clock() < entry[1] else None

    def report(self, replica: ReplicaType, queue_length: int) -> None:
        """A replica has said how many requests it has."""
        self._remember(replica, whole_number(queue_length, "queue_length"))

    def report_sent(self, replica: ReplicaType) -> None:
        self._remember(replica, (self.queue_length(replica) or 0) + 1)

    def report_finished(self, replica: ReplicaType) -> None:
        known = self.queue_length(replica)
        if known is not None:
            self._remember(replica, max(0, known - 1))

    def report_unavailable(self, replica: ReplicaType) -> None:
        """It must answer a probe before it is chosen again."""
        self._cache.pop(replica, None)
        self._full.discard(replica)
        if self._line.recall({replica}.__contains__):
            self._staff()

    def report_dead(self, replica: ReplicaType) -> None:
        """It is left out until an update lists it again."""
        if self._limits.pop(replica, None) is not None:
            place, last = self._places.pop(replica), self._pool.pop()
            if place < len(self._pool):
                self._pool[place], self._places[last] = last, place
            self.report_unavailable(replica)

    def candidates(self, attempt: int) -> Sequence[ReplicaType]:
        """Two distinct random replicas, or the only one. Override it for another policy.

        A first attempt draws again if both were last seen full: probing them holds up the line.
        """
        pool, full, redraws = self._pool, self._full, 0
        size = len(pool)
        if size == 1:
            return (pool[0],)
        while True:
            first, offset = divmod(int(self._random() * (size * (size - 1))), size - 1)
            pair = pool[first], pool[first - offset - 1]
            if not full or attempt or redraws == _REDRAWS_MAX or not full.issuperset(pair):
                return pair
            redraws += 1

    async def probe(
        self, replicas: Iterable[ReplicaType], deadline_s: float
    ) -> dict[ReplicaType, int]:
        """One round, of at most twice `deadline_s`. Returns the lengths that came in time."""
        deadline_s = _positive(deadline_s, "deadline_s")
        replicas = list(replicas)
        outcomes = await probe_round(replicas, _ask, deadline_s, self._apply, _LOGGER)
        if self._line and deadline_s <= self._deadline_max_s < self._slow_deadline_s:
            for one in replicas:
                if one not in outcomes and one in self._limits and one not in self._slow_probes:
                    self._slow_probes[one] = self._start(partial(self._probe_slowly, one))
        return {one: length for one, length in outcomes.items() if isinstance(length, int)}

    def _apply(self, replica: ReplicaType, outcome: int | BaseException) -> None:
        if isinstance(outcome, int):
            self._remember(replica, outcome)
        elif isinstance(outcome, ReplicaDied):
            self.report_dead(replica)
        elif isinstance(outcome, ReplicaUnavailable):
            self.report_unavailable(replica)
        else:
            _LOGGER.warning("The probe of %s failed.", replica, exc_info=outcome)

    def _start(self, work: Callable[[], Awaitable[None]]) -> "asyncio.Task[None]":
        async def run() -> None:
            # An eager task would run in the middle of the change that starts it.
            if asyncio.current_task() not in self._tasks:
                await asyncio.sleep(0)
            try:
                await work()
            except Exception:
                _LOGGER.exception("Probing in the background failed.")

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _remember(self, replica: ReplicaType, queue_length: int) -> None:
        if self._cache_s is not None and replica in self._limits:
            self._cache[replica] = queue_length, self._clock() + self._cache_s
            if queue_length >= self._limits[replica]:
                self._full.add(replica)
            elif self._full:
                self._full.discard(replica)

    def _from_cache(
        self, candidates: Sequence[ReplicaType], attempt: int | None
    ) -> ReplicaType | None:
        """There is no `attempt` for a caller that has not had to wait."""
        now = self._clock()
        best, shortest, unknown = None, 0, []
        for replica in candidates:
            entry = self._cache.get(replica)
            if entry is None or now >= entry[1] or entry[0] >= self._limits[replica]:
                if replica not in self._refreshes:
                    unknown.append(replica)
            elif best is None or entry[0] < shortest:
                best, shortest = replica, entry[0]
        if unknown and best is not None:
            self._refresh(unknown, attempt)
        return best

    async def _from_probes(
        self, candidates: Sequence[ReplicaType], deadline_s: float
    ) -> ReplicaType | None:
        lengths = await self.probe(candidates, deadline_s)
        roomy = [one for one, length in lengths.items() if length < self._limits.get(one, 0)]
        return min(roomy, key=lengths.__getitem__, default=None)

    def _deadline_at(self, attempt: int) -> float:
        return _doubled(self._deadline_s, attempt, self._deadline_max_s)

    def _refresh(self, replicas: list[ReplicaType], attempt: int | None) -> None:
        if not (idle := [replica for replica in replicas if replica not in self._refreshes]):
            return
        self._refreshes.update(idle)
        if attempt is None:
            if self._gathered:
                self._gathered += idle
                return
            self._gathered = idle
        self._start(partial(self._run_refresh, idle, attempt or 0))

    async def _run_refresh(self, replicas: list[ReplicaType], attempt: int) -> None:
        if self._gathered is replicas:
            self._gathered = []
        try:
            await self.probe(replicas, self._deadline_at(attempt))
        finally:
            self._refreshes.difference_update(replicas)

    def _searches_wanted(self) -> int:
        return min(self.waiting, 2 * len(self._pool), _SEARCHES_MAX)

    def _staff(self, candidates: Sequence[ReplicaType] | None = None) -> None:
        while len(self._searches) < self._searches_wanted():
            key = object()
            self._searches[key] = self._start(partial(self._search, key, candidates))

    def _dismiss(self) -> None:
        """Stops the searches and the slow probes that no caller is left for."""
        while len(self._searches) > self.waiting:
            self._searches.popitem()[1].cancel()
        while self._slow_probes and not self._line:
            self._slow_probes.popitem()[1].cancel()

    async def _probe_slowly(self, replica: ReplicaType) -> None:
        """Gives a late replica more time. The searches go on meanwhile, so it holds up nobody."""
        message = "%s is slow: its probe has taken over %g s, and is given up at %g s."
        words = message, replica, self._deadline_max_s, self._slow_deadline_s
        warning = asyncio.get_running_loop().call_later(
            self._deadline_max_s, _LOGGER.warning, *words
        )
        task = self._slow_probes[replica]
        try:
            found = await self._from_probes([replica], self._slow_deadline_s)
        finally:
            warning.cancel()
            if self._slow_probes.get(replica) is task:
                del self._slow_probes[replica]
        if found is not None:
            self._line.serve(found)
            self._dismiss()

    async def _search(self, key: object, candidates: Sequence[ReplicaType] | None) -> None:
        task = self._searches[key]
        while True:
            try:
                self._line.serve(await self._find(key, candidates))
            except CALLBACK_ERRORS as error:
                if task.cancelling():
                    raise
                # The clock or an overridden method failed. A caller must hear, or wait for ever.
                self._line.serve(error)
            if len(self._searches) > self._searches_wanted():
                del self._searches[key]
                self._dismiss()
                return
            candidates = None
            # Lets the caller report what it sends before the cache is read again.
            await asyncio.sleep(0)

    async def _find(self, key: object, candidates: Sequence[ReplicaType] | None) -> ReplicaType:
        attempt = 0
        while True:
            replica = None
            if candidates is None:
                while not self._pool:
                    self._has_replicas.clear()
                    await self._has_replicas.wait()
                self._searches.move_to_end(key)
                candidates = self.candidates(attempt)
                replica = self._from_cache(candidates, attempt)
            if replica is None:
                replica = await self._from_probes(candidates, self._deadline_at(attempt))
            if replica is not None:
                return replica
            if attempt:
                await asyncio.sleep(_doubled(self._backoff_s, attempt - 1, self._backoff_max_s))
            candidates, attempt = None, attempt + 1


async def _ask(replica: Replica) -> int:
    return whole_number(await replica.probe(), "the result of probe()")


def _doubled(seconds: float, times: int, limit_s: float) -> float:
    return min(seconds * (1 << min(times, _DOUBLINGS_MAX)), limit_s)


def _positive(value: object, name: str) -> float:
    if number := non_negative(value, name):
        return number
    raise ValueError(f"{name} must be more than 0")


def _checked(limits: Mapping[ReplicaType, int]) -> dict[ReplicaType, int]:
    if not isinstance(limits, Mapping):
        raise TypeError(f"limits must map each replica to its limit, not be {limits!r}")
    for replica in limits:
        if not callable(getattr(replica, "probe", None)):
            raise TypeError(f"a replica needs an async method probe(), which {replica!r} lacks")
    return {one: whole_number(limit, "a limit", minimum=1) for one, limit in limits.items()}
