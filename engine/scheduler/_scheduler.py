"""The scheduler's public class."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any

from schedref.engine._inputs import all_of, whole_number
from schedref.engine.scheduler._bins import mean
from schedref.engine.scheduler._cluster import Cluster
from schedref.engine.scheduler._values import (
    WORKERS_MAX,
    Cause,
    Demand,
    Gang,
    NodeType,
    Plan,
    Worker,
    timeout,
)

# The id of the machines that a plan adds to reach a minimum.
_NEW = object()


def _usefulness(worker: Worker) -> tuple[bool, float, float]:
    total, free = worker._total, worker._free
    used = [(whole - free.get(name, 0), whole) for name, whole in total.items() if whole]
    return worker.total is not None, -worker.idle_s, mean(used)


def _by_replica(
    workers: list[Worker], hosts: int, worth: Callable[[Worker], tuple[Any, ...]]
) -> list[Worker]:
    """Least worth first, and broken replicas before whole ones, each worth its best host."""
    if not any(worker.replica for worker in workers):
        return sorted(workers, key=worth)
    replicas = defaultdict(list)
    for at, worker in enumerate(workers):
        replicas[worker.replica or at].append(worker)
    ordered = sorted(replicas.values(), key=lambda one: (len(one) >= hosts, max(map(worth, one))))
    return [worker for replica in ordered for worker in replica]


def _refuse_repeats(values: list[Hashable], what: str) -> None:
    if len(set(values)) < len(values):
        raise ValueError(f"two {what} {Counter(values).most_common(1)[0][0]!r}")


class DemandScheduler:
    """Plans which machines to launch and stop. It never changes, so threads may share it.

    A running worker whose type is not among `node_types`, such as a head node, takes work but is
    neither counted nor stopped. Without an idle timeout, no worker is stopped for being idle.
    """

    def __init__(
        self,
        node_types: Iterable[NodeType],
        *,
        max_workers: int | None = None,
        idle_timeout_s: float | None = None,
    ) -> None:
        types = all_of(NodeType, node_types, "node_types")
        _refuse_repeats([one.name for one in types], "node types have the name")
        self._types = {one.name: one for one in types}
        self._idle_timeout_s = timeout(idle_timeout_s)
        self._cap = WORKERS_MAX
        if max_workers is not None:
            self._cap = min(WORKERS_MAX, whole_number(max_workers, "max_workers"))
            if any(one.hosts > 1 for one in types):
                raise ValueError("max_workers cannot be combined with multi-host node types")
        if (least := sum(one.min_workers for one in types)) > self._cap:
            raise ValueError(
                f"the minimums add up to {least:,} workers, above the maximum of {self._cap:,}"
            )

    def schedule(
        self,
        workers: Iterable[Worker] = (),
        tasks: Iterable[Demand] = (),
        gangs: Iterable[Gang] = (),
        held: Iterable[Demand] = (),
    ) -> Plan:
        """`tasks` and `gangs` wait for room. `held` is capacity to keep, in use or not."""
        return self._plan(workers, tasks, gangs, held)

    def _plan(
        self,
        workers: Iterable[Worker],
        tasks: Iterable[Demand],
        gangs: Iterable[Gang],
        held: Iterable[Demand],
        draining: Collection[Hashable] = (),
        outdated: Collection[Hashable] = (),
        failing: Collection[str] = (),
    ) -> Plan:
        """Ray's autoscaler also lists workers that are leaving, and the plan never stops those.

        Both kinds take work and room below a maximum, as they do in Ray, and neither counts toward
        a minimum. As in Ray, the outdated are replaced at once, even above a maximum.

        The `failing` types are launched only for a minimum, or for what the others cannot take.
        """
        given = all_of(Worker, workers, "workers")
        _refuse_repeats([worker.id for worker in given], "workers have the id")
        if len(given) > WORKERS_MAX:
            raise ValueError(f"a plan can hold at most {WORKERS_MAX:,} workers")
        known = [one for one in given if one.type in self._types or one.total is not None]
        current = [one for one in known if one.id not in outdated]
        missing = self._missing(current)
        line, stop = self._trim([*missing, *current], draining)
        line[:0] = [one for one in known if one.id in outdated]

        cluster = Cluster(self._types, self._counted_on(line, failing), self._cap, failing)
        tasks, gangs = all_of(Demand, tasks, "tasks"), all_of(Gang, gangs, "gangs")
        cluster.place(tasks, gangs, held := all_of(Demand, held, "held"))
        leaving = {*stop, *draining, *outdated}
        launch = cluster.launched + Counter(worker.type for worker in missing)
        size = cluster.launched + Counter(one.type for one in line if one.id not in leaving)
        if draining:
            present = cluster.launched + Counter(one.type for one in line)
            replacements = self._replacements(size, present)
            launch, size = launch + replacements, size + replacements
        for name in launch:
            rest_of_replica = -size[name] % self._types[name].hosts
            launch[name] += rest_of_replica
            size[name] += rest_of_replica
        unneeded = (worker for at, worker in enumerate(line) if at not in cluster.needed)
        idle = self._idle([one for one in unneeded if one.id not in leaving], size)
        if held and idle and any(line[at].id in stop for at in cluster.needed):
            holding = self._holding(held, [one for one in line if one.id not in stop])
            idle = self._idle([one for one in idle if one.id not in holding], size)
        if idle and any(one.kind == "held" for one in cluster.unplaced):
            # Packing is greedy, so without these it may find room, and launch them again.
            gone = {*stop, *(one.id for one in idle)}
            if not self._with_held(held, [one for one in line if one.id not in gone]).unplaced:
                idle = []
        for worker in idle:
            stop[worker.id] = "idle"
        in_order = {name: launch[name] for name in self._types if name in launch}
        new_stops = {name: cause for name, cause in stop.items() if name not in draining}
        return Plan(in_order, new_stops, tuple(cluster.unplaced))

    def _counted_on(self, workers: list[Worker], failing: Collection[str]) -> list[Worker]:
        """What a failing type lacks of its minimum may never come, so it has room for nothing."""
        least = {name: self._types[name].min_workers for name in failing if name in self._types}
        if not any(least.values()):
            return workers
        lacking = Counter(least) - Counter(one.type for one in workers if one.total is not None)
        workers = workers.copy()
        for at, worker in enumerate(workers):
            if worker.total is None and lacking[worker.type]:
                lacking[worker.type] -= 1
                workers[at] = Worker(worker.id, worker.type, {})
        return workers

    def _holding(self, held: Iterable[Demand], staying: list[Worker]) -> set[Hashable]:
        """Those that the held capacity needs once the workers above a maximum have gone."""
        return {staying[at].id for at in self._with_held(held, staying).needed}

    def _with_held(self, held: Iterable[Demand], workers: list[Worker]) -> Cluster:
        cluster = Cluster(self._types, workers, self._cap)
        cluster.place((), (), held)
        return cluster

    def _replacements(self, staying: Counter[str], present: Counter[str]) -> Counter[str]:
        """What the minimums lack, as far as the maximums have room before the leavers have gone."""
        room = max(0, self._cap - sum(present[name] for name in self._types))
        added: Counter[str] = Counter()
        for name, one in self._types.items():
            own_room = room if one.max_workers is None else one.max_workers - present[name]
            added[name] = max(0, min(one.min_workers - staying[name], own_room, room))
            room -= added[name]
        return added

    def _missing(self, workers: list[Worker]) -> list[Worker]:
        size, missing = Counter(worker.type for worker in workers), []
        for name, node_type in self._types.items():
            missing += [Worker(_NEW, name)] * (node_type.min_workers - size[name])
        return missing

    def _trim(
        self, workers: list[Worker], draining: Collection[Hashable]
    ) -> tuple[list[Worker], dict[Hashable, Cause]]:
        """The workers in the order that breaks ties, and those that are above a maximum."""

        def worth(worker: Worker) -> tuple[object, ...]:
            return worker.id not in draining, _usefulness(worker)

        by_type = defaultdict(list)
        for worker in workers:
            by_type[worker.type].append(worker)
        victims: list[Worker] = []
        for name, members in by_type.items():
            limit = self._types[name].max_workers if name in self._types else None
            if limit is not None and (excess := len(members) - limit) > 0:
                members[:] = _by_replica(members, self._types[name].hosts, worth)
                victims += members[:excess]
                del members[:excess]
        stop: dict[Hashable, Cause] = {worker.id: "type maximum" for worker in victims}
        survivors = [worker for members in by_type.values() for worker in members]

        excess = sum(len(by_type[name]) for name in self._types) - self._cap
        if excess > 0:
            spare = {name: len(by_type[name]) - t.min_workers for name, t in self._types.items()}
            survivors.sort(key=lambda one: (one.type not in spare, worth(one)))
            for worker in survivors:
                if excess and (spare.get(worker.type, 0) > 0 or worker.id in draining):
                    spare[worker.type] -= 1
                    excess -= 1
                    stop[worker.id] = "cluster maximum"
                    victims.append(worker)
            survivors = [worker for worker in survivors if worker.id not in stop]
        return victims + survivors, stop

    def _idle(self, unneeded: list[Worker], size: Counter[str]) -> list[Worker]:
        """Those that can go and leave their type its minimum, in whole replicas."""
        overdue = defaultdict(list)
        for worker in unneeded:
            if worker.type in self._types:
                own_s = self._types[worker.type].idle_timeout_s
                limit_s = self._idle_timeout_s if own_s is None else own_s
                if limit_s is not None and worker.idle_s > limit_s:
                    overdue[worker.type].append(worker)
        leaving = []
        for name, members in overdue.items():
            node_type = self._types[name]
            idle_hosts = Counter(worker.replica for worker in members if worker.replica)
            unit = node_type.hosts if idle_hosts else 1
            spare = [one for one in members if idle_hosts.get(one.replica or "", 1) >= unit]
            kept = max(size[name] - len(spare), node_type.min_workers)
            kept += -kept % node_type.hosts
            count = max(0, size[name] - kept) // unit * unit
            leaving += _by_replica(spare, node_type.hosts, _usefulness)[:count]
        return leaving
