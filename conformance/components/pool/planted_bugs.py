"""Planted bugs of `pool`, and correct variants that choose otherwise than the model."""

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.pool.machine import Phase, PoolModel, State
from schedref.model.pool.messages import Happening, What
from schedref.model.values import Map

BOOK = FaultBook("pool")


@BOOK.plant(
    "loses-granted-slot", "no-lost-slot", "no-idle-wait", "true-free-count", rule=PoolModel.give_up
)
def _(self: PoolModel, state: State, name: str) -> State:
    """A waiter that is cancelled just after a slot was handed to it takes the slot along."""
    return (
        state if state.callers[name].phase is Phase.WOKEN else PoolModel.give_up(self, state, name)
    )


@BOOK.plant("loses-wake-up", "no-idle-wait", rule=PoolModel.give_up)
def _(self: PoolModel, state: State, name: str) -> State:
    """Such a waiter gives the slot back, but wakes nobody in its place."""
    if state.callers[name].phase is Phase.WOKEN:
        return evolve(state, taken=state.taken - 1)
    return PoolModel.give_up(self, state, name)


@BOOK.plant("loses-slot-on-failure", "no-lost-slot", rule=PoolModel.give_up)
def _(self: PoolModel, state: State, name: str) -> State:
    """A failed connect keeps its slot."""
    return (
        state if state.callers[name].fate is What.FAILED else PoolModel.give_up(self, state, name)
    )


@BOOK.plant("returns-slot-it-never-had", "within-limit", rule=PoolModel.give_up)
def _(self: PoolModel, state: State, name: str) -> State:
    """A waiter that gives up frees a slot."""
    after = PoolModel.give_up(self, state, name)
    return self.give_back(after) if state.callers[name].phase is Phase.WAITING else after


@BOOK.plant("pools-twice", "never-shared", rule=PoolModel.drop_interrupted)
def _(self: PoolModel, state: State, connection: int) -> State:
    """A cancelled holder's connection is put back twice."""
    if state.happenings[-1].error != "CancelledError":
        return PoolModel.drop_interrupted(self, state, connection)
    return self.keep(self.keep(state, connection), connection)


@BOOK.plant("keeps-interrupted", "interrupted-stays-out", rule=PoolModel.drop_interrupted)
def _(self: PoolModel, state: State, connection: int) -> State:
    """Pools a connection whose block raised, with a reply perhaps still on its way."""
    return self.keep(state, connection)


@BOOK.plant("leaks-when-the-block-raises", "no-lost-slot", rule=PoolModel.release)
def _(self: PoolModel, state: State, name: str) -> State:
    """Gives a slot back after a cancellation, but not after an error in the block."""
    is_leaked = state.callers[name].raises and state.callers[name].fate is None
    return PoolModel.release(self, evolve(state, taken=state.taken + is_leaked), name)


@BOOK.plant("keeps-broken", "discarded-stays-out", rule=PoolModel.discard)
def _(self: PoolModel, state: State, connection: int) -> State:
    """Pools a discarded connection."""
    return self.keep(state, connection)


@BOOK.plant("forgets-to-close", "no-lost-connection", rule=PoolModel.discard)
def _(self: PoolModel, state: State, connection: int) -> State:
    """Drops a discarded connection without closing it."""
    return state


@BOOK.plant("swallows-cancellation", "cancellation-ends", rule=PoolModel.callback)
def _(self: PoolModel, state: State, name: str) -> State:
    """A waiter that is cancelled just as it is woken goes on."""
    caller = state.callers[name]
    if caller.phase is Phase.WOKEN and caller.fate is What.CANCELLED:
        state = state.changing(name, evolve(caller, fate=None))
    return PoolModel.callback(self, state, name)


@BOOK.plant("release-hangs", "release-returns", rule=PoolModel.end)
def _(self: PoolModel, state: State, name: str, how: What) -> State:
    """Discarding never returns."""
    after = PoolModel.end(self, state, name, how)
    is_stuck = Happening(name, What.DISCARDING) in state.happenings
    return evolve(after, happenings=state.happenings) if is_stuck else after


@BOOK.plant("never-times-out", "timeout-ends", rule=PoolModel.doom)
def _(self: PoolModel, state: State, name: str, fate: What) -> State:
    """Ignores the timeout."""
    return state if fate is What.TIMED_OUT else PoolModel.doom(self, state, name, fate)


@BOOK.plant("cancels-the-whole-line", "fails-for-a-reason", rule=PoolModel.give_up)
def _(self: PoolModel, state: State, name: str) -> State:
    """All waiters share one future, so one that gives up cancels the rest."""
    state = PoolModel.give_up(self, state, name)
    for other in state.line:
        state = self.doom(state, other, What.CANCELLED)
    return state


@BOOK.plant("leaves-its-reaper", "no-task-left", rule=PoolModel.tasks_left)
def _(self: PoolModel, state: State) -> tuple[str, ...]:
    """Closing does not stop a task in the background."""
    return ("reaper",)


