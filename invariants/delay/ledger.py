"""What an observer knows about a scaling delay."""

from typing import Self

from schedref.model.delay.messages import Config, Decision, Wish
from schedref.model.immutable import evolve, frozen


@frozen
class Streak:
    """Wishes in one direction, with no other wish and no change in between."""

    upward: bool
    lasted_ms: int
    # How long its first pass took. The wait may have been timed from any moment of that.
    slack_ms: int = 0


@frozen
class DelayLedger:
    config: Config
    replicas: int
    streak: Streak | None = None

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        return cls(config, config.replicas)

    def record(self, command: Wish, reply: Decision) -> Self:
        if reply.replicas != self.replicas:
            return evolve(self, replicas=reply.replicas, streak=None)
        if streak := self.streak_with(command):
            streak = evolve(streak, lasted_ms=streak.lasted_ms + command.takes_ms)
        return evolve(self, streak=streak)

    def streak_with(self, wish: Wish) -> Streak | None:
        """As of the moment at which the wish's pass begins."""
        if wish.replicas == self.replicas:
            return None
        upward = wish.replicas > self.replicas
        if self.streak and self.streak.upward == upward:
            return evolve(self.streak, lasted_ms=self.streak.lasted_ms + wish.after_ms)
        return Streak(upward, 0, wish.takes_ms)

    def delay_ms(self, streak: Streak) -> int:
        if streak.upward:
            return self.config.upscale_delay_ms
        to_zero = self.config.downscale_to_zero_delay_ms if self.replicas == 1 else None
        return self.config.downscale_delay_ms if to_zero is None else to_zero
