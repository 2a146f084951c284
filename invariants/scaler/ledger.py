"""What an observer knows about an autoscaler."""

from collections.abc import Iterator
from typing import Self

from schedref.model.immutable import evolve, frozen
from schedref.model.scaler.messages import Change, Command, Config, Crash, Demand, Outcome

# For the first, second and each further worker: the ticks since so many were needed, up to the
# delay. Which worker stands where does not matter, as any of them may run any task.
Idle = tuple[int, ...]


@frozen
class ScalerLedger:
    config: Config
    idle: Idle = ()
    # The most workers that were ever needed.
    peak: int = 0

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        return cls(config)

    def record(self, command: Command, reply: Outcome) -> Self:
        if isinstance(command, Crash):
            # It may have been the busiest, and the others are then no more needed than they were.
            return evolve(self, idle=self.idle[1:]) if command.position < len(self.idle) else self
        idle, tick = self.idle, 0
        for change, before in self.changes(command, reply):
            idle, tick = self._changed(before, change, command), change.tick
        idle = self._aged(idle, command, command.ticks - tick)
        return evolve(self, idle=idle, peak=max(self.peak, self.config.needed(command.tasks)))

    def changes(self, command: Command, reply: Outcome) -> Iterator[tuple[Change, Idle]]:
        """Each change, with the workers as they were just before it."""
        if isinstance(command, Demand):
            idle, tick = self.idle, 0
            for change in reply.changes:
                idle, tick = self._aged(idle, command, change.tick - tick), change.tick
                yield change, idle
                idle = self._changed(idle, change, command)

    def _aged(self, idle: Idle, demand: Demand, ticks: int) -> Idle:
        if ticks <= 0:
            return idle
        needed, delay = self.config.needed(demand.tasks), self.config.delay_ticks
        return tuple(0 if at < needed else min(one + ticks, delay) for at, one in enumerate(idle))

    def _changed(self, idle: Idle, change: Change, demand: Demand) -> Idle:
        launched = () if demand.launches_fail else range(change.launched)
        new = (self.config.delay_ticks for _ in launched)
        return (*idle[: max(0, len(idle) - change.stopped)], *new)
