"""The proofs that `PolicyQueue` refines the model, and short runs of `Dispatcher`.

Removal is lazy, so beside what waits the engine may hold the items of requests that have left:
in a lane, among the offers and among the deadlines.
"""

from collections import deque
from itertools import combinations, count
from typing import Any

from attrs import define, evolve, field

from schedref.engine.queue._lanes import Lane, QueueEntry
from schedref.engine.queue.classes import NEVER
from schedref.engine.queue.core import TOKENS_MAX
from schedref.invariants.proving.proof import EXACT_FLOATS, UNKNOWN_KEYS, Bounded, Refinement, deep
from schedref.invariants.proving.symbolic import Path, every
from schedref.invariants.proving.unread import UNREAD
from schedref.invariants.queue.actions import STRANGER
from schedref.invariants.queue.proofs import LEAVING, PINNED, SERVING, induction
from schedref.invariants.queue.shape import LIMITS, Shape
from schedref.model.queue.bare import State
from schedref.model.queue.messages import Config, Inspect, Pop, Submit, View
from schedref.model.queue.terms import SCORE_SCALE, Entry
from schedref.model.values import Map

Item = tuple[Any, ...]


def _entry(**fields: Any) -> Any:
    entry: Any = QueueEntry()
    for name, value in (dict.fromkeys(QueueEntry.__slots__, UNREAD) | fields).items():
        setattr(entry, name, value)
    return entry


_GONE = _entry(_lane=None)


