"""The demand scheduler: which machines to launch and which workers to stop.

It brings each group within its limits, packs the held capacity, then each gang, then the tasks,
and last stops what has idled too long. Packing is greedy: fill every candidate with all that it
can take, keep the one that scores best, and repeat; first with the nodes there, then with new ones.

A worker of no configured group, such as the head, takes work but is neither counted nor stopped.
"""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from attrs import field

from schedref.model.immutable import evolve, frozen
from schedref.model.reconciler.demand import (
    Cause,
    Demand,
    Gang,
    Plan,
    Request,
    Worker,
    after_taking,
    fitting,
    summed,
)
from schedref.model.reconciler.messages import Config, Group, Kind, Reason, Shortage, Strategy
from schedref.model.values import EMPTY, Map

Requests = tuple[Request, ...]
Names = frozenset[str]
SortKey = tuple[Any, ...]
# The name of a machine that the plan itself adds.
NEW = ""


@frozen
class Bin:
    """A worker while it is being packed. Bins that would pack and score alike are equal."""

    worker: Worker = field(eq=lambda worker: (worker.group, worker.total, worker.labels))
    free: Map[str, int]
    placed: Requests = ()


def empty_bin(group: Group) -> Bin:
    return Bin(Worker.pending(NEW, group), group.resources)


def sizes(config: Config, workers: Iterable[Worker]) -> Counter[str]:
    return Counter(worker.group for worker in workers if config.group(worker.group))


def mean(values: list[Fraction]) -> float:
    """Exact, and then rounded once."""
    return float(sum(values) / len(values)) if values else 0


