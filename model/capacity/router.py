"""The callers' side, where a router stands between them and the queue.

The router asks for each request until it gets a token, and sleeps longer after each refusal. It
gives back a token that arrives for a cancelled request, or for a replica that it does not know.
After three failed calls a request does without the queue, and takes a replica that has room by its
own account. The queue takes back what a dead router had, once its lease has run out.
"""

from collections import Counter
from itertools import count
from typing import Any

from schedref.model.capacity import messages as say
from schedref.model.capacity.callers import Callers, Message, Request, State
from schedref.model.capacity.messages import Acquire, Command, Router
from schedref.model.capacity.queue import minus
from schedref.model.immutable import evolve
from schedref.model.values import EMPTY, Map

FAULTS_MAX = 3
LEASE_MS = 4000
BACKOFFS_MS = (25, 50, 100, 200, 400, 500)


def settings(state: State) -> Router:
    return state.config.router or Router()


class RoutedCallers(Callers):
    def acquire(self, state: State, command: Acquire) -> State:
        request = Request(command.caller, "", command.request_id)
        return self.attempt(state, evolve(request, is_turned_away=command.is_turned_away))

    def cancel(self, state: State, request: Request) -> State:
        state = evolve(state, waiting=state.waiting.without(request.caller))
        return self.send(state, "withdraw", request.ticket) if request.sleep_ms is None else state

    def release(self, state: State, caller: str) -> State:
        held = state.holding[caller]
        state = evolve(state, holding=state.holding.without(caller))
        return self.send(state, "release", held.ticket, held.replica) if held.ticket else state

    def replicas_changed(self, state: State) -> State:
        return evolve(state, reports=(*state.reports, (settings(state).lag_ms, state.queue.limits)))

    def on_failure(self, state: State, command: Command) -> State:
        match command:
            case say.QueueDies(calls):
                return self.queue_dies(self.let_calls_hang(state, calls == "hang"))
            case say.QueueRestarts():
                return evolve(self.let_calls_hang(state, False), is_down=False)
            case say.RouterDies():
                return self.router_dies(state)
        return state

    def queue_dies(self, state: State) -> State:
        for waiter in state.queue.waiters:
            state = self.unanswered(state, waiter.ticket)
        queue = self.queue.start(state.queue.limits, state.config.ttl_ms)
        return evolve(state, queue=queue, is_down=True)

    def router_dies(self, state: State) -> State:
        leases = {**dict.fromkeys(sorted(self.tickets(state)), LEASE_MS), **state.leases}
        return evolve(state, waiting=EMPTY, holding=EMPTY, leases=Map(leases))

    def lease_ends(self, state: State, ticket: str) -> State:
        queue = self.queue.withdraw(state.queue, ticket)
        for token in queue.tokens:
            if token.ticket == ticket:
                queue = self.queue.take_back(queue, token)
        return evolve(state, queue=queue, leases=state.leases.without(ticket))

    def let_calls_hang(self, state: State, do_hang: bool) -> State:
        tickets, state = state.hanging or (), evolve(state, hanging=() if do_hang else None)
        for ticket in tickets:
            state = self.unanswered(state, ticket)
        return state

    def unanswered(self, state: State, ticket: str) -> State:
        if state.hanging is None:
            return self.send(state, "error", ticket)
        return evolve(state, hanging=(*state.hanging, ticket))

    def attempt(self, state: State, request: Request) -> State:
        if request.faults >= FAULTS_MAX:
            return self.probe(state, request)
        request = evolve(request, ticket=self.unused_ticket(state), sleep_ms=None)
        waiting = state.waiting.set(request.caller, request)
        state = evolve(state, waiting=waiting, asked=state.asked + 1)
        return self.send(state, "ask", request.ticket)

    def unused_ticket(self, state: State) -> str:
        used = self.tickets(state).union(state.leases)
        return next(ticket for ticket in map(str, count()) if ticket not in used)

    def tickets(self, state: State) -> set[str]:
        bearers: tuple[Any, ...] = (
            *state.messages,
            *state.holding.values(),
            *state.queue.tokens,
            *state.queue.waiters,
        )
        return {bearer.ticket for bearer in bearers if bearer.ticket}.union(state.hanging or ())

    def probe(self, state: State, request: Request) -> State:
        busy = Counter(held.replica for held in state.holding.values())
        free = [replica for replica, limit in state.known.items() if busy[replica] < limit]
        if not free:
            return self.refused(state, request)
        return self.answer(state, request, None, min(sorted(free), key=busy.__getitem__))

    def refused(self, state: State, request: Request) -> State:
        refusals = min(request.refusals + 1, len(BACKOFFS_MS) - 1)
        return self.sleep(state, evolve(request, refusals=refusals), request.refusals)

    def failed(self, state: State, request: Request) -> State:
        return self.sleep(state, evolve(request, faults=request.faults + 1), request.faults)

    def sleep(self, state: State, request: Request, attempt: int) -> State:
        request = evolve(request, ticket="", sleep_ms=BACKOFFS_MS[attempt])
        return evolve(state, waiting=state.waiting.set(request.caller, request))

    def send(self, state: State, kind: Any, ticket: str, replica: str | None = None) -> State:
        message = Message(kind, ticket, replica, settings(state).latency_ms)
        return evolve(state, messages=(*state.messages, message))

    def on_queue_answer(self, state: State, ticket: str, replica: str | None) -> State:
        return self.send(state, "answer", ticket, replica)

    def settle(self, state: State) -> State:
        for ticket, left_ms in state.leases.items():
            if left_ms <= 0:
                state = self.lease_ends(state, ticket)
        state = super().settle(state)
        while state.reports and state.reports[0][0] <= 0:
            state = evolve(state, known=state.reports[0][1], reports=state.reports[1:])
        while state.messages and state.messages[0].left_ms <= 0:
            message, state = state.messages[0], evolve(state, messages=state.messages[1:])
            if message.kind in ("answer", "error"):
                state = self.at_router(state, message)
            else:
                state = super().settle(self.at_queue(state, message))
        for _, request in sorted(state.waiting.items()):
            if request.sleep_ms == 0:
                state = self.attempt(state, request)
        return state

    def at_queue(self, state: State, message: Message) -> State:
        queue, ticket = state.queue, message.ticket
        if message.kind == "withdraw":
            queue = self.queue.withdraw(queue, ticket)
        elif message.replica is not None:
            queue = self.queue.release(queue, ticket, message.replica)
        elif state.is_down:
            return self.unanswered(state, ticket)
        else:
            queue = self.queue.ask(queue, ticket, settings(state).acquire_timeout_ms)
        return evolve(state, queue=queue)

    def at_router(self, state: State, message: Message) -> State:
        if message.ticket in state.leases:
            return state
        request = next((r for r in state.waiting.values() if r.ticket == message.ticket), None)
        if request is None:
            return self.unwanted(state, message)
        if message.kind == "error":
            return self.failed(state, request)
        if message.replica is None:
            return self.refused(state, request)
        if message.replica not in state.known:
            return self.replica_is_unknown(self.unwanted(state, message), request)
        if request.is_turned_away:
            state = self.turned_away(state, message)
            return self.sleep(state, evolve(request, is_turned_away=False), 0)
        return self.answer(state, request, message.ticket, message.replica)

    def turned_away(self, state: State, grant: Message) -> State:
        return self.unwanted(state, grant)

    def unwanted(self, state: State, message: Message) -> State:
        if message.replica is None:
            return state
        return self.send(state, "release", message.ticket, message.replica)

    def replica_is_unknown(self, state: State, request: Request) -> State:
        return self.refused(state, request)

    def deadlines(self, state: State) -> list[int | None]:
        sleeps = [request.sleep_ms for request in state.waiting.values()]
        arrivals = [one.left_ms for one in state.messages] + [
            left_ms for left_ms, _ in state.reports
        ]
        return [*super().deadlines(state), *sleeps, *arrivals, *state.leases.values()]

    def age(self, state: State, ms: int) -> State:
        waiting = {
            caller: evolve(request, sleep_ms=minus(request.sleep_ms, ms))
            for caller, request in state.waiting.items()
        }
        messages = (Message(m.kind, m.ticket, m.replica, m.left_ms - ms) for m in state.messages)
        reports = tuple((left_ms - ms, limits) for left_ms, limits in state.reports)
        leases = Map({ticket: left_ms - ms for ticket, left_ms in state.leases.items()})
        state = evolve(super().age(state, ms), leases=leases)
        return evolve(state, waiting=Map(waiting), messages=tuple(messages), reports=reports)
