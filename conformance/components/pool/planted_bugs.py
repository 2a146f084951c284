"""Planted bugs of `pool`, and correct variants that choose otherwise than the model."""

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.pool.machine import Phase, PoolModel, State
from schedref.model.pool.messages import Happening, What
from schedref.model.values import Map

BOOK = FaultBook("pool")


@BOOK.plant("loses-granted-slot", "no-lost-slot", "no-idle-wait", "true-free-count")
class LosesGrantedSlot(PoolModel):
    """A waiter that is cancelled just after a slot was handed to it takes the slot along."""

    def give_up(self, state: State, name: str) -> State:
        return state if state.callers[name].phase is Phase.WOKEN else super().give_up(state, name)


@BOOK.plant("loses-wake-up", "no-idle-wait")
class LosesWakeUp(PoolModel):
    """Such a waiter gives the slot back, but wakes nobody in its place."""

    def give_up(self, state: State, name: str) -> State:
        if state.callers[name].phase is Phase.WOKEN:
            return evolve(state, taken=state.taken - 1)
        return super().give_up(state, name)


@BOOK.plant("loses-slot-on-failure", "no-lost-slot")
class LosesSlotOnFailure(PoolModel):
    """A failed connect keeps its slot."""

    def give_up(self, state: State, name: str) -> State:
        return state if state.callers[name].fate is What.FAILED else super().give_up(state, name)


@BOOK.plant("returns-slot-it-never-had", "within-limit")
class ReturnsSlotItNeverHad(PoolModel):
    """A waiter that gives up frees a slot."""

    def give_up(self, state: State, name: str) -> State:
        after = super().give_up(state, name)
        return self.give_back(after) if state.callers[name].phase is Phase.WAITING else after


@BOOK.plant("pools-twice", "never-shared")
class PoolsTwice(PoolModel):
    """A cancelled holder's connection is put back twice."""

    def drop_interrupted(self, state: State, connection: int) -> State:
        if state.happenings[-1].error != "CancelledError":
            return super().drop_interrupted(state, connection)
        return self.keep(self.keep(state, connection), connection)


@BOOK.plant("keeps-interrupted", "interrupted-stays-out")
class KeepsInterrupted(PoolModel):
    """Pools a connection whose block raised, with a reply perhaps still on its way."""

    def drop_interrupted(self, state: State, connection: int) -> State:
        return self.keep(state, connection)


@BOOK.plant("leaks-when-the-block-raises", "no-lost-slot")
class LeaksWhenTheBlockRaises(PoolModel):
    """Gives a slot back after a cancellation, but not after an error in the block."""

    def release(self, state: State, name: str) -> State:
        is_leaked = state.callers[name].raises and state.callers[name].fate is None
        return super().release(evolve(state, taken=state.taken + is_leaked), name)


@BOOK.plant("keeps-broken", "discarded-stays-out")
class KeepsBroken(PoolModel):
    """Pools a discarded connection."""

    def discard(self, state: State, connection: int) -> State:
        return self.keep(state, connection)


@BOOK.plant("forgets-to-close", "no-lost-connection")
class ForgetsToClose(PoolModel):
    """Drops a discarded connection without closing it."""

    def discard(self, state: State, connection: int) -> State:
        return state


@BOOK.plant("swallows-cancellation", "cancellation-ends")
class SwallowsCancellation(PoolModel):
    """A waiter that is cancelled just as it is woken goes on."""

    def callback(self, state: State, name: str) -> State:
        caller = state.callers[name]
        if caller.phase is Phase.WOKEN and caller.fate is What.CANCELLED:
            state = state.changing(name, evolve(caller, fate=None))
        return super().callback(state, name)


@BOOK.plant("release-hangs", "release-returns")
class ReleaseHangs(PoolModel):
    """Discarding never returns."""

    def end(self, state: State, name: str, how: What) -> State:
        after = super().end(state, name, how)
        is_stuck = Happening(name, What.DISCARDING) in state.happenings
        return evolve(after, happenings=state.happenings) if is_stuck else after


@BOOK.plant("never-times-out", "timeout-ends")
class NeverTimesOut(PoolModel):
    """Ignores the timeout."""

    def doom(self, state: State, name: str, fate: What) -> State:
        return state if fate is What.TIMED_OUT else super().doom(state, name, fate)


@BOOK.plant("cancels-the-whole-line", "fails-for-a-reason")
class CancelsTheWholeLine(PoolModel):
    """All waiters share one future, so one that gives up cancels the rest."""

    def give_up(self, state: State, name: str) -> State:
        state = super().give_up(state, name)
        for other in state.line:
            state = self.doom(state, other, What.CANCELLED)
        return state


@BOOK.plant("leaves-its-reaper", "no-task-left")
class LeavesItsReaper(PoolModel):
    """Closing does not stop a task in the background."""

    def tasks_left(self, state: State) -> tuple[str, ...]:
        return ("reaper",)


