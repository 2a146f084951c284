"""Planted bugs of `reconciler`, and correct variants that choose otherwise than the model."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from attrs import evolve

from schedref.conformance.planting import FaultBook
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.demand import Gang, Plan, Request, Worker
from schedref.model.reconciler.lifecycle import Status
from schedref.model.reconciler.machine import Staged
from schedref.model.reconciler.messages import (
    HEAD_GROUP,
    Actions,
    Config,
    Group,
    Health,
    Reason,
    Round,
    Scale,
    Transition,
)
from schedref.model.reconciler.records import InstanceTable, Record, Records
from schedref.model.reconciler.scheduler import Bin, Scheduler, SortKey
from schedref.model.values import Map


def with_part(part: type[Autoscaler] | type[Scheduler]) -> Callable[[], Staged]:
    if issubclass(part, Autoscaler):
        return partial(Staged, part)
    return partial(Staged, type(part.__name__, (Autoscaler,), {"scheduler": part()}))


BOOK = FaultBook("reconciler", with_part)


@BOOK.plant("one-node-cold-start", "cold-start-not-throttled", "matches-reference")
class OneNodeColdStart(Autoscaler):
    """Scales the throttle by the nodes already running, so a cold start launches one, as in Ray
    2.46 to 2.48."""

    def throttle(self, **counts: int) -> int:
        allowed = super().throttle(**counts)
        return allowed if counts["running"] else min(allowed, 1)


@BOOK.plant("unthrottled", "throttle-kept")
class Unthrottled(Autoscaler):
    """Requests all that is queued at once."""

    def throttle(self, **counts: int) -> int:
        return counts["queued"]


@BOOK.plant("stops-requested-instances", "legal-transitions")
class StopsRequestedInstances(Autoscaler):
    """Asks an instance that has no machine yet to stop its node."""

    def withdraw(self, table: InstanceTable, record: Record) -> None:
        if record.status is Status.REQUESTED:
            table.move(record, Status.RAY_STOP_REQUESTED, Status.TERMINATED)
        else:
            super().withdraw(table, record)


@BOOK.plant("trips-over-removed-group", "rounds-complete")
class TripsOverRemovedGroup(Autoscaler):
    """Aborts every round in which a machine belongs to no group."""

    def step(self, state: Records, command: Round) -> tuple[Records, Actions]:
        for machine in command.listing:
            if not command.config.group(machine.group):
                return state, Actions(error=f"KeyError: {machine.group!r}")
        return super().step(state, command)


@BOOK.plant("rounds-replicas-down", "demand-is-met")
class RoundsReplicasDown(Autoscaler):
    """Rounds down to whole replicas, so a replica larger than the throttle never launches."""

    def whole_replicas(self, group: Group, machines: int) -> int:
        return machines


@BOOK.plant("never-times-out", "no-stuck-instance")
class NeverTimesOut(Autoscaler):
    """Waits for ever in any status."""

    def time_out(self, table: InstanceTable) -> None:
        pass


@BOOK.plant("keeps-dead-machines", "no-leaked-machine")
class KeepsDeadMachines(Autoscaler):
    """Never deletes a machine whose node has stopped."""

    def clean_up(self, table: InstanceTable) -> None:
        for record in table.having(Status.ALLOCATION_TIMEOUT, Status.TERMINATION_FAILED):
            table.move(record, Status.TERMINATING)


@BOOK.plant("forgets-replicas", "settles")
class ForgetsReplicas(Autoscaler):
    """Deletes machines without lowering the replicas, so the cloud brings them back."""

    def tell_cloud(self, table: InstanceTable) -> tuple[Scale, ...]:
        asked = {scale.group: scale.replicas for scale in table.view.scales}
        scales = super().tell_cloud(table)
        return tuple(evolve(one, replicas=max(one.replicas, asked[one.group])) for one in scales)


@BOOK.plant("deletes-unlisted-nodes", "no-busy-node-stopped")
class DeletesUnlistedNodes(Autoscaler):
    """Deletes a running node that one listing has left out."""

    def follow_cluster(self, table: InstanceTable) -> None:
        listed = {machine.name for machine in table.view.listing}
        for record in table.having(Status.RAY_RUNNING):
            if record.machine not in listed:
                table.move(record, Status.TERMINATING)
        super().follow_cluster(table)


@BOOK.plant("deletes-missing-nodes", "no-busy-node-stopped")
class DeletesMissingNodes(Autoscaler):
    """Takes a running node that one round has left out for dead."""

    def follow_cluster(self, table: InstanceTable) -> None:
        super().follow_cluster(table)
        for record in table.having(Status.RAY_RUNNING):
            if record.machine not in table.nodes:
                table.move(record, Status.RAY_STOPPED)


@BOOK.plant("overlooks-booting-machines", "no-over-provisioning")
class OverlooksBootingMachines(Autoscaler):
    """Launches again for demand whose machines are still booting."""

    def workers(self, table: InstanceTable) -> list[Worker]:
        booting = {str(record.number) for record in table.having(Status.ALLOCATED)}
        return [worker for worker in super().workers(table) if worker.name not in booting]


@BOOK.plant("repacks-every-node", "cost-is-linear", "rounds-keep-pace")
class RepacksEveryNode(Autoscaler):
    """Looks at every request on every node again after each choice, as in Ray 2.46 to 2.54."""

    def looks(self, view: Round) -> int:
        requests = sum(work.count for work in (*view.waiting, *view.held))
        return len(view.listing) ** 2 * requests


@BOOK.plant("one-above-the-maximum", "limits-kept")
class OneAboveTheMaximum(Scheduler):
    """Trims a group only to one more than its maximum."""

    def maximum(self, group: Group) -> int:
        return group.machines_max + 1


@BOOK.plant("idles-below-the-minimum", "minimum-kept")
class IdlesBelowTheMinimum(Scheduler):
    """Stops idle nodes without regard to the minimum."""

    def idle_stops(self, group: Group, size: int, spare: int) -> int:
        return super().idle_stops(evolve(group, min_replicas=0), size, spare)


@BOOK.plant("ignores-own-idle-timeout", "idle-timeout-kept")
class IgnoresOwnIdleTimeout(Scheduler):
    """Gives every group the cluster's idle timeout."""

    def is_idle(self, config: Config, group: Group, worker: Worker) -> bool:
        return worker.idle_ms > config.idle_timeout_ms


