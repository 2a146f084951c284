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


@BOOK.plant("one-too-many", "no-over-admission", "matches-reference")
class OneTooMany(QueueRules):
    """Takes a replica that is exactly at its limit for one with room."""

    def has_room(self, queue: Queue, replica: str) -> bool:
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


@BOOK.plant("last-come-first-served", "waiters-in-order")
class LastComeFirstServed(QueueRules):
    """Serves the newest waiter, so the oldest can wait for ever."""

    def next_waiter(self, queue: Queue) -> Waiter:
        return queue.waiters[-1]


@BOOK.plant("loses-raced-grant", "tokens-conserved")
class LosesRacedGrant(Capacity):
    """Keeps the slot taken if a waiter is cancelled between its grant and its waking."""

    def between(self, state: State, second: Action) -> State:
        if state.config.router or not isinstance(second, Cancel):
            return super().between(state, second)
        queue = self.queue.serve(state.queue)
        outbox = tuple(answer for answer in queue.outbox if answer[0] != second.caller)
        lost = {ticket for ticket, replica in queue.outbox if ticket == second.caller and replica}
        tokens = tuple(evolve(t, ticket=NOBODY) if t.ticket in lost else t for t in queue.tokens)
        return evolve(state, queue=evolve(queue, outbox=outbox, tokens=tokens))


@BOOK.plant("drops-travelling-grant", "tokens-conserved")
class DropsTravellingGrant(RoutedCallers):
    """Ignores a token that reaches the router after its request was cancelled."""

    def unwanted(self, state: State, message: Message) -> State:
        return state


@BOOK.plant("one-token-per-id", "tokens-conserved")
class OneTokenPerId(RoutedCallers):
    """Remembers one token for each request id, though requests can share an id."""

    def answer(
        self, state: State, request: Request, ticket: str | None, replica: str | None
    ) -> State:
        for caller, held in state.holding.items():
            if request.request_id and held.request_id == request.request_id:
                state = evolve(state, holding=state.holding.set(caller, evolve(held, ticket=None)))
        return super().answer(state, request, ticket, replica)


@BOOK.plant("never-withdraws", "no-abandoned-waiters")
class NeverWithdraws(RoutedCallers):
    """Leaves the ask of a cancelled request in the queue's line."""

    def cancel(self, state: State, request: Request) -> State:
        return evolve(state, waiting=state.waiting.without(request.caller))


@BOOK.plant("never-reclaims", "leaks-reclaimed")
class NeverReclaims(QueueRules):
    """Ignores the TTL."""

    def start(self, limits: Map[str, int], ttl_ms: int | None) -> Queue:
        return super().start(limits, None)


@BOOK.plant("anonymous-tokens", "late-release-harmless", "leaks-reclaimed")
class AnonymousTokens(QueueRules):
    """Takes back a replica's oldest token, whichever one is released."""

    def release(self, queue: Queue, ticket: str, replica: str) -> Queue:
        oldest = next((token for token in queue.tokens if token.replica == replica), None)
        return self.take_back(queue, oldest) if oldest else queue


@BOOK.plant("keeps-first-limit", "limits-followed")
class KeepsFirstLimit(QueueRules):
    """Ignores the new limit of a known replica."""

    def register(self, queue: Queue, replica: str, limit: int) -> Queue:
        return super().register(queue, replica, queue.limits.get(replica, limit))


@BOOK.plant("wakes-one-waiter", "no-stranded-waiter")
class WakesOneWaiter(QueueRules):
    """Serves one waiter when there is room for several."""

    def best_replicas(self, queue: Queue) -> tuple[str, ...]:
        return () if queue.outbox else super().best_replicas(queue)


@BOOK.plant("waits-for-an-update", "no-stranded-waiter")
class WaitsForAnUpdate(RoutedCallers):
    """Stops asking after a token for a replica that it does not know."""

    def replica_is_unknown(self, state: State, request: Request) -> State:
        return evolve(state, waiting=state.waiting.set(request.caller, evolve(request, ticket="")))


