"""The coordinator's public class."""

import asyncio
import itertools
import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from heapq import heappop, heappush

import attrs

from schedref.engine._inputs import CALLBACK_ERRORS, Clock, callback, non_negative
from schedref.engine.coordinator._allocation import Allocation
from schedref.engine.coordinator._cluster import Cluster
from schedref.engine.coordinator._request import Request, Terms, parse_request, parse_terms
from schedref.engine.coordinator._values import Demand, Node, Priority, Strategy

logger = logging.getLogger("schedref.engine.coordinator")

TICK_INTERVAL_S = 20.0
# Clock readings are floats, so a request may seem to outlive its deadline by a hair.
TOLERANCE_S = 1e-6


def _send_nowhere(demand: list[Demand]) -> None:
    """Stands for no autoscaler. The demand is then never merged."""


class Coordinator:
    """Grants nodes' resources to jobs, and sends their merged demand to an autoscaler.

    Threads may share it. `list_nodes` is called now and at every tick. `send_demand` is called
    whenever demand changes and at every tick, and each call replaces the demand before it. Once
    the coordinator is built, an error in either is logged and stops nothing, and either may
    call back in.
    """

    def __init__(
        self,
        list_nodes: Callable[[], Iterable[Node]],
        send_demand: Callable[[list[Demand]], object] = _send_nowhere,
        *,
        clock: Clock = time.monotonic,
    ) -> None:
        self._list_nodes = callback(list_nodes, "list_nodes")
        self._send_demand = callback(send_demand, "send_demand")
        self._clock = callback(clock, "clock")
        self._lock = threading.RLock()
        self._cluster = Cluster(list_nodes())
        # Oldest first: a job keeps its seniority for as long as it has a request.
        self._requests: dict[Hashable, Request] = {}
        self._deadlines: dict[Hashable, float] = {}
        # A heap that holds every deadline, and some that have been renewed or cancelled since.
        self._alarms: list[tuple[float, int, Hashable]] = []
        self._numbers = itertools.count()
        self._is_listing = self._is_sending = self._is_unsent = False
        # Worked out by the first read after a change.
        self._allocation: Allocation | None = None

    def request(
        self,
        job: Hashable,
        bundles: Sequence[Mapping[str, float]] = (),
        *,
        expire_after_s: float,
        share: Iterable[str] = (),
        priority: Priority = Priority.MEDIUM,
        strategy: Strategy = Strategy.PACK,
        selectors: Sequence[Mapping[str, str]] | None = None,
        subcluster: str | None = None,
    ) -> None:
        """Replaces the job's whole demand, or renews it.

        `share` names the resources whose leftovers the job wants a part of. `selectors` has one
        entry for each bundle. A `TypeError` or `ValueError` means that nothing has changed.
        """
        lifetime_s = non_negative(expire_after_s, "expire_after_s", allow_infinity=True)
        terms = parse_terms(share, priority, strategy, subcluster)
        request = parse_request(bundles, selectors, terms)
        with self._lock:
            standing = self._requests.get(job)
            if standing and standing.terms != terms:
                raise ValueError(
                    f"job {job!r} cannot change its {_differences(standing.terms, terms)} "
                    "while its request stands; cancel it first"
                )
            now = self._clock()
            self._set_deadline(job, now + lifetime_s)
            if not standing or standing.listed != request.listed:
                self._requests[job], self._is_unsent = request, True
                if standing or not (self._allocation and self._allocation.append(job, request)):
                    self._allocation = None
                self._publish(now)

    def cancel(self, job: Hashable) -> None:
        """Does nothing for a job that has no request."""
        with self._lock:
            if job in self._requests:
                now = self._clock()
                del self._requests[job], self._deadlines[job]
                self._note_change()
                self._publish(now)

    def read(self, job: Hashable, *, fresh: bool = False) -> dict[str, dict[str, float]]:
        """The job's resources by node id, its bundles' nodes first. `fresh` ticks beforehand."""
        with self._lock:
            if fresh:
                self.tick()
            if job not in self._requests:
                return {}
            if self._allocation is None:
                self._allocation = Allocation(self._cluster, self._requests)
            return self._allocation.grant(job)

    def tick(self) -> None:
        """Lists the nodes again, drops expired requests, and sends the demand."""
        with self._lock:
            if self._is_listing:
                return
            self._is_listing = True
            try:
                self._cluster = Cluster(self._list_nodes(), self._cluster)
            except CALLBACK_ERRORS:
                logger.exception("Listing the nodes failed; the last listing stays in use")
            finally:
                self._is_listing = False
            if self._allocation and not self._allocation.carry_over(self._cluster):
                self._allocation = None
            self._publish(self._clock())

    async def run(self, interval_s: float = TICK_INTERVAL_S) -> None:
        """Ticks until cancelled. The two callbacks run on the event loop."""
        interval_s = non_negative(interval_s, "interval_s")
        while True:
            await asyncio.sleep(interval_s)
            try:
                self.tick()
            except CALLBACK_ERRORS:
                logger.exception("Reading the clock failed; the next tick tries again")

    def _set_deadline(self, job: Hashable, deadline: float) -> None:
        self._deadlines[job] = deadline
        heappush(self._alarms, (deadline, next(self._numbers), job))
        if len(self._alarms) > 2 * len(self._deadlines):
            alarms = ((at, next(self._numbers), each) for each, at in self._deadlines.items())
            self._alarms = sorted(alarms)

    def _note_change(self) -> None:
        self._allocation, self._is_unsent = None, True

    def _publish(self, now: float) -> None:
        """Drops what has expired, and sends the demand."""
        now += TOLERANCE_S
        while self._alarms and self._alarms[0][0] <= now:
            deadline, _, job = heappop(self._alarms)
            if self._deadlines.get(job) == deadline:
                del self._requests[job], self._deadlines[job]
                self._note_change()
        # A change made from `send_demand` is sent after it returns, so the newest is sent last.
        if self._is_sending or self._send_demand is _send_nowhere:
            return
        self._is_sending = self._is_unsent = True
        try:
            while self._is_unsent:
                self._is_unsent = False
                self._send()
        finally:
            self._is_sending = False

    def _send(self) -> None:
        demand = [each for request in self._requests.values() for each in request.demand]
        try:
            self._send_demand(demand)
        except CALLBACK_ERRORS:
            logger.exception("Sending the demand failed; the next tick sends it again")


def _differences(old: Terms, new: Terms) -> str:
    names = (name for name in attrs.fields_dict(Terms) if getattr(old, name) != getattr(new, name))
    return " and ".join(names)
