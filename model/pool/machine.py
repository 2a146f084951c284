"""A pool of connections, with the tasks that use it and the loop that runs them.

A caller takes a free slot, or joins the line. A slot that comes back is handed to the first in
line at once, though that caller wakes only later. With its slot, a caller takes an idle connection
or opens one. However a caller leaves, its slot comes back. If its block ends by an exception, its
connection is closed.

A callback is one caller's next step. Callbacks run in the order in which they became ready.
"""

from enum import Enum

from schedref.model.immutable import evolve, frozen
from schedref.model.machine import NO_OPINION, Machine, NoOpinion
from schedref.model.pool import messages as say
from schedref.model.pool.messages import Command, Config, Happening, Reply, What
from schedref.model.values import EMPTY, Map


class Phase(Enum):
    STARTING = "starting"
    WAITING = "waiting"
    # From here on the caller has a slot.
    WOKEN = "woken"
    CONNECTING = "connecting"
    HOLDING = "holding"


@frozen
class Caller:
    phase: Phase = Phase.STARTING
    deadline_ms: int | None = None
    connection: int | None = None
    # How it is to end, if something has gone wrong for it.
    fate: What | None = None
    is_broken: bool = False
    raises: bool = False


@frozen
class State:
    config: Config
    limit: int
    taken: int = 0
    line: tuple[str, ...] = ()
    idle: tuple[int, ...] = ()
    opened: int = 0
    # The connections that either end has closed, and those of them that the server has.
    closed: frozenset[int] = frozenset()
    dropped: frozenset[int] = frozenset()
    is_closing: bool = False
    is_closed: bool = False
    callers: Map[str, Caller] = EMPTY
    unanswered: tuple[str, ...] = ()
    ready: tuple[str, ...] = ()
    left_in_turn: int = 0
    now_ms: int = 0
    # Once a move has raced another, what comes of it depends on a pool's own timing.
    has_raced: bool = False
    # What has happened in this step.
    happenings: tuple[Happening, ...] = ()
    lent_closed: tuple[str, ...] = ()
    closed_in_use: tuple[str, ...] = ()

    def changing(self, name: str, caller: Caller) -> "State":
        return evolve(self, callers=self.callers.set(name, caller))

    def noting(self, happening: Happening) -> "State":
        return evolve(self, happenings=(*self.happenings, happening))

    def waking(self, name: str) -> "State":
        if name in self.ready:
            return self
        return evolve(self, ready=(*self.ready, name), unanswered=without(self.unanswered, name))

    def closing(self, connection: int) -> "State":
        if connection in self.closed:
            return self
        users = [name for name in self.holders() if self.callers[name].connection == connection]
        return evolve(
            self, closed=self.closed | {connection}, closed_in_use=(*self.closed_in_use, *users)
        )

    def spare(self) -> list[int]:
        taken = self.closed | {caller.connection for caller in self.callers.values()}
        return [number for number in range(1, self.opened + 1) if number not in taken]

    def holders(self) -> list[str]:
        return sorted(name for name, one in self.callers.items() if one.phase is Phase.HOLDING)

    def askers(self) -> list[str]:
        return sorted(name for name, one in self.callers.items() if one.phase is not Phase.HOLDING)


