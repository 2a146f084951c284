"""The reference autoscaler. A round catches up with the world, plans, and then tells the cloud.

The cloud is always told the whole of what is wanted, never a difference, so a call that is lost or
repeated does no harm. Queued instances are planned afresh in every round.
"""

from collections import Counter
from functools import lru_cache

from schedref.model.immutable import evolve
from schedref.model.machine import Machine
from schedref.model.reconciler import lifecycle
from schedref.model.reconciler import messages as say
from schedref.model.reconciler.calls import EFFECTIVE
from schedref.model.reconciler.demand import Cause, Demand, Plan, Worker
from schedref.model.reconciler.lifecycle import AFTER_TIMEOUT, RETRIES_MAX, TIMEOUTS_MS, Status
from schedref.model.reconciler.messages import Actions, Call, Config, Ending, Group, Health, Round
from schedref.model.reconciler.records import InstanceTable, Record, Records
from schedref.model.reconciler.scheduler import Scheduler

STAYING = (Status.REQUESTED, Status.ALLOCATED, Status.RAY_RUNNING)
COMING = (Status.QUEUED, Status.REQUESTED, Status.ALLOCATED)
LEAVING = (Status.RAY_STOP_REQUESTED, Status.RAY_STOPPING, Status.RAY_STOPPED)
TO_DELETE = (Status.RAY_STOPPED, Status.ALLOCATION_TIMEOUT, Status.TERMINATION_FAILED)
STATUS_OF = {
    Health.ALIVE: Status.RAY_RUNNING,
    Health.DRAINING: Status.RAY_STOPPING,
    Health.DEAD: Status.RAY_STOPPED,
}
AFTER_FAILED_CALL = {
    Status.REQUESTED: Status.ALLOCATION_FAILED,
    Status.TERMINATING: Status.TERMINATION_FAILED,
}
# A group whose launch has failed is passed over for at least this long.
FAILING_MS = 600_000
CUT_SHORT = "a call that failed"
# The model has no clock, so it counts what it looks at, and charges this much for each thing.
LOOK_US = 20


@lru_cache(maxsize=512)
def _plan(rules: Scheduler, config: Config, workers: tuple[Worker, ...], demand: Demand) -> Plan:
    """Planning is most of a round's cost, and one round is often just like the last."""
    return rules.plan(config, workers, demand)


