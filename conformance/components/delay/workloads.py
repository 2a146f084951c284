"""Seeded cases for the scaling delay."""

from collections.abc import Iterable
from typing import Any, get_args

from schedref.conformance.case import ActionGenerator
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.delay.actions import DelayActions
from schedref.invariants.delay.ledger import DelayLedger
from schedref.model.delay.messages import COARSE_GAP_MS_MIN, BadDelayCall, Config, Wish

DELAYS_MS = (0, 1, 250, 1000, 30_000, 600_000)
GAPS_MS = (0, 1, 100, 1000, 20_000, 7_200_000)


class DelayGenerator(ActionGenerator[DelayLedger]):
    actions = DelayActions

    def bounds(self) -> Bounds:
        is_fine = "fine-time" in self.features
        self._gap_ms_min = 0 if is_fine else COARSE_GAP_MS_MIN
        delays = [each for each in DELAYS_MS if is_fine or each % 1000 == 0]
        config = Like(
            Config,
            replicas=OneOf(0, 1, 2, 5),
            upscale_delay_ms=OneOf(*delays),
            downscale_delay_ms=OneOf(*delays),
            downscale_to_zero_delay_ms=OneOf(None, *delays),
        )
        wish = Like(
            Wish,
            after_ms=self._gap_ms,
            flaw=self.sometimes("bad input", OneOf(*get_args(BadDelayCall)), 25, 30),
            takes_ms=self.sometimes("slow calls", OneOf(*GAPS_MS), 25, 30),
        )
        return Bounds(config, (wish,), at_once=self.choose.pick((6, 6, 20)))

    def workload(self) -> Any:
        """Wishes go on in one direction, so that a delay runs out."""
        streak = self.ledger.streak
        if streak and self.choose.chance(90 if self.may("steady") else 40):
            return self.act("wish_for_more" if streak.upward else "wish_for_fewer")
        return None

    def _gap_ms(self) -> int:
        streak = self.ledger.streak
        if streak and self.may("boundaries") and self.choose.chance(50):
            gap_ms = self.ledger.delay_ms(streak) - streak.lasted_ms + self.choose.integer(-1, 1)
        else:
            gap_ms = self.choose.pick(GAPS_MS[:3] if self.may("fast loop", 25) else GAPS_MS)
        return max(gap_ms, self._gap_ms_min)

    def calm(self) -> Iterable[Wish]:
        more = self.ledger.replicas + 1
        return Wish(more, self._gap_ms_min), Wish(more, max(GAPS_MS))
