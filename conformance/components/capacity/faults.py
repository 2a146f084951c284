"""Capacity queues and routers, each with one planted bug."""

from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import evolve

from schedref.conformance.component import Fault
from schedref.model.capacity.callers import Message, Request, State
from schedref.model.capacity.machine import Capacity
from schedref.model.capacity.messages import Action, BadInput, Cancel, Command
from schedref.model.capacity.queue import Queue, QueueRules, Token, Waiter
from schedref.model.capacity.router import RoutedCallers

# The ticket of a record that stands for no grant.
NOBODY = ""


def _oldest(queue: Queue, replica: str) -> Token | None:
    return next((token for token in queue.tokens if token.replica == replica), None)


class OneTooMany(QueueRules):
    def has_room(self, queue: Queue, replica: str) -> bool:
        return queue.in_flight[replica] <= queue.limits[replica]


class StaleExpiry(QueueRules):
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


class LastComeFirstServed(QueueRules):
    def next_waiter(self, queue: Queue) -> Waiter:
        return queue.waiters[-1]


class NeverReclaims(QueueRules):
    def expire(self, queue: Queue) -> Queue:
        return queue

    def age(self, queue: Queue, ms: int) -> Queue:
        return evolve(super().age(queue, ms), tokens=queue.tokens)


class AnonymousTokens(QueueRules):
    def release(self, queue: Queue, ticket: str, replica: str) -> Queue:
        oldest = _oldest(queue, replica)
        return self.take_back(queue, oldest) if oldest else queue


class KeepsFirstLimit(QueueRules):
    def register(self, queue: Queue, replica: str, limit: int) -> Queue:
        return super().register(queue, replica, queue.limits.get(replica, limit))


class WakesOneWaiter(QueueRules):
    def best_replicas(self, queue: Queue) -> tuple[str, ...]:
        return () if queue.outbox else super().best_replicas(queue)


