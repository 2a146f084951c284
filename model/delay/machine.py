"""Holds a scaling decision until it has lasted.

Each pass of the control loop brings a wish for a number of replicas. A wish to go up, or down, is
granted once wishes in that direction have lasted their delay on the clock. Any other wish starts
the wait again. Going down stops at one replica; the last goes after a wait of its own.
"""

from schedref.model.delay.messages import Config, Decision, Wish
from schedref.model.immutable import evolve, frozen
from schedref.model.machine import Machine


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
