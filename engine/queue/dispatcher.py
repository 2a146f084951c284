"""The host around a policy queue: it holds requests while their workers are busy."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterable
from itertools import dropwhile
from typing import Generic, Literal, NamedTuple

from attrs import Factory, define

from schedref.engine._inputs import CALLBACK_ERRORS, Clock, callback, non_negative, whole_number
from schedref.engine.queue._lanes import QueueEntry
from schedref.engine.queue.classes import (
    NEVER,
    ClassStats,
    Payload,
    PolicyClass,
    QueueFull,
)
from schedref.engine.queue.core import PolicyQueue, Ring

_LOGGER = logging.getLogger("schedref.engine.queue")

TicketState = Literal["waiting", "running", "finished", "cancelled", "expired", "failed"]


@define(eq=False)
class Ticket(Generic[Payload]):
    """One request. `worker` is set when it starts to run. Read its fields; do not set them."""

    payload: Payload
    # The workers that it may use, or None for all.
    allowed: tuple[Hashable, ...] | None
    state: TicketState = "waiting"
    worker: Hashable = None
    _load: int = 0
    _entry: "QueueEntry[Ticket[Payload]] | None" = None
    # Its class, if it went past the queue.
    _direct: PolicyClass | None = None


@define(eq=False)
class _Worker(Generic[Payload]):
    name: Hashable
    batch_tokens: float
    load: int = 0
    running: set[Ticket[Payload]] = Factory(set)

    def release(self, ticket: Ticket[Payload]) -> None:
        self.running.remove(ticket)
        self.load -= ticket._load

    def has_room_for(self, policy_class: PolicyClass) -> bool:
        tokens, fraction = policy_class.busy_tokens, policy_class.busy_fraction
        if tokens is not None and self.load > tokens:
            return False
        return fraction is None or not self.load > fraction * self.batch_tokens


class _Pop(NamedTuple, Generic[Payload]):
    """What it takes to undo a pop."""

    entry: QueueEntry[Ticket[Payload]]
    ring_before: Ring[Ticket[Payload]]


class Dispatcher(Generic[Payload]):
    """Calls `on_ready` with each ticket that starts running, expires, or has no worker left.

    The calls come in order, before the method that caused them returns, and may use the
    dispatcher. An error in one is logged and stops nothing. Threads may not share it.
    """

    _queue_type: type[PolicyQueue[Ticket[Payload]]] = PolicyQueue

    def __init__(
        self,
        classes: Iterable[PolicyClass],
        on_ready: Callable[[Ticket[Payload]], object],
        *,
        clock: Clock = time.monotonic,
    ) -> None:
        classes = list(classes)
        self._queue = self._queue_type(classes, worker_count=0, clock=clock)
        self._never_queueing = {
            each.name: each
            for each in classes
            if 0 in (each.request_limit, each.raw_token_limit, each.cached_token_limit)
        }
        self._on_ready = callback(on_ready, "on_ready")
        self._workers: dict[Hashable, _Worker[Payload]] = {}
        # The tickets whose owners have yet to hear their fate, in order.
        self._untold: OrderedDict[Ticket[Payload], _Pop[Payload] | None] = OrderedDict()
        self._is_reporting = False

    def add_worker(self, worker: Hashable, batch_tokens: int | None = None) -> None:
        """Without `batch_tokens`, no `busy_fraction` makes it busy. A known worker stays as is."""
        if worker is None:
            raise ValueError("a worker cannot be named None")
        batch = NEVER if batch_tokens is None else whole_number(batch_tokens, "batch_tokens")
        non_negative(batch, "batch_tokens", allow_infinity=True)
        self._workers.setdefault(worker, _Worker(worker, batch))
        self._workers_changed(worker)

    def remove_worker(self, worker: Hashable) -> None:
        """What ran on it counts as finished. What can use no other worker fails in its turn.

        A ticket that was given the worker, but has not been told yet, waits again in its old place.
        """
        if worker not in self._workers:
            return
        self._take_back(worker)
        gone = self._workers.pop(worker)
        for ticket in gone.running:
            ticket.state = "finished"
        # The class of these may not queue, so they get room elsewhere now or fail.
        for ticket in [each for each in self._untold if each in gone.running]:
            ticket.worker = None
            self._place(ticket, ticket._direct)
        self._workers_changed(worker)

    def submit(
        self,
        payload: Payload,
        policy_class: str,
        tokens: int = 1,
        *,
        cached_tokens: int = 0,
        worker: Hashable = None,
        allowed: Collection[Hashable] | None = None,
        strict_priority: int = 0,
        priority_jump: float = 0.0,
        timeout_s: float | None = None,
    ) -> Ticket[Payload]:
        """Raises as `PolicyQueue.enqueue` does. A class with a limit of 0 runs or is refused."""
        ticket = Ticket(payload, _usable(worker, allowed))
        try:
            ticket._entry = self._queue.enqueue(
                ticket,
                policy_class,
                tokens,
                cached_tokens=cached_tokens,
                worker=worker,
                strict_priority=strict_priority,
                priority_jump=priority_jump,
                timeout_s=timeout_s,
            )
        except QueueFull:
            direct = self._never_queueing.get(policy_class)
            if self._workers and not (direct and self._has_room(ticket, direct)):
                raise
            ticket._load = max(0, int(tokens) - int(cached_tokens))
            ticket._direct = direct
            self._place(ticket, direct)
        else:
            ticket._load = ticket._entry.tokens - ticket._entry.cached_tokens
            if not self._workers:
                self._queue.cancel(ticket._entry)
                self._report(ticket, "failed")
        self.dispatch()
        return ticket

    def cancel(self, ticket: Ticket[Payload]) -> bool:
        """Withdraws a waiting ticket. False for any other."""
        if ticket._entry is None:
            return False
        self._queue.cancel(ticket._entry)
        ticket.state, ticket._entry = "cancelled", None
        self.dispatch()
        return True

    def finish(self, ticket: Ticket[Payload]) -> bool:
        """Takes a running ticket's load off its worker. False for any other."""
        worker = self._workers.get(ticket.worker)
        if worker is None or ticket not in worker.running:
            return False
        worker.release(ticket)
        ticket.state = "finished"
        self._queue.recheck_worker(worker.name)
        self.dispatch()
        return True

    def dispatch(self) -> None:
        """Expires what is due and starts what can run. Call it at `next_deadline`."""
        for due in self._queue.expire():
            self._report(due.payload, "expired")
        while True:
            ring = self._queue._ring()
            if not (entry := self._queue.pop(self._can_run)):
                break
            self._place(entry.payload, entry.policy_class)
            self._untold[entry.payload] = _Pop(entry, ring)
        self._tell()

    def next_deadline(self) -> float:
        return self._queue.next_deadline()

    def entries(self, policy_class: str) -> list[QueueEntry[Ticket[Payload]]]:
        return self._queue.entries(policy_class)

    def stats(self, policy_class: str) -> ClassStats:
        return self._queue.stats(policy_class)

    def _tell(self) -> None:
        # A call made from `on_ready` leaves its reports to this loop, so the stack stays flat.
        if self._is_reporting:
            return
        self._is_reporting = True
        try:
            while self._untold:
                ticket, _ = self._untold.popitem(last=False)
                try:
                    self._on_ready(ticket)
                except CALLBACK_ERRORS:
                    _LOGGER.exception("on_ready failed for a ticket that is %s.", ticket.state)
        finally:
            self._is_reporting = False

    def _take_back(self, worker: Hashable) -> None:
        """Undoes the untold pops from the first for `worker` on, as if it had left before them."""
        pops = [pop for ticket, pop in self._untold.items() if pop and ticket.state != "finished"]
        pops = list(dropwhile(lambda pop: pop.entry.payload.worker != worker, pops))
        for entry, _ in pops:
            ticket = entry.payload
            if ticket.state == "running":
                self._workers[ticket.worker].release(ticket)
            del self._untold[ticket]
            ticket.state, ticket.worker, ticket._entry = "waiting", None, entry
        if pops:
            self._queue._undo_pops([pop.entry for pop in pops], pops[0].ring_before)

    def _workers_changed(self, worker: Hashable) -> None:
        self._queue.worker_count = len(self._workers)
        self._queue.recheck_worker(worker)
        self.dispatch()

    def _eligible(self, ticket: Ticket[Payload]) -> Collection[_Worker[Payload]]:
        if ticket.allowed is None:
            return self._workers.values()
        return [self._workers[name] for name in ticket.allowed if name in self._workers]

    def _can_run(self, entry: QueueEntry[Ticket[Payload]]) -> bool:
        return self._has_room(entry.payload, entry.policy_class)

    def _has_room(self, ticket: Ticket[Payload], policy_class: PolicyClass) -> bool:
        """True too if there is no worker to wait for, so that the ticket can fail."""
        workers = self._eligible(ticket)
        return not workers or any(worker.has_room_for(policy_class) for worker in workers)

    def _place(self, ticket: Ticket[Payload], policy_class: PolicyClass | None) -> None:
        free = [w for w in self._eligible(ticket) if policy_class and w.has_room_for(policy_class)]
        if not free:
            self._report(ticket, "failed")
            return
        worker = min(free, key=lambda each: each.load)
        worker.load += ticket._load
        worker.running.add(ticket)
        ticket.worker = worker.name
        self._report(ticket, "running")

    def _report(self, ticket: Ticket[Payload], state: TicketState) -> None:
        ticket.state, ticket._entry = state, None
        self._untold[ticket] = None


def _usable(worker: Hashable, allowed: Collection[Hashable] | None) -> tuple[Hashable, ...] | None:
    if allowed is None:
        return None if worker is None else (worker,)
    if worker is not None or isinstance(allowed, str) or not allowed:
        raise ValueError("allowed must be a collection of workers, and cannot go with worker")
    return tuple(dict.fromkeys(allowed))