class HalvesTimeouts(QueueRules):
    def ask(self, queue: Queue, ticket: str, timeout_ms: int | None) -> Queue:
        return super().ask(queue, ticket, timeout_ms and timeout_ms // 2)


class ZeroMeansForever(QueueRules):
    def ask(self, queue: Queue, ticket: str, timeout_ms: int | None) -> Queue:
        return super().ask(queue, ticket, timeout_ms or None)


class KeepsDepartedReplica(QueueRules):
    def unregister(self, queue: Queue, replica: str) -> Queue:
        return queue if queue.in_flight.get(replica) else super().unregister(queue, replica)


class MostSpareRoom(QueueRules):
    def load(self, queue: Queue, replica: str) -> int:
        return queue.in_flight[replica] - queue.limits[replica]


class LosesRacedGrant(Capacity):
    def between(self, state: State, second: Action) -> State:
        if state.config.router or not isinstance(second, Cancel):
            return super().between(state, second)
        queue = self.queue.serve(state.queue)
        outbox = tuple(answer for answer in queue.outbox if answer[0] != second.caller)
        tokens = tuple(
            evolve(token, ticket=NOBODY) if (token.ticket, token.replica) in queue.outbox else token
            for token in queue.tokens
            if token.ticket == second.caller
        )
        others = tuple(token for token in queue.tokens if token.ticket != second.caller)
        return evolve(state, queue=evolve(queue, outbox=outbox, tokens=others + tokens))


class DropsTravellingGrant(RoutedCallers):
    def unwanted(self, state: State, message: Message) -> State:
        return state


class NeverWithdraws(RoutedCallers):
    def cancel(self, state: State, request: Request) -> State:
        return evolve(state, waiting=state.waiting.without(request.caller))


class OneTokenPerId(RoutedCallers):
    def answer(
        self, state: State, request: Request, ticket: str | None, replica: str | None
    ) -> State:
        for caller, held in state.holding.items():
            if request.request_id and held.request_id == request.request_id:
                state = evolve(state, holding=state.holding.set(caller, evolve(held, ticket=None)))
        return super().answer(state, request, ticket, replica)


class WaitsForAnUpdate(RoutedCallers):
    def replica_is_unknown(self, state: State, request: Request) -> State:
        return evolve(state, waiting=state.waiting.set(request.caller, evolve(request, ticket="")))


class NoFallback(RoutedCallers):
    def attempt(self, state: State, request: Request) -> State:
        return super().attempt(state, evolve(request, faults=min(request.faults, 2)))


class BackoffNeverGrows(RoutedCallers):
    def sleep(self, state: State, request: Request, attempt: int) -> State:
        return super().sleep(state, request, 0)


class GivesUpEarly(RoutedCallers):
    def failed(self, state: State, request: Request) -> State:
        return super().failed(state, evolve(request, faults=request.faults + 1))


class TakesNegativeTimeout(Capacity):
    def is_invalid(self, command: Command) -> bool:
        return super().is_invalid(command) and command != BadInput("negative_timeout")


def _fault(name: str, meaning: str, part: Any, *laws: str) -> Fault:
    return Fault(name, meaning, with_part(part), tuple(f"capacity.{law}" for law in laws))


def with_part(part: Any) -> Callable[[], Capacity]:
    if issubclass(part, QueueRules):
        return partial(Capacity, queue=part)
    return partial(Capacity, router=part) if issubclass(part, RoutedCallers) else part


FAULTS = (
    _fault(
        "one-too-many",
        "Takes a replica that is exactly at its limit for one with room.",
        OneTooMany,
        "no-over-admission",
        "matches-reference",
    ),
    _fault(
        "stale-expiry",
        "Leaves a released token's expiry behind, which later frees the slot of a younger one.",
        StaleExpiry,
        "no-over-admission",
        "no-early-reclaim",
    ),
    _fault(
        "last-come-first-served",
        "Serves the newest waiter, so the oldest can wait for ever.",
        LastComeFirstServed,
        "waiters-in-order",
    ),
    _fault(
        "loses-raced-grant",
        "Keeps the slot taken if a waiter is cancelled between its grant and its waking.",
        LosesRacedGrant,
        "tokens-conserved",
    ),
    _fault(
        "drops-travelling-grant",
        "Ignores a token that reaches the router after its request was cancelled.",
        DropsTravellingGrant,
        "tokens-conserved",
    ),
    _fault(
        "one-token-per-id",
        "Remembers one token for each request id, though requests can share an id.",
        OneTokenPerId,
        "tokens-conserved",
    ),
    _fault(
        "never-withdraws",
        "Leaves the ask of a cancelled request in the queue's line.",
        NeverWithdraws,
        "no-abandoned-waiters",
    ),
    _fault("never-reclaims", "Ignores the TTL.", NeverReclaims, "leaks-reclaimed"),
    _fault(
        "anonymous-tokens",
        "Takes back a replica's oldest token, whichever one is released.",
        AnonymousTokens,
        "late-release-harmless",
        "leaks-reclaimed",
    ),
    _fault(
        "keeps-first-limit",
        "Ignores the new limit of a known replica.",
        KeepsFirstLimit,
        "limits-followed",
    ),
    _fault(
        "wakes-one-waiter",
        "Serves one waiter when there is room for several.",
        WakesOneWaiter,
        "no-stranded-waiter",
    ),
    _fault(
        "waits-for-an-update",
        "Stops asking after a token for a replica that it does not know.",
        WaitsForAnUpdate,
        "no-stranded-waiter",
    ),
    _fault("halves-timeouts", "Times out in half the time.", HalvesTimeouts, "timeouts-on-time"),
    _fault(
        "zero-means-forever", "Takes a timeout of 0 for none.", ZeroMeansForever, "timeouts-on-time"
    ),
    _fault(
        "keeps-departed-replica",
        "Goes on granting a replica that left with tokens out.",
        KeepsDepartedReplica,
        "answers-are-valid",
    ),
    _fault(
        "most-spare-room",
        "Picks the replica with the most room, not the one with the fewest tokens out.",
        MostSpareRoom,
        "least-loaded",
    ),
    _fault("no-fallback", "Asks a dead queue for ever.", NoFallback, "falls-back-to-probing"),
    _fault(
        "backoff-never-grows",
        "Sleeps the first backoff after every refusal.",
        BackoffNeverGrows,
        "retries-back-off",
    ),
    _fault(
        "gives-up-early",
        "Counts each failed call twice, and so probes after two.",
        GivesUpEarly,
        "retries-before-probing",
    ),
    _fault(
        "takes-negative-timeout",
        "Lets a negative timeout pass without an error.",
        TakesNegativeTimeout,
        "bad-input-refused",
    ),
)
