"""The host around a policy queue: it holds requests while their workers are busy."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Generic, Literal, NamedTuple

from attrs import define

from schedref.engine._inputs import (
    CALLBACK_ERRORS,
    Clock,
    all_of,
    callback,
)
from schedref.engine.queue._lanes import QueueEntry
from schedref.engine.queue._workers import Worker, Workers
from schedref.engine.queue.classes import (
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


class _Pop(NamedTuple, Generic[Payload]):
    """What it takes to undo a pop."""

    entry: QueueEntry[Ticket[Payload]]
    ring_before: Ring[Ticket[Payload]]


class Dispatcher(Generic[Payload]):
    """A policy queue that starts each request on the least loaded worker with room.

    It calls `on_ready` with each ticket that starts running, expires, or has no worker left.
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
        classes = all_of(PolicyClass, classes, "classes")
        self._queue = self._queue_type(classes, worker_count=0, clock=clock)
        self._never_queueing = {
            each.name: each
            for each in classes
            if 0 in (each.request_limit, each.raw_token_limit, each.cached_token_limit)
        }
        self._on_ready = callback(on_ready, "on_ready")
        self._workers = Workers(classes)
        # The tickets whose owners have yet to hear their fate, in order.
        self._untold: OrderedDict[Ticket[Payload], _Pop[Payload] | None] = OrderedDict()
        self._is_reporting = False
        # After pops were undone, workers may come and go in numbers before one pass serves all.
        self._is_behind = False

    def add_worker(self, worker: Hashable, batch_tokens: int | None = None) -> None:
        """A class that only `busy_fraction` limits needs `batch_tokens`. A known worker stays."""
        self._workers.join(worker, batch_tokens)
        self._workers_changed(worker)

    def remove_worker(self, worker: Hashable) -> None:
        """What ran on it counts as finished. What can use no other worker fails in its turn.

        A ticket that was given the worker, but has not been told yet, waits again in its old place.
        """
        if worker not in self._workers:
            return
        direct = self._take_back(self._workers[worker])
        for ticket in self._workers.leave(worker).running:
            ticket.state = "finished"
        # The class of these may not queue, so they get room elsewhere now or fail.
        for ticket in direct:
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
        self._catch_up()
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
        try:
            self._expire()
        except BaseException:
            # The clock failed, so the caller never gets this ticket.
            self._withdraw(ticket)
            raise
        self._serve()
        self._tell()
        return ticket

    def cancel(self, ticket: Ticket[Payload]) -> bool:
        """Withdraws a waiting ticket. False for any other."""
        if _checked(ticket)._entry is None:
            return False
        self._withdraw(ticket)
        self.dispatch()
        return True

    def finish(self, ticket: Ticket[Payload]) -> bool:
        """Takes a running ticket's load off its worker. False for any other."""
        worker = self._workers.get(_checked(ticket).worker)
        if worker is None or ticket not in worker.running:
            return False
        self._release(ticket)
        ticket.state = "finished"
        self.dispatch()
        return True

    def dispatch(self) -> None:
        """Expires what is due and starts what can run. Call it at `next_deadline`."""
        try:
            self._expire()
        finally:
            self._serve()
            self._tell()

    def next_deadline(self) -> float:
        return self._queue.next_deadline()

    def entries(self, policy_class: str) -> list[QueueEntry[Ticket[Payload]]]:
        self._catch_up()
        return self._queue.entries(policy_class)

    def stats(self, policy_class: str) -> ClassStats:
        self._catch_up()
        return self._queue.stats(policy_class)

    def _expire(self) -> None:
        for due in self._queue.expire():
            self._report(due.payload, "expired")

    def _serve(self) -> None:
        self._is_behind = False
        while True:
            ring = self._queue._ring()
            if not (entry := self._queue.pop(self._can_run)):
                break
            self._place(entry.payload, entry.policy_class)
            self._untold[entry.payload] = _Pop(entry, ring)

    def _catch_up(self) -> None:
        if self._is_behind:
            self._serve()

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
                self._catch_up()
        finally:
            self._is_reporting = False

    def _withdraw(self, ticket: Ticket[Payload]) -> None:
        if ticket._entry:
            self._queue.cancel(ticket._entry)
        elif ticket.state == "running":
            self._release(ticket)
        self._untold.pop(ticket, None)
        ticket.state, ticket._entry = "cancelled", None

    def _release(self, ticket: Ticket[Payload]) -> None:
        worker = self._workers[ticket.worker]
        worker.running.remove(ticket)
        self._workers.add_load(worker, -ticket._load)
        self._queue.recheck_worker(worker.name)

    def _take_back(self, worker: Worker) -> list[Ticket[Payload]]:
        """Undoes the untold pops from the first for `worker` on, as if it had left before them.

        Returns its other untold tickets, which went past the queue.
        """
        own = {ticket for ticket in worker.running if ticket in self._untold}
        direct = {ticket for ticket in own if ticket._direct}
        own -= direct
        pops: list[_Pop[Payload]] = []
        for ticket, pop in reversed(self._untold.items()):
            if not own:
                break
            own.discard(ticket)
            if pop and ticket.state != "finished":
                pops.append(pop)
        for entry, _ in pops:
            self._withdraw(entry.payload)
            self._wait_again(entry)
        if pops:
            self._queue._undo_pops([pop.entry for pop in pops], pops[-1].ring_before)
            self._is_behind = True
        return [ticket for ticket in self._untold if ticket in direct] if direct else []

    def _wait_again(self, entry: QueueEntry[Ticket[Payload]]) -> None:
        ticket = entry.payload
        ticket.state, ticket.worker, ticket._entry = "waiting", None, entry

    def _workers_changed(self, worker: Hashable) -> None:
        self._queue.worker_count = len(self._workers)
        self._queue.recheck_worker(worker)
        if not self._is_behind:
            self.dispatch()

    def _can_run(self, entry: QueueEntry[Ticket[Payload]]) -> bool:
        return self._has_room(entry.payload, entry.policy_class)

    def _has_room(self, ticket: Ticket[Payload], policy_class: PolicyClass) -> bool:
        """True too if there is no worker to wait for, so that the ticket can fail."""
        workers, allowed = self._workers, ticket.allowed
        if workers.least_loaded(policy_class, allowed):
            return True
        return not workers if allowed is None else workers.keys().isdisjoint(allowed)

    def _place(self, ticket: Ticket[Payload], policy_class: PolicyClass | None) -> None:
        worker = self._workers.least_loaded(policy_class, ticket.allowed) if policy_class else None
        if worker is None:
            self._report(ticket, "failed")
            return
        self._workers.add_load(worker, ticket._load)
        worker.running.add(ticket)
        ticket.worker = worker.name
        self._report(ticket, "running")

    def _report(self, ticket: Ticket[Payload], state: TicketState) -> None:
        ticket.state, ticket._entry = state, None
        self._untold[ticket] = None


def _checked(ticket: Ticket[Payload]) -> Ticket[Payload]:
    if not isinstance(ticket, Ticket):
        raise TypeError(f"ticket must be what submit returned, not {ticket!r}")
    return ticket


def _usable(worker: Hashable, allowed: Collection[Hashable] | None) -> tuple[Hashable, ...] | None:
    if allowed is None:
        return None if worker is None else (worker,)
    if worker is not None or isinstance(allowed, str) or not allowed:
        raise ValueError("allowed must be a collection of workers, and cannot go with worker")
    return tuple(dict.fromkeys(allowed))