class Autoscaler(Machine[Config, Records, Round, Actions]):
    """Its rules are small methods, so that a fault or a variant can replace just one."""

    scheduler = Scheduler()

    def start(self, config: Config) -> Records:
        return Records()

    def step(self, state: Records, command: Round) -> tuple[Records, Actions]:
        if command.flaw:
            return self.refuse(state, command)
        table = InstanceTable(state, command)
        if table.calls.make(Call.CLUSTER) is not Ending.SUCCEEDS:
            return state, Actions(error=CUT_SHORT)
        self.read_listing(table)
        self.follow_cloud(table)
        self.follow_cluster(table)
        self.time_out(table)
        self.clean_up(table)
        self.delete_whole_replicas(table)
        plan = self.plan(table)
        self.stop(table, plan)
        self.queue(table, plan)
        self.request(table)
        self.forgive(table)
        scales = self.tell_cloud(table)
        if table.calls.is_interrupted:
            return table.close(), Actions(scales, tuple(table.drains), error=CUT_SHORT)
        return table.close(), Actions(
            scales,
            tuple(table.drains),
            tuple(table.transitions),
            plan.unplaceable,
            cpu_us=LOOK_US * self.looks(command) if command.timed else None,
            shortages=plan.shortages,
        )

    def refuse(self, state: Records, view: Round) -> tuple[Records, Actions]:
        return state, Actions(refused=True)

    def looks(self, view: Round) -> int:
        return len(view.listing) + len(view.waiting) + len(view.held)

    # Catching up

    def read_listing(self, table: InstanceTable) -> None:
        """Where that fails, the last listing stands."""
        if table.calls.make(Call.LISTING) is Ending.SUCCEEDS:
            named = {name for scale in table.view.scales for name in scale.delete}
            table.listing = table.view.listing
            table.named = frozenset(one.name for one in table.listing if one.name in named)
        else:
            table.view = evolve(table.view, listing=table.listing)

    def machines(self, view: Round) -> dict[str, str]:
        """The group of each machine. A live node proves that its machine exists, listed or not."""
        groups = {machine.name: machine.group for machine in view.listing}
        groups |= {one.machine: one.group for one in view.nodes if one.health is Health.ALIVE}
        return {name: group for name, group in groups.items() if view.config.group(group)}

    def follow_cloud(self, table: InstanceTable) -> None:
        machines = self.machines(table.view)
        for record in table.having():
            if record.machine is None:
                if not table.view.config.group(record.group):
                    self.withdraw(table, record)
            elif record.machine not in machines or self.is_reprieved(table, record):
                table.move(record, Status.TERMINATED)
        owned = {record.machine for record in table.having()}
        for name, group in machines.items():
            if name in owned:
                continue
            if name in table.named:
                table.open(group, Status.TERMINATING, name)
            elif requested := table.having(Status.REQUESTED, group=group):
                table.move(requested[0], Status.ALLOCATED, machine=name)
            else:
                table.open(group, Status.ALLOCATED, name)

    def is_reprieved(self, table: InstanceTable, record: Record) -> bool:
        """A node that restarted, or joined while its deletion failed, may be busy: adopt it."""
        node = table.nodes.get(record.machine or "")
        is_alive = node is not None and node.health is Health.ALIVE
        return record.status in (Status.RAY_STOPPING, Status.TERMINATION_FAILED) and is_alive

    def follow_cluster(self, table: InstanceTable) -> None:
        for record in table.having():
            if node := table.nodes.get(record.machine or ""):
                status = STATUS_OF[node.health]
                awaits_drain = record.status in LEAVING and status is Status.RAY_RUNNING
                if status in lifecycle.TRANSITIONS[record.status] and not awaits_drain:
                    table.move(record, status)

    def time_out(self, table: InstanceTable) -> None:
        for record in table.having(*TIMEOUTS_MS):
            if table.view.now_ms - record.since_ms > TIMEOUTS_MS[record.status]:
                self.blame(table, record)
                gives_up = record.status is Status.REQUESTED and record.requests > RETRIES_MAX
                after = Status.ALLOCATION_FAILED if gives_up else AFTER_TIMEOUT[record.status]
                table.move(record, after)
        timed_out = Counter(
            one.group
            for one in table.transitions
            if one.old is Status.REQUESTED and one.new is not Status.ALLOCATED
        )
        for name, requests in timed_out.items():
            if name in table.failed_ms and table.view.config.group(name):
                size = len(table.having(*STAYING, group=name)) + requests
                table.ordered = table.ordered.set(name, max(size, table.ordered.get(name, 0)))

    def blame(self, table: InstanceTable, record: Record) -> None:
        """A failed launch counts against its group, if there is another to turn to."""
        if record.status in COMING and len(table.view.config.groups) > 1:
            table.failed_ms = table.failed_ms.set(record.group, table.view.now_ms)

    def forgive(self, table: InstanceTable) -> None:
        """It waits for the launches of other groups, or two that fail would take turns for ever."""
        for name, failed_ms in table.failed_ms.items():
            awaited = (one.group for one in table.having(*COMING))
            is_open = any(one == name or one not in table.failed_ms for one in awaited)
            if not is_open and table.view.now_ms - failed_ms > FAILING_MS:
                table.failed_ms = table.failed_ms.without(name)

    def clean_up(self, table: InstanceTable) -> None:
        for record in table.having(*TO_DELETE):
            table.move(record, Status.TERMINATING)

    def delete_whole_replicas(self, table: InstanceTable) -> None:
        """The cloud deletes a replica with any of its hosts."""
        if not (replicas := table.replicas()):
            return
        doomed = {replicas.get(one.machine) for one in table.having(Status.TERMINATING)} - {None}
        for record in table.having(*STAYING, *LEAVING):
            if replicas.get(record.machine) in doomed:
                back = (Status.RAY_RUNNING,) if record.status is Status.RAY_STOP_REQUESTED else ()
                table.move(record, *back, Status.TERMINATING)

    # Planning

    def plan(self, table: InstanceTable) -> Plan:
        """Failing groups come last, unless that leaves held capacity or more gangs without room."""
        view, workers = table.view, tuple(self.workers(table))
        demand = Demand.of(view.waiting, view.held)
        usual = _plan(self.scheduler, view.config, workers, demand)
        if not table.failed_ms:
            return usual
        demand = evolve(demand, failing=frozenset(table.failed_ms))
        plans = _plan(self.scheduler, view.config, workers, demand), usual
        return min(plans, key=lambda one: (bool(one.unplaced.held), len(one.unplaced.gangs)))

    def workers(self, table: InstanceTable) -> list[Worker]:
        workers, replicas = [], table.replicas()
        for record in table.having(*STAYING):
            node = table.nodes.get(record.machine or "")
            group = table.view.config.group(record.group)
            if node and record.status is Status.RAY_RUNNING:
                workers.append(Worker.running(str(record.number), node))
            elif group and record.status is Status.RAY_RUNNING:
                workers.append(Worker.missing(str(record.number), group))
            elif group:
                workers.append(Worker.pending(str(record.number), group))
            if replica := replicas.get(record.machine):
                workers[-1] = evolve(workers[-1], replica=replica)
        # The nodes of a removed group still take work.
        for node in table.view.nodes:
            if node.health is Health.ALIVE and not table.view.config.group(node.group):
                workers.append(Worker.running(node.machine, node))
        return workers

    def stop(self, table: InstanceTable, plan: Plan) -> None:
        for record in table.having(*STAYING) if plan.stop else ():
            if (cause := plan.stop.get(str(record.number))) is None:
                continue
            if record.machine is None:
                self.withdraw(table, record)
            elif record.status is Status.ALLOCATED:
                table.move(record, Status.TERMINATING)
            else:
                if (ending := table.calls.make(Call.DRAIN)) in EFFECTIVE:
                    table.drains.append(say.Drain(record.machine, forced=cause is not Cause.IDLE))
                is_accepted = ending is Ending.SUCCEEDS and not table.view.drains_refused
                refusal = () if is_accepted else (Status.RAY_RUNNING,)
                table.move(record, Status.RAY_STOP_REQUESTED, *refusal)

    def withdraw(self, table: InstanceTable, record: Record) -> None:
        """Ends an instance that has no machine yet."""
        back = (Status.QUEUED,) if record.status is Status.REQUESTED else ()
        table.move(record, *back, Status.TERMINATED)

    def queue(self, table: InstanceTable, plan: Plan) -> None:
        for group in table.view.config.groups:
            queued = table.having(Status.QUEUED, group=group.name)
            wanted = plan.launch.get(group.name, 0)
            for record in queued[wanted:]:
                self.withdraw(table, record)
            for _ in range(wanted - len(queued)):
                table.open(group.name, Status.QUEUED)

    # Launching

    def request(self, table: InstanceTable) -> None:
        """The group that has waited longest goes first."""
        config = table.view.config
        queued = sorted(table.having(Status.QUEUED), key=lambda record: record.since_ms)
        for group in filter(None, map(config.group, dict.fromkeys(one.group for one in queued))):
            own = [record for record in queued if record.group == group.name]
            allowed = self.throttle(
                queued=len(own),
                running=len(table.having(Status.RAY_RUNNING, group=group.name)),
                in_flight=len(table.having(Status.REQUESTED)),
                speed_percent=config.speed_percent,
                concurrent_launches=config.concurrent_launches,
            )
            if allowed:
                staying = len(table.having(*STAYING, group=group.name))
                allowed = self.whole_replicas(group, staying + allowed) - staying
            for record in own[: max(0, min(allowed, self.headroom(table, group)))]:
                table.move(record, Status.REQUESTED)

    def throttle(self, **counts: int) -> int:
        return lifecycle.launches_allowed(**counts)

    def whole_replicas(self, group: Group, machines: int) -> int:
        """Rounds up, even past the throttle: part of a replica cannot be had."""
        return machines + -machines % group.hosts

    def headroom(self, table: InstanceTable, group: Group) -> int:
        """The cloud counts a machine that is leaving, and a plan cannot foresee a refused stop."""
        config = table.view.config
        room = group.machines_max - len(table.having(*STAYING, *LEAVING, group=group.name))
        if config.max_workers is None:
            return room
        # A node that is still alive a round after its drain may have restarted in place.
        moved = {transition.instance for transition in table.transitions}
        unsure = [one for one in table.having(Status.RAY_STOP_REQUESTED) if one.number not in moved]
        size = Counter(record.group for record in (*table.having(*STAYING), *unsure))
        others = sum(
            max(size[other.name], other.machines_min, table.ordered.get(other.name, 0))
            for other in config.groups
            if other is not group
        )
        return min(room, config.max_workers - others - size[group.name])

    def replicas(self, table: InstanceTable, group: Group) -> int:
        staying = self.whole_replicas(group, len(table.having(*STAYING, group=group.name)))
        replicas = (staying + len(table.having(*LEAVING, group=group.name))) // group.hosts
        return min(max(replicas, group.min_replicas), group.max_replicas)

    def tell_cloud(self, table: InstanceTable) -> tuple[say.Scale, ...]:
        scales = []
        for group in table.view.config.groups:
            doomed = table.having(Status.TERMINATING, group=group.name)
            names = tuple(record.machine for record in doomed if record.machine)
            scale = say.Scale(group.name, self.replicas(table, group), names)
            has_failed = table.view.cloud_fails or table.calls.is_interrupted
            if scale not in table.view.scales:
                ending = Ending.SUCCEEDS if table.view.cloud_fails else table.calls.make(Call.SCALE)
                has_failed |= ending is not Ending.SUCCEEDS
                scales += [scale] if ending in EFFECTIVE else []
            if has_failed:
                self.fail_news(table, group)
            elif group.name in table.ordered:
                table.ordered = table.ordered.without(group.name)
        return tuple(scales)

    def fail_news(self, table: InstanceTable, group: Group) -> None:
        """The requests and deletions of this round may not have reached the cloud."""
        changed = {transition.instance for transition in table.transitions}
        for record in table.having(*AFTER_FAILED_CALL, group=group.name):
            if record.number in changed:
                self.blame(table, record)
                table.move(record, AFTER_FAILED_CALL[record.status])
