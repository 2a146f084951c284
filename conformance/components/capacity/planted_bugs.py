"""Planted bugs of `capacity`, and correct variants that choose otherwise than the model."""

from collections.abc import Callable
from functools import partial
from typing import Any

from schedref.conformance.planting import FaultBook
from schedref.model.capacity.callers import Message, Request, State
from schedref.model.capacity.machine import Capacity, Order
from schedref.model.capacity.messages import Acquire, Action, BadInput, Cancel, Command, Race
from schedref.model.capacity.queue import Queue, QueueRules, Token, Waiter
from schedref.model.capacity.router import LEASE_MS, RoutedCallers
from schedref.model.immutable import evolve
from schedref.model.values import Map

# The ticket of a record that stands for no grant.
NOBODY = ""
# The request id of a reservation that is never sent.
UNSENT = "unsent"


def _with_part(part: Any) -> Callable[[], Capacity]:
    if issubclass(part, QueueRules):
        return partial(Capacity, queue=part)
    return partial(Capacity, router=part) if issubclass(part, RoutedCallers) else part


BOOK = FaultBook("capacity", _with_part)


@BOOK.plant("one-too-many", "no-over-admission", "matches-reference", rule=QueueRules.has_room)
def _(self: QueueRules, queue: Queue, replica: str) -> bool:
    """Takes a replica that is exactly at its limit for one with room."""
    return queue.in_flight[replica] <= queue.limits[replica]


@BOOK.plant("stale-expiry", "no-over-admission", "no-early-reclaim")
class StaleExpiry(QueueRules):
    """Leaves a released token's expiry behind, which later frees the slot of a younger one."""

    def release(self, queue: Queue, ticket: str, replica: str) -> Queue:
        stale = [evolve(token, ticket=NOBODY) for token in queue.tokens if token.ticket == ticket]
        kept = [
            token for token in queue.tokens if (token.ticket, token.replica) != (NOBODY, replica)
        ]
        queue = super().release(evolve(queue, tokens=tuple(kept)), ticket, replica)
        return evolve(queue, tokens=(*queue.tokens, *stale))

    def take_back(self, queue: Queue, token: Token) -> Queue:
        in_flight = queue.in_flight.set(token.replica, max(queue.in_flight[token.replica], 1))
        return super().take_back(evolve(queue, in_flight=in_flight), token)


@BOOK.plant("last-come-first-served", "waiters-in-order", rule=QueueRules.next_waiter)
def _(self: QueueRules, queue: Queue) -> Waiter:
    """Serves the newest waiter, so the oldest can wait for ever."""
    return queue.waiters[-1]


@BOOK.plant("loses-raced-grant", "tokens-conserved", rule=Capacity.between)
def _(self: Capacity, state: State, second: Action) -> State:
    """Keeps the slot taken if a waiter is cancelled between its grant and its waking."""
    if state.config.router or not isinstance(second, Cancel):
        return Capacity.between(self, state, second)
    queue = self.queue.serve(state.queue)
    outbox = tuple(answer for answer in queue.outbox if answer[0] != second.caller)
    lost = {ticket for ticket, replica in queue.outbox if ticket == second.caller and replica}
    tokens = tuple(evolve(t, ticket=NOBODY) if t.ticket in lost else t for t in queue.tokens)
    return evolve(state, queue=evolve(queue, outbox=outbox, tokens=tokens))


@BOOK.plant("drops-travelling-grant", "tokens-conserved", rule=RoutedCallers.unwanted)
def _(self: RoutedCallers, state: State, message: Message) -> State:
    """Ignores a token that reaches the router after its request was cancelled."""
    return state


@BOOK.plant("one-token-per-id", "tokens-conserved", rule=RoutedCallers.answer)
def _(
    self: RoutedCallers, state: State, request: Request, ticket: str | None, replica: str | None
) -> State:
    """Remembers one token for each request id, though requests can share an id."""
    for caller, held in state.holding.items():
        if request.request_id and held.request_id == request.request_id:
            state = evolve(state, holding=state.holding.set(caller, evolve(held, ticket=None)))
    return RoutedCallers.answer(self, state, request, ticket, replica)


