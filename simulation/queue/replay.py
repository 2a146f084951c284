"""Runs requests through the engine's dispatcher, on virtual time.

A worker prefills one request at a time, in the order that it got them. A request's uncached
tokens count as the worker's load from dispatch until that prefill ends, with its first token.
"""

from collections import defaultdict
from collections.abc import Mapping
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Any, cast

from attrs import Factory, define, evolve, frozen

from schedref.engine import Dispatcher, PolicyProfile, PolicyQueue, QueueEntry, QueueFull, Ticket
from schedref.invariants.queue import shares
from schedref.model.values import EMPTY
from schedref.simulation.queue.requests import Request


@frozen
class Workers:
    count: int
    tokens_per_second: float
    batch_tokens: int


@define
class Tally:
    """One class. A dispatch is contested if two classes or more could have had it."""

    quantum: int
    requests: int = 0
    rejected: int = 0
    served_tokens: int = 0
    contested_tokens: int = 0
    # Its part, by quantum, of the contested dispatches that it could have had.
    due_tokens: float = 0
    waits_s: list[float] = Factory(list)
    # Time, and the number waiting from then on.
    backlog: list[tuple[float, float]] = Factory(lambda: [(0.0, 0.0)])
    first_tokens_s: list[float] = Factory(list)
    # Shares are taken among the classes of one model.
    model: str = ""


@frozen
class Skew:
    """A stretch in which `queue.shares-follow-weights` is broken."""

    ahead: str
    behind: str
    ahead_tokens: int
    behind_tokens: int
    # The lead, as a multiple of what the law allows.
    excess: float


@define
class Run:
    tallies: dict[str, Tally]
    duration_s: float = 0
    worst_skew: Skew | None = None
    _leads: shares.Leads = EMPTY
    _largest: dict[str, int] = Factory(dict)

    def note_dispatch(self, name: str, cost: int, contenders: Mapping[str, int]) -> None:
        self.tallies[name].served_tokens += cost
        if len(contenders) > 1:
            self.tallies[name].contested_tokens += cost
            per_quantum = cost / sum(contenders.values())
            for other, quantum in contenders.items():
                self.tallies[other].due_tokens += quantum * per_quantum
        self._leads = shares.after_serving(self._leads, name, cost, contenders)
        for (ahead, behind), lead in self._leads.items():
            quanta = contenders[ahead], contenders[behind]
            largest = self._largest[ahead], self._largest[behind]
            excess = lead.amount / shares.allowance(quanta, largest)
            if excess > (self.worst_skew.excess if self.worst_skew else 1):
                self.worst_skew = Skew(ahead, behind, lead.ahead_tokens, lead.behind_tokens, excess)

    def note_arrival(self, name: str, cost: int, is_first: bool) -> None:
        """A class that was empty starts afresh."""
        if is_first:
            self._leads = shares.among(self._leads, self.tallies.keys() - {name})
        self._largest[name] = cost if is_first else max(cost, self._largest[name])


def _observed(queue_type: type[PolicyQueue[Any]], run: Run) -> type[Dispatcher[Any]]:
    """A dispatcher whose queue tells `run` which classes could have had each dispatch."""

    class Queue(queue_type):  # type: ignore[valid-type,misc]
        def pop(self, can_run: Any = None) -> QueueEntry[Any] | None:
            contenders = {
                name: backlog.quantum
                for name, backlog in self._backlogs.items()
                if backlog.candidate(can_run)
            }
            entry: QueueEntry[Any] | None = super().pop(can_run)
            if entry:
                run.note_dispatch(entry.policy_class.name, entry.cost, contenders)
            return entry

    class Observed(Dispatcher[Any]):
        _queue_type = Queue

    return Observed


