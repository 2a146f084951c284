"""Scaling delays, each with one planted bug."""

from attrs import evolve

from schedref.conformance.component import Fault
from schedref.model.delay import Delay, State, Wish

ASSUMED_PASS_MS = 100


class CountsPasses(Delay):
    def wait(self, state: State, wish: Wish) -> State:
        return super().wait(state, evolve(wish, after_ms=min(wish.after_ms, ASSUMED_PASS_MS)))


class KeepsWaitOnReversal(Delay):
    def wait(self, state: State, wish: Wish) -> State:
        after = super().wait(state, wish)
        return evolve(after, waited_ms=max(after.waited_ms, state.waited_ms * abs(after.direction)))


class IgnoresLastReplicaDelay(Delay):
    def delay_ms(self, state: State) -> int:
        return super().delay_ms(evolve(state, replicas=2))


class Overshoots(Delay):
    def grant(self, state: State, wish: Wish) -> int:
        return super().grant(state, wish) + (state.direction > 0)


class StraightToZero(Delay):
    def grant(self, state: State, wish: Wish) -> int:
        return wish.replicas


FAULTS = (
    Fault(
        "counts-passes",
        "Credits each pass of the loop with at most 0.1 s, so a slow loop stretches the delay.",
        CountsPasses,
        breaks=("delay.granted-on-time", "delay.matches-reference"),
    ),
    Fault(
        "keeps-wait-on-reversal",
        "Counts time spent wishing to go up towards going down, and the reverse.",
        KeepsWaitOnReversal,
        breaks=("delay.never-early",),
    ),
    Fault(
        "ignores-last-replica-delay",
        "Gives the last replica the ordinary downscale delay.",
        IgnoresLastReplicaDelay,
        breaks=("delay.never-early", "delay.granted-on-time"),
    ),
    Fault(
        "overshoots",
        "Adds one replica more than was wished for.",
        Overshoots,
        breaks=("delay.follows-the-wish",),
    ),
    Fault(
        "straight-to-zero",
        "Removes all replicas in one step.",
        StraightToZero,
        breaks=("delay.stops-at-one",),
    ),
)
