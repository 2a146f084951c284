"""The scope in which the scaling delay is searched exhaustively."""

from collections.abc import Hashable

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.delay.actions import DelayActions
from schedref.invariants.delay.ledger import DelayLedger
from schedref.model.delay.machine import State
from schedref.model.delay.messages import Config, Wish
from schedref.model.immutable import evolve, frozen
from schedref.model.values import Map

SECOND = 1000


@frozen
class DelayScope(BoundedScope):
    replicas: int = 3
    seconds: int = 2
    gap_seconds: int = 27

    actions = DelayActions
    deep = Map(replicas=2, seconds=26, gap_seconds=1)

    def worlds(self) -> list[Bounds]:
        delays = [SECOND * length for length in range(self.seconds + 1)]
        config = Like(
            Config,
            replicas=Span(0, self.replicas),
            upscale_delay_ms=OneOf(*delays),
            downscale_delay_ms=OneOf(*delays),
            downscale_to_zero_delay_ms=OneOf(None, *delays),
        )
        # A gap that outlasts every delay is as good as any longer one.
        gaps = [SECOND * gap for gap in range(1, min(self.gap_seconds, self.seconds + 1) + 1)]
        # No gap comes last, so that a counterexample is one that a real loop can replay.
        valid = Like(Wish, after_ms=OneOf(*gaps, 0))
        malformed = Like(Wish, after_ms=SECOND, flaw="negative_wish")
        return [Bounds(config, (valid, malformed), at_once=self.replicas)]

    def admits(self, state: State, ledger: DelayLedger, command: Wish) -> bool:
        # A wish that is overdue has already broken a law; waiting on would never end.
        return ledger.streak is None or ledger.streak.lasted_ms <= SECOND * self.seconds

    def world(self, config: Config) -> Config:
        """The count at the start plays no further part."""
        return evolve(config, replicas=0)

    def key(self, state: State, ledger: DelayLedger) -> Hashable:
        config = self.world(state.config)
        return evolve(state, config=config), evolve(ledger, config=config)