@BOOK.plant("never-withdraws", "no-abandoned-waiters", rule=RoutedCallers.cancel)
def _(self: RoutedCallers, state: State, request: Request) -> State:
    """Leaves the ask of a cancelled request in the queue's line."""
    return evolve(state, waiting=state.waiting.without(request.caller))


@BOOK.plant("never-reclaims", "leaks-reclaimed", rule=QueueRules.start)
def _(self: QueueRules, limits: Map[str, int], ttl_ms: int | None) -> Queue:
    """Ignores the TTL."""
    return QueueRules.start(self, limits, None)


@BOOK.plant("anonymous-tokens", "late-release-harmless", "leaks-reclaimed", rule=QueueRules.release)
def _(self: QueueRules, queue: Queue, ticket: str, replica: str) -> Queue:
    """Takes back a replica's oldest token, whichever one is released."""
    oldest = next((token for token in queue.tokens if token.replica == replica), None)
    return self.take_back(queue, oldest) if oldest else queue


@BOOK.plant("keeps-first-limit", "limits-followed", rule=QueueRules.register)
def _(self: QueueRules, queue: Queue, replica: str, limit: int) -> Queue:
    """Ignores the new limit of a known replica."""
    return QueueRules.register(self, queue, replica, queue.limits.get(replica, limit))


@BOOK.plant("wakes-one-waiter", "no-stranded-waiter", rule=QueueRules.best_replicas)
def _(self: QueueRules, queue: Queue) -> tuple[str, ...]:
    """Serves one waiter when there is room for several."""
    return () if queue.outbox else QueueRules.best_replicas(self, queue)


@BOOK.plant("waits-for-an-update", "no-stranded-waiter", rule=RoutedCallers.replica_is_unknown)
def _(self: RoutedCallers, state: State, request: Request) -> State:
    """Stops asking after a token for a replica that it does not know."""
    return evolve(state, waiting=state.waiting.set(request.caller, evolve(request, ticket="")))


