"""Planted bugs of `reconciler`, and correct variants that choose otherwise than the model."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from attrs import evolve

from schedref.conformance.planting import FaultBook
from schedref.model.reconciler import messages as say
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.demand import Gang, Plan, Request, Worker
from schedref.model.reconciler.lifecycle import Status
from schedref.model.reconciler.machine import Staged
from schedref.model.reconciler.messages import HEAD_GROUP, Actions, Config, Group, Reason, Round
from schedref.model.reconciler.records import InstanceTable, Record, Records
from schedref.model.reconciler.scheduler import Bin, Scheduler, SortKey
from schedref.model.values import Map


def _with_part(part: type[Autoscaler] | type[Scheduler]) -> Callable[[], Staged]:
    if issubclass(part, Autoscaler):
        return partial(Staged, part)
    return partial(Staged, type(part.__name__, (Autoscaler,), {"scheduler": part()}))


BOOK = FaultBook("reconciler", _with_part)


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


@BOOK.plant("stops-requested-instances", "legal-transitions", rule=Autoscaler.withdraw)
def _(self: Autoscaler, table: InstanceTable, record: Record) -> None:
    """Asks an instance that has no machine yet to stop its node."""
    if record.status is Status.REQUESTED:
        table.move(record, Status.RAY_STOP_REQUESTED, Status.TERMINATED)
    else:
        Autoscaler.withdraw(self, table, record)


@BOOK.plant("trips-over-removed-group", "rounds-complete", rule=Autoscaler.step)
def _(self: Autoscaler, state: Records, command: Round) -> tuple[Records, Actions]:
    """Aborts every round in which a machine belongs to no group."""
    for machine in command.listing:
        if not command.config.group(machine.group):
            return state, Actions(error=f"KeyError: {machine.group!r}")
    return Autoscaler.step(self, state, command)


@BOOK.plant("rounds-replicas-down", "demand-is-met", rule=Autoscaler.whole_replicas)
def _(self: Autoscaler, group: Group, machines: int) -> int:
    """Rounds down to whole replicas, so a replica larger than the throttle never launches."""
    return machines


@BOOK.plant("never-times-out", "no-stuck-instance", rule=Autoscaler.time_out)
def _(self: Autoscaler, table: InstanceTable) -> None:
    """Waits for ever in any status."""


@BOOK.plant("keeps-dead-machines", "no-leaked-machine", rule=Autoscaler.clean_up)
def _(self: Autoscaler, table: InstanceTable) -> None:
    """Never deletes a machine whose node has stopped."""
    for record in table.having(Status.ALLOCATION_TIMEOUT, Status.TERMINATION_FAILED):
        table.move(record, Status.TERMINATING)


@BOOK.plant("forgets-replicas", "settles", rule=Autoscaler.tell_cloud)
def _(self: Autoscaler, table: InstanceTable) -> tuple[say.Scale, ...]:
    """Deletes machines without lowering the replicas, so the cloud brings them back."""
    asked = {scale.group: scale.replicas for scale in table.view.scales}
    scales = Autoscaler.tell_cloud(self, table)
    return tuple(evolve(one, replicas=max(one.replicas, asked[one.group])) for one in scales)


@BOOK.plant("deletes-unlisted-nodes", "no-busy-node-stopped", rule=Autoscaler.follow_cluster)
def _(self: Autoscaler, table: InstanceTable) -> None:
    """Deletes a running node that one listing has left out."""
    listed = {machine.name for machine in table.view.listing}
    for record in table.having(Status.RAY_RUNNING):
        if record.machine not in listed:
            table.move(record, Status.TERMINATING)
    Autoscaler.follow_cluster(self, table)


@BOOK.plant("deletes-missing-nodes", "no-busy-node-stopped", rule=Autoscaler.follow_cluster)
def _(self: Autoscaler, table: InstanceTable) -> None:
    """Takes a running node that one round has left out for dead."""
    Autoscaler.follow_cluster(self, table)
    for record in table.having(Status.RAY_RUNNING):
        if record.machine not in table.nodes:
            table.move(record, Status.RAY_STOPPED)


@BOOK.plant("overlooks-booting-machines", "no-over-provisioning", rule=Autoscaler.workers)
def _(self: Autoscaler, table: InstanceTable) -> list[Worker]:
    """Launches again for demand whose machines are still booting."""
    booting = {str(record.number) for record in table.having(Status.ALLOCATED)}
    return [worker for worker in Autoscaler.workers(self, table) if worker.name not in booting]


@BOOK.plant("repacks-every-node", "cost-is-linear", "rounds-keep-pace", rule=Autoscaler.looks)
def _(self: Autoscaler, view: Round) -> int:
    """Looks at every request on every node again after each choice, as in Ray 2.46 to 2.54."""
    requests = sum(work.count for work in (*view.waiting, *view.held))
    return len(view.listing) ** 2 * requests


@BOOK.plant("one-above-the-maximum", "limits-kept", rule=Scheduler.maximum)
def _(self: Scheduler, group: Group) -> int:
    """Trims a group only to one more than its maximum."""
    return group.machines_max + 1


@BOOK.plant("idles-below-the-minimum", "minimum-kept", rule=Scheduler.idle_stops)
def _(self: Scheduler, group: Group, size: int, spare: int) -> int:
    """Stops idle nodes without regard to the minimum."""
    return Scheduler.idle_stops(self, evolve(group, min_replicas=0), size, spare)


@BOOK.plant("ignores-own-idle-timeout", "idle-timeout-kept", rule=Scheduler.is_idle)
def _(self: Scheduler, config: Config, group: Group, worker: Worker) -> bool:
    """Gives every group the cluster's idle timeout."""
    return worker.idle_ms > config.idle_timeout_ms


