"""Commands, the passing of time, and the orders in which a race may come out."""

from collections.abc import Iterator
from enum import Enum, auto

from schedref.model.capacity import messages as say
from schedref.model.capacity.callers import Callers, State
from schedref.model.capacity.messages import Action, Command, Config, Reply, Wait
from schedref.model.capacity.queue import QueueRules
from schedref.model.capacity.router import RoutedCallers
from schedref.model.immutable import evolve
from schedref.model.machine import NO_OPINION, Machine, NoOpinion
from schedref.model.values import EMPTY, Map


class Order(Enum):
    # Callers hear what follows from the first thing before the second happens.
    IN_TURN = auto()
    # Both things happen before anybody is served.
    TOGETHER = auto()
    # What falls due at the end of a wait comes before the action that races it.
    CLOCK_FIRST = auto()


def orders(command: Command) -> tuple[Order, ...]:
    if isinstance(command, say.Race):
        return (Order.TOGETHER,) if command.is_unheard else (Order.IN_TURN, Order.TOGETHER)
    return tuple(Order) if isinstance(command, Wait) and command.racing else (Order.IN_TURN,)


class Capacity(Machine[Config, State, Command, Reply]):
    def __init__(
        self, queue: type[QueueRules] = QueueRules, router: type[RoutedCallers] = RoutedCallers
    ) -> None:
        self.queue = queue()
        self.direct = Callers(self.queue)
        self.router = router(self.queue)

    def start(self, config: Config) -> State:
        queue = self.queue.start(config.replicas, config.ttl_ms)
        return State(config, queue, known=config.replicas)

    def step(self, state: State, command: Command) -> tuple[State, Reply]:
        return self.conclude(command, self.run(state, command, orders(command)[0], EMPTY))

    def is_invalid(self, command: Command) -> bool:
        return isinstance(command, say.BadInput)

    def outcomes(self, state: State, command: Command) -> Iterator[tuple[State, Reply]]:
        every = (one for order in orders(command) for one in self._ties(state, command, order))
        found = [self.conclude(command, after) for after in every]
        return (one for at, one in enumerate(found) if one not in found[:at])

    def _ties(
        self, state: State, command: Command, order: Order, picks: Map[str, str] = EMPTY
    ) -> Iterator[State]:
        after = self.run(state, command, order, picks)
        if not after.queue.ties:
            yield after
            return
        ticket, replicas = after.queue.ties[0]
        for replica in replicas:
            yield from self._ties(state, command, order, picks.set(ticket, replica))

    def follow(
        self, state: State, command: Command, observed: Reply
    ) -> tuple[State, Reply | NoOpinion]:
        if state.config.router or state.config.clock_creeps:
            # When a router asks, or a clock is read, is its own affair: only the laws judge it.
            return state, NO_OPINION
        picks = Map({one.caller: one.replica for one in observed.answers if one.replica})
        for order in orders(command):
            after, reply = self.conclude(command, self.run(state, command, order, picks))
            if self.agrees(reply, observed):
                return after, reply
        return self.step(state, command)

    def agrees(self, expected: Reply, observed: Reply) -> bool:
        """Answers may come in any order, and a count of zero may be left out.

        The length of the line is left to its law, since a target need not report it. So is
        `invalid`.
        """
        counts = {replica: count for replica, count in observed.in_flight.items() if count}
        return (
            len(expected.answers) == len(observed.answers)
            and all(answer in observed.answers for answer in expected.answers)
            and {name: count for name, count in expected.in_flight.items() if count} == counts
        )

    def callers(self, state: State) -> Callers:
        return self.router if state.config.router else self.direct

    def run(self, state: State, command: Command, order: Order, picks: Map[str, str]) -> State:
        actions = say.possible_actions(command, state.waiting, state.holding)
        callers = self.callers(state)
        if picks:
            state = evolve(state, queue=evolve(state.queue, picks=picks))
        state = callers.on_failure(state, command)
        if isinstance(command, Wait):
            state = self.wait(state, command.ms)
            state = callers.settle(state) if order is Order.CLOCK_FIRST else state
        for position, action in enumerate(actions):
            state = self.act(state, action)
            if order is Order.IN_TURN and isinstance(command, Wait):
                state = callers.pass_on(state, self.queue.serve(state.queue))
            elif order is Order.IN_TURN and position + 1 < len(actions):
                state = self.between(state, actions[position + 1])
        return callers.settle(state)

    def between(self, state: State, second: Action) -> State:
        return self.callers(state).settle(state)

    def wait(self, state: State, ms: int) -> State:
        """Leaves undone what falls due at the very end."""
        callers = self.callers(state)
        while True:
            ahead = [left_ms for left_ms in callers.deadlines(state) if left_ms and left_ms > 0]
            state = callers.age(state, min([ms - state.elapsed_ms, *ahead]))
            if state.elapsed_ms == ms:
                return state
            state = callers.settle(state)

    def act(self, state: State, action: Action) -> State:
        match action:
            case say.Register(replica, limit):
                queue = self.queue.register(state.queue, replica, limit)
                return self.callers(state).replicas_changed(evolve(state, queue=queue))
            case say.Unregister(replica):
                queue = self.queue.unregister(state.queue, replica)
                return self.callers(state).replicas_changed(evolve(state, queue=queue))
            case say.Acquire():
                return self.callers(state).acquire(state, action)
            case say.Release(caller):
                return self.callers(state).release(state, caller)
            case say.Cancel(caller) if caller in state.waiting:
                return self.callers(state).cancel(state, state.waiting[caller])
        return state

    def conclude(self, command: Command, state: State) -> tuple[State, Reply]:
        queue = state.queue
        in_flight = EMPTY if state.is_down else queue.in_flight
        reply = Reply(
            state.answers, in_flight, state.asked, len(queue.waiters), self.is_invalid(command)
        )
        if queue.picks or queue.ties:
            queue = evolve(queue, picks=EMPTY, ties=())
        return evolve(state, queue=queue, elapsed_ms=0, answers=(), asked=0), reply