class _Arrivals:
    """Hands out requests in order of time, each once those that it waits for have got that far."""

    def __init__(self, requests: list[Request]) -> None:
        self._requests = requests
        self._due = [(one.arrival_s, at) for at, one in enumerate(requests) if not one.after]
        heapify(self._due)
        self._followers: dict[tuple[object, bool], list[tuple[int, float]]] = defaultdict(list)
        # The links that still hold a request back, and its time by the others.
        self._held: dict[int, tuple[int, float]] = {}
        for at, request in enumerate(requests):
            for link in request.after:
                self._followers[link.to, link.on_dispatch].append((at, link.delay_s))
                self._held[at] = len(request.after), request.arrival_s

    @property
    def next_s(self) -> float:
        return self._due[0][0] if self._due else float("inf")

    def pop(self) -> Request:
        time_s, at = heappop(self._due)
        request = self._requests[at]
        self.release(request, time_s, on_dispatch=True)
        return evolve(request, arrival_s=time_s) if request.after else request

    def release(self, request: Request, now_s: float, *, on_dispatch: bool = False) -> None:
        for at, delay_s in self._followers.pop((request.record.line, on_dispatch), ()):
            links, time_s = self._held[at]
            links, time_s = self._held[at] = links - 1, max(time_s, now_s + delay_s)
            if not links:
                heappush(self._due, (time_s, at))


class Replay:
    def __init__(
        self, profile: PolicyProfile, workers: Workers, queue_type: type[PolicyQueue[Any]]
    ) -> None:
        self._profile = profile
        self._speed = workers.tokens_per_second
        self._run = Run({each.name: Tally(each.quantum) for each in profile.classes})
        self._now_s = 0.0
        self._free_at_s = [0.0] * workers.count
        self._order = count()
        self._finishes: list[tuple[float, int, Ticket[tuple[Request, str]]]] = []
        build = _observed(queue_type, self._run)
        self._dispatcher = build(profile.classes, self._start, clock=lambda: self._now_s)
        for worker in range(workers.count):
            self._dispatcher.add_worker(worker, workers.batch_tokens)

    def run(self, requests: list[Request]) -> Run:
        self._arrivals = arrivals = _Arrivals(requests)
        while self._finishes or arrivals.next_s < float("inf"):
            if self._finishes and self._finishes[0][0] <= arrivals.next_s:
                self._now_s, _, ticket = heappop(self._finishes)
                arrivals.release(ticket.payload[0], self._now_s)
                self._dispatcher.finish(ticket)
            else:
                self._now_s = arrivals.next_s
                self._submit(arrivals.pop())
        self._run.duration_s = self._now_s
        return self._run

    def _submit(self, request: Request) -> None:
        uncached = request.tokens - request.cached_tokens
        name = self._profile.class_for(request.record.requested or None, uncached)
        tally = self._run.tallies[name]
        tally.requests += 1
        served_before = tally.served_tokens
        self._run.note_arrival(name, max(1, uncached), not self._dispatcher.stats(name).requests)
        try:
            ticket = self._dispatcher.submit(
                (request, name),
                name,
                request.tokens,
                cached_tokens=request.cached_tokens,
                strict_priority=request.record.strict_priority,
                priority_jump=request.record.priority_jump,
            )
        except QueueFull:
            tally.rejected += 1
            self._arrivals.release(request, self._now_s)
            return
        if ticket.state == "waiting":
            self._note_backlog(name)
        elif tally.served_tokens == served_before:
            # Its class has a limit of 0, so it ran without a pop.
            tally.served_tokens += max(1, uncached)

    def _start(self, ticket: Ticket[tuple[Request, str]]) -> None:
        request, name = ticket.payload
        worker = cast(int, ticket.worker)
        self._run.tallies[name].waits_s.append(self._now_s - request.arrival_s)
        self._note_backlog(name)
        prefill_s = (request.tokens - request.cached_tokens) / self._speed
        self._free_at_s[worker] = max(self._free_at_s[worker], self._now_s) + prefill_s
        self._run.tallies[name].first_tokens_s.append(self._free_at_s[worker] - request.arrival_s)
        heappush(self._finishes, (self._free_at_s[worker], next(self._order), ticket))

    def _note_backlog(self, name: str) -> None:
        backlog = self._run.tallies[name].backlog
        if (waiting := self._dispatcher.stats(name).requests) != backlog[-1][1]:
            backlog.append((self._now_s, waiting))
