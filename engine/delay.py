"""Holds a scaling decision until it has lasted."""

import time

from schedref.engine._inputs import Clock, callback, non_negative, whole_number

# Clock readings are floats, so a delay may seem to end a hair late.
TOLERANCE_S = 1e-6


class ScalingDelay:
    """Holds a scaling decision until it has lasted. Threads may not share it."""

    def __init__(
        self,
        upscale_delay_s: float,
        downscale_delay_s: float,
        downscale_to_zero_delay_s: float | None = None,
        *,
        clock: Clock = time.monotonic,
    ) -> None:
        self._up_s = non_negative(upscale_delay_s, "upscale_delay_s")
        self._down_s = self._to_zero_s = non_negative(downscale_delay_s, "downscale_delay_s")
        if downscale_to_zero_delay_s is not None:
            self._to_zero_s = non_negative(downscale_to_zero_delay_s, "downscale_to_zero_delay_s")
        self._clock = callback(clock, "clock")
        self._upward: bool | None = None
        self._since = 0.0

    def decide(self, current: int, wanted: int) -> int:
        """The replica count to run now: `current`, until the wish has lasted its delay."""
        if type(current) is not int or type(wanted) is not int or current < 0 or wanted < 0:
            current, wanted = whole_number(current, "current"), whole_number(wanted, "wanted")
        if wanted == current:
            self._upward = None
            return current
        now = self._clock()
        upward = wanted > current
        if upward is not self._upward:
            self._upward, self._since = upward, now
        delay_s = self._up_s if upward else self._to_zero_s if current == 1 else self._down_s
        if now - self._since + TOLERANCE_S < delay_s:
            return current
        self._upward = None
        return wanted if wanted or current == 1 else 1