@BOOK.plant("stops-needed-nodes", "no-needed-node-stopped", rule=Scheduler.needed)
def _(self: Scheduler, bins: list[Bin]) -> set[str]:
    """Stops idle nodes although the plan has put demand on them."""
    return set()


@BOOK.plant("stops-single-hosts", "no-busy-node-stopped", rule=Scheduler.idle_victims)
def _(self: Scheduler, group: Group, size: int, spare: list[Worker]) -> list[Worker]:
    """Stops the idle hosts of a replica that is in use, as Ray does."""
    return spare[: max(0, size - self.minimum(group))]


@BOOK.plant("over-fills", "sound-packing", rule=Scheduler.room)
def _(self: Scheduler, free: Map[str, int], request: Request) -> int:
    """Packs one request too many on a node."""
    fitting = Scheduler.room(self, free, request)
    return min(request.count, fitting + 1) if fitting else 0


@BOOK.plant("blames-the-maximum", "reasons-are-true", rule=Scheduler.reason)
def _(self: Scheduler, config: Config, size: Counter[str], request: Request) -> Reason:
    """Puts all work that has no room down to its groups' maximums."""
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


@BOOK.plant("insists-on-the-best-group", "fails-over", rule=Autoscaler.blame)
def _(self: Autoscaler, table: InstanceTable, record: Record) -> None:
    """Asks for the group that suits the work best, however often its launches fail."""


@BOOK.plant("deletes-the-old-head", "records-settle", rule=Autoscaler.clean_up)
def _(self: Autoscaler, table: InstanceTable) -> None:
    """Tries for ever to delete a head that restarted in place, as in Ray 2.46 to 2.56."""
    Autoscaler.clean_up(self, table)
    if table.view.head_restarts:
        failed, again = Status.TERMINATION_FAILED, Status.TERMINATING
        table.transitions.append(say.Transition(10**9, HEAD_GROUP, again, failed))


@BOOK.plant("counts-drained-nodes", "minimum-kept", rule=Autoscaler.workers)
def _(self: Autoscaler, table: InstanceTable) -> list[Worker]:
    """Counts a node towards the minimum until its drain shows, as Ray does."""
    workers = Autoscaler.workers(self, table)
    for record in table.having(Status.RAY_STOP_REQUESTED):
        if group := table.view.config.group(record.group):
            workers.append(Worker.pending(str(record.number), group))
    return workers


@BOOK.plant("follows-former-nodes", "no-busy-node-stopped", rule=Autoscaler.follow_cluster)
def _(self: Autoscaler, table: InstanceTable) -> None:
    """Takes the dead node of a machine that restarted in place for its present one."""
    table.nodes |= {one.machine: one for one in table.view.nodes if one.health is say.Health.DEAD}
    Autoscaler.follow_cluster(self, table)


@BOOK.plant("reads-one-shape-of-a-gang", "demand-is-met", rule=Scheduler.bundles)
def _(self: Scheduler, gang: Gang) -> tuple[Request, ...]:
    """Plans only for the first shape of a gang's bundles."""
    return Scheduler.bundles(self, evolve(gang, bundles=gang.bundles[:1]))


@BOOK.variant("first-fit", rule=Scheduler.score)
def _(self: Scheduler, config: Config, one: Bin) -> SortKey:
    """Takes the first node that fits, with no scoring."""
    return ()


@BOOK.variant("smallest-first")
class SmallestFirst(Scheduler):
    """Packs small requests first, and trims the busiest nodes first."""

    def request_order(self, request: Request) -> SortKey:
        return (-sum(request.resources.values()),)

    def victim_order(self, worker: Worker) -> SortKey:
        return worker.joined, worker.idle_ms


@BOOK.variant("one-stop-at-a-time", rule=Scheduler.idle_stops)
def _(self: Scheduler, group: Group, size: int, spare: int) -> int:
    """Stops one idle replica of a group in a round."""
    return min(Scheduler.idle_stops(self, group, size, spare), group.hosts)


@BOOK.variant("deletes-without-draining", rule=Autoscaler.stop)
def _(self: Autoscaler, table: InstanceTable, plan: Plan) -> None:
    """Has the cloud delete a node at once, with no drain."""
    for record in table.having(Status.RAY_RUNNING):
        if str(record.number) in plan.stop:
            table.move(record, Status.TERMINATING)
    Autoscaler.stop(self, table, plan)
