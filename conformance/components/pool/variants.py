"""Pools that choose otherwise than the model, yet keep every `must`."""

from schedref.conformance.component import Variant
from schedref.model.immutable import evolve
from schedref.model.pool.machine import PoolModel, State


class OldestConnectionFirst(PoolModel):
    def keep(self, state: State, connection: int) -> State:
        return evolve(state, idle=(connection, *state.idle))


class NeverReuses(PoolModel):
    def keep(self, state: State, connection: int) -> State:
        return self.discard(state, connection)


class CountsBelowZero(PoolModel):
    def free(self, state: State) -> int:
        return state.limit - state.taken


VARIANTS = (
    Variant(
        "oldest-connection-first",
        "Hands out the connection that has been idle longest.",
        OldestConnectionFirst,
    ),
    Variant("never-reuses", "Closes every connection that comes back.", NeverReuses),
    Variant(
        "counts-below-zero",
        "Reports fewer than no free slots after the limit was lowered.",
        CountsBelowZero,
    ),
)
