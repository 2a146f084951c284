"""A round: catch up with the cloud and the cluster, plan, and tell the cloud."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import TypeVar

from attrs import evolve, frozen

from schedref.engine._inputs import UNIT, Clock, all_of, callback, non_negative, units, whole_number
from schedref.engine.reconciler._instances import Instance, Instances, Status, Transition
from schedref.engine.reconciler._provider import Machine, Provider
from schedref.engine.scheduler import Cause, Demand, DemandScheduler, Gang, NodeType, Plan, Worker

_Answer = TypeVar("_Answer")
# The replicas of a node type, and its machines to delete.
_Wish = tuple[int, tuple[str, ...]]

_STAYING: tuple[Status, ...] = ("REQUESTED", "ALLOCATED", "RAY_RUNNING")
_COMING: tuple[Status, ...] = ("QUEUED", "REQUESTED", "ALLOCATED")
_LEAVING: tuple[Status, ...] = ("RAY_STOP_REQUESTED", "RAY_STOPPING")
_REPRIEVABLE: tuple[Status, ...] = ("RAY_STOPPING", "TERMINATION_FAILED")
_ATTEMPTS_MAX = 4
# The least time for which a type is passed over after a failed launch.
_PASSED_OVER_S = 600
# Clock readings are floats, so a timeout may seem to end a hair early.
_TOLERANCE_S = 1e-6


@frozen
class RoundReport:
    """What one round did. `errors` has the provider's exceptions and its bad listing entries."""

    transitions: tuple[Transition, ...]
    plan: Plan
    errors: tuple[Exception, ...]