@BOOK.plant("newest-first", "first-come", "matches-reference", rule=PoolModel.next_in_line)
def _(self: PoolModel, state: State) -> str | None:
    """Declares first-come order, but serves the newest waiter."""
    return PoolModel.next_in_line(self, evolve(state, line=state.line[::-1]))


@BOOK.plant("resize-wakes-nobody", "no-idle-wait", rule=PoolModel.resize)
def _(self: PoolModel, state: State, limit: int) -> State:
    """Raising the limit wakes no waiter."""
    return evolve(state, limit=limit)


@BOOK.plant("counts-idle-as-free", "true-free-count", rule=PoolModel.free)
def _(self: PoolModel, state: State) -> int:
    """Reports its idle connections as its free slots."""
    return len(state.idle)


@BOOK.plant("lets-in-late", "within-limit", rule=PoolModel.let_time_pass)
def _(self: PoolModel, state: State, wait_ms: int) -> State:
    """A caller that has waited long enough walks in, however many hold."""
    return self.give_back(state) if state.line else state


@BOOK.plant("reaper-loses-slot", "no-lost-slot", rule=PoolModel.let_time_pass)
def _(self: PoolModel, state: State, wait_ms: int) -> State:
    """A connection that has lain idle for a minute is closed, and its slot goes with it."""
    if wait_ms < 60_000 or not state.idle:
        return state
    return evolve(state.closing(state.idle[0]), idle=state.idle[1:], taken=state.taken + 1)


@BOOK.plant("pools-what-it-closed", "never-lends-closed", rule=PoolModel.keep)
def _(self: PoolModel, state: State, connection: int) -> State:
    """Closes each connection that comes back, and pools it all the same."""
    return PoolModel.keep(self, state.closing(connection), connection)


@BOOK.plant("reaps-in-use", "open-while-held")
class ReapsInUse(PoolModel):
    """Closes a connection at the end of its lifetime, though a caller holds it."""

    def let_time_pass(self, state: State, wait_ms: int) -> State:
        for name in state.holders():
            state = state.closing(state.callers[name].connection or 0)
        return state

    def is_alive(self, state: State, connection: int) -> bool:
        return connection not in state.closed


@BOOK.plant("connects-while-it-waits", "connection-limit", rule=PoolModel.arrive)
def _(self: PoolModel, state: State, name: str) -> State:
    """Opens a connection for each caller that joins the line."""
    if not self.has_room(state):
        state = self.keep(evolve(state, opened=state.opened + 1), state.opened + 1)
    return PoolModel.arrive(self, state, name)


@BOOK.plant("checks-only-one", "dropped-stays-out", rule=PoolModel.is_alive)
def _(self: PoolModel, state: State, connection: int) -> bool:
    """Passes over a dropped connection, but does not check the last that is left."""
    return len(state.idle) == 1 or PoolModel.is_alive(self, state, connection)


@BOOK.plant("closing-forgets-the-line", "closing-ends-waits", rule=PoolModel.close)
def _(self: PoolModel, state: State) -> State:
    """Closing empties the line, and wakes nobody in it."""
    others = evolve(state, callers=state.callers.without(*state.line), line=())
    closed = PoolModel.close(self, others)
    return evolve(closed, callers=Map({**state.callers, **closed.callers}))


@BOOK.plant("pools-after-closing", "no-lost-connection", rule=PoolModel.keep)
def _(self: PoolModel, state: State, connection: int) -> State:
    """A connection that comes back to a closed pool is kept open."""
    return evolve(state, idle=(*state.idle, connection))


@BOOK.variant("closes-under-its-holders", rule=PoolModel.close)
def _(self: PoolModel, state: State) -> State:
    """Closing the pool closes the connections that are in use too."""
    for name in state.holders():
        state = state.closing(state.callers[name].connection or 0)
    return PoolModel.close(self, state)


@BOOK.variant("serves-the-line-first", rule=PoolModel.close)
def _(self: PoolModel, state: State) -> State:
    """Closing lets those who have asked have their turn."""
    return evolve(PoolModel.close(self, evolve(state, callers=Map())), callers=state.callers)


@BOOK.variant("closes-the-long-idle", rule=PoolModel.let_time_pass)
def _(self: PoolModel, state: State, wait_ms: int) -> State:
    """Closes its idle connections as time passes."""
    return evolve(state, closed=state.closed.union(state.idle), idle=())


@BOOK.variant("oldest-connection-first", rule=PoolModel.keep)
def _(self: PoolModel, state: State, connection: int) -> State:
    """Hands out the connection that has been idle longest."""
    state = PoolModel.keep(self, state, connection)
    return evolve(state, idle=(*state.idle[-1:], *state.idle[:-1]))


@BOOK.variant("never-reuses", rule=PoolModel.keep)
def _(self: PoolModel, state: State, connection: int) -> State:
    """Closes every connection that comes back."""
    return self.discard(state, connection)


@BOOK.variant("counts-below-zero", rule=PoolModel.free)
def _(self: PoolModel, state: State) -> int:
    """Reports fewer than no free slots after the limit was lowered."""
    return state.limit - state.taken
