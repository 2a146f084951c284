"""Planted bugs of `pool`, and correct variants that choose otherwise than the model."""

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.pool.machine import Phase, PoolModel, State
from schedref.model.pool.messages import Happening, What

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
        if state.news[-1].error != "CancelledError":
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
        is_stuck = Happening(name, What.DISCARDING) in state.news
        return evolve(after, news=state.news) if is_stuck else after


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


@BOOK.variant("oldest-connection-first")
class OldestConnectionFirst(PoolModel):
    """Hands out the connection that has been idle longest."""

    def keep(self, state: State, connection: int) -> State:
        return evolve(state, idle=(connection, *state.idle))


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
