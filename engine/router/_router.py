"""The router's public class."""

import asyncio
import logging
import random
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

from schedref.engine._inputs import Clock, callback, non_negative, whole_number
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
        backoff_s: float = 0.025,
        backoff_max_s: float = 0.5,
        clock: Clock = time.monotonic,
        seed: int | None = None,
    ) -> None:
        self._cache_s = None if cache_s is None else non_negative(cache_s, "cache_s") + _ROUNDING_S
        self._deadline_s = _positive(deadline_s, "deadline_s")
        self._deadline_max_s = max(self._deadline_s, _positive(deadline_max_s, "deadline_max_s"))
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
        self._retries: OrderedDict[asyncio.Future[ReplicaType], None] = OrderedDict()
        self._newcomers: OrderedDict[asyncio.Future[ReplicaType], None] = OrderedDict()
        # The one that drew last comes last.
        self._searches: OrderedDict[object, asyncio.Task[None]] = OrderedDict()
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
        return len(self._retries) + len(self._newcomers)

    def update(self, limits: Mapping[ReplicaType, int]) -> None:
        """Replaces the replicas, each with the number of requests at which it is full."""
        asyncio.get_running_loop()
        checked = _checked(limits)
        new = [replica for replica in checked if replica not in self._limits]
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
        if self._pool and not self._retries and not self._newcomers:
            candidates = self.candidates(0)
            replica = self._from_cache(candidates, None)
            if replica is not None:
                return replica
        line = self._retries if retry else self._newcomers
        waiter: asyncio.Future[ReplicaType] = asyncio.get_running_loop().create_future()
        line[waiter] = None
        self._staff(candidates)
        try:
            return await waiter
        finally:
            line.pop(waiter, None)
            if len(self._searches) > self.waiting:
                self._searches.popitem()[1].cancel()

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

    def report_dead(self, replica: ReplicaType) -> None:
        """It is left out until an update lists it again."""
        if self._limits.pop(replica, None) is not None:
            place, last = self._places.pop(replica), self._pool.pop()
            if place < len(self._pool):
                self._pool[place], self._places[last] = last, place
            self._cache.pop(replica, None)
            self._full.discard(replica)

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
        return await probe_round(replicas, _ask, deadline_s, self._apply, _LOGGER)

    def _apply(self, outcomes: dict[ReplicaType, int | BaseException]) -> dict[ReplicaType, int]:
        lengths = {}
        for replica, outcome in outcomes.items():
            if isinstance(outcome, int):
                lengths[replica] = outcome
                self._remember(replica, outcome)
            elif isinstance(outcome, ReplicaDied):
                self.report_dead(replica)
            elif isinstance(outcome, ReplicaUnavailable):
                self.report_unavailable(replica)
            else:
                _LOGGER.warning("The probe of %s failed.", replica, exc_info=outcome)
        return lengths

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
        best, shortest, doubtful = None, 0, []
        for replica in candidates:
            entry = self._cache.get(replica)
            if entry is None or now >= entry[1] or entry[0] >= self._limits[replica]:
                if replica not in self._refreshes:
                    doubtful.append(replica)
            elif best is None or entry[0] < shortest:
                best, shortest = replica, entry[0]
        if doubtful and best is not None:
            self._refresh(doubtful, attempt)
        return best

    async def _from_probes(
        self, candidates: Sequence[ReplicaType], attempt: int
    ) -> ReplicaType | None:
        lengths = await self.probe(candidates, self._deadline_at(attempt))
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
        task = asyncio.create_task(self._run_refresh(idle, attempt or 0))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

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
            self._searches[key] = asyncio.create_task(self._search(key, candidates))

    async def _search(self, key: object, candidates: Sequence[ReplicaType] | None) -> None:
        while True:
            try:
                replica = await self._find(key, candidates)
            except Exception as error:
                # Only an overridden method can fail. A caller must hear of it, or wait for ever.
                if waiter := self._next_in_line():
                    waiter.set_exception(error)
            else:
                if waiter := self._next_in_line():
                    waiter.set_result(replica)
            if len(self._searches) > self._searches_wanted():
                del self._searches[key]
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
                replica = await self._from_probes(candidates, attempt)
            if replica is not None:
                return replica
            if attempt:
                await asyncio.sleep(_doubled(self._backoff_s, attempt - 1, self._backoff_max_s))
            candidates, attempt = None, attempt + 1

    def _next_in_line(self) -> "asyncio.Future[ReplicaType] | None":
        while line := self._retries or self._newcomers:
            waiter, _ = line.popitem(last=False)
            if not waiter.done():
                return waiter
        return None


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
