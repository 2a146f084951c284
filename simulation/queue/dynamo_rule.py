"""The engine's queue with Dynamo 1.6.1's credit rule in place of its own."""

from schedref.conformance.components.queue.planted_bugs import DynamoCredit
from schedref.engine import PolicyQueue, QueueEntry
from schedref.engine.queue._lanes import Test
from schedref.engine.queue.classes import Payload
from schedref.model.queue.ring import Ring


class DynamoRuleQueue(PolicyQueue[Payload]):
    """The rule is that of the fault `dynamo-credit`, which is tested against real Dynamo."""

    def pop(self, can_run: Test[Payload] | None = None) -> QueueEntry[Payload] | None:
        backlogs = list(self._backlogs.values())
        candidates: dict[int, QueueEntry[Payload] | None] = {}

        def cost_of(place: int) -> int | None:
            if place not in candidates:
                candidates[place] = backlogs[place].candidate(can_run)
            return entry.cost if (entry := candidates[place]) else None

        credits = tuple(backlog.credit for backlog in backlogs)
        ring = Ring(credits, backlogs.index(self._turn), self._is_topped_up)
        ring, place = DynamoCredit().arbitrate(ring, [each.quantum for each in backlogs], cost_of)
        self._turn, self._is_topped_up = backlogs[ring.turn], ring.topped_up
        for backlog, credit in zip(backlogs, ring.credits, strict=True):
            backlog.credit = credit
        served = None if place is None else candidates[place]
        if served:
            self._remove(served)
        return served
