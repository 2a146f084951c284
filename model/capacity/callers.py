"""The callers' side, where they speak to the queue directly."""

from typing import Literal

from schedref.model.capacity.messages import Acquire, Answer, Command, Config
from schedref.model.capacity.queue import Queue, QueueRules
from schedref.model.immutable import evolve, frozen
from schedref.model.values import EMPTY, Map


@frozen
class Request:
    """A caller that waits. Only a router counts faults and refusals, and sleeps."""

    caller: str
    ticket: str
    request_id: str = ""
    faults: int = 0
    refusals: int = 0
    sleep_ms: int | None = None
    is_turned_away: bool = False


@frozen
class Holding:
    """A replica found by probing comes without a ticket."""

    ticket: str | None
    replica: str
    request_id: str = ""


@frozen
class Message:
    """On its way between router and queue."""

    kind: Literal["ask", "withdraw", "release", "answer", "error"]
    ticket: str
    replica: str | None
    left_ms: int


@frozen
class State:
    config: Config
    queue: Queue
    waiting: Map[str, Request] = EMPTY
    holding: Map[str, Holding] = EMPTY
    # The limits as a router knows them, and the newer lists on their way to it, with the time left.
    known: Map[str, int] = EMPTY
    reports: tuple[tuple[int, Map[str, int]], ...] = ()
    messages: tuple[Message, ...] = ()
    # The tickets of routers that have died, each with what is left of its lease.
    leases: Map[str, int] = EMPTY
    is_down: bool = False
    # While calls to a dead queue hang, the tickets of those that have reached it.
    hanging: tuple[str, ...] | None = None
    # Within a step: the time so far, and what goes into the reply.
    elapsed_ms: int = 0
    answers: tuple[Answer, ...] = ()
    asked: int = 0


class Callers:
    def __init__(self, queue: QueueRules) -> None:
        self.queue = queue

    def acquire(self, state: State, command: Acquire) -> State:
        caller = command.caller
        return evolve(
            state,
            queue=self.queue.ask(state.queue, caller, command.timeout_ms),
            waiting=state.waiting.set(caller, Request(caller, caller)),
        )

    def cancel(self, state: State, request: Request) -> State:
        queue = self.queue.withdraw(state.queue, request.ticket)
        return evolve(state, queue=queue, waiting=state.waiting.without(request.caller))

    def release(self, state: State, caller: str) -> State:
        queue = self.queue.release(state.queue, caller, state.holding[caller].replica)
        return evolve(state, queue=queue, holding=state.holding.without(caller))

    def replicas_changed(self, state: State) -> State:
        return state

    def on_failure(self, state: State, command: Command) -> State:
        """Callers cannot outlive a queue that they speak to directly, so only a router's fails."""
        return state

    def settle(self, state: State) -> State:
        """Does everything that is due at this instant."""
        return self.pass_on(state, self.queue.settle(state.queue))

    def pass_on(self, state: State, queue: Queue) -> State:
        state = evolve(state, queue=evolve(queue, outbox=()) if queue.outbox else queue)
        for ticket, replica in queue.outbox:
            state = self.on_queue_answer(state, ticket, replica)
        return state

    def on_queue_answer(self, state: State, ticket: str, replica: str | None) -> State:
        return self.answer(state, state.waiting[ticket], ticket, replica)

    def answer(
        self, state: State, request: Request, ticket: str | None, replica: str | None
    ) -> State:
        holding = state.holding
        if replica is not None:
            holding = holding.set(request.caller, Holding(ticket, replica, request.request_id))
        return evolve(
            state,
            waiting=state.waiting.without(request.caller),
            holding=holding,
            answers=(*state.answers, Answer(request.caller, replica, state.elapsed_ms)),
        )

    def deadlines(self, state: State) -> list[int | None]:
        return self.queue.deadlines(state.queue)

    def age(self, state: State, ms: int) -> State:
        queue = self.queue.age(state.queue, ms)
        return evolve(state, queue=queue, elapsed_ms=state.elapsed_ms + ms)
