"""The queue itself.

Callers wait in one line. The first gets a token for the replica that has room and the fewest tokens
out. A token counts until it is released, reaches the TTL, or loses its replica, and releasing it
after that does nothing. Each ask has a ticket, which also names its token.
"""

from schedref.model.immutable import evolve, frozen
from schedref.model.values import EMPTY, Map


@frozen
class Token:
    ticket: str
    replica: str
    # None without a TTL.
    left_ms: int | None


@frozen
class Waiter:
    ticket: str
    # None without a timeout.
    left_ms: int | None


@frozen
class Queue:
    ttl_ms: int | None
    limits: Map[str, int]
    in_flight: Map[str, int]
    tokens: tuple[Token, ...] = ()
    waiters: tuple[Waiter, ...] = ()
    # Within a step: answers not yet passed on, each a ticket and a replica, or None for a timeout.
    outbox: tuple[tuple[str, str | None], ...] = ()
    # Within a step: how ties are to be broken, by ticket, and the ties that were not foreseen.
    picks: Map[str, str] = EMPTY
    ties: tuple[tuple[str, tuple[str, ...]], ...] = ()


def minus(left_ms: int | None, ms: int) -> int | None:
    return None if left_ms is None else left_ms - ms


class QueueRules:
    def start(self, limits: Map[str, int], ttl_ms: int | None) -> Queue:
        return Queue(ttl_ms, limits, Map(dict.fromkeys(limits, 0)))

    def register(self, queue: Queue, replica: str, limit: int) -> Queue:
        in_flight = queue.in_flight.set(replica, queue.in_flight.get(replica, 0))
        return evolve(queue, limits=queue.limits.set(replica, limit), in_flight=in_flight)

    def unregister(self, queue: Queue, replica: str) -> Queue:
        return evolve(
            queue,
            limits=queue.limits.without(replica),
            in_flight=queue.in_flight.without(replica),
            tokens=tuple(token for token in queue.tokens if token.replica != replica),
        )

    def ask(self, queue: Queue, ticket: str, timeout_ms: int | None) -> Queue:
        return evolve(queue, waiters=(*queue.waiters, Waiter(ticket, timeout_ms)))

    def withdraw(self, queue: Queue, ticket: str) -> Queue:
        return evolve(queue, waiters=tuple(one for one in queue.waiters if one.ticket != ticket))

    def release(self, queue: Queue, ticket: str, replica: str) -> Queue:
        token = next((token for token in queue.tokens if token.ticket == ticket), None)
        return self.take_back(queue, token) if token else queue

    def take_back(self, queue: Queue, token: Token) -> Queue:
        return evolve(
            queue,
            in_flight=queue.in_flight.set(token.replica, queue.in_flight[token.replica] - 1),
            tokens=tuple(other for other in queue.tokens if other is not token),
        )

    def settle(self, queue: Queue) -> Queue:
        """A waiter whose time ends just as a token expires still gets the slot."""
        return self.time_out(self.serve(self.expire(queue)))

    def expire(self, queue: Queue) -> Queue:
        for token in queue.tokens:
            if token.left_ms is not None and token.left_ms <= 0:
                queue = self.take_back(queue, token)
        return queue

    def serve(self, queue: Queue) -> Queue:
        while queue.waiters and (best := self.best_replicas(queue)):
            ticket = self.next_waiter(queue).ticket
            pick = queue.picks.get(ticket)
            if pick is None and len(best) > 1:
                queue = evolve(queue, ties=(*queue.ties, (ticket, best)))
            queue = self.grant(queue, ticket, pick if pick and pick in best else best[0])
        return queue

    def next_waiter(self, queue: Queue) -> Waiter:
        return queue.waiters[0]

    def has_room(self, queue: Queue, replica: str) -> bool:
        return queue.in_flight[replica] < queue.limits[replica]

    def load(self, queue: Queue, replica: str) -> int:
        return queue.in_flight[replica]

    def best_replicas(self, queue: Queue) -> tuple[str, ...]:
        loads = {one: self.load(queue, one) for one in queue.limits if self.has_room(queue, one)}
        least = min(loads.values(), default=0)
        return tuple(replica for replica in sorted(loads) if loads[replica] == least)

    def grant(self, queue: Queue, ticket: str, replica: str) -> Queue:
        return evolve(
            self.withdraw(queue, ticket),
            in_flight=queue.in_flight.set(replica, queue.in_flight[replica] + 1),
            tokens=(*queue.tokens, Token(ticket, replica, queue.ttl_ms)),
            outbox=(*queue.outbox, (ticket, replica)),
        )

    def time_out(self, queue: Queue) -> Queue:
        for waiter in queue.waiters:
            if waiter.left_ms is not None and waiter.left_ms <= 0:
                outbox = (*queue.outbox, (waiter.ticket, None))
                queue = evolve(self.withdraw(queue, waiter.ticket), outbox=outbox)
        return queue

    def deadlines(self, queue: Queue) -> list[int | None]:
        return [token.left_ms for token in queue.tokens] + [one.left_ms for one in queue.waiters]

    def age(self, queue: Queue, ms: int) -> Queue:
        tokens = (Token(one.ticket, one.replica, minus(one.left_ms, ms)) for one in queue.tokens)
        waiters = (Waiter(one.ticket, minus(one.left_ms, ms)) for one in queue.waiters)
        return evolve(queue, tokens=tuple(tokens), waiters=tuple(waiters))
