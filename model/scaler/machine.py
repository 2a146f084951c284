"""A scaler that keeps every promise, with its cloud.

It launches what is lacking at once, and stops its youngest workers after they were not needed for
the delay.
"""

from schedref.model.immutable import evolve, frozen
from schedref.model.machine import Machine
from schedref.model.scaler.messages import Change, Command, Config, Crash, Demand, Outcome


@frozen
class Worker:
    # Until it is ready.
    boot_ticks: int
    # Since it was last needed, up to the delay.
    idle_ticks: int = 0


@frozen
class State:
    config: Config
    # Oldest first.
    workers: tuple[Worker, ...] = ()


class Scaler(Machine[Config, State, Command, Outcome]):
    def start(self, config: Config) -> State:
        return State(config)

    def step(self, state: State, command: Command) -> tuple[State, Outcome]:
        if isinstance(command, Crash):
            left = (one for at, one in enumerate(state.workers) if at != command.position)
            return evolve(state, workers=tuple(left)), Outcome()
        changes = []
        for tick in range(1, command.ticks + 1):
            before, (state, change) = state, self.tick(state, command, tick)
            if change.launched or change.stopped:
                changes.append(change)
            elif state == before:
                break
        return state, Outcome(tuple(changes), sum(not one.boot_ticks for one in state.workers))

    def tick(self, state: State, demand: Demand, tick: int) -> tuple[State, Change]:
        config, needed = state.config, self.needed(state.config, demand.tasks)
        workers = [
            Worker(
                max(0, one.boot_ticks - 1),
                0 if at < needed else min(one.idle_ticks + 1, config.delay_ticks),
            )
            for at, one in enumerate(state.workers)
        ]
        launched = self.to_launch(config, workers, needed)
        stopped = self.to_stop(config, workers, needed)
        kept = workers[: len(workers) - stopped]
        new = [Worker(config.boot_ticks + 1) for _ in range(launched) if not demand.launches_fail]
        return State(config, (*kept, *new)), Change(tick, launched, stopped, len(kept) + launched)

    def needed(self, config: Config, tasks: int) -> int:
        return config.needed(tasks)

    def to_launch(self, config: Config, workers: list[Worker], needed: int) -> int:
        return max(0, max(needed, config.minimum) - len(workers))

    def to_stop(self, config: Config, workers: list[Worker], needed: int) -> int:
        spare = (one for at, one in enumerate(workers) if at >= config.minimum)
        return sum(one.idle_ticks >= config.delay_ticks for one in spare)