@BOOK.plant("halves-timeouts", "timeouts-on-time", rule=QueueRules.ask)
def _(self: QueueRules, queue: Queue, ticket: str, timeout_ms: int | None) -> Queue:
    """Times out in half the time."""
    return QueueRules.ask(self, queue, ticket, timeout_ms and timeout_ms // 2)


@BOOK.plant("zero-means-forever", "timeouts-on-time", rule=QueueRules.ask)
def _(self: QueueRules, queue: Queue, ticket: str, timeout_ms: int | None) -> Queue:
    """Takes a timeout of 0 for none."""
    return QueueRules.ask(self, queue, ticket, timeout_ms or None)


@BOOK.plant("keeps-departed-replica", "answers-are-valid", rule=QueueRules.unregister)
def _(self: QueueRules, queue: Queue, replica: str) -> Queue:
    """Goes on granting a replica that left with tokens out."""
    return queue if queue.in_flight.get(replica) else QueueRules.unregister(self, queue, replica)


@BOOK.plant("wakes-with-void-token", "answers-are-valid", rule=Capacity.run)
def _(self: Capacity, state: State, command: Command, order: Order, picks: Map[str, str]) -> State:
    """Lets a caller keep a grant whose replica left before the caller woke."""
    is_unheard = isinstance(command, Race) and command.is_unheard
    return Capacity.run(self, state, command, Order.IN_TURN if is_unheard else order, picks)


@BOOK.plant("keeps-refused-token", "tokens-conserved", rule=RoutedCallers.turned_away)
def _(self: RoutedCallers, state: State, grant: Message) -> State:
    """Asks for a new token when a reservation is turned away, and never gives the old one back."""
    return state


@BOOK.plant("keeps-unsent-token", "tokens-conserved")
class KeepsUnsentToken(RoutedCallers):
    """Gives a token back only when a request completes, which an unsent reservation never does."""

    def acquire(self, state: State, command: Acquire) -> State:
        request_id = UNSENT if command.is_never_sent else command.request_id
        return super().acquire(state, evolve(command, request_id=request_id))

    def release(self, state: State, caller: str) -> State:
        if state.holding[caller].request_id == UNSENT:
            return evolve(state, holding=state.holding.without(caller))
        return super().release(state, caller)


@BOOK.plant("outlives-its-router", "dead-router-reclaimed", rule=RoutedCallers.lease_ends)
def _(self: RoutedCallers, state: State, ticket: str) -> State:
    """Keeps a dead router's tokens out for ever."""
    return evolve(state, leases=state.leases.without(ticket))


@BOOK.plant("never-renews", "no-early-reclaim", rule=RoutedCallers.answer)
def _(
    self: RoutedCallers, state: State, request: Request, ticket: str | None, replica: str | None
) -> State:
    """Lets the lease of a living caller's long request run out."""
    state = RoutedCallers.answer(self, state, request, ticket, replica)
    return evolve(state, leases=state.leases.set(ticket, LEASE_MS)) if ticket else state


@BOOK.plant("most-spare-room", "least-loaded", rule=QueueRules.load)
def _(self: QueueRules, queue: Queue, replica: str) -> int:
    """Picks the replica with the most room, not the one with the fewest tokens out."""
    return queue.in_flight[replica] - queue.limits[replica]


@BOOK.plant("no-fallback", "falls-back-to-probing", rule=RoutedCallers.attempt)
def _(self: RoutedCallers, state: State, request: Request) -> State:
    """Asks a dead queue for ever."""
    return RoutedCallers.attempt(self, state, evolve(request, faults=min(request.faults, 2)))


@BOOK.plant("backoff-never-grows", "retries-back-off", rule=RoutedCallers.sleep)
def _(self: RoutedCallers, state: State, request: Request, attempt: int) -> State:
    """Sleeps the first backoff after every refusal."""
    return RoutedCallers.sleep(self, state, request, 0)


@BOOK.plant("gives-up-early", "retries-before-probing", rule=RoutedCallers.failed)
def _(self: RoutedCallers, state: State, request: Request) -> State:
    """Counts each failed call twice, and so probes after two."""
    return RoutedCallers.failed(self, state, evolve(request, faults=request.faults + 1))


@BOOK.plant("takes-negative-timeout", "bad-input-refused", rule=Capacity.is_invalid)
def _(self: Capacity, command: Command) -> bool:
    """Lets a negative timeout pass without an error."""
    return Capacity.is_invalid(self, command) and command != BadInput("negative_timeout")


@BOOK.variant("fullest-first", rule=QueueRules.load)
def _(self: QueueRules, queue: Queue, replica: str) -> int:
    """Fills one replica before the next."""
    return -queue.in_flight[replica]


@BOOK.variant("reclaims-late", rule=QueueRules.start)
def _(self: QueueRules, limits: Map[str, int], ttl_ms: int | None) -> Queue:
    """Reclaims a token after two TTLs."""
    return QueueRules.start(self, limits, ttl_ms and 2 * ttl_ms)


@BOOK.variant("times-out-first")
class TimesOutFirst(QueueRules):
    """Lets a timeout win over an expiry of the same instant, and breaks ties the other way."""

    def settle(self, queue: Queue) -> Queue:
        return self.serve(self.expire(self.time_out(self.serve(queue))))

    def best_replicas(self, queue: Queue) -> tuple[str, ...]:
        return super().best_replicas(queue)[-1:]


@BOOK.variant("probes-at-once", rule=RoutedCallers.attempt)
def _(self: RoutedCallers, state: State, request: Request) -> State:
    """Does not retry a queue that is down."""
    return (
        self.probe(state, request) if state.is_down else RoutedCallers.attempt(self, state, request)
    )