@BOOK.plant("stops-needed-nodes", "no-needed-node-stopped")
class StopsNeededNodes(Scheduler):
    """Stops idle nodes although the plan has put demand on them."""

    def needed(self, bins: list[Bin]) -> set[str]:
        return set()


@BOOK.plant("stops-single-hosts", "no-busy-node-stopped")
class StopsSingleHosts(Scheduler):
    """Stops the idle hosts of a replica that is in use, as Ray does."""

    def idle_victims(self, group: Group, size: int, spare: list[Worker]) -> list[Worker]:
        return spare[: max(0, size - self.minimum(group))]


@BOOK.plant("over-fills", "sound-packing")
class OverFills(Scheduler):
    """Packs one request too many on a node."""

    def room(self, free: Map[str, int], request: Request) -> int:
        fitting = super().room(free, request)
        return min(request.count, fitting + 1) if fitting else 0


@BOOK.plant("blames-the-maximum", "reasons-are-true")
class BlamesTheMaximum(Scheduler):
    """Puts all work that has no room down to its groups' maximums."""

    def reason(self, config: Config, size: Counter[str], request: Request) -> Reason:
        return Reason.GROUP_MAXIMUM


@BOOK.plant("runs-bad-rounds", "bad-input-refused")
class RunsBadRounds(Autoscaler):
    """Does not check its input."""

    def refuse(self, state: Records, view: Round) -> tuple[Records, Actions]:
        return self.step(state, evolve(view, flaw=None))


@BOOK.plant("refuses-too-late", "bad-input-refused")
class RefusesTooLate(RunsBadRounds):
    """Checks its input only after it has acted on it."""

    def refuse(self, state: Records, view: Round) -> tuple[Records, Actions]:
        state, actions = super().refuse(state, view)
        return state, evolve(actions, refused=True)


