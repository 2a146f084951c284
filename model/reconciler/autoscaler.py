"""The reference autoscaler. A round catches up with the world, plans, and then tells the cloud.

The cloud is always told the whole of what is wanted, never a difference, so a call that is lost or
repeated does no harm. Queued instances are planned afresh in every round.
"""

from collections import Counter
from functools import lru_cache

from schedref.model.immutable import evolve
from schedref.model.machine import Machine
from schedref.model.reconciler import lifecycle
from schedref.model.reconciler.calls import EFFECTIVE
from schedref.model.reconciler.demand import Cause, Demand, Plan, Worker
from schedref.model.reconciler.lifecycle import AFTER_TIMEOUT, RETRIES_MAX, TIMEOUTS_MS, Status
from schedref.model.reconciler.messages import (
    Actions,
    Call,
    Config,
    Drain,
    Ending,
    Group,
    Health,
    Round,
    Scale,
)
from schedref.model.reconciler.records import Book, Record, Records
from schedref.model.reconciler.scheduler import Scheduler

STAYING = (Status.REQUESTED, Status.ALLOCATED, Status.RAY_RUNNING)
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
        book = Book(state, command)
        if book.calls.make(Call.CLUSTER) is not Ending.SUCCEEDS:
            return state, Actions(error=CUT_SHORT)
        self.read_listing(book)
        self.follow_cloud(book)
        self.follow_cluster(book)
        self.time_out(book)
        self.clean_up(book)
        self.delete_whole_replicas(book)
        demand = Demand.of(command.waiting, command.held)
        # The unknowns of a proof cannot be keys of a cache.
        planner = _plan if isinstance(command.now_ms, int) else _plan.__wrapped__
        plan = planner(self.scheduler, command.config, tuple(self.workers(book)), demand)
        self.stop(book, plan)
        self.queue(book, plan)
        self.request(book)
        scales = self.tell_cloud(book)
        if book.calls.is_interrupted:
            return book.close(), Actions(scales, tuple(book.drains), error=CUT_SHORT)
        return book.close(), Actions(
            scales,
            tuple(book.drains),
            tuple(book.transitions),
            plan.unplaceable,
            cpu_us=LOOK_US * self.looks(command) if command.timed else None,
            shortages=plan.shortages,
        )

    def refuse(self, state: Records, view: Round) -> tuple[Records, Actions]:
        return state, Actions(refused=True)

    def looks(self, view: Round) -> int:
        return len(view.listing) + len(view.waiting) + len(view.held)

    # Catching up

    def read_listing(self, book: Book) -> None:
        """Where that fails, the last listing stands."""
        if book.calls.make(Call.LISTING) is Ending.SUCCEEDS:
            named = {name for scale in book.view.scales for name in scale.delete}
            book.listing = book.view.listing
            book.named = frozenset(one.name for one in book.listing if one.name in named)
        else:
            book.view = evolve(book.view, listing=book.listing)

    def machines(self, view: Round) -> dict[str, str]:
        """The group of each machine. A live node proves that its machine exists, listed or not."""
        groups = {machine.name: machine.group for machine in view.listing}
        groups |= {one.machine: one.group for one in view.nodes if one.health is Health.ALIVE}
        return {name: group for name, group in groups.items() if view.config.group(group)}

    def follow_cloud(self, book: Book) -> None:
        machines = self.machines(book.view)
        for record in book.having():
            if record.machine is None:
                if not book.view.config.group(record.group):
                    self.withdraw(book, record)
            elif record.machine not in machines or self.is_reprieved(book, record):
                book.move(record, Status.TERMINATED)
        owned = {record.machine for record in book.having()}
        for name, group in machines.items():
            if name in owned:
                continue
            if name in book.named:
                book.open(group, Status.TERMINATING, name)
            elif requested := book.having(Status.REQUESTED, group=group):
                book.move(requested[0], Status.ALLOCATED, machine=name)
            else:
                book.open(group, Status.ALLOCATED, name)

    def is_reprieved(self, book: Book, record: Record) -> bool:
        """A node that restarted, or joined while its deletion failed, may be busy: adopt it."""
        node = book.nodes.get(record.machine or "")
        is_alive = node is not None and node.health is Health.ALIVE
        return record.status in (Status.RAY_STOPPING, Status.TERMINATION_FAILED) and is_alive

    def follow_cluster(self, book: Book) -> None:
        for record in book.having():
            if node := book.nodes.get(record.machine or ""):
                status = STATUS_OF[node.health]
                awaits_drain = record.status in LEAVING and status is Status.RAY_RUNNING
                if status in lifecycle.TRANSITIONS[record.status] and not awaits_drain:
                    book.move(record, status)

    def time_out(self, book: Book) -> None:
        for record in book.having(*TIMEOUTS_MS):
            if book.view.now_ms - record.since_ms > TIMEOUTS_MS[record.status]:
                gives_up = record.status is Status.REQUESTED and record.requests > RETRIES_MAX
                after = Status.ALLOCATION_FAILED if gives_up else AFTER_TIMEOUT[record.status]
                book.move(record, after)

    def clean_up(self, book: Book) -> None:
        for record in book.having(*TO_DELETE):
            book.move(record, Status.TERMINATING)

    def delete_whole_replicas(self, book: Book) -> None:
        """The cloud deletes a replica with any of its hosts."""
        if not (replicas := book.replicas()):
            return
        doomed = {replicas.get(one.machine) for one in book.having(Status.TERMINATING)} - {None}
        for record in book.having(*STAYING, *LEAVING):
            if replicas.get(record.machine) in doomed:
                back = (Status.RAY_RUNNING,) if record.status is Status.RAY_STOP_REQUESTED else ()
                book.move(record, *back, Status.TERMINATING)

    # Planning

    def workers(self, book: Book) -> list[Worker]:
        workers, replicas = [], book.replicas()
        for record in book.having(*STAYING):
            node, group = book.nodes.get(record.machine or ""), book.view.config.group(record.group)
            if node and record.status is Status.RAY_RUNNING:
                workers.append(Worker.running(str(record.number), node))
            elif group and record.status is Status.RAY_RUNNING:
                workers.append(Worker.missing(str(record.number), group))
            elif group:
                workers.append(Worker.pending(str(record.number), group))
            if replica := replicas.get(record.machine):
                workers[-1] = evolve(workers[-1], replica=replica)
        # The nodes of a removed group still take work.
        for node in book.view.nodes:
            if node.health is Health.ALIVE and not book.view.config.group(node.group):
                workers.append(Worker.running(node.machine, node))
        return workers

    def stop(self, book: Book, plan: Plan) -> None:
        for record in book.having(*STAYING) if plan.stop else ():
            if (cause := plan.stop.get(str(record.number))) is None:
                continue
            if record.machine is None:
                self.withdraw(book, record)
            elif record.status is Status.ALLOCATED:
                book.move(record, Status.TERMINATING)
            else:
                if (ending := book.calls.make(Call.DRAIN)) in EFFECTIVE:
                    book.drains.append(Drain(record.machine, forced=cause is not Cause.IDLE))
                is_accepted = ending is Ending.SUCCEEDS and not book.view.drains_refused
                refusal = () if is_accepted else (Status.RAY_RUNNING,)
                book.move(record, Status.RAY_STOP_REQUESTED, *refusal)

    def withdraw(self, book: Book, record: Record) -> None:
        """Ends an instance that has no machine yet."""
        back = (Status.QUEUED,) if record.status is Status.REQUESTED else ()
        book.move(record, *back, Status.TERMINATED)

    def queue(self, book: Book, plan: Plan) -> None:
        for group in book.view.config.groups:
            queued = book.having(Status.QUEUED, group=group.name)
            wanted = plan.launch.get(group.name, 0)
            for record in queued[wanted:]:
                self.withdraw(book, record)
            for _ in range(wanted - len(queued)):
                book.open(group.name, Status.QUEUED)

    # Launching

    def request(self, book: Book) -> None:
        """The group that has waited longest goes first."""
        config = book.view.config
        queued = sorted(book.having(Status.QUEUED), key=lambda record: record.since_ms)
        for group in filter(None, map(config.group, dict.fromkeys(one.group for one in queued))):
            own = [record for record in queued if record.group == group.name]
            allowed = self.throttle(
                queued=len(own),
                running=len(book.having(Status.RAY_RUNNING, group=group.name)),
                in_flight=len(book.having(Status.REQUESTED)),
                speed_percent=config.speed_percent,
                concurrent_launches=config.concurrent_launches,
            )
            if allowed:
                staying = len(book.having(*STAYING, group=group.name))
                allowed = self.whole_replicas(group, staying + allowed) - staying
            for record in own[: max(0, min(allowed, self.headroom(book, group)))]:
                book.move(record, Status.REQUESTED)

    def throttle(self, **counts: int) -> int:
        return lifecycle.launches_allowed(**counts)

    def whole_replicas(self, group: Group, machines: int) -> int:
        """Rounds up, even past the throttle: part of a replica cannot be had."""
        return machines + -machines % group.hosts

    def headroom(self, book: Book, group: Group) -> int:
        """The cloud counts a machine that is leaving, and a plan cannot foresee a refused stop."""
        config = book.view.config
        room = group.machines_max - len(book.having(*STAYING, *LEAVING, group=group.name))
        if config.max_workers is None:
            return room
        # A node that is still alive a round after its drain may have restarted in place.
        moved = {transition.instance for transition in book.transitions}
        unsure = [one for one in book.having(Status.RAY_STOP_REQUESTED) if one.number not in moved]
        size = Counter(record.group for record in (*book.having(*STAYING), *unsure))
        others = sum(max(size[g.name], g.machines_min) for g in config.groups if g is not group)
        return min(room, config.max_workers - others - size[group.name])

    def replicas(self, book: Book, group: Group) -> int:
        staying = self.whole_replicas(group, len(book.having(*STAYING, group=group.name)))
        replicas = (staying + len(book.having(*LEAVING, group=group.name))) // group.hosts
        return min(max(replicas, group.min_replicas), group.max_replicas)

    def tell_cloud(self, book: Book) -> tuple[Scale, ...]:
        scales = []
        for group in book.view.config.groups:
            doomed = book.having(Status.TERMINATING, group=group.name)
            names = tuple(record.machine for record in doomed if record.machine)
            scale = Scale(group.name, self.replicas(book, group), names)
            has_failed = book.view.cloud_fails or book.calls.is_interrupted
            if scale not in book.view.scales:
                ending = Ending.SUCCEEDS if book.view.cloud_fails else book.calls.make(Call.SCALE)
                has_failed |= ending is not Ending.SUCCEEDS
                scales += [scale] if ending in EFFECTIVE else []
            if has_failed:
                self.fail_news(book, group)
        return tuple(scales)

    def fail_news(self, book: Book, group: Group) -> None:
        """The requests and deletions of this round may not have reached the cloud."""
        changed = {transition.instance for transition in book.transitions}
        for record in book.having(*AFTER_FAILED_CALL, group=group.name):
            if record.number in changed:
                book.move(record, AFTER_FAILED_CALL[record.status])
