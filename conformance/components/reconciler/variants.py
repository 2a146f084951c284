"""Autoscalers that choose otherwise than the model, yet keep every `must`."""

from schedref.conformance.component import Variant
from schedref.conformance.components.reconciler.faults import with_part
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.demand import Plan, Request, Worker
from schedref.model.reconciler.lifecycle import Status
from schedref.model.reconciler.messages import Config, Group
from schedref.model.reconciler.records import Book
from schedref.model.reconciler.scheduler import Bin, Scheduler, SortKey


class FirstFit(Scheduler):
    def score(self, config: Config, one: Bin) -> SortKey:
        return ()


class SmallestFirst(Scheduler):
    def request_order(self, request: Request) -> SortKey:
        return (-sum(request.resources.values()),)

    def victim_order(self, worker: Worker) -> SortKey:
        return worker.joined, worker.idle_ms


class OneStopAtATime(Scheduler):
    def idle_stops(self, group: Group, size: int, spare: int) -> int:
        return min(super().idle_stops(group, size, spare), group.hosts)


class DeletesWithoutDraining(Autoscaler):
    def stop(self, book: Book, plan: Plan) -> None:
        for record in book.having(Status.RAY_RUNNING):
            if str(record.number) in plan.stop:
                book.move(record, Status.TERMINATING)
        super().stop(book, plan)


VARIANTS = (
    Variant("first-fit", "Takes the first node that fits, with no scoring.", with_part(FirstFit)),
    Variant(
        "smallest-first",
        "Packs small requests first, and trims the busiest nodes first.",
        with_part(SmallestFirst),
    ),
    Variant(
        "one-stop-at-a-time",
        "Stops one idle replica of a group in a round.",
        with_part(OneStopAtATime),
    ),
    Variant(
        "deletes-without-draining",
        "Has the cloud delete a node at once, with no drain.",
        with_part(DeletesWithoutDraining),
    ),
)