@BOOK.plant("halves-timeouts", "timeouts-on-time")
class HalvesTimeouts(QueueRules):
    """Times out in half the time."""

    def ask(self, queue: Queue, ticket: str, timeout_ms: int | None) -> Queue:
        return super().ask(queue, ticket, timeout_ms and timeout_ms // 2)


@BOOK.plant("zero-means-forever", "timeouts-on-time")
class ZeroMeansForever(QueueRules):
    """Takes a timeout of 0 for none."""

    def ask(self, queue: Queue, ticket: str, timeout_ms: int | None) -> Queue:
        return super().ask(queue, ticket, timeout_ms or None)


@BOOK.plant("keeps-departed-replica", "answers-are-valid")
class KeepsDepartedReplica(QueueRules):
    """Goes on granting a replica that left with tokens out."""

    def unregister(self, queue: Queue, replica: str) -> Queue:
        return queue if queue.in_flight.get(replica) else super().unregister(queue, replica)


@BOOK.plant("wakes-with-void-token", "answers-are-valid")
class WakesWithVoidToken(Capacity):
    """Lets a caller keep a grant whose replica left before the caller woke."""

    def run(self, state: State, command: Command, order: Order, picks: Map[str, str]) -> State:
        is_unheard = isinstance(command, Race) and command.is_unheard
        return super().run(state, command, Order.IN_TURN if is_unheard else order, picks)


@BOOK.plant("keeps-refused-token", "tokens-conserved")
class KeepsRefusedToken(RoutedCallers):
    """Asks for a new token when a reservation is turned away, and never gives the old one back."""

    def turned_away(self, state: State, grant: Message) -> State:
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


@BOOK.plant("outlives-its-router", "dead-router-reclaimed")
class OutlivesItsRouter(RoutedCallers):
    """Keeps a dead router's tokens out for ever."""

    def lease_ends(self, state: State, ticket: str) -> State:
        return evolve(state, leases=state.leases.without(ticket))


@BOOK.plant("never-renews", "no-early-reclaim")
class NeverRenews(RoutedCallers):
    """Lets the lease of a living caller's long request run out."""

    def answer(
        self, state: State, request: Request, ticket: str | None, replica: str | None
    ) -> State:
        state = super().answer(state, request, ticket, replica)
        return evolve(state, leases=state.leases.set(ticket, LEASE_MS)) if ticket else state


@BOOK.plant("most-spare-room", "least-loaded")
class MostSpareRoom(QueueRules):
    """Picks the replica with the most room, not the one with the fewest tokens out."""

    def load(self, queue: Queue, replica: str) -> int:
        return queue.in_flight[replica] - queue.limits[replica]


@BOOK.plant("no-fallback", "falls-back-to-probing")
class NoFallback(RoutedCallers):
    """Asks a dead queue for ever."""

    def attempt(self, state: State, request: Request) -> State:
        return super().attempt(state, evolve(request, faults=min(request.faults, 2)))


@BOOK.plant("backoff-never-grows", "retries-back-off")
class BackoffNeverGrows(RoutedCallers):
    """Sleeps the first backoff after every refusal."""

    def sleep(self, state: State, request: Request, attempt: int) -> State:
        return super().sleep(state, request, 0)


@BOOK.plant("gives-up-early", "retries-before-probing")
class GivesUpEarly(RoutedCallers):
    """Counts each failed call twice, and so probes after two."""

    def failed(self, state: State, request: Request) -> State:
        return super().failed(state, evolve(request, faults=request.faults + 1))


@BOOK.plant("takes-negative-timeout", "bad-input-refused")
class TakesNegativeTimeout(Capacity):
    """Lets a negative timeout pass without an error."""

    def is_invalid(self, command: Command) -> bool:
        return super().is_invalid(command) and command != BadInput("negative_timeout")


@BOOK.variant("fullest-first")
class FullestFirst(QueueRules):
    """Fills one replica before the next."""

    def load(self, queue: Queue, replica: str) -> int:
        return -queue.in_flight[replica]


@BOOK.variant("reclaims-late")
class ReclaimsLate(QueueRules):
    """Reclaims a token after two TTLs."""

    def start(self, limits: Map[str, int], ttl_ms: int | None) -> Queue:
        return super().start(limits, ttl_ms and 2 * ttl_ms)


@BOOK.variant("times-out-first")
class TimesOutFirst(QueueRules):
    """Lets a timeout win over an expiry of the same instant, and breaks ties the other way."""

    def settle(self, queue: Queue) -> Queue:
        return self.serve(self.expire(self.time_out(self.serve(queue))))

    def best_replicas(self, queue: Queue) -> tuple[str, ...]:
        return super().best_replicas(queue)[-1:]


@BOOK.variant("probes-at-once")
class ProbesAtOnce(RoutedCallers):
    """Does not retry a queue that is down."""

    def attempt(self, state: State, request: Request) -> State:
        return self.probe(state, request) if state.is_down else super().attempt(state, request)