@define
class _Drawing:
    """One engine, as class after class is filled."""

    shape: Shape
    path: Path
    driver: Any
    state: State
    # The next sequence number, and those of the requests that wait.
    following: int
    sequences: list[int] = field(factory=list)
    deadlines: list[Item] = field(factory=list)

    def sequence(self, after: int) -> int:
        name = f"sequence {len(self.sequences)}"
        self.sequences.append(self.path.integer(name, after + 1, self.following - 1))
        return self.sequences[-1]

    def backlog(self, name: str, backlog: Any) -> None:
        path, state = self.path, self.state
        entries = [one for one in state.entries if one.policy_class == name]
        backlog.requests = len(entries)
        backlog.raw_tokens = sum(one.raw_tokens for one in entries)
        backlog.cached_tokens = sum(one.cached_tokens for one in entries)
        parked = {worker for own, worker in state.parked if own == name}
        if self.shape.pinned:
            is_due = name in state.rechecks if parked else path.flag(f"{name} recheck")
            backlog.is_recheck_due = is_due
        if entries and backlog.is_fifo and path.flag(f"{name} unranked"):
            self._fifo(backlog, entries)
        elif entries:
            self._lanes(name, backlog, entries, parked)

    def _handle(self, backlog: Any, entry: Entry) -> Any:
        lane = backlog.shared
        if entry.pinned is not None:
            lane = backlog.pinned.setdefault(entry.pinned, Lane(backlog, entry.pinned))
        self.driver._handles[entry.request] = _entry(
            _lane=lane,
            payload=entry.request,
            policy_class=backlog.policy_class,
            tokens=entry.raw_tokens,
            cached_tokens=entry.cached_tokens,
            cost=entry.cost,
            worker=entry.pinned,
            deadline=NEVER if entry.due_s is None else entry.due_s / 1,
        )
        return self.driver._handles[entry.request]

    def _fifo(self, backlog: Any, entries: list[Entry]) -> None:
        """Requests without options, whose ranks are their times of arrival."""
        arrivals = [*(one.rank[2] for one in entries), self.state.now_s]
        self.path.assume(every(early <= late for early, late in combinations(arrivals, 2)))
        for one in entries:
            self.path.assume(one.due_s is one.pinned is None)
            self.path.assume((one.cached_tokens == 0) & (one.rank[0] == 0))
            backlog.fifo.append(self._handle(backlog, one))
            backlog.fifo[-1]._arrived = one.rank[2] / 1

    def _lanes(self, name: str, backlog: Any, entries: list[Entry], parked: set[Any]) -> None:
        backlog.is_fifo, sequence = False, -1
        items: list[Item] = []
        for one in entries:
            handle, sequence = self._handle(backlog, one), self.sequence(sequence)
            items.append((one.rank[0], handle.deadline, self._rank(one.rank[2]), sequence, handle))
            if one.due_s is not None:
                self.deadlines.append((handle.deadline, sequence, handle))
        for lane in (backlog.shared, *backlog.pinned.values()):
            if own := [item for item in items if item[-1]._lane is lane]:
                self._lane(f"{name} {lane.worker}", lane, own)
        for worker, lane in backlog.pinned.items():
            if worker in parked:
                backlog.parked[worker] = lane
            else:
                lane.offered = lane.line[0]
                backlog.offers.append(lane.offered)
            if self.shape.requests > 1:
                backlog.offers = sorted([*backlog.offers, *self._old_offer(f"{name} offer", lane)])

    def _old_offer(self, name: str, lane: Any) -> list[Item]:
        """A head stays among the offers for a while after it has been overtaken, or has left."""
        if self.path.flag(f"{name} has left"):
            return [self._left(name)]
        return self.path.choice(name, ([], *([item] for item in lane.items())))

    def _rank(self, rank: int) -> float:
        return rank / (SCORE_SCALE if self.shape.sizes else 1)

    def _lane(self, name: str, lane: Any, items: list[Item]) -> None:
        lane.dead = self.path.choice(
            f"{name} dead", range(min(len(items), self.shape.requests - 1) + 1)
        )
        head, *rest = sorted([*items, *(self._left(f"{name} {at}") for at in range(lane.dead))])
        self.path.assume(head[-1] is not _GONE)
        ranks_differ = self.shape.priorities or self.shape.jumps or self.shape.deadlines
        # Only an arrival for the middle goes into the heap, so the last item is in the line.
        in_heap = self.path.subset(f"{name} in heap", range(len(rest) - 1 if ranks_differ else 0))
        lane.line = deque([head, *(item for at, item in enumerate(rest) if at not in in_heap)])
        lane.heap = self.path.heap(f"{name} heap", (rest[at] for at in in_heap))

    def _left(self, name: str) -> Item:
        path, shape = self.path, self.shape
        priority = path.integer(f"{name} priority") if shape.priorities else 0
        rank = path.integer(f"{name} rank", None) if shape.jumps or shape.deadlines else 0
        due_s = path.optional(f"{name} due") if shape.deadlines else None
        sequence = path.integer(f"{name} sequence", 0, self.following - 1)
        path.assume(every(sequence != other for other in self.sequences))
        deadline = NEVER if due_s is None else due_s / 1
        return -priority, deadline, self._rank(rank * shape.score_unit), sequence, _GONE

    def heap_of_deadlines(self) -> list[Item]:
        """Its first is of a request that waits."""
        items, path = self.deadlines.copy(), self.path
        if items and self.shape.requests > 1 and path.flag("old deadline"):
            sequence = path.integer("old sequence", 0, self.following - 1)
            path.assume(every(sequence != other for other in self.sequences))
            items.append((path.integer("old due") / 1, sequence, _GONE))
            path.assume(min(items)[-1] is not _GONE)
        return path.heap("deadlines", items)


@define
class _Correspondence:
    shape: Shape

    def draw(self, path: Path, target: Any, state: State) -> None:
        target.reset(state.config)
        driver, queue, ring = target._driver, target._driver.queue, state.ring
        driver.now_s, driver._handles[STRANGER] = state.now_s / 1, _GONE
        # The model keeps no request that has left, so the engine's count of them is left out.
        driver.view = lambda: evolve(type(driver).view(driver), kept=View(0, 0, ()).kept)
        following = path.integer("next sequence")
        drawing, backlogs = _Drawing(self.shape, path, driver, state, following), queue._backlogs
        sequence = count(following)
        for (name, backlog), credit in zip(backlogs.items(), ring.credits, strict=True):
            drawing.backlog(name, backlog)
            backlog.credit, backlog._sequence = credit, sequence
        queue._turn, queue._is_topped_up = list(backlogs.values())[ring.turn], ring.topped_up
        if len(backlogs) == 1 and self.shape.serves:
            # A lone class never passes the turn on, so the engine may leave its flag behind.
            path.assume(queue._turn.credit < queue._turn.quantum)
            queue._is_topped_up = ring.topped_up and path.flag("engine topped up")
        queue._deadlines = drawing.heap_of_deadlines()
        queue._deadline_count = len(drawing.deadlines)

    def observe(self, target: Any) -> Any:
        driver, queue = target._driver, target._driver.queue
        for backlog in queue._backlogs.values():
            backlog.offers = _without_the_gone(backlog.offers)
            for lane in (backlog.shared, *backlog.pinned.values()):
                lane.line = deque(_without_the_gone(lane.line))
                lane.heap = _without_the_gone(lane.heap)
        queue._deadlines = _without_the_gone(queue._deadlines)
        handles = Map({name: one for name, one in driver._handles.items() if one.is_waiting})
        for handle in handles.values():
            handle._key = UNREAD
            if not handle._lane.backlog.is_fifo:
                handle._arrived = UNREAD
        return queue, driver.now_s, handles