@BOOK.plant("drops-capped-requests", "launch-is-prompt")
class DropsCappedRequests(Autoscaler):
    """Waits for a request that a group's maximum cut off, as in Ray 2.46 to 2.59."""

    def headroom(self, table: InstanceTable, group: Group) -> int:
        return group.machines_max

    def replicas(self, table: InstanceTable, group: Group) -> int:
        asked = next(one.replicas for one in table.view.scales if one.group == group.name)
        moves = [one for one in table.transitions if one.group == group.name]
        first = {one.number for one in table.having(Status.REQUESTED) if one.requests == 1}
        is_news = any(one.instance in first for one in moves)
        if any(one.new is Status.TERMINATING for one in moves):
            return max(group.min_replicas, asked - 1)
        return super().replicas(table, group) if is_news else asked


@BOOK.plant("insists-on-the-best-group", "fails-over")
class InsistsOnTheBestGroup(Autoscaler):
    """Asks for the group that suits the work best, however often its launches fail."""

    def blame(self, table: InstanceTable, record: Record) -> None:
        pass


@BOOK.plant("deletes-the-old-head", "records-settle")
class DeletesTheOldHead(Autoscaler):
    """Tries for ever to delete a head that restarted in place, as in Ray 2.46 to 2.56."""

    def clean_up(self, table: InstanceTable) -> None:
        super().clean_up(table)
        if table.view.head_restarts:
            failed, again = Status.TERMINATION_FAILED, Status.TERMINATING
            table.transitions.append(Transition(10**9, HEAD_GROUP, again, failed))


@BOOK.plant("counts-drained-nodes", "minimum-kept")
class CountsDrainedNodes(Autoscaler):
    """Counts a node towards the minimum until its drain shows, as Ray does."""

    def workers(self, table: InstanceTable) -> list[Worker]:
        workers = super().workers(table)
        for record in table.having(Status.RAY_STOP_REQUESTED):
            if group := table.view.config.group(record.group):
                workers.append(Worker.pending(str(record.number), group))
        return workers


@BOOK.plant("follows-former-nodes", "no-busy-node-stopped")
class FollowsFormerNodes(Autoscaler):
    """Takes the dead node of a machine that restarted in place for its present one."""

    def follow_cluster(self, table: InstanceTable) -> None:
        table.nodes |= {one.machine: one for one in table.view.nodes if one.health is Health.DEAD}
        super().follow_cluster(table)


@BOOK.plant("reads-one-shape-of-a-gang", "demand-is-met")
class ReadsOneShapeOfAGang(Scheduler):
    """Plans only for the first shape of a gang's bundles."""

    def bundles(self, gang: Gang) -> tuple[Request, ...]:
        return super().bundles(evolve(gang, bundles=gang.bundles[:1]))


@BOOK.variant("first-fit")
class FirstFit(Scheduler):
    """Takes the first node that fits, with no scoring."""

    def score(self, config: Config, one: Bin) -> SortKey:
        return ()


@BOOK.variant("smallest-first")
class SmallestFirst(Scheduler):
    """Packs small requests first, and trims the busiest nodes first."""

    def request_order(self, request: Request) -> SortKey:
        return (-sum(request.resources.values()),)

    def victim_order(self, worker: Worker) -> SortKey:
        return worker.joined, worker.idle_ms


@BOOK.variant("one-stop-at-a-time")
class OneStopAtATime(Scheduler):
    """Stops one idle replica of a group in a round."""

    def idle_stops(self, group: Group, size: int, spare: int) -> int:
        return min(super().idle_stops(group, size, spare), group.hosts)


@BOOK.variant("deletes-without-draining")
class DeletesWithoutDraining(Autoscaler):
    """Has the cloud delete a node at once, with no drain."""

    def stop(self, table: InstanceTable, plan: Plan) -> None:
        for record in table.having(Status.RAY_RUNNING):
            if str(record.number) in plan.stop:
                table.move(record, Status.TERMINATING)
        super().stop(table, plan)
