"""The engine's `ScalingDelay` as a target."""

import math
from typing import Any

from schedref.conformance.target import Target, is_refused
from schedref.engine import ScalingDelay
from schedref.model.delay.messages import FEATURES, Config, Decision, Wish

_BAD_DELAYS = {"negative_delay": -1, "nan_delay": math.nan}
_BAD_WISHES: dict[str, Any] = {"negative_wish": -1, "fractional_wish": 1.5, "text_as_wish": "2"}


class DelayEngine(Target):
    features = frozenset(FEATURES)

    def reset(self, config: Config) -> None:
        to_zero_ms = config.downscale_to_zero_delay_ms
        self._now_ms = 0
        self._replicas = config.replicas
        self._delay = ScalingDelay(
            upscale_delay_s=config.upscale_delay_ms / 1000,
            downscale_delay_s=config.downscale_delay_ms / 1000,
            downscale_to_zero_delay_s=None if to_zero_ms is None else to_zero_ms / 1000,
            clock=self._read_clock,
        )

    def step(self, command: Wish) -> Decision:
        self._reading_ms = self._now_ms + command.after_ms
        self._now_ms = self._reading_ms + command.takes_ms
        is_invalid = command.flaw is not None and self._refuses(command.flaw)
        self._replicas = self._delay.decide(self._replicas, command.replicas)
        return Decision(self._replicas, is_invalid)

    def _read_clock(self) -> float:
        reading_ms, self._reading_ms = self._reading_ms, self._now_ms
        return reading_ms / 1000

    def _refuses(self, flaw: str) -> bool:
        if flaw in _BAD_DELAYS:
            return is_refused(ScalingDelay, 1, _BAD_DELAYS[flaw])
        return is_refused(self._delay.decide, self._replicas, _BAD_WISHES[flaw])