def _without_the_gone(items: Any) -> list[Item]:
    return [item if item[-1].is_waiting else (*item[:-1], _GONE) for item in items]


def _refinement(name: str, shape: Shape, *laws: str) -> Refinement:
    model = evolve(induction(name, shape, *laws), largest=TOKENS_MAX)
    return Refinement.of(model, _Correspondence(shape), *[UNKNOWN_KEYS] * shape.deadlines)


def _bounded(name: str, shape: Shape, length: int, *laws: str) -> Bounded:
    model = induction(name, shape, *laws, "matches-reference")
    return Bounded(
        name=name,
        laws=model.laws,
        assumptions=(*model.assumptions, EXACT_FLOATS, UNKNOWN_KEYS),
        largest=TOKENS_MAX,
        config=model.config,
        opening=lambda path, config: [_arrival(path, shape, config, at) for at in range(2)],
        commands=model.commands,
        counts=model.counts,
        length=length,
        closing=(Pop(), Inspect()),
    )


def _arrival(path: Path, shape: Shape, config: Config, number: int) -> Submit:
    tokens = path.integer(f"tokens {number}", 1, config.classes[0].quantum)
    pinned, _ = path.choice(f"lane {number}", shape.placements)
    timeout_s = path.optional(f"timeout {number}") if shape.deadlines else None
    return Submit(f"r{number}", "a", tokens, pinned=pinned, timeout_s=timeout_s)


_VIEWS = "counters-add-up", "credit-is-bounded"

PROOFS = (
    _refinement("ranks", Shape(policies=("fcfs", "lcfs"), priorities=True), *SERVING),
    _refinement("jumps", Shape(jumps=True), *SERVING),
    _refinement("wspt", Shape(policies=("wspt",), jumps=True, sizes=(1, 2, 5)), *SERVING),
    _refinement("a-deadline", Shape(requests=1, deadlines=True), *LEAVING, "expires-on-time"),
    _refinement("a-lane", Shape(placements=PINNED, requests=1), *LEAVING, "no-stranded-lane"),
    deep(_refinement("deadlines", Shape(deadlines=True), *SERVING, "expires-on-time")),
    deep(_refinement("lanes", Shape(placements=PINNED), *SERVING, "no-stranded-lane")),
    _refinement("shares", Shape(classes="ab", laps=2), *SERVING, "shares-follow-weights"),
    _refinement("three-classes", Shape(classes="abc", requests=1), *LEAVING, "work-conserving"),
    _refinement("views", Shape(views=True, bulk_removals=True), *SERVING, *_VIEWS),
    _refinement(
        "counters",
        Shape(requests=1, views=True, cached=True, bad_calls=True, laps=3),
        *LEAVING,
        *_VIEWS,
        "bad-input-refused",
    ),
    _refinement(
        "limits",
        Shape(limits=LIMITS, cached=True, workers=2, serves=False),
        *LEAVING,
        "limits-hold",
    ),
    _bounded("two-deadlines", Shape(deadlines=True), 1, *SERVING, "expires-on-time"),
    _bounded("two-in-lanes", Shape(placements=PINNED), 2, *SERVING, "no-stranded-lane"),
    _bounded(
        "dispatcher",
        Shape(bare=False, workers=2, requests=4),
        2,
        *LEAVING,
        "least-loaded-with-room",
    ),
)
