"""What the demand scheduler is asked and answers, and the arithmetic of one packing step."""

from collections.abc import Iterable, Mapping
from enum import Enum

from schedref.model.immutable import evolve, frozen
from schedref.model.labels import satisfies
from schedref.model.reconciler.messages import Group, Node, Shortage, Strategy, Work
from schedref.model.values import EMPTY, Map


@frozen
class Request:
    """Equal requests. A node must satisfy one of the selectors, if any; earlier ones are better."""

    resources: Map[str, int]
    count: int = 1
    selectors: tuple[Map[str, str], ...] = ()

    @staticmethod
    def of(work: Work) -> "Request":
        return Request(work.resources, work.count, work.selectors)

    def label_rank(self, labels: Mapping[str, str]) -> int:
        """Highest for the first selector, and 0 if none is satisfied."""
        for position, selector in enumerate(self.selectors):
            if satisfies(labels, selector):
                return len(self.selectors) - position
        return 0


@frozen
class Gang:
    """Bundles that are placed all together or not at all."""

    bundles: tuple[Request, ...]
    strategy: Strategy = Strategy.PACK


@frozen
class Demand:
    """`held` is capacity that the cluster must have, whether or not it is in use.

    The `failing` groups are the last resort for it all.
    """

    tasks: tuple[Request, ...] = ()
    gangs: tuple[Gang, ...] = ()
    held: tuple[Request, ...] = ()
    failing: frozenset[str] = frozenset()

    @staticmethod
    def of(waiting: tuple[Work, ...], held: tuple[Work, ...] = ()) -> "Demand":
        return Demand(
            tuple(Request.of(work) for work in waiting if work.gang is None),
            tuple(Gang(tuple(map(Request.of, w.shapes)), w.gang) for w in waiting if w.gang),
            tuple(map(Request.of, held)),
        )


@frozen
class Worker:
    """A node that runs or is on its way. `idle_ms` is 0 while it is busy or has not joined."""

    name: str
    group: str
    total: Map[str, int]
    free: Map[str, int]
    labels: Map[str, str] = EMPTY
    joined: bool = False
    idle_ms: int = 0
    replica: str | None = None

    @staticmethod
    def pending(name: str, group: Group) -> "Worker":
        return Worker(name, group.name, group.resources, group.resources, group.labels)

    @staticmethod
    def missing(name: str, group: Group) -> "Worker":
        """A node that the cluster has left out of a round. It counts as full."""
        return Worker(name, group.name, group.resources, EMPTY, group.labels, joined=True)

    @staticmethod
    def running(name: str, node: Node) -> "Worker":
        return Worker(name, node.group, node.total, node.free, node.labels, True, node.idle_ms or 0)


class Cause(Enum):
    GROUP_MAXIMUM = "group maximum"
    CLUSTER_MAXIMUM = "cluster maximum"
    IDLE = "idle"


@frozen
class Plan:
    """`launch` counts machines by group; `stop` gives a cause by worker name."""

    launch: Map[str, int] = EMPTY
    stop: Map[str, Cause] = EMPTY
    unplaced: Demand = Demand()
    shortages: tuple[Shortage, ...] = ()

    @property
    def unplaceable(self) -> int:
        """The waiting tasks and gangs that found no room."""
        return sum(request.count for request in self.unplaced.tasks) + len(self.unplaced.gangs)


def fitting(free: Mapping[str, int], resources: Mapping[str, int], count: int) -> int:
    """How many of `count` equal requests fit."""
    for name, amount in resources.items():
        if amount > 0:
            count = min(count, free.get(name, 0) // amount)
    return count


def after_taking(free: Map[str, int], resources: Mapping[str, int], count: int) -> Map[str, int]:
    return Map({name: left - count * resources.get(name, 0) for name, left in free.items()})


def summed(bundles: Iterable[Request]) -> tuple[Request, ...]:
    """One request for all the bundles that have the same selectors."""
    sums: dict[tuple[Map[str, str], ...], Request] = {}
    for bundle in bundles:
        so_far = sums.get(bundle.selectors, Request(EMPTY, 1, bundle.selectors))
        resources = dict(so_far.resources)
        for name, amount in bundle.resources.items():
            resources[name] = resources.get(name, 0) + amount * bundle.count
        sums[bundle.selectors] = evolve(so_far, resources=Map(resources))
    return tuple(sums.values())
