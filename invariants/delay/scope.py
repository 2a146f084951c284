"""The scope in which the scaling delay is searched exhaustively."""

from collections.abc import Hashable, Iterable
from itertools import product

from schedref.invariants.delay.ledger import DelayLedger
from schedref.invariants.scope import Scope
from schedref.model.delay import Config, State, Wish
from schedref.model.immutable import evolve, frozen
from schedref.model.values import Map

SECOND = 1000


@frozen
class DelayScope(Scope):
    replicas: int = 3
    seconds: int = 2
    gap_seconds: int = 27

    deep = Map(replicas=2, seconds=26, gap_seconds=1)

    @property
    def _longest_gap_s(self) -> int:
        """One that outlasts every delay is as good as any longer one."""
        return min(self.gap_seconds, self.seconds + 1)

    def describe(self) -> str:
        return (
            f"0 to {self.replicas} replicas, every delay of 0 to {self.seconds} whole seconds, "
            f"and any number of wishes, 0 to {self._longest_gap_s} seconds apart. "
            "A wish for the current count may follow a malformed call."
        )

    def configs(self) -> Iterable[Config]:
        delays = [SECOND * length for length in range(self.seconds + 1)]
        for replicas, up, down in product(range(self.replicas + 1), delays, delays):
            for to_zero in (None, *delays):
                yield Config(replicas, up, down, to_zero)

    def commands(self, state: State, ledger: DelayLedger) -> Iterable[Wish]:
        # A wish that is overdue has already broken a law; waiting on would never end.
        if ledger.streak is None or ledger.streak.lasted_ms <= SECOND * self.seconds:
            # No gap comes last, so that a counterexample is one that a real loop can replay.
            gaps = (*range(1, self._longest_gap_s + 1), 0)
            for replicas, gap in product(range(self.replicas + 1), gaps):
                yield Wish(replicas, SECOND * gap)
            yield Wish(ledger.replicas, SECOND, "negative_wish")

    def world(self, config: Config) -> Config:
        """The count at the start plays no further part."""
        return evolve(config, replicas=0)

    def key(self, state: State, ledger: DelayLedger) -> Hashable:
        config = self.world(state.config)
        return evolve(state, config=config), evolve(ledger, config=config)
