"""Scaling delays that choose otherwise than the model, yet keep every `must`."""

from schedref.conformance.component import Variant
from schedref.model.delay import Delay, State, Wish


class WaitsPastTheInstant(Delay):
    def has_lasted(self, state: State) -> bool:
        return state.waited_ms > self.delay_ms(state)


class OneAtATime(Delay):
    def grant(self, state: State, wish: Wish) -> int:
        return state.replicas + state.direction


class DownByHalves(Delay):
    def grant(self, state: State, wish: Wish) -> int:
        return max(wish.replicas, state.replicas // 2)


VARIANTS = (
    Variant(
        "waits-past-the-instant", "Grants only after the delay has ended.", WaitsPastTheInstant
    ),
    Variant("one-at-a-time", "Moves by one replica for each grant.", OneAtATime),
    Variant("down-by-halves", "Removes about half of the replicas at most.", DownByHalves),
)
