"""Seeded cases for a queue."""

from collections.abc import Iterator
from typing import Any, get_args

from schedref.conformance.case import ActionGenerator
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.workqueue.actions import WorkQueueActions
from schedref.invariants.workqueue.ledger import WorkQueueLedger
from schedref.model.values import Map
from schedref.model.workqueue.messages import ROOMY, Config, Flood, Flow, Pop, Push, Stream, Wait

FLOWS = get_args(Flow)


class WorkQueueGenerator(ActionGenerator[WorkQueueLedger]):
    actions = WorkQueueActions
    steps_max = 60

    def bounds(self) -> Bounds:
        pick = self.choose.pick
        is_weighted, is_timed = self.may_use("weighted", 60), self.may_use("has-deadlines")
        config = Like(
            Config,
            weights=Map(dict.fromkeys(FLOWS, OneOf(1, 3)) if is_weighted else {}),
            capacity=Span(1, 4) if self.may_use("has-capacity") else ROOMY,
            seed=Span(0, 999),
        )
        push = Like(
            Push,
            flow=OneOf(*FLOWS[: pick((1, 1, 2, 3))]),
            priority=pick((0, Span(0, 1), Span(0, 3), Span(0, 20))),
            cost=pick((1, OneOf(1, 100, 300, 1000))),
            timeout_ms=OneOf(None, 60_000, 90_000, 600_000) if is_timed else None,
        )
        has_flood = self.choose.chance(15 if self.features & {"fair", "weighted"} else 2)
        self._floods = list(self._draw_floods()) if has_flood else []
        values = push, Like(Wait, ms=OneOf(30_000, 60_000))
        return Bounds(config, values, ("deadlines",) if is_timed else (), pick((2, 4, None)))

    def workload(self) -> Any:
        """Some cases start with many items, as a heap goes wrong only once it is deep."""
        if self.may("deep", 20) and len(self.ledger.items) < 12 and self.choose.chance(80):
            return self.act("push")
        return None

    def _draw_floods(self) -> Iterator[Flood]:
        pick, flows = self.choose.pick, FLOWS[self.choose.chance(30) :][: self.choose.integer(2, 3)]
        # Even a lottery must serve each flow, so none may be due less than a tenth.
        costly = pick((None, *flows)) if len(flows) == 2 else None
        streams = [Stream(one, pick((1, 2, 2, 3)), pick((0, 0, 1)), one == costly) for one in flows]
        is_measured = "weighted" in self.features and self.choose.chance(30)
        yield Flood(tuple(streams), 1600 if is_measured else 400)
        if self.choose.chance(50):
            yield Flood((Stream(flows[0], backlog=400), *streams[1:]))

    def calm(self) -> Iterator[Any]:
        for _ in range(len(self.ledger.waiting) + 1):
            yield Pop()
        yield from self._floods
