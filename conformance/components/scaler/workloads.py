"""Seeded cases for an autoscaler."""

from schedref.conformance.case import ActionGenerator
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.scaler.actions import ScalerActions
from schedref.invariants.scaler.ledger import ScalerLedger
from schedref.model.scaler.messages import LONG_TICKS, Config, Demand


class ScalerGenerator(ActionGenerator[ScalerLedger]):
    actions = ScalerActions
    steps_max = 10

    def bounds(self) -> Bounds:
        pick = self.choose.pick
        maximum = pick((1, 2, 4, 4, 4, 8))
        slots = pick((1, 2, 3, 48)) if "has-slots" in self.features else 1
        config = Like(
            Config,
            minimum=OneOf(0, Span(0, min(maximum, 3))),
            maximum=maximum,
            slots=slots,
            delay_ticks=OneOf(1, 3, 4, 5),
            boot_ticks=OneOf(0, 1, 2, 6),
            seed=Span(0, 999),
        )
        tasks = OneOf(0, Span(0, slots + 1), Span(0, slots * maximum), Span(0, slots * maximum * 2))
        demand = Like(
            Demand,
            tasks=tasks,
            ticks=OneOf(1, 1, 2, Span(1, 12)),
            launches_fail=self.sometimes("failing launches", True, 30, 30),
        )
        self._closing = [
            Demand(self.choose.integer(0, slots * pick((0, 1, maximum + 1))), LONG_TICKS)
            for _ in range(pick((0, 0, 1, 1, 1)))
        ]
        return Bounds(config, (demand,))

    def calm(self) -> list[Demand]:
        return self._closing