class Scheduler:
    """Its rules are small methods, so that a fault or a variant can replace just one."""

    def plan(self, config: Config, workers: Iterable[Worker], demand: Demand) -> Plan:
        workers = list(workers)
        workers, stop = self.trim(config, [*self.missing(config, workers), *workers])
        # As in Ray, a worker that is stopped to meet a maximum still takes work in this plan.
        bins, unplaced, shortages, needed = self.place(config, workers, demand)
        holding: set[str] = set()
        if demand.held and not needed.isdisjoint(stop):
            # Unlike in Ray, the held capacity must still have room once that worker has gone.
            staying = [worker for worker in workers if worker.name not in stop]
            *_, holding = self.place(config, staying, Demand(held=demand.held))
        size = sizes(config, (one.worker for one in bins if one.worker.name not in stop))
        launch = sizes(config, (one.worker for one in bins if one.worker.name == NEW))
        idle: dict[str, Cause] = {}
        for group in config.groups:
            if launch[group.name]:
                extra = self.rest_of_replica(group, size[group.name])
                launch[group.name] += extra
                size[group.name] += extra
            members = [w for w in workers if w.group == group.name and w.name not in stop]
            spare = [w for w in members if w.name not in needed and self.is_idle(config, group, w)]
            spare = self.idle_victims(group, size[group.name], spare)
            spare = [worker for worker in spare if worker.name not in holding]
            for worker in self.idle_victims(group, size[group.name], spare):
                idle[worker.name] = Cause.IDLE
        left = [one for one in workers if one.name not in stop and one.name not in idle]
        # Packing is greedy, so without the idle workers it may find room, and launch them again.
        if not (idle and unplaced.held and self.can_hold(config, left, demand.held)):
            stop |= idle
        ordered = {group.name: launch[group.name] for group in config.groups if launch[group.name]}
        return Plan(Map(ordered), Map(stop), unplaced, tuple(shortages))

    # Limits

    def minimum(self, group: Group) -> int:
        return group.machines_min

    def maximum(self, group: Group) -> int:
        return group.machines_max

    def cluster_maximum(self, config: Config) -> int | None:
        return config.max_workers

    def missing(self, config: Config, workers: list[Worker]) -> list[Worker]:
        size = sizes(config, workers)
        return [
            Worker.pending(NEW, group)
            for group in config.groups
            for _ in range(self.minimum(group) - size[group.name])
        ]

    def trim(self, config: Config, workers: list[Worker]) -> tuple[list[Worker], dict[str, Cause]]:
        """The workers in the order that breaks ties from here on, and those above a maximum."""
        victims: list[Worker] = []
        survivors: list[Worker] = []
        for name in dict.fromkeys(worker.group for worker in workers):
            members = [worker for worker in workers if worker.group == name]
            group = config.group(name)
            excess = max(0, len(members) - self.maximum(group)) if group else 0
            if group and excess:
                members = [worker for hosts in self.replicas(group, members) for worker in hosts]
            victims += members[:excess]
            survivors += members[excess:]
        stop = {worker.name: Cause.GROUP_MAXIMUM for worker in victims}

        size, cap = sizes(config, survivors), self.cluster_maximum(config)
        if cap is not None and size.total() > cap:
            survivors.sort(key=lambda one: (one.group not in size, self.victim_order(one)))
            for worker in list(survivors):
                group = config.group(worker.group)
                is_spare = group and worker.name != NEW and size[group.name] > self.minimum(group)
                if is_spare and size.total() > cap:
                    size[worker.group] -= 1
                    stop[worker.name] = Cause.CLUSTER_MAXIMUM
                    survivors.remove(worker)
                    victims.append(worker)
        return [*victims, *survivors], stop

    def victim_order(self, worker: Worker) -> SortKey:
        """Those that have not joined go first, then the longest idle, then the least used."""
        used = [
            Fraction(total - worker.free.get(name, 0), total)
            for name, total in worker.total.items()
            if total
        ]
        return worker.joined, -worker.idle_ms, mean(used)

    def replicas(self, group: Group, workers: list[Worker]) -> list[list[Worker]]:
        """The broken ones first, and then in the victim order of their most useful host."""
        replicas: dict[str | int, list[Worker]] = {}
        for position, worker in enumerate(workers):
            replicas.setdefault(worker.replica or position, []).append(worker)
        return sorted(
            replicas.values(),
            key=lambda hosts: (len(hosts) >= group.hosts, max(map(self.victim_order, hosts))),
        )

    def idle_victims(self, group: Group, size: int, spare: list[Worker]) -> list[Worker]:
        """Where replicas are known, one goes only if all its hosts are spare."""
        unit = group.hosts if any(worker.replica for worker in spare) else 1
        spare = [
            one for hosts in self.replicas(group, spare) if len(hosts) >= unit for one in hosts
        ]
        return spare[: self.idle_stops(group, size, len(spare)) // unit * unit]

    def rest_of_replica(self, group: Group, size: int) -> int:
        """The machines to add so that a growing group is made of whole replicas."""
        return -size % group.hosts

    def is_idle(self, config: Config, group: Group, worker: Worker) -> bool:
        return worker.idle_ms > config.idle_ms_max(group)

    def idle_stops(self, group: Group, size: int, spare: int) -> int:
        """How many spare workers can go, leaving the minimum and whole replicas."""
        left = max(size - spare, self.minimum(group))
        return max(0, size - left - self.rest_of_replica(group, left))

    # Demand

    def place(
        self, config: Config, workers: list[Worker], demand: Demand
    ) -> tuple[list[Bin], Demand, list[Shortage], set[str]]:
        """The bins, new ones too; what found no room, and why; and the workers that took any."""
        # Held capacity counts what a node has, and everything else what it has free.
        failing = demand.failing
        bins = [Bin(worker, worker.total) for worker in self.discounted(config, workers, failing)]
        packed, short = self.pack(config, bins, demand.held, failing)
        shortages = self.explain(config, packed, Kind.HELD, short[:1])
        bins = bins if short else packed
        needed = self.needed(bins)
        bins = [Bin(one.worker, one.worker.free) for one in bins]

        refused = []
        for gang in sorted(demand.gangs, key=self.gang_order, reverse=True):
            packed, left = self.pack_gang(config, bins, gang, failing)
            if left:
                refused.append(gang)
                shortages += self.explain(config, packed, Kind.GANG, left[:1])
            else:
                bins = packed

        bins, left = self.pack(config, bins, demand.tasks, failing)
        unplaced = Demand(left, tuple(refused), demand.held if short else ())
        shortages += self.explain(config, bins, Kind.TASK, left)
        return bins, unplaced, shortages, needed | self.needed(bins)

    def discounted(self, config: Config, workers: list[Worker], failing: Names) -> list[Worker]:
        """No work waits for the machines that a failing group lacks of its minimum."""
        size, result = Counter(one.group for one in workers if one.joined), []
        for worker in workers:
            group = config.group(worker.group) if worker.group in failing else None
            if group and not worker.joined and size[group.name] < self.minimum(group):
                size[group.name] += 1
                result.append(evolve(worker, total=EMPTY, free=EMPTY, joined=True))
            else:
                result.append(worker)
        return result

    def can_hold(self, config: Config, workers: list[Worker], held: Requests) -> bool:
        return not self.pack(config, [Bin(one, one.total) for one in workers], held, Names())[1]

    def explain(
        self, config: Config, bins: list[Bin], kind: Kind, left: Requests
    ) -> list[Shortage]:
        size = sizes(config, (one.worker for one in bins)) if left else Counter()
        return [
            Shortage(kind, self.reason(config, size, one), one.resources, one.count, one.selectors)
            for one in left
        ]

    def reason(self, config: Config, size: Counter[str], request: Request) -> Reason:
        """`size` counts the workers of each group when the packing gave up."""
        large = self.large_enough(config, request)
        suitable = [one for one in large if self.accepts(Worker.pending(NEW, one), request)]
        if not suitable:
            return Reason.NO_LABEL_MATCHES if large else Reason.NO_GROUP_FITS
        if all(size[group.name] >= self.maximum(group) for group in suitable):
            return Reason.GROUP_MAXIMUM
        return Reason.CLUSTER_MAXIMUM

    def needed(self, bins: list[Bin]) -> set[str]:
        return {one.worker.name for one in bins if one.placed}

    def gang_order(self, gang: Gang) -> SortKey:
        """Largest first, and strict gangs before the others."""
        return gang.strategy is not Strategy.PACK, sum(bundle.count for bundle in gang.bundles)

    def bundles(self, gang: Gang) -> Requests:
        return summed(gang.bundles) if gang.strategy is Strategy.STRICT_PACK else gang.bundles

    def request_order(self, request: Request) -> SortKey:
        """Largest first: the most conditions, the most kinds of resource, the most of them."""
        conditions = len(request.selectors[0]) if request.selectors else 0
        resources = request.resources
        return conditions, len(resources), sum(resources.values()), sorted(resources.items())

    # Packing

    def pack_gang(
        self, config: Config, bins: list[Bin], gang: Gang, failing: Names
    ) -> tuple[list[Bin], Requests]:
        """Unlike in Ray, a gang has a second try: a bundle may have taken another's only room."""
        apart, bundles = gang.strategy is Strategy.STRICT_SPREAD, self.bundles(gang)
        packed, left = self.pack(config, bins, bundles, failing, apart)
        if left and len(bundles) > 1:
            ordered = sorted(bundles, key=self.request_order, reverse=True)
            ordered.sort(key=lambda one: len(self.large_enough(config, one)))
            again, still_left = self.pack_in_order(config, bins, tuple(ordered), failing, apart)
            if not still_left:
                return again, ()
        return packed, left

    def large_enough(self, config: Config, request: Request) -> list[Group]:
        return [one for one in config.groups if fitting(one.resources, request.resources, 1)]

    def pack(
        self,
        config: Config,
        bins: list[Bin],
        requests: Requests,
        failing: Names,
        apart: bool = False,
    ) -> tuple[list[Bin], Requests]:
        """The bins, those just filled first, and what is left. `apart` allows one request a bin."""
        ordered = tuple(sorted(requests, key=self.request_order, reverse=True))
        return self.pack_in_order(config, bins, ordered, failing, apart) if requests else (bins, ())

    def pack_in_order(
        self, config: Config, bins: list[Bin], requests: Requests, failing: Names, apart: bool
    ) -> tuple[list[Bin], Requests]:
        left = requests
        # Ray moves running nodes that are too full to the back, which decides later ties.
        candidates = sorted(bins, key=lambda one: self.is_too_full(one, requests))
        filled = []
        while choice := self.best(config, candidates, left, apart):
            position, chosen, left = choice
            filled.append(chosen)
            del candidates[position]
        sound = [group for group in config.groups if group.name not in failing]
        bins, left = self.grow(config, sound, [*filled, *candidates], left, apart)
        return (
            self.grow(config, list(config.groups), bins, left, apart) if failing else (bins, left)
        )

    def grow(
        self, config: Config, groups: list[Group], bins: list[Bin], left: Requests, apart: bool
    ) -> tuple[list[Bin], Requests]:
        size = sizes(config, (one.worker for one in bins))
        while groups := [group for group in groups if self.may_grow(config, group, size)]:
            if not (choice := self.best(config, list(map(empty_bin, groups)), left, apart)):
                break
            position, chosen, left = choice
            bins.append(chosen)
            size[chosen.worker.group] += 1
            # The chosen group goes to the back, so that equal groups take turns.
            groups.append(groups.pop(position))
        return bins, left

    def is_too_full(self, one: Bin, requests: Requests) -> bool:
        return one.worker.joined and not any(fitting(one.free, r.resources, 1) for r in requests)

    def may_grow(self, config: Config, group: Group, size: Counter[str]) -> bool:
        cap = self.cluster_maximum(config)
        return size[group.name] < self.maximum(group) and (cap is None or size.total() < cap)

    def best(
        self, config: Config, candidates: list[Bin], requests: Requests, apart: bool
    ) -> tuple[int, Bin, Requests] | None:
        """The first of the best candidates: its position, itself filled, and what is left."""
        trials = []
        for candidate in dict.fromkeys(candidates) if requests else ():
            filled, left = self.fill(candidate, requests, apart)
            if left != requests:
                trials.append((candidates.index(candidate), filled, left))
        return max(trials, key=lambda trial: self.score(config, trial[1]), default=None)

    def fill(self, one: Bin, requests: Requests, apart: bool) -> tuple[Bin, Requests]:
        free, placed, left = one.free, one.placed, []
        for request in requests:
            taken = self.room(free, request) if self.accepts(one.worker, request) else 0
            if apart:
                taken = min(taken, 1) if placed == one.placed else 0
            if taken:
                free = after_taking(free, request.resources, taken)
                placed = (*placed, evolve(request, count=taken))
            if taken < request.count:
                left.append(evolve(request, count=request.count - taken))
        return Bin(one.worker, free, placed), tuple(left)

    def accepts(self, worker: Worker, request: Request) -> bool:
        return not request.selectors or request.label_rank(worker.labels) > 0

    def room(self, free: Map[str, int], request: Request) -> int:
        return fitting(free, request.resources, request.count)

    def score(self, config: Config, one: Bin) -> SortKey:
        """Higher is better: labels, no GPU wasted, kinds of resource used, fullness, priority."""
        total = one.worker.total
        ranks = (request.label_rank(one.worker.labels) for request in one.placed)
        asked = [item for request in one.placed for item in request.resources.items()]
        fullness = [
            Fraction((total[name] - free) ** 3, total[name] ** 2)
            for name, free in one.free.items()
            if total.get(name)
        ]
        return (
            next(filter(None, ranks), 0),
            not total.get("GPU") or any(name == "GPU" for name, _ in asked),
            len({name for name, amount in asked if amount}),
            float(min(fullness, default=0)),
            mean(fullness),
            self.priority(config.group(one.worker.group)),
        )

    def priority(self, group: Group | None) -> int:
        return group.priority if group else 0
