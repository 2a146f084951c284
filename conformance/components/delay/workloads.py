"""Cases for the scaling delay."""

from collections.abc import Iterable
from typing import get_args

from attrs import evolve

from schedref.conformance.case import Generator
from schedref.conformance.components.delay.features import (
    BAD_INPUT,
    COARSE_GAP_MS_MIN,
    FINE_TIME,
    SLOW_CALLS,
)
from schedref.invariants.delay.ledger import DelayLedger
from schedref.model.delay import BadDelayCall, Config, Wish

DELAYS_MS = (0, 1, 250, 1000, 30_000, 600_000)
GAPS_MS = (0, 1, 100, 1000, 20_000, 7_200_000)


class DelayGenerator(Generator[DelayLedger]):
    def config(self) -> Config:
        pick = self.choose.pick
        delays = [each for each in DELAYS_MS if FINE_TIME in self.features or each % 1000 == 0]
        return Config(pick((0, 1, 2, 5)), pick(delays), pick(delays), pick((None, *delays)))

    def command(self) -> Wish:
        wish, choose = self._wish(self._replicas(), self._gap_ms()), self.choose
        if BAD_INPUT in self.features and choose.enabled(BAD_INPUT, 25) and choose.chance(30):
            return evolve(wish, flaw=choose.pick(get_args(BadDelayCall)))
        if SLOW_CALLS in self.features and choose.enabled(SLOW_CALLS, 25) and choose.chance(30):
            return evolve(wish, takes_ms=choose.pick(GAPS_MS))
        return wish

    def _wish(self, replicas: int, gap_ms: int) -> Wish:
        return Wish(replicas, max(gap_ms, 0 if FINE_TIME in self.features else COARSE_GAP_MS_MIN))

    def _replicas(self) -> int:
        streak, now = self.ledger.streak, self.ledger.replicas
        if streak and self.choose.chance(90 if self.choose.enabled("steady") else 40):
            if streak.upward:
                return now + self.choose.integer(1, 3)
            return self.choose.integer(0, now - 1)
        return self.choose.integer(0, now + 2)

    def _gap_ms(self) -> int:
        streak = self.ledger.streak
        if streak and self.choose.enabled("boundaries") and self.choose.chance(50):
            left_ms = self.ledger.delay_ms(streak) - streak.lasted_ms
            return left_ms + self.choose.integer(-1, 1)
        return self.choose.pick(GAPS_MS[:3] if self.choose.enabled("fast loop", 25) else GAPS_MS)

    def calm(self) -> Iterable[Wish]:
        more = self.ledger.replicas + 1
        return self._wish(more, 0), self._wish(more, max(GAPS_MS))
