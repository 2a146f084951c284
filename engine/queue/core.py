"""The policy queue: deficit round robin over classes, each with a shared lane and worker lanes."""

import time
from collections.abc import Hashable, Iterable, Sequence
from heapq import heappop, heappush
from itertools import count
from numbers import Real
from typing import Generic, NoReturn

from schedref.engine._inputs import Clock, all_of, callback, non_negative, whole_number
from schedref.engine.queue._lanes import Backlog, Lane, QueueEntry, Test
from schedref.engine.queue.classes import (
    NEVER,
    ClassStats,
    DeadlinePassed,
    Payload,
    PolicyClass,
)

# Scores are floats, which must hold a count of tokens.
TOKENS_MAX = 2**53
_ZERO, _NO_JUMP = 0, 0.0
# Whose turn it is, whether it has had its quantum, and the credit of each class.
Ring = tuple[Backlog[Payload], bool, list[int]]


class PolicyQueue(Generic[Payload]):
    """Serves classes in proportion to their quanta, in uncached tokens.

    Threads may not share it. A function passed to it may read it, and gets a RuntimeError if it
    tries to change it.
    """

    def __init__(
        self,
        classes: Iterable[PolicyClass],
        *,
        worker_count: int = 1,
        clock: Clock = time.monotonic,
    ) -> None:
        self._backlogs: dict[str, Backlog[Payload]] = {}
        sequence = count()
        for each in all_of(PolicyClass, classes, "classes"):
            if each.name in self._backlogs:
                raise ValueError(f"two classes are named {each.name!r}")
            self._backlogs[each.name] = Backlog(each, sequence)
        ring = list(self._backlogs.values())
        if not ring:
            raise ValueError("a queue needs at least one class")
        for backlog, following in zip(ring, ring[1:] + ring[:1], strict=True):
            backlog.following = following
        self.worker_count = worker_count
        self._clock = callback(clock, "clock")
        self._turn = ring[0]
        self._is_topped_up = False
        self._is_asking = False
        self._deadlines: list[tuple[float, int, QueueEntry[Payload]]] = []
        self._deadline_count = 0

    @property
    def worker_count(self) -> int:
        """What the per-worker limits are multiplied by. Lowering it evicts nothing."""
        return self._worker_count

    @worker_count.setter
    def worker_count(self, workers: int) -> None:
        self._worker_count = whole_number(workers, "worker_count")

    def __len__(self) -> int:
        return sum(backlog.requests for backlog in self._backlogs.values())

    def enqueue(
        self,
        payload: Payload,
        policy_class: str,
        tokens: int = 1,
        # Meant as keywords. A `*` here would make every call a tenth slower.
        cached_tokens: int = _ZERO,
        worker: Hashable = None,
        strict_priority: int = _ZERO,
        priority_jump: float = _NO_JUMP,
        timeout_s: float | None = None,
    ) -> QueueEntry[Payload]:
        """Raises DeadlinePassed for a timeout of 0, and QueueFull at a limit."""
        try:
            backlog = self._backlogs[policy_class]
        except KeyError:
            backlog = self._backlog(policy_class)
        if self._is_asking:
            _refuse_change()
        # Usual values skip the call. Integers below 2**29 are the quickest to compare.
        if type(tokens) is int and cached_tokens is _ZERO and tokens > 0 and tokens < 2**29:
            cost = tokens
        else:
            tokens, cached_tokens = checked_tokens(tokens, cached_tokens)
            cost = tokens - cached_tokens or 1
        clock = self._clock
        entry: QueueEntry[Payload] = QueueEntry()
        entry._arrived = clock()
        entry.payload = payload
        entry.policy_class = backlog.policy_class
        entry.tokens = tokens
        entry.cached_tokens = cached_tokens
        entry.cost = cost
        entry.worker = worker
        entry.deadline = NEVER
        if strict_priority is not _ZERO or priority_jump is not _NO_JUMP:
            strict_priority = whole_number(strict_priority, "strict_priority")
            priority_jump = checked_jump(priority_jump)
        elif backlog.is_fifo and worker is None and timeout_s is None and not cached_tokens:
            entry._lane = backlog.shared
            backlog.fifo.append(entry)
            backlog.requests += 1
            backlog.raw_tokens += tokens
            return entry
        if timeout_s is not None:
            entry.deadline = entry._arrived + checked_timeout(timeout_s)
        if backlog.limits:
            backlog.check_limits(self._worker_count)
        sequence = backlog.insert(entry, strict_priority, priority_jump)
        if timeout_s is not None:
            self._watch(entry, sequence)
        return entry

    def pop(self, can_run: Test[Payload] | None = None) -> QueueEntry[Payload] | None:
        """The next entry to serve. `can_run` is asked about lane heads, maybe more than once.

        A pinned head that fails parks its lane until `recheck_worker`, `recheck_all_workers`, or
        the head's removal. A pop that returns None changes no credit and no turn.
        """
        if self._is_asking:
            _refuse_change()
        backlog = self._turn
        if can_run is not None or backlog.requests < 2:
            return self._pop_asking(can_run)
        # The rest is `_pop_asking` for a shared lane and no test, with fewer calls.
        if backlog.is_fifo and backlog.following is backlog:
            entry = backlog.fifo.popleft()
            # A lone class gets as many quanta as it takes.
            backlog.credit = (backlog.credit - entry.cost) % backlog.quantum
        elif backlog.pinned:
            return self._pop_asking(None)
        else:
            entry = backlog.fifo[0] if backlog.is_fifo else backlog.shared.line[0][4]
            if backlog.following is backlog:
                backlog.credit = (backlog.credit - entry.cost) % backlog.quantum
            else:
                if entry.cost > backlog.credit:
                    entry = self._find_payer(entry, None) or entry
                    backlog = self._turn
                backlog.credit -= entry.cost
            if self._deadlines or backlog.pinned or backlog.requests == 1:
                self._remove(entry)
                return entry
            if backlog.is_fifo:
                backlog.fifo.popleft()
            else:
                backlog.cached_tokens -= entry.cached_tokens
                lane = backlog.shared
                lane.line.popleft()
                if lane.dead:
                    lane.tidy()
                elif lane.heap and (not lane.line or lane.heap[0] < lane.line[0]):
                    lane.line.appendleft(heappop(lane.heap))
        entry._lane = None
        backlog.requests -= 1
        backlog.raw_tokens -= entry.tokens
        return entry

    def _pop_asking(self, can_run: Test[Payload] | None) -> QueueEntry[Payload] | None:
        self._is_asking = True
        try:
            entry = self._turn.candidate(can_run)
            if entry is None or entry.cost > self._turn.credit:
                entry = self._find_payer(entry, can_run)
        finally:
            self._is_asking = False
        if entry:
            self._turn.credit -= entry.cost
            self._remove(entry)
        return entry

    def _find_payer(
        self, entry: QueueEntry[Payload] | None, can_run: Test[Payload] | None
    ) -> QueueEntry[Payload] | None:
        """The class in turn cannot pay for `entry`. Moves the turn to the first that can."""
        backlog = start = self._turn
        if entry and not self._is_topped_up:
            backlog.credit += backlog.quantum
            self._is_topped_up = True
            if entry.cost <= backlog.credit:
                return entry
        short = []
        while True:
            backlog = backlog.following
            if can_run is None and not backlog.pinned and backlog.requests:
                entry = backlog.fifo[0] if backlog.is_fifo else backlog.shared.line[0][4]
            else:
                entry = backlog.candidate(can_run) if backlog.requests else None
            if entry:
                self._turn = backlog
                self._is_topped_up = is_short = entry.cost > backlog.credit
                if is_short:
                    backlog.credit += backlog.quantum
                if entry.cost <= backlog.credit:
                    return entry
                short.append((backlog, entry))
            if backlog is start:
                return self._skip_idle_laps(short) if short else None

    def _skip_idle_laps(
        self, short: list[tuple[Backlog[Payload], QueueEntry[Payload]]]
    ) -> QueueEntry[Payload]:
        """The class that needs the fewest laps wins. Those after it miss the last lap."""
        idle = [(entry.cost - each.credit - 1) // each.quantum for each, entry in short]
        laps = min(idle)
        winner = idle.index(laps)
        for place, (each, _) in enumerate(short):
            each.credit += (laps + (place <= winner)) * each.quantum
        self._turn, entry = short[winner]
        return entry

    def recheck_worker(self, worker: Hashable) -> None:
        """Call it when a worker gains capacity."""
        if self._is_asking:
            _refuse_change()
        for backlog in self._backlogs.values():
            if lane := backlog.parked.get(worker):
                backlog.offer(lane)

    def recheck_all_workers(self) -> None:
        """Each parked head is tested again when a pop next reaches its class."""
        if self._is_asking:
            _refuse_change()
        for backlog in self._backlogs.values():
            backlog.is_recheck_due = True

    def cancel(self, entry: QueueEntry[Payload]) -> bool:
        """False if the entry has already left. Amortised O(log n)."""
        if not isinstance(entry, QueueEntry):
            raise TypeError(f"entry must be what enqueue returned, not {entry!r}")
        if entry._lane is None:
            return False
        if entry._lane.backlog is not self._backlogs.get(entry.policy_class.name):
            raise ValueError(f"{entry!r} waits in another queue")
        self._remove(entry)
        return True

    def take_if(
        self, matches: Test[Payload], policy_class: str | None = None
    ) -> list[QueueEntry[Payload]]:
        """Removes the matching entries of one class, or of all. If `matches` raises, none goes."""
        callback(matches, "matches")
        backlogs = (
            self._backlogs.values() if policy_class is None else [self._backlog(policy_class)]
        )
        if self._is_asking:
            _refuse_change()
        self._is_asking = True
        try:
            taken = [item[4] for each in backlogs for item in each.items() if matches(item[4])]
        finally:
            self._is_asking = False
        for entry in taken:
            self._remove(entry)
        return taken

    def retain(self, keep: Test[Payload]) -> None:
        callback(keep, "keep")
        self.take_if(lambda entry: not keep(entry))

    def drain(self) -> list[QueueEntry[Payload]]:
        return self.take_if(lambda entry: True)

    def expire(self) -> list[QueueEntry[Payload]]:
        """Removes what is due. Call it before popping, and at `next_deadline`."""
        now = self._clock()
        expired = []
        while self.next_deadline() <= now:
            expired.append(self._deadlines[0][2])
            self._remove(expired[-1])
        return expired

    def next_deadline(self) -> float:
        """On the queue's clock. Infinite if no entry has one."""
        return self._deadlines[0][0] if self._deadlines else NEVER

    def entries(self, policy_class: str) -> list[QueueEntry[Payload]]:
        """A class's entries, best first, whatever their lanes."""
        return [item[4] for item in sorted(self._backlog(policy_class).items())]

    def stats(self, policy_class: str) -> ClassStats:
        held = self._backlog(policy_class)
        return ClassStats(held.requests, held.raw_tokens, held.cached_tokens, held.credit)

    def _backlog(self, name: str) -> Backlog[Payload]:
        if name not in self._backlogs:
            raise ValueError(f"no class {name!r}; there are: {', '.join(self._backlogs)}")
        return self._backlogs[name]

    def _watch(self, entry: QueueEntry[Payload], sequence: int) -> None:
        if entry.deadline < NEVER:
            heappush(self._deadlines, (entry.deadline, sequence, entry))
            self._deadline_count += 1

    def _remove(self, entry: QueueEntry[Payload]) -> None:
        if self._is_asking:
            _refuse_change()
        lane: Lane[Payload] = entry._lane  # type: ignore[assignment]
        lane.backlog.remove(entry, lane)
        if entry.deadline < NEVER:
            self._deadline_count -= 1
            deadlines = self._deadlines
            while deadlines and deadlines[0][2]._lane is None:
                heappop(deadlines)
            if len(deadlines) > 2 * self._deadline_count:
                # An entry that was put back may stand in the heap twice.
                self._deadlines = sorted({item for item in deadlines if item[2]._lane})

    def _ring(self) -> Ring[Payload]:
        return self._turn, self._is_topped_up, [each.credit for each in self._backlogs.values()]

    def _undo_pops(self, entries: Sequence[QueueEntry[Payload]], ring: Ring[Payload]) -> None:
        """Puts back what the last pops gave, each in its old place. `ring` is from before them."""
        for entry in entries:
            self._backlogs[entry.policy_class.name].put_back(entry)
            self._watch(entry, entry._key[3])
        self._turn, self._is_topped_up, credits = ring
        for backlog, credit in zip(self._backlogs.values(), credits, strict=True):
            backlog.credit = credit if backlog.requests else 0
        self.recheck_all_workers()


def _refuse_change() -> NoReturn:
    raise RuntimeError("a function that the queue is calling may read it, but not change it")


def checked_tokens(tokens: int, cached_tokens: int) -> tuple[int, int]:
    if type(tokens) is type(cached_tokens) is int and 0 <= cached_tokens <= tokens <= TOKENS_MAX:
        return tokens, cached_tokens
    tokens = whole_number(tokens, "tokens")
    if tokens > TOKENS_MAX:
        raise ValueError(f"tokens must be at most {TOKENS_MAX}")
    return tokens, min(tokens, whole_number(cached_tokens, "cached_tokens"))


def checked_jump(priority_jump: float) -> float:
    """A negative jump counts as none."""
    if type(priority_jump) is float and 0.0 <= priority_jump < NEVER:
        return priority_jump
    if isinstance(priority_jump, Real) and priority_jump < 0:
        return 0.0
    return non_negative(priority_jump, "priority_jump")


def checked_timeout(timeout_s: float) -> float:
    if not (seconds := non_negative(timeout_s, "timeout_s", allow_infinity=True)):
        raise DeadlinePassed("the request was due when it arrived")
    return seconds