class Reconciler:
    """Launches and stops machines to fit the demand, round by round. Threads may not share it."""

    def __init__(
        self,
        provider: Provider,
        scheduler: DemandScheduler,
        *,
        upscaling_speed: float = 1000,
        concurrent_launches: int = 10,
        request_timeout_s: float = 600,
        boot_timeout_s: float = 3600,
        stop_timeout_s: float = 300,
        missing_timeout_s: float = 300,
        clock: Clock = time.monotonic,
    ) -> None:
        for method in ("machines", "scale", "drain"):
            if not callable(getattr(provider, method, None)):
                raise TypeError(f"the provider needs a method {method}(), but is {provider!r}")
            callback(getattr(provider, method), f"the provider's {method}")
        self._provider, self._clock = provider, callback(clock, "clock")
        self._speed = units(upscaling_speed, "upscaling_speed")
        self._concurrent = whole_number(concurrent_launches, "concurrent_launches", minimum=1)
        stop_s = non_negative(stop_timeout_s, "stop_timeout_s")
        self._missing_s = non_negative(missing_timeout_s, "missing_timeout_s")
        self._timeouts: dict[Status, tuple[float, Status]] = {
            "REQUESTED": (non_negative(request_timeout_s, "request_timeout_s"), "QUEUED"),
            "ALLOCATED": (non_negative(boot_timeout_s, "boot_timeout_s"), "ALLOCATION_TIMEOUT"),
            "RAY_STOP_REQUESTED": (stop_s, "RAY_RUNNING"),
            "TERMINATING": (stop_s, "TERMINATION_FAILED"),
        }
        self._instances = Instances()
        self._listing: dict[str, Machine] = {}
        self._errors: list[Exception] = []
        self._interruption: BaseException | None = None
        self._unconfirmed: Counter[str] = Counter()
        # When each type that is passed over last failed to launch.
        self._failed_at: dict[str, float] = {}
        # After a request has timed out, the cloud works towards this many until it is told anew.
        self._on_order: Counter[str] = Counter()
        self._is_in_round = False
        self._types: Mapping[str, NodeType] = {}
        # Removed types whose open requests the cloud has yet to drop, with the tries made so far.
        self._withdrawals: dict[str, tuple[_Wish, int]] = {}
        self.configure(scheduler)

    def configure(self, scheduler: DemandScheduler) -> None:
        """Takes new node types and limits. The machines of a type that has gone are left alone.

        Called by the provider, it takes effect once the round has ended.
        """
        if not isinstance(scheduler, DemandScheduler):
            raise TypeError(f"scheduler must be a DemandScheduler, not {scheduler!r}")
        self._next_scheduler = scheduler
        if self._is_in_round:
            return
        for name, node_type in self._types.items():
            if name not in scheduler._types and self._instances.count(name, "REQUESTED"):
                machines = self._instances.count(name, "ALLOCATED", "RAY_RUNNING", *_LEAVING)
                wish = -(-machines // node_type.hosts), self._doomed(name)
                self._withdrawals[name] = wish, 0
        self._scheduler, self._types = scheduler, scheduler._types
        # What the cloud is known to have been told, by node type.
        self._told: dict[str, _Wish] = {}

    def reconcile(
        self,
        workers: Iterable[Worker],
        tasks: Iterable[Demand] = (),
        gangs: Iterable[Gang] = (),
        held: Iterable[Demand] = (),
        *,
        draining: Iterable[str] = (),
        dead: Iterable[str] = (),
    ) -> RoundReport:
        """One round. `workers` are all live nodes, each with its machine's name as its id.

        A node that is named nowhere keeps its machine for `missing_timeout_s`.
        """
        if self._is_in_round:
            raise RuntimeError("the provider cannot start a round inside a round")
        live = _by_machine(workers)
        tasks, held = all_of(Demand, tasks, "tasks"), all_of(Demand, held, "held")
        gangs = all_of(Gang, gangs, "gangs")
        health: dict[str, Status] = dict.fromkeys(_names(dead, "dead"), "RAY_STOPPED")
        health.update(dict.fromkeys(live, "RAY_RUNNING"))
        health.update(dict.fromkeys(_names(draining, "draining"), "RAY_STOPPING"))
        self._is_in_round = True
        try:
            return self._round(live, health, tasks, gangs, held)
        finally:
            self._is_in_round = False
            if self._next_scheduler is not self._scheduler:
                self.configure(self._next_scheduler)

    def _round(
        self,
        live: dict[str, Worker],
        health: dict[str, Status],
        tasks: Iterable[Demand],
        gangs: Iterable[Gang],
        held: Iterable[Demand],
    ) -> RoundReport:
        self._instances.now = self._clock()
        self._instances.changes, self._errors, self._interruption = [], [], None
        self._match_machines(live, health)
        requested = {name: self._instances.count(name, "REQUESTED") for name in self._types}
        for instance in self._instances.all():
            self._advance(instance, health.get(instance.machine or ""))
        for name, before in requested.items():
            timed_out = before - self._instances.count(name, "REQUESTED")
            if timed_out and name in self._failed_at:
                asked = self._instances.count(name, *_STAYING) + timed_out
                self._on_order[name] = max(self._on_order[name], asked)
        replicas = {name: one.replica for name, one in self._listing.items() if one.replica}
        replicas.update((name, one.replica) for name, one in live.items() if one.replica)
        if replicas:
            self._delete_whole(replicas)
        # A node that is still alive a round after its drain may have restarted in place.
        self._unconfirmed = +Counter(
            {name: self._instances.count(name, "RAY_STOP_REQUESTED") for name in self._types}
        )
        staying, known = self._staying(live, replicas)
        plan = self._plan(known, tasks, gangs, held)
        for worker_id in sorted(plan.stop, key=lambda one: staying[one].number):
            self._stop(staying[worker_id], plan.stop[worker_id])
        self._launch(plan.launch)
        self._forget_failures()
        self._tell_cloud()
        self._withdraw_requests()
        if self._interruption is not None:
            raise self._interruption
        return RoundReport(tuple(self._instances.changes), plan, tuple(self._errors))

    def _plan(
        self,
        workers: list[Worker],
        tasks: Iterable[Demand],
        gangs: Iterable[Gang],
        held: Iterable[Demand],
    ) -> Plan:
        """Passes over the failing types, unless that costs held capacity or a gang its room."""
        plan = self._scheduler._plan(workers, tasks, gangs, held, failing=self._failed_at)
        if self._failed_at and any(_refusals(plan)):
            return min(plan, self._scheduler.schedule(workers, tasks, gangs, held), key=_refusals)
        return plan

    def _note_failure(self, name: str) -> None:
        if len(self._types) > 1:
            self._failed_at[name] = self._instances.now

    def _forget_failures(self) -> None:
        """Not while another type is being tried, or two that fail would take turns for ever."""
        coming = {name for name in self._types if self._instances.count(name, *_COMING)}
        if coming <= self._failed_at.keys():
            self._failed_at = {
                name: at
                for name, at in self._failed_at.items()
                if name in coming or self._instances.now - at <= _PASSED_OVER_S + _TOLERANCE_S
            }

    def _call(self, call: Callable[[], _Answer]) -> tuple[_Answer] | None:
        """The provider's answer, or None if there was none."""
        try:
            return (call(),) if self._interruption is None else None
        except Exception as error:
            self._errors.append(error)
        except BaseException as interruption:
            self._interruption = interruption
        return None

    def _read_listing(self) -> None:
        """Where the listing fails, the last one stands."""
        if not (answer := self._call(lambda: list(self._provider.machines()))):
            return
        self._listing = {}
        for entry in answer[0]:
            if isinstance(entry, Machine):
                self._listing[entry.name] = entry
            else:
                self._errors.append(TypeError(f"the listing holds {entry!r}, not a Machine"))

    def _match_machines(self, live: dict[str, Worker], health: dict[str, Status]) -> None:
        """Ends the records that have lost their machine, and gives every machine a record."""
        self._read_listing()
        instances = self._instances
        # A live node proves that its machine exists, whatever the listing says.
        types = {name: machine.type for name, machine in self._listing.items()}
        types.update((name, worker.type) for name, worker in live.items())
        unowned = {name: kind for name, kind in types.items() if kind in self._types}
        unseen: defaultdict[str, list[Instance]] = defaultdict(list)
        for one in instances.all():
            if one.machine is None:
                if one.type not in self._types:
                    self._cancel(one)
                continue
            # It restarted in place, or joined while its deletion was failing, and may run work.
            state = health.get(one.machine)
            is_reprieved = state == "RAY_RUNNING" and one.status in _REPRIEVABLE
            if unowned.get(one.machine) == one.type and not is_reprieved:
                del unowned[one.machine]
            elif one.status == "RAY_RUNNING" and one.type in self._types and not state:
                # Both lists may come from one source, and be wrong together.
                unseen[one.type].append(one)
            else:
                instances.move(one, "TERMINATED")
        requests = {kind: iter(instances.of(kind, "REQUESTED")) for kind in set(unowned.values())}
        for name, kind in unowned.items():
            if name in self._listing and self._listing[name].deleting:
                instances.add(kind, "TERMINATING", name)
            elif request := next(requests[kind], None):
                request.machine = name
                instances.move(request, "ALLOCATED")
            else:
                if unseen[kind]:
                    # Nobody asked for this machine, so the cloud has replaced one that is gone.
                    instances.move(unseen[kind].pop(), "TERMINATED")
                instances.add(kind, "ALLOCATED", name)

    def _advance(self, instance: Instance, health: Status | None) -> None:
        """Follows the instance's node and its timeout, and sends what is spent to be deleted."""
        instances, status = self._instances, instance.status
        if health:
            instance.missing_since = None
        elif status in ("RAY_RUNNING", *_LEAVING):
            if instance.missing_since is None:
                instance.missing_since = instances.now
            if instances.now - instance.missing_since > self._missing_s + _TOLERANCE_S:
                health = "RAY_STOPPED"
        if health == "RAY_RUNNING":
            if status == "ALLOCATED":
                instances.move(instance, health)
        elif health and health != status and status in (*_STAYING, *_LEAVING):
            instances.move(instance, health)
        if instance.status in self._timeouts:
            limit_s, after = self._timeouts[instance.status]
            if instances.now - instance.since > limit_s + _TOLERANCE_S:
                if instance.status in _COMING:
                    self._note_failure(instance.type)
                is_spent = after == "QUEUED" and instance.attempts >= _ATTEMPTS_MAX
                instances.move(instance, "ALLOCATION_FAILED" if is_spent else after)
        if instance.status in ("RAY_STOPPED", "ALLOCATION_TIMEOUT", "TERMINATION_FAILED"):
            instances.move(instance, "TERMINATING")

    def _delete_whole(self, replicas: Mapping[str, str]) -> None:
        """A replica is of no use without one of its hosts."""
        members = defaultdict(list)
        for one in self._instances.all():
            if one.machine and one.machine in replicas:
                members[one.type, replicas[one.machine]].append(one)
        for hosts in members.values():
            rest = [one for one in hosts if one.status != "TERMINATING"]
            for one in rest if len(rest) < len(hosts) else ():
                if one.status == "RAY_STOP_REQUESTED":
                    self._instances.move(one, "RAY_RUNNING")
                self._instances.move(one, "TERMINATING")

    def _staying(
        self, live: dict[str, Worker], replicas: Mapping[str, str]
    ) -> tuple[dict[Hashable, Instance], list[Worker]]:
        """The instances that the scheduler is to count on, by worker id, and its workers."""
        instances, workers = {}, []
        for one in self._instances.all():
            if one.status in _STAYING:
                worker = live.get(one.machine or "") or self._surrogate(one)
                if one.machine and one.machine in replicas and not worker.replica:
                    worker = evolve(worker, replica=replicas[one.machine])
                instances[worker.id] = one
                workers.append(worker)
        return instances, workers + [one for one in live.values() if one.type not in self._types]

    def _surrogate(self, instance: Instance) -> Worker:
        """A missing node counts as full. Any other machine is on its way, or will be replaced."""
        if instance.status != "RAY_RUNNING" or instance.machine not in self._listing:
            return Worker(instance.number, instance.type)
        kind = self._types[instance.type]
        return Worker(instance.number, kind.name, kind.resources, {}, labels=kind.labels)

    def _stop(self, instance: Instance, cause: Cause) -> None:
        if instance.machine is None:
            self._cancel(instance)
        elif instance.status == "ALLOCATED":
            self._instances.move(instance, "TERMINATING")
        else:
            self._instances.move(instance, "RAY_STOP_REQUESTED")
            if not self._drains(instance.machine, force=cause != "idle"):
                self._instances.move(instance, "RAY_RUNNING")

    def _drains(self, machine: str, *, force: bool) -> bool:
        answer = self._call(lambda: self._provider.drain(machine, force=force))
        return bool(answer and answer[0])

    def _cancel(self, instance: Instance) -> None:
        if instance.status == "REQUESTED":
            self._instances.move(instance, "QUEUED")
        self._instances.move(instance, "TERMINATED")

    def _launch(self, wanted: Mapping[str, int]) -> None:
        """Makes the queues as long as the plan says, and requests from the longest waiting."""
        instances, queued = self._instances, []
        for name in self._types:
            for _ in range(wanted.get(name, 0) - instances.count(name, "QUEUED")):
                instances.add(name, "QUEUED")
            queue = instances.of(name, "QUEUED")
            while len(queue) > wanted.get(name, 0):
                self._cancel(queue.pop())
            queued += queue
        queues: dict[str, list[Instance]] = {}
        for instance in sorted(queued, key=lambda one: (one.since, one.number)):
            queues.setdefault(instance.type, []).append(instance)

        slots = self._concurrent - sum(instances.count(name, "REQUESTED") for name in self._types)
        size = Counter({name: instances.count(name, *_STAYING) for name in self._types})
        for name, queue in queues.items():
            if slots <= 0:
                break
            for instance in queue[: self._allowance(self._types[name], slots, size)]:
                instance.attempts += 1
                instances.move(instance, "REQUESTED")
                size[name] += 1
                slots -= 1

    def _allowance(self, node_type: NodeType, slots: int, size: Counter[str]) -> int:
        name = node_type.name
        running = self._instances.count(name, "RAY_RUNNING") or 1
        allowed = min(slots, -(-self._speed * running // UNIT) or 1)
        # Part of a replica cannot be had, so the last one may go past the throttle.
        allowed += -(size[name] + allowed) % node_type.hosts
        if node_type.max_workers is not None:
            # The cloud still counts a machine that is leaving.
            leaving = self._instances.count(name, *_LEAVING)
            allowed = min(allowed, node_type.max_workers - size[name] - leaving)
        # The plan has counted on stops that may have been refused.
        others = (one for one in self._types.values() if one is not node_type)
        counted = size + self._unconfirmed if self._unconfirmed else size
        taken = counted[name] + sum(
            max(counted[one.name], one.min_workers, self._on_order[one.name]) for one in others
        )
        return max(0, min(allowed, self._scheduler._cap - taken))

    def _replicas(self, node_type: NodeType) -> int:
        staying = self._instances.count(node_type.name, *_STAYING)
        machines = staying + -staying % node_type.hosts
        machines += self._instances.count(node_type.name, *_LEAVING)
        if node_type.max_workers is not None:
            machines = min(machines, node_type.max_workers)
        return max(machines, node_type.min_workers) // node_type.hosts

    def _doomed(self, name: str) -> tuple[str, ...]:
        return tuple(one.machine for one in self._instances.of(name, "TERMINATING") if one.machine)

    def _withdraw_requests(self) -> None:
        """Otherwise the cloud would go on to create machines that nobody looks after."""
        due, self._withdrawals = self._withdrawals, {}
        for name, (wish, tries) in due.items():
            is_done = name in self._types or self._call(partial(self._provider.scale, name, *wish))
            if not is_done and tries + 1 < _ATTEMPTS_MAX:
                self._withdrawals[name] = wish, tries + 1

    def _tell_cloud(self) -> None:
        """One call for each node type that changed. It states the whole wish, so it may repeat."""
        instances = self._instances
        changed = {transition.instance for transition in instances.changes}
        for name, node_type in self._types.items():
            pending = instances.of(name, "REQUESTED") + instances.of(name, "TERMINATING")
            updated = [one for one in pending if one.number in changed]
            wish = self._replicas(node_type), self._doomed(name)
            is_known = self._told.pop(name, None) == wish and not updated
            is_known &= name not in self._on_order
            if is_known or self._call(partial(self._provider.scale, name, *wish)):
                self._told[name] = wish
                del self._on_order[name]
                continue
            for one in updated:
                has_machine = one.machine is not None
                instances.move(one, "TERMINATION_FAILED" if has_machine else "ALLOCATION_FAILED")
                if not has_machine:
                    self._note_failure(name)


def _refusals(plan: Plan) -> tuple[int, int]:
    kinds = [one.kind for one in plan.unplaced]
    return kinds.count("held"), kinds.count("gang")


def _by_machine(workers: Iterable[Worker]) -> dict[str, Worker]:
    live = {}
    for worker in all_of(Worker, workers, "workers"):
        if not isinstance(worker.id, str) or not worker.id:
            raise TypeError(f"a worker's id must be its machine's name, not {worker.id!r}")
        if worker.total is None:
            raise ValueError(f"worker {worker.id!r} must be a running one: give its total")
        if worker.id in live:
            raise ValueError(f"two workers have the id {worker.id!r}")
        live[worker.id] = worker
    return live


def _names(names: Iterable[str], what: str) -> tuple[str, ...]:
    if isinstance(names, str):
        raise TypeError(f"{what} must be a list of machine names, not the one string {names!r}")
    return all_of(str, names, what)
