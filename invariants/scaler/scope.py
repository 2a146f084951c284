"""The scope in which an autoscaler is searched exhaustively."""

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.scaler.actions import ScalerActions
from schedref.model.immutable import frozen
from schedref.model.scaler.messages import LONG_TICKS, Config, Demand
from schedref.model.values import Map


@frozen
class ScalerScope(BoundedScope):
    workers: int = 2
    delay_ticks: int = 3
    boot_ticks: int = 1

    actions = ScalerActions
    deep = Map(workers=4, delay_ticks=4, boot_ticks=2)

    def worlds(self) -> list[Bounds]:
        config = Like(
            Config,
            minimum=Span(0, 1),
            maximum=self.workers,
            slots=2,
            delay_ticks=self.delay_ticks,
            boot_ticks=Span(0, self.boot_ticks),
        )
        # Each odd number of tasks fills part of a worker, and the last is past the maximum.
        tasks = OneOf(0, *range(1, 2 * self.workers + 2, 2))
        short = Like(Demand, tasks=tasks, launches_fail=OneOf(False, True))
        return [Bounds(config, (short, Like(Demand, tasks=tasks, ticks=LONG_TICKS)))]
