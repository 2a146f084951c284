"""Entries, the lanes of one class in which they wait, and a heap of unparked pinned heads.

Removal is lazy. A lane is rebuilt once most of it is dead, and its head is always alive.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from heapq import heappop, heappush
from typing import Generic

from schedref.engine.queue.classes import NEVER, Payload, PolicyClass, QueueFull


class QueueEntry(Generic[Payload]):
    """A request, and the handle by which it is cancelled. Read its fields; do not set them."""

    __slots__ = (
        "_arrived",
        "_key",
        "_lane",
        "cached_tokens",
        "cost",
        "deadline",
        "payload",
        "policy_class",
        "tokens",
        "worker",
    )

    payload: Payload
    policy_class: PolicyClass
    tokens: int
    cached_tokens: int
    cost: int
    # The worker that it is pinned to, if any.
    worker: Hashable
    # On the queue's clock; infinite if there is none.
    deadline: float
    _arrived: float
    _lane: "Lane[Payload] | None"
    # Its place in the order, noted when it leaves as a lane's head, so that it can be put back.
    _key: tuple[int, float, float, int]

    @property
    def is_waiting(self) -> bool:
        return self._lane is not None

    def __repr__(self) -> str:
        return f"<QueueEntry {self.payload!r} in {self.policy_class.name}, cost {self.cost}>"


# Negated strict priority, deadline, negated score, sequence number, entry.
Item = tuple[int, float, float, int, QueueEntry[Payload]]
Test = Callable[[QueueEntry[Payload]], object]


class Lane(Generic[Payload]):
    """`line` is sorted and starts with the head. What arrives for its middle goes into `heap`.

    Under FCFS and LCFS nearly everything arrives at an end, which takes constant time.
    """

    __slots__ = ("backlog", "dead", "heap", "line", "offered", "worker")

    def __init__(self, backlog: "Backlog[Payload]", worker: Hashable) -> None:
        self.backlog = backlog
        self.worker = worker
        self.line: deque[Item[Payload]] = deque()
        self.heap: list[Item[Payload]] = []
        self.dead = 0
        # The head that stands for a pinned lane among the offers. None while it is parked.
        self.offered: Item[Payload] | None = None

    def items(self) -> list[Item[Payload]]:
        return [item for item in (*self.line, *self.heap) if item[4]._lane]

    def tidy(self) -> None:
        """After a removal, brings the best living item to the front."""
        line, heap = self.line, self.heap
        while True:
            if heap and (not line or heap[0] < line[0]):
                line.appendleft(heappop(heap))
            if not self.dead or line[0][4]._lane:
                break
            line.popleft()
            self.dead -= 1
        if 2 * self.dead > len(line) + len(heap):
            self.line, self.heap, self.dead = deque(sorted(self.items())), [], 0


class Backlog(Generic[Payload]):
    """All that one class holds.

    While an FCFS class without limits has only requests without options, they need no ranking,
    and wait in `fifo`. Anything else moves them to the shared lane, until the class is empty.
    """

    following: "Backlog[Payload]"

    def __init__(self, policy_class: PolicyClass, sequence: Iterator[int]) -> None:
        self._sequence = sequence
        self.policy_class = policy_class
        self.quantum = int(policy_class.quantum)
        self.policy = policy_class.policy
        limits = {
            "requests": policy_class.request_limit,
            "raw_tokens": policy_class.raw_token_limit,
            "cached_tokens": policy_class.cached_token_limit,
        }
        self.limits = {kind: int(limit) for kind, limit in limits.items() if limit is not None}
        self.requests = self.raw_tokens = self.cached_tokens = self.credit = 0
        self.fifo: deque[QueueEntry[Payload]] = deque()
        self.is_fifo = self._may_be_fifo = self.policy == "fcfs" and not self.limits
        self.shared = Lane(self, None)
        self.pinned: dict[Hashable, Lane[Payload]] = {}
        self.parked: dict[Hashable, Lane[Payload]] = {}
        self.offers: list[Item[Payload]] = []
        self.is_recheck_due = False

    def check_limits(self, worker_count: int) -> None:
        for kind, per_worker in self.limits.items():
            current, limit = getattr(self, kind), per_worker * worker_count
            if current >= limit:
                raise QueueFull(self.policy_class.name, kind, current, limit)

    def items(self) -> Iterator[Item[Payload]]:
        if self.fifo:
            self._rank_fifo()
        for lane in (self.shared, *self.pinned.values()):
            yield from lane.items()

    def insert(self, entry: QueueEntry[Payload], priority: int, jump: float) -> int:
        """Ranks an arrival. Returns its sequence number."""
        if self.is_fifo:
            self._rank_fifo()
        if self.policy == "wspt":
            rank = (-1.0 - jump) / entry.cost
        else:
            rank = (entry._arrived if self.policy == "fcfs" else -entry._arrived) - jump
        sequence = next(self._sequence)
        self._add((-priority, entry.deadline, rank, sequence, entry))
        return sequence

    def put_back(self, entry: QueueEntry[Payload]) -> None:
        self._rank_fifo()
        self._add((*entry._key, entry))

    def _rank_fifo(self) -> None:
        self.is_fifo = False
        while self.fifo:
            entry = self.fifo.popleft()
            self.shared.line.append((0, NEVER, entry._arrived, next(self._sequence), entry))

    def _add(self, item: Item[Payload]) -> None:
        entry = item[4]
        worker = entry.worker
        lane = self.shared if worker is None else self.pinned.get(worker)
        if lane is None:
            lane = self.pinned[worker] = Lane(self, worker)
        entry._lane = lane
        self.requests += 1
        self.raw_tokens += entry.tokens
        self.cached_tokens += entry.cached_tokens
        line = lane.line
        if not line or item < line[0]:
            line.appendleft(item)
            if worker is not None and worker not in self.parked:
                self.offer(lane)
        elif item > line[-1]:
            line.append(item)
        else:
            heappush(lane.heap, item)

    def offer(self, lane: Lane[Payload]) -> None:
        """Un-parks a pinned lane, and lets its present head compete."""
        self.parked.pop(lane.worker, None)
        lane.offered = head = lane.line[0]
        heappush(self.offers, head)
        self._trim_offers()

    def _trim_offers(self) -> None:
        if len(self.offers) > 2 * len(self.pinned):
            self.offers = sorted(each.offered for each in self.pinned.values() if each.offered)

    def candidate(self, can_run: Test[Payload] | None) -> QueueEntry[Payload] | None:
        if self.fifo:
            return self.fifo[0] if can_run is None or can_run(self.fifo[0]) else None
        best = self._best_pinned(can_run) if self.pinned else None
        line = self.shared.line
        if line and (best is None or line[0] < best) and (can_run is None or can_run(line[0][4])):
            return line[0][4]
        return best[4] if best else None

    def _best_pinned(self, can_run: Test[Payload] | None) -> Item[Payload] | None:
        if self.is_recheck_due:
            for parked in list(self.parked.values()):
                if can_run is None or can_run(parked.line[0][4]):
                    self.offer(parked)
            self.is_recheck_due = False
        offers = self.offers
        while offers:
            item = offers[0]
            lane = item[4]._lane
            if lane and lane.offered is item:
                if can_run is None or can_run(item[4]):
                    return item
                lane.offered = None
                self.parked[lane.worker] = lane
            heappop(offers)
        return None

    def remove(self, entry: QueueEntry[Payload], lane: Lane[Payload]) -> None:
        if self.is_fifo:
            self._rank_fifo()
        entry._lane = None
        self.requests -= 1
        self.raw_tokens -= entry.tokens
        self.cached_tokens -= entry.cached_tokens
        if not self.requests:
            self.credit = 0
        was_head = lane.line[0][4] is entry
        if was_head:
            entry._key = lane.line.popleft()[:4]
        else:
            lane.dead += 1
        if lane.heap or lane.dead:
            lane.tidy()
        if was_head and lane is not self.shared:
            if lane.line:
                self.offer(lane)
            else:
                self._close(lane)
        self.is_fifo = not self.requests and self._may_be_fifo

    def _close(self, lane: Lane[Payload]) -> None:
        del self.pinned[lane.worker]
        self.parked.pop(lane.worker, None)
        self._trim_offers()
        if not self.pinned:
            # A dictionary keeps the room of deleted keys.
            self.pinned, self.parked = {}, {}
