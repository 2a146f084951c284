"""Holds a scaling decision until it has lasted.

Each pass of the control loop brings a wish for a number of replicas. A wish to go up, or down, is
granted once wishes in that direction have lasted their delay on the clock. Any other wish starts
the wait again. Going down stops at one replica; the last goes after a wait of its own.
"""

from typing import Annotated, Literal

from schedref.model.immutable import evolve, frozen
from schedref.model.machine import Machine
from schedref.model.values import Milliseconds, Range, omit_if_default

Replicas = Annotated[int, Range(0, 1_000_000)]
BadDelayCall = Literal[
    "negative_wish", "fractional_wish", "text_as_wish", "negative_delay", "nan_delay"
]


@frozen
class Config:
    """Without a delay of its own, the last replica waits the downscale delay."""

    replicas: Replicas
    upscale_delay_ms: Milliseconds = 0
    downscale_delay_ms: Milliseconds = 0
    downscale_to_zero_delay_ms: Milliseconds | None = None


@frozen
class Wish:
    """One pass of the control loop, some time after the one before.

    With a `flaw`, the adapter first makes up a malformed call of that kind. The clock moves by
    `takes_ms` just after the pass first reads it.
    """

    replicas: Replicas
    after_ms: Milliseconds = 0
    flaw: BadDelayCall | None = omit_if_default(None)
    takes_ms: Milliseconds = omit_if_default(0)


@frozen
class Decision:
    """The number of replicas from now on, and whether a malformed call was refused."""

    replicas: Replicas
    invalid: bool = omit_if_default(False)


@frozen
class State:
    config: Config
    replicas: int
    # 1 while waiting to go up, -1 to go down, 0 while not waiting.
    direction: int = 0
    waited_ms: int = 0


class Delay(Machine[Config, State, Wish, Decision]):
    def start(self, config: Config) -> State:
        return State(config, config.replicas)

    def step(self, state: State, command: Wish) -> tuple[State, Decision]:
        state = self.wait(state, command)
        if state.direction != 0 and self.has_lasted(state):
            state = State(state.config, self.grant(state, command))
        elif state.direction != 0:
            state = evolve(state, waited_ms=state.waited_ms + command.takes_ms)
        return state, Decision(state.replicas, self.is_invalid(command))

    def is_invalid(self, wish: Wish) -> bool:
        return wish.flaw is not None

    def wait(self, state: State, wish: Wish) -> State:
        if wish.replicas == state.replicas:
            return State(state.config, state.replicas)
        direction = 1 if wish.replicas > state.replicas else -1
        if direction != state.direction:
            return evolve(state, direction=direction, waited_ms=0)
        return evolve(state, waited_ms=state.waited_ms + wish.after_ms)

    def has_lasted(self, state: State) -> bool:
        return state.waited_ms >= self.delay_ms(state)

    def delay_ms(self, state: State) -> int:
        if state.direction > 0:
            return state.config.upscale_delay_ms
        if state.replicas == 1 and state.config.downscale_to_zero_delay_ms is not None:
            return state.config.downscale_to_zero_delay_ms
        return state.config.downscale_delay_ms

    def grant(self, state: State, wish: Wish) -> int:
        return max(wish.replicas, 1) if state.replicas > 1 else wish.replicas
