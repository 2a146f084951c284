"""Capacity queues and routers that choose otherwise than the model, yet keep every `must`."""

from schedref.conformance.component import Variant
from schedref.conformance.components.capacity.faults import with_part
from schedref.model.capacity.callers import Request, State
from schedref.model.capacity.queue import Queue, QueueRules
from schedref.model.capacity.router import RoutedCallers
from schedref.model.values import Map


class FullestFirst(QueueRules):
    def load(self, queue: Queue, replica: str) -> int:
        return -queue.in_flight[replica]


class ReclaimsLate(QueueRules):
    def start(self, limits: Map[str, int], ttl_ms: int | None) -> Queue:
        return super().start(limits, ttl_ms and 2 * ttl_ms)


class TimesOutFirst(QueueRules):
    def settle(self, queue: Queue) -> Queue:
        return self.serve(self.expire(self.time_out(self.serve(queue))))

    def best_replicas(self, queue: Queue) -> tuple[str, ...]:
        return super().best_replicas(queue)[-1:]


class ProbesAtOnce(RoutedCallers):
    def attempt(self, state: State, request: Request) -> State:
        return self.probe(state, request) if state.is_down else super().attempt(state, request)


VARIANTS = (
    Variant("fullest-first", "Fills one replica before the next.", with_part(FullestFirst)),
    Variant("reclaims-late", "Reclaims a token after two TTLs.", with_part(ReclaimsLate)),
    Variant(
        "times-out-first",
        "Lets a timeout win over an expiry of the same instant, and breaks ties the other way.",
        with_part(TimesOutFirst),
    ),
    Variant("probes-at-once", "Does not retry a queue that is down.", with_part(ProbesAtOnce)),
)
