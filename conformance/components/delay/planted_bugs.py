"""Planted bugs of `delay`, and correct variants that choose otherwise than the model."""

from schedref.conformance.planting import FaultBook
from schedref.model.delay.machine import Delay, State
from schedref.model.delay.messages import Wish
from schedref.model.immutable import evolve

ASSUMED_PASS_MS = 100


BOOK = FaultBook("delay")


@BOOK.plant("counts-passes", "granted-on-time", "matches-reference")
class CountsPasses(Delay):
    """Credits each pass of the loop with at most 0.1 s, so a slow loop stretches the delay."""

    def wait(self, state: State, wish: Wish) -> State:
        return super().wait(state, evolve(wish, after_ms=min(wish.after_ms, ASSUMED_PASS_MS)))


@BOOK.plant("keeps-wait-on-reversal", "never-early")
class KeepsWaitOnReversal(Delay):
    """Counts time spent wishing to go up towards going down, and the reverse."""

    def wait(self, state: State, wish: Wish) -> State:
        after = super().wait(state, wish)
        return evolve(after, waited_ms=max(after.waited_ms, state.waited_ms * abs(after.direction)))


@BOOK.plant("ignores-last-replica-delay", "never-early", "granted-on-time")
class IgnoresLastReplicaDelay(Delay):
    """Gives the last replica the ordinary downscale delay."""

    def delay_ms(self, state: State) -> int:
        return super().delay_ms(evolve(state, replicas=2))


@BOOK.plant("overshoots", "follows-the-wish")
class Overshoots(Delay):
    """Adds one replica more than was wished for."""

    def grant(self, state: State, wish: Wish) -> int:
        return super().grant(state, wish) + (state.direction > 0)


@BOOK.plant("straight-to-zero", "stops-at-one")
class StraightToZero(Delay):
    """Removes all replicas in one step."""

    def grant(self, state: State, wish: Wish) -> int:
        return wish.replicas


@BOOK.plant("takes-negative-wish", "bad-input-refused")
class _TakesNegativeWish(Delay):
    """Lets a wish for fewer than no replicas pass without an error."""

    def is_invalid(self, wish: Wish) -> bool:
        return super().is_invalid(wish) and wish.flaw != "negative_wish"


@BOOK.variant("waits-past-the-instant")
class WaitsPastTheInstant(Delay):
    """Grants only after the delay has ended."""

    def has_lasted(self, state: State) -> bool:
        return state.waited_ms > self.delay_ms(state)


@BOOK.variant("one-at-a-time")
class OneAtATime(Delay):
    """Moves by one replica for each grant."""

    def grant(self, state: State, wish: Wish) -> int:
        return state.replicas + state.direction


@BOOK.variant("down-by-halves")
class DownByHalves(Delay):
    """Removes about half of the replicas at most."""

    def grant(self, state: State, wish: Wish) -> int:
        return max(wish.replicas, state.replicas // 2)
