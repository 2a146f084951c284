"""The scope in which a queue is searched exhaustively."""

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.workqueue.actions import WorkQueueActions
from schedref.model.immutable import frozen
from schedref.model.values import Map
from schedref.model.workqueue.machine import QUANTUM
from schedref.model.workqueue.messages import Config, Flood, Push, Stream

FLOODS = Like(
    Flood,
    streams=OneOf(
        (Stream("a", 2), Stream("b", 2, priority=1, is_costly=True)),
        (Stream("a", 1), Stream("b", 1)),
        (Stream("a", 11), Stream("b", 2)),
    ),
)


@frozen
class WorkQueueScope(BoundedScope):
    items: int = 3
    priorities: int = 2

    actions = WorkQueueActions
    deep = Map(items=4)

    def worlds(self) -> list[Bounds]:
        ranked = Like(
            Push, flow=OneOf("a", "b"), priority=Span(0, self.priorities - 1), cost=QUANTUM
        )
        timed = Like(Push, cost=QUANTUM, timeout_ms=OneOf(None, 1000, 2000))
        plain = Like(Push, flow=OneOf("a", "b"), cost=QUANTUM)
        return [
            Bounds(Config(), (ranked,), at_once=self.items),
            Bounds(Config(capacity=2), (timed,), ("deadlines",), at_once=3),
            Bounds(Config(Map(b=3)), (plain, FLOODS), ("floods",), at_once=1),
        ]
