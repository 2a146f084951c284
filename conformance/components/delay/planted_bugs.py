"""Planted bugs of `delay`, and correct variants that choose otherwise than the model."""

from schedref.conformance.planting import FaultBook
from schedref.model.delay.machine import Delay, State
from schedref.model.delay.messages import Wish
from schedref.model.immutable import evolve

ASSUMED_PASS_MS = 100


BOOK = FaultBook("delay")


@BOOK.plant("counts-passes", "granted-on-time", "matches-reference", rule=Delay.wait)
def _(self: Delay, state: State, wish: Wish) -> State:
    """Credits each pass of the loop with at most 0.1 s, so a slow loop stretches the delay."""
    return Delay.wait(self, state, evolve(wish, after_ms=min(wish.after_ms, ASSUMED_PASS_MS)))


@BOOK.plant("keeps-wait-on-reversal", "never-early", rule=Delay.wait)
def _(self: Delay, state: State, wish: Wish) -> State:
    """Counts time spent wishing to go up towards going down, and the reverse."""
    after = Delay.wait(self, state, wish)
    return evolve(after, waited_ms=max(after.waited_ms, state.waited_ms * abs(after.direction)))


@BOOK.plant("ignores-last-replica-delay", "never-early", "granted-on-time", rule=Delay.delay_ms)
def _(self: Delay, state: State) -> int:
    """Gives the last replica the ordinary downscale delay."""
    return Delay.delay_ms(self, evolve(state, replicas=2))


@BOOK.plant("overshoots", "follows-the-wish", rule=Delay.grant)
def _(self: Delay, state: State, wish: Wish) -> int:
    """Adds one replica more than was wished for."""
    return Delay.grant(self, state, wish) + (state.direction > 0)


@BOOK.plant("straight-to-zero", "stops-at-one", rule=Delay.grant)
def _(self: Delay, state: State, wish: Wish) -> int:
    """Removes all replicas in one step."""
    return wish.replicas


@BOOK.plant("takes-negative-wish", "bad-input-refused", rule=Delay.is_invalid)
def _(self: Delay, wish: Wish) -> bool:
    """Lets a wish for fewer than no replicas pass without an error."""
    return Delay.is_invalid(self, wish) and wish.flaw != "negative_wish"


@BOOK.variant("waits-past-the-instant", rule=Delay.has_lasted)
def _(self: Delay, state: State) -> bool:
    """Grants only after the delay has ended."""
    return state.waited_ms > self.delay_ms(state)


@BOOK.variant("one-at-a-time", rule=Delay.grant)
def _(self: Delay, state: State, wish: Wish) -> int:
    """Moves by one replica for each grant."""
    return state.replicas + state.direction


@BOOK.variant("down-by-halves", rule=Delay.grant)
def _(self: Delay, state: State, wish: Wish) -> int:
    """Removes about half of the replicas at most."""
    return max(wish.replicas, state.replicas // 2)