@BOOK.plant("newest-first", "first-come", "matches-reference")
class NewestFirst(PoolModel):
    """Declares first-come order, but serves the newest waiter."""

    def next_in_line(self, state: State) -> str | None:
        return super().next_in_line(evolve(state, line=state.line[::-1]))


@BOOK.plant("resize-wakes-nobody", "no-idle-wait")
class ResizeWakesNobody(PoolModel):
    """Raising the limit wakes no waiter."""

    def resize(self, state: State, limit: int) -> State:
        return evolve(state, limit=limit)


@BOOK.plant("counts-idle-as-free", "true-free-count")
class CountsIdleAsFree(PoolModel):
    """Reports its idle connections as its free slots."""

    def free(self, state: State) -> int:
        return len(state.idle)


@BOOK.plant("lets-in-late", "within-limit")
class LetsInLate(PoolModel):
    """A caller that has waited long enough walks in, however many hold."""

    def let_time_pass(self, state: State, wait_ms: int) -> State:
        return self.give_back(state) if state.line else state


@BOOK.plant("reaper-loses-slot", "no-lost-slot")
class ReaperLosesSlot(PoolModel):
    """A connection that has lain idle for a minute is closed, and its slot goes with it."""

    def let_time_pass(self, state: State, wait_ms: int) -> State:
        if wait_ms < 60_000 or not state.idle:
            return state
        return evolve(state.closing(state.idle[0]), idle=state.idle[1:], taken=state.taken + 1)


@BOOK.plant("pools-what-it-closed", "never-lends-closed")
class PoolsWhatItClosed(PoolModel):
    """Closes each connection that comes back, and pools it all the same."""

    def keep(self, state: State, connection: int) -> State:
        return super().keep(state.closing(connection), connection)


@BOOK.plant("reaps-in-use", "open-while-held")
class ReapsInUse(PoolModel):
    """Closes a connection at the end of its lifetime, though a caller holds it."""

    def let_time_pass(self, state: State, wait_ms: int) -> State:
        for name in state.holders():
            state = state.closing(state.callers[name].connection or 0)
        return state

    def is_alive(self, state: State, connection: int) -> bool:
        return connection not in state.closed


@BOOK.plant("connects-while-it-waits", "connection-limit")
class ConnectsWhileItWaits(PoolModel):
    """Opens a connection for each caller that joins the line."""

    def arrive(self, state: State, name: str) -> State:
        if not self.has_room(state):
            state = self.keep(evolve(state, opened=state.opened + 1), state.opened + 1)
        return super().arrive(state, name)


@BOOK.plant("checks-only-one", "dropped-stays-out")
class ChecksOnlyOne(PoolModel):
    """Passes over a dropped connection, but does not check the last that is left."""

    def is_alive(self, state: State, connection: int) -> bool:
        return len(state.idle) == 1 or super().is_alive(state, connection)


@BOOK.plant("closing-forgets-the-line", "closing-ends-waits")
class ClosingForgetsTheLine(PoolModel):
    """Closing empties the line, and wakes nobody in it."""

    def close(self, state: State) -> State:
        others = evolve(state, callers=state.callers.without(*state.line), line=())
        closed = super().close(others)
        return evolve(closed, callers=Map({**state.callers, **closed.callers}))


@BOOK.plant("pools-after-closing", "no-lost-connection")
class PoolsAfterClosing(PoolModel):
    """A connection that comes back to a closed pool is kept open."""

    def keep(self, state: State, connection: int) -> State:
        return evolve(state, idle=(*state.idle, connection))


@BOOK.variant("closes-under-its-holders")
class ClosesUnderItsHolders(PoolModel):
    """Closing the pool closes the connections that are in use too."""

    def close(self, state: State) -> State:
        for name in state.holders():
            state = state.closing(state.callers[name].connection or 0)
        return super().close(state)


@BOOK.variant("serves-the-line-first")
class ServesTheLineFirst(PoolModel):
    """Closing lets those who have asked have their turn."""

    def close(self, state: State) -> State:
        return evolve(super().close(evolve(state, callers=Map())), callers=state.callers)


@BOOK.variant("closes-the-long-idle")
class ClosesTheLongIdle(PoolModel):
    """Closes its idle connections as time passes."""

    def let_time_pass(self, state: State, wait_ms: int) -> State:
        return evolve(state, closed=state.closed.union(state.idle), idle=())


@BOOK.variant("oldest-connection-first")
class OldestConnectionFirst(PoolModel):
    """Hands out the connection that has been idle longest."""

    def keep(self, state: State, connection: int) -> State:
        state = super().keep(state, connection)
        return evolve(state, idle=(*state.idle[-1:], *state.idle[:-1]))


@BOOK.variant("never-reuses")
class NeverReuses(PoolModel):
    """Closes every connection that comes back."""

    def keep(self, state: State, connection: int) -> State:
        return self.discard(state, connection)


@BOOK.variant("counts-below-zero")
class CountsBelowZero(PoolModel):
    """Reports fewer than no free slots after the limit was lowered."""

    def free(self, state: State) -> int:
        return state.limit - state.taken
