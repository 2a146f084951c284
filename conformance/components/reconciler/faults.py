"""Autoscalers, each with one planted bug."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from attrs import evolve

from schedref.conformance.component import Fault
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.demand import Request, Worker
from schedref.model.reconciler.lifecycle import Status
from schedref.model.reconciler.messages import Actions, Config, Group, Reason, Round, Scale
from schedref.model.reconciler.records import Book, Record, Records
from schedref.model.reconciler.scheduler import Bin, Scheduler
from schedref.model.reconciler.stage import Staged
from schedref.model.values import Map


def with_part(part: type[Autoscaler] | type[Scheduler]) -> Callable[[], Staged]:
    if issubclass(part, Autoscaler):
        return partial(Staged, part)
    return partial(Staged, type(part.__name__, (Autoscaler,), {"scheduler": part()}))


def _fault(name: str, meaning: str, part: type[Autoscaler] | type[Scheduler], *laws: str) -> Fault:
    return Fault(name, meaning, with_part(part), tuple(f"reconciler.{law}" for law in laws))


class OneNodeColdStart(Autoscaler):
    def throttle(self, **counts: int) -> int:
        allowed = super().throttle(**counts)
        return allowed if counts["running"] else min(allowed, 1)


class Unthrottled(Autoscaler):
    def throttle(self, **counts: int) -> int:
        return counts["queued"]


class StopsRequestedInstances(Autoscaler):
    def withdraw(self, book: Book, record: Record) -> None:
        if record.status is Status.REQUESTED:
            book.move(record, Status.RAY_STOP_REQUESTED, Status.TERMINATED)
        else:
            super().withdraw(book, record)


class TripsOverRemovedGroup(Autoscaler):
    def step(self, state: Records, command: Round) -> tuple[Records, Actions]:
        for machine in command.listing:
            if not command.config.group(machine.group):
                return state, Actions(error=f"KeyError: {machine.group!r}")
        return super().step(state, command)


class RoundsReplicasDown(Autoscaler):
    def whole_replicas(self, group: Group, machines: int) -> int:
        return machines


class NeverTimesOut(Autoscaler):
    def time_out(self, book: Book) -> None:
        pass


class KeepsDeadMachines(Autoscaler):
    def clean_up(self, book: Book) -> None:
        for record in book.having(Status.ALLOCATION_TIMEOUT, Status.TERMINATION_FAILED):
            book.move(record, Status.TERMINATING)


class ForgetsReplicas(Autoscaler):
    def tell_cloud(self, book: Book) -> tuple[Scale, ...]:
        asked = {scale.group: scale.replicas for scale in book.view.scales}
        scales = super().tell_cloud(book)
        return tuple(evolve(one, replicas=max(one.replicas, asked[one.group])) for one in scales)


class DeletesUnlistedNodes(Autoscaler):
    def follow_cluster(self, book: Book) -> None:
        listed = {machine.name for machine in book.view.listing}
        for record in book.having(Status.RAY_RUNNING):
            if record.machine not in listed:
                book.move(record, Status.TERMINATING)
        super().follow_cluster(book)


class OverlooksBootingMachines(Autoscaler):
    def workers(self, book: Book) -> list[Worker]:
        booting = {str(record.number) for record in book.having(Status.ALLOCATED)}
        return [worker for worker in super().workers(book) if worker.name not in booting]


class RepacksEveryNode(Autoscaler):
    def looks(self, view: Round) -> int:
        requests = sum(work.count for work in (*view.waiting, *view.held))
        return len(view.listing) ** 2 * requests


class RunsBadRounds(Autoscaler):
    def refuse(self, state: Records, view: Round) -> tuple[Records, Actions]:
        return self.step(state, evolve(view, flaw=None))


class RefusesTooLate(RunsBadRounds):
    def refuse(self, state: Records, view: Round) -> tuple[Records, Actions]:
        state, actions = super().refuse(state, view)
        return state, evolve(actions, refused=True)


class BlamesTheMaximum(Scheduler):
    def reason(self, config: Config, size: Counter[str], request: Request) -> Reason:
        return Reason.GROUP_MAXIMUM


class OneAboveTheMaximum(Scheduler):
    def maximum(self, group: Group) -> int:
        return group.machines_max + 1


class IdlesBelowTheMinimum(Scheduler):
    def idle_stops(self, group: Group, size: int, spare: int) -> int:
        return super().idle_stops(evolve(group, min_replicas=0), size, spare)


class IgnoresOwnIdleTimeout(Scheduler):
    def is_idle(self, config: Config, group: Group, worker: Worker) -> bool:
        return worker.idle_ms > config.idle_timeout_ms


class StopsNeededNodes(Scheduler):
    def needed(self, bins: list[Bin]) -> set[str]:
        return set()


class OverFills(Scheduler):
    def room(self, free: Map[str, int], request: Request) -> int:
        fitting = super().room(free, request)
        return min(request.count, fitting + 1) if fitting else 0


FAULTS = (
    _fault(
        "one-node-cold-start",
        "Scales the throttle by the nodes already running, so a cold start launches one, as in "
        "Ray 2.46 to 2.48.",
        OneNodeColdStart,
        "cold-start-not-throttled",
        "matches-reference",
    ),
    _fault("unthrottled", "Requests all that is queued at once.", Unthrottled, "throttle-kept"),
    _fault(
        "stops-requested-instances",
        "Asks an instance that has no machine yet to stop its node.",
        StopsRequestedInstances,
        "legal-transitions",
    ),
    _fault(
        "trips-over-removed-group",
        "Aborts every round in which a machine belongs to no group.",
        TripsOverRemovedGroup,
        "rounds-complete",
    ),
    _fault(
        "rounds-replicas-down",
        "Rounds down to whole replicas, so a replica larger than the throttle never launches.",
        RoundsReplicasDown,
        "demand-is-met",
    ),
    _fault("never-times-out", "Waits for ever in any status.", NeverTimesOut, "no-stuck-instance"),
    _fault(
        "keeps-dead-machines",
        "Never deletes a machine whose node has stopped.",
        KeepsDeadMachines,
        "no-leaked-machine",
    ),
    _fault(
        "forgets-replicas",
        "Deletes machines without lowering the replicas, so the cloud brings them back.",
        ForgetsReplicas,
        "settles",
    ),
    _fault(
        "deletes-unlisted-nodes",
        "Deletes a running node that one listing has left out.",
        DeletesUnlistedNodes,
        "no-busy-node-stopped",
    ),
    _fault(
        "overlooks-booting-machines",
        "Launches again for demand whose machines are still booting.",
        OverlooksBootingMachines,
        "no-over-provisioning",
    ),
    _fault(
        "repacks-every-node",
        "Looks at every request on every node again after each choice, as in Ray 2.46 to 2.54.",
        RepacksEveryNode,
        "cost-is-linear",
        "rounds-keep-pace",
    ),
    _fault(
        "one-above-the-maximum",
        "Trims a group only to one more than its maximum.",
        OneAboveTheMaximum,
        "limits-kept",
    ),
    _fault(
        "idles-below-the-minimum",
        "Stops idle nodes without regard to the minimum.",
        IdlesBelowTheMinimum,
        "minimum-kept",
    ),
    _fault(
        "ignores-own-idle-timeout",
        "Gives every group the cluster's idle timeout.",
        IgnoresOwnIdleTimeout,
        "idle-timeout-kept",
    ),
    _fault(
        "stops-needed-nodes",
        "Stops idle nodes although the plan has put demand on them.",
        StopsNeededNodes,
        "no-needed-node-stopped",
    ),
    _fault("over-fills", "Packs one request too many on a node.", OverFills, "sound-packing"),
    _fault(
        "blames-the-maximum",
        "Puts all work that has no room down to its groups' maximums.",
        BlamesTheMaximum,
        "reasons-are-true",
    ),
    _fault("runs-bad-rounds", "Does not check its input.", RunsBadRounds, "bad-input-refused"),
    _fault(
        "refuses-too-late",
        "Checks its input only after it has acted on it.",
        RefusesTooLate,
        "bad-input-refused",
    ),
)