def without(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(each for each in names if each != name)


class PoolRules:
    """What the pool does in a caller's callback."""

    def callback(self, state: State, name: str) -> State:
        caller = state.callers[name]
        if caller.phase is Phase.HOLDING:
            return self.release(state, name)
        if caller.fate is not None:
            return self.end(self.give_up(state, name), name, caller.fate)
        if caller.phase is Phase.STARTING:
            return self.arrive(state, name)
        if caller.phase is Phase.WOKEN:
            return self.find_connection(state, name)
        return self.grant(evolve(state, opened=state.opened + 1), name, state.opened + 1)

    def has_room(self, state: State) -> bool:
        return state.taken < state.limit

    def arrive(self, state: State, name: str) -> State:
        if self.has_room(state):
            return self.find_connection(evolve(state, taken=state.taken + 1), name)
        waiter = evolve(state.callers[name], phase=Phase.WAITING)
        return evolve(state.changing(name, waiter), line=(*state.line, name))

    def find_connection(self, state: State, name: str) -> State:
        while state.idle and not self.is_alive(state, state.idle[-1]):
            state = evolve(state, idle=state.idle[:-1])
        if state.idle:
            return self.grant(evolve(state, idle=state.idle[:-1]), name, state.idle[-1])
        state = state.changing(name, evolve(state.callers[name], phase=Phase.CONNECTING))
        if state.config.is_slow:
            return evolve(state, unanswered=(*state.unanswered, name))
        return state.waking(name)

    def is_alive(self, state: State, connection: int) -> bool:
        return connection not in state.dropped

    def grant(self, state: State, name: str, connection: int) -> State:
        if connection in state.closed - state.dropped:
            state = evolve(state, lent_closed=(*state.lent_closed, name))
        holder = Caller(Phase.HOLDING, connection=connection)
        return state.changing(name, holder).noting(Happening(name, What.GRANTED, connection))

    def give_up(self, state: State, name: str) -> State:
        if state.callers[name].phase in (Phase.STARTING, Phase.WAITING):
            return evolve(state, line=without(state.line, name))
        return self.give_back(state)

    def release(self, state: State, name: str) -> State:
        caller = state.callers[name]
        is_discarded = caller.is_broken and caller.fate is None
        if is_discarded:
            state, put = state.noting(Happening(name, What.DISCARDING)), self.discard
        else:
            error = "CancelledError" if caller.fate else "BlockError" * caller.raises
            state = state.noting(Happening(name, What.RELEASING, error=error))
            put = self.drop_interrupted if error else self.keep
        if caller.connection is not None:
            state = put(state.changing(name, evolve(caller, connection=None)), caller.connection)
        return self.end(self.give_back(state), name, caller.fate or What.DONE)

    def keep(self, state: State, connection: int) -> State:
        if state.is_closing:
            return self.discard(state, connection)
        return evolve(state, idle=(*state.idle, connection))

    def discard(self, state: State, connection: int) -> State:
        return state.closing(connection)

    def drop_interrupted(self, state: State, connection: int) -> State:
        return self.discard(state, connection)

    def give_back(self, state: State) -> State:
        return self.hand_over(evolve(state, taken=state.taken - 1))

    def hand_over(self, state: State) -> State:
        while (name := self.next_in_line(state)) is not None and self.has_room(state):
            state = state.changing(name, evolve(state.callers[name], phase=Phase.WOKEN))
            state = evolve(state, line=without(state.line, name), taken=state.taken + 1)
            state = state.waking(name)
        return state

    def next_in_line(self, state: State) -> str | None:
        return next((name for name in state.line if state.callers[name].fate is None), None)

    def end(self, state: State, name: str, how: What) -> State:
        failure = "PoolClosed" if state.is_closing else "ConnectionRefusedError"
        error = {What.FAILED: failure, What.TIMED_OUT: "TimeoutError"}.get(how, "")
        state = evolve(state, callers=state.callers.without(name))
        return state.noting(Happening(name, how, error=error))

    def resize(self, state: State, limit: int) -> State:
        return self.hand_over(evolve(state, limit=limit))

    def free(self, state: State) -> int:
        return max(0, state.limit - state.taken)

    def close(self, state: State) -> State:
        for name in state.askers():
            state = self.doom(state, name, What.FAILED)
        return evolve(state, closed=state.closed.union(state.idle), idle=(), is_closing=True)

    def doom(self, state: State, name: str, fate: What) -> State:
        """A cancellation outranks any other fate."""
        caller = state.callers[name]
        if caller.fate is not None and fate is not What.CANCELLED:
            return state
        return state.changing(name, evolve(caller, fate=fate)).waking(name)

    def let_time_pass(self, state: State, wait_ms: int) -> State:
        """The pool has no timers of its own."""
        return state

    def tasks_left(self, state: State) -> tuple[str, ...]:
        return ()


class PoolModel(PoolRules, Machine[Config, State, Command, Reply]):
    """The commands, and the loop."""

    def start(self, config: Config) -> State:
        return State(config, config.limit)

    def step(self, state: State, command: Command) -> tuple[State, Reply]:
        if state.is_closed:
            return state, Reply()
        began_ms, opened = state.now_ms, state.opened
        if isinstance(command, say.Calm | say.Drain):
            state = (
                self.wait(state, command.wait_ms)
                if type(command) is say.Calm
                else self.drain(state)
            )
            free = None if state.is_closing else self.free(state)
            reply = Reply(state.happenings, tuple(state.askers()), free=free)
        elif isinstance(command, say.Refill):
            state, reply = self.refill(self.drain(state), command)
        elif isinstance(command, say.Close):
            state = self.send_all_away(state)
            state = evolve(state if state.is_closing else self.close(state), is_closed=True)
            reply = Reply(unclosed=len(state.spare()), tasks=self.tasks_left(state))
        else:
            state, turns = self.run(self.move(state, command), command.then)
            askers, connecting = tuple(state.askers()), len(state.unanswered)
            reply = Reply(state.happenings, askers, connecting, turns, is_idle=not state.ready)
            reply = evolve(reply, opened=state.opened - opened)
            has_raced = command.then is not None or isinstance(command, say.Drop | say.Shutdown)
            state = evolve(state, has_raced=state.has_raced or has_raced)
        reply = evolve(
            reply,
            took_ms=state.now_ms - began_ms,
            lent_closed=state.lent_closed,
            closed_in_use=state.closed_in_use,
            most_open=0 if state.ready else self.count_open(state),
            spare=len(state.spare()),
        )
        return evolve(state, happenings=(), lent_closed=(), closed_in_use=()), reply

    def count_open(self, state: State) -> int:
        kept = {*state.idle, *(state.callers[name].connection for name in state.holders())}
        return len(kept - state.closed) + len(state.unanswered)

    def agrees(self, expected: Reply, observed: Reply) -> bool:
        return _gist(expected) == _gist(observed)

    def follow(
        self, state: State, command: Command, observed: Reply
    ) -> tuple[State, Reply | NoOpinion]:
        """After a race, or with slow connects, the laws alone say what is right."""
        if state.has_raced or state.config.is_slow:
            return state, NO_OPINION
        after, reply = self.step(state, command)
        if after.has_raced:
            return State(state.config, state.limit, has_raced=True), NO_OPINION
        return after, reply

    def move(self, state: State, move: say.Move) -> State:
        if isinstance(move, say.Ask):
            return self.ask(self.move_clock(state, state.now_ms + move.after_ms), move.caller)
        if isinstance(move, say.Drop):
            return self.drop(state, move.caller)
        if isinstance(move, say.Shutdown):
            return state if state.is_closing else self.close(state)
        if isinstance(move, say.Resize):
            if state.is_closing:
                return state
            resized = Happening("", What.RESIZED, limit=move.limit)
            return self.resize(state, move.limit).noting(resized)
        if isinstance(move, say.Answer):
            for name in state.unanswered[move.position : move.position + 1]:
                state = self.doom(state, name, What.FAILED) if move.fails else state.waking(name)
            return state
        caller = state.callers.get(move.caller)
        if caller is None:
            return state
        if isinstance(move, say.Cancel):
            return self.doom(state, move.caller, What.CANCELLED)
        if isinstance(move, say.Expire) and caller.deadline_ms is not None:
            return self.move_clock(state, max(state.now_ms, caller.deadline_ms))
        is_at_rest = caller.phase is Phase.HOLDING and move.caller not in state.ready
        if isinstance(move, say.Release) and is_at_rest:
            caller = evolve(caller, is_broken=move.is_broken, raises=move.raises)
            return state.changing(move.caller, caller).waking(move.caller)
        return state

    def ask(self, state: State, name: str) -> State:
        if name in state.callers or state.is_closing:
            return state
        timeout_ms = state.config.timeout_ms
        deadline_ms = None if timeout_ms is None else state.now_ms + timeout_ms
        return state.changing(name, Caller(deadline_ms=deadline_ms)).waking(name)

    def drop(self, state: State, name: str) -> State:
        held = state.callers[name].connection if name in state.callers else None
        number = held if name else min(state.spare(), default=None)
        if number is None or number in state.closed:
            return state
        state = evolve(state, closed=state.closed | {number}, dropped=state.dropped | {number})
        return state.noting(Happening(name, What.DROPPED, number))

    def move_clock(self, state: State, now_ms: int) -> State:
        for name in state.askers():
            deadline_ms = state.callers[name].deadline_ms
            if deadline_ms is not None and deadline_ms <= now_ms:
                state = self.doom(state, name, What.TIMED_OUT)
        return evolve(state, now_ms=now_ms)

    def run(self, state: State, pause: say.Pause | None = None) -> tuple[State, tuple[int, ...]]:
        turns: list[int] = []
        while state.ready and (pause is None or len(turns) <= pause.turns):
            callbacks = length = state.left_in_turn or len(state.ready)
            if pause is not None and len(turns) == pause.turns:
                if not pause.callbacks:
                    break
                callbacks = min(length, pause.callbacks)
            for _ in range(callbacks):
                state = self.callback(evolve(state, ready=state.ready[1:]), state.ready[0])
            state = evolve(state, left_in_turn=length - callbacks)
            turns.append(callbacks)
        return state, tuple(turns)

    def calm(self, state: State) -> State:
        while state.ready or state.unanswered:
            for name in state.unanswered:
                state = state.waking(name)
            state, _ = self.run(state)
        return state

    def wait(self, state: State, wait_ms: int) -> State:
        state = self.calm(state)
        if not wait_ms:
            return state
        return self.calm(
            self.move_clock(self.let_time_pass(state, wait_ms), state.now_ms + wait_ms)
        )

    def drain(self, state: State) -> State:
        state = self.calm(state)
        while holders := state.holders():
            state = self.calm(self.move(state, say.Release(holders[0])))
        return state

    def refill(self, state: State, refill: say.Refill) -> tuple[State, Reply]:
        if state.is_closing:
            return state, Reply()
        for number in range(state.limit + 1):
            state = self.calm(self.ask(state, f"newcomer {number}"))
        held = tuple(state.callers[name].connection or 0 for name in state.holders())
        state = self.wait(state, refill.wait_ms)
        late = len(state.holders()) - len(held)
        state = self.send_all_away(state)
        lost = len(set(state.spare()).difference(state.idle))
        reply = Reply(admitted=len(held), resources=held, unclosed=lost, admitted_late=late)
        return self.wait(state, refill.wait_ms), reply

    def send_all_away(self, state: State) -> State:
        state = self.drain(state)
        for name in state.askers():
            state = self.doom(state, name, What.CANCELLED)
        return evolve(self.drain(state), callers=EMPTY, line=())


def _gist(reply: Reply) -> tuple[frozenset[tuple[str, What]], int | None]:
    return frozenset((event.caller, event.what) for event in reply.events), reply.admitted
