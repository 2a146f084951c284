"""The config, commands and reply of any autoscaler. Time is counted in its own ticks."""

from typing import Annotated

from schedref.model import described
from schedref.model.immutable import frozen
from schedref.model.values import Needs, Range, Says

FEATURES = {
    "has-slots": "A worker runs several tasks.",
    "fills-minimum": "Launches up to the minimum with no demand.",
    "idle": "A worker goes only after it was not needed for the delay.",
    "lasting": "Workers go only after demand has been lower for the delay.",
    **described.FEATURES,
}
# In this many ticks of steady demand, a scaler must have met it and come to rest.
LONG_TICKS = 120

Count = Annotated[int, Range(0, 10**6)]


@frozen
class Config:
    """A worker is ready `boot_ticks` after the tick that follows its launch."""

    minimum: Annotated[int, Range(0, 10)] = 0
    maximum: Annotated[int, Range(1, 10)] = 4
    slots: Annotated[int, Range(1, 1000), Needs("has-slots"), Says("{phrase} of {} slots")] = 1
    delay_ticks: Annotated[int, Range(1, 6), Says("{phrase}, a delay of {:tick}")] = 1
    boot_ticks: Annotated[int, Range(0, 6), Says("{phrase}, boots of {:tick}")] = 0
    seed: described.Seed = 0

    phrase = "limits of {minimum} to {maximum} workers"

    def __attrs_post_init__(self) -> None:
        if self.minimum > self.maximum:
            raise ValueError("the minimum is above the maximum")

    def needed(self, demand: int) -> int:
        return min(self.maximum, (demand + self.slots - 1) // self.slots)


@frozen
class Demand:
    """So many tasks wait or run, for so many ticks. A launch that fails is gone by the next."""

    tasks: Count = 0
    ticks: Annotated[int, Range(1, 1000)] = 1
    launches_fail: Annotated[bool, Says("{phrase}, while launches fail")] = False

    phrase = "a demand of {tasks:task} for {ticks:tick}"

    @property
    def effort(self) -> int:
        return 1 + self.ticks // 4


@frozen
class Crash:
    """A worker dies. The oldest is at position 0."""

    position: Annotated[int, Range(0, 9), Says("the worker at position {} dies")] = 0

    phrase = "the oldest worker dies"


@frozen
class Change:
    """What the scaler did at one tick, counted from 1, and the workers that this left."""

    tick: Count
    launched: Count
    stopped: Count
    workers: Count


@frozen
class Outcome:
    changes: tuple[Change, ...] = ()
    # At the last tick.
    ready: Count = 0


@frozen
class Tick:
    """What a program is sent at each tick. Its launches get the ids from `next_id` on."""

    number: int
    demand: int
    workers: tuple[int, ...]
    ready: tuple[int, ...]
    next_id: int


@frozen
class Decision:
    """A program's answer to a `Tick`."""

    launch: Annotated[int, Range(0, 1000)] = 0
    stop: tuple[int, ...] = ()


Command = Demand | Crash
Reply = Outcome
Call = Command | Tick
Answer = Outcome | Decision
