"""The values that `DemandScheduler` takes and returns. Each is checked and copied when built."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Literal, get_args

from attrs import field, frozen

from schedref.engine._inputs import RESIDUE, UNIT, all_of, exact_amounts, non_negative, whole_number
from schedref.engine._labels import Selector, parse_selector

Strategy = Literal["PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"]
Cause = Literal["idle", "type maximum", "cluster maximum"]
Reason = Literal["no type fits", "no label matches", "type maximum", "cluster maximum"]
# The amounts of one request in UNIT parts, by name in order, and its selectors.
Shape = tuple[tuple[tuple[str, int], ...], tuple[Selector, ...]]

AMOUNT_MAX = 10**24
WORKERS_MAX = 1_000_000
# Every node has 1 of each resource whose name starts so, without listing it.
IMPLICIT_PREFIX = "node:__internal_implicit_resource_"


def unlisted(name: str) -> int:
    """What a node has of a resource that it does not list."""
    return UNIT if name.startswith(IMPLICIT_PREFIX) else 0


def _store(value: object, **fields: object) -> None:
    for name, content in fields.items():
        object.__setattr__(value, name, content)


def _amounts(resources: Mapping[str, float], what: str) -> dict[str, int]:
    parts = exact_amounts(resources, what)
    for name, amount in resources.items():
        if amount > AMOUNT_MAX:
            raise ValueError(f"{what}: {name} must be at most {AMOUNT_MAX:g}, not {amount!r}")
    return parts


def _without_residue(free: Mapping[str, float], total: Mapping[str, float]) -> Mapping[str, float]:
    """`total - used` in floats misses by a hair, and may leave less than the least that counts."""
    if not isinstance(free, Mapping):
        return free
    cleaned = dict(free)
    for name, amount in free.items():
        if isinstance(amount, float) and amount % 1 > 0:
            residue = max(RESIDUE, 4 * math.ulp(total.get(name, 1)))
            if -residue <= amount < 1 / UNIT - residue:
                cleaned[name] = 0
            elif abs(amount - round(amount)) <= residue:
                cleaned[name] = round(amount)
    return cleaned


def _labels(labels: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(labels, Mapping) or not all(
        isinstance(key, str) and isinstance(value, str) for key, value in labels.items()
    ):
        raise TypeError(f"labels must be a mapping of strings to strings, not {labels!r}")
    return dict(labels)


def timeout(seconds: float | None) -> float | None:
    return None if seconds is None else non_negative(seconds, "idle_timeout_s", allow_infinity=True)


@frozen
class NodeType:
    """A kind of machine. The limits count machines, which come in replicas of `hosts`."""

    name: str
    resources: Mapping[str, float]
    min_workers: int = 0
    max_workers: int | None = None
    labels: Mapping[str, str] = field(factory=dict, kw_only=True)
    hosts: int = field(default=1, kw_only=True)
    idle_timeout_s: float | None = field(default=None, kw_only=True)
    priority: int = field(default=0, kw_only=True)
    _total: dict[str, int] = field(init=False, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"a node type's name must be a string, not {self.name!r}")
        low, high = whole_number(self.min_workers, "min_workers"), self.max_workers
        if high is not None:
            high = whole_number(high, "max_workers", minimum=low)
        hosts = whole_number(self.hosts, "hosts", minimum=1)
        if hosts > WORKERS_MAX:
            raise ValueError(f"hosts must be at most {WORKERS_MAX:,}, not {hosts:,}")
        if low % hosts or (high or 0) % hosts:
            raise ValueError(f"min_workers and max_workers must be multiples of hosts ({hosts})")
        _store(
            self,
            _total=_amounts(self.resources, "resources"),
            resources=dict(self.resources),
            min_workers=low,
            max_workers=high,
            labels=_labels(self.labels),
            hosts=hosts,
            idle_timeout_s=timeout(self.idle_timeout_s),
            priority=whole_number(self.priority, "priority", minimum=-(2**63)),
        )


@frozen
class Worker:
    """A running node or, without `total`, one on its way, which counts as an empty one.

    The hosts of one replica share a `replica`, and are then stopped together or not at all.
    """

    id: Hashable
    type: str
    total: Mapping[str, float] | None = None
    free: Mapping[str, float] | None = None
    labels: Mapping[str, str] = field(factory=dict, kw_only=True)
    idle_s: float = field(default=0.0, kw_only=True)
    replica: str | None = field(default=None, kw_only=True)
    _total: dict[str, int] = field(init=False, repr=False, eq=False)
    _free: dict[str, int] = field(init=False, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.type, str):
            raise TypeError(f"a worker's type must be a node type's name, not {self.type!r}")
        if not (self.replica is None or isinstance(self.replica, str)):
            raise TypeError(f"a worker's replica must be a name, not {self.replica!r}")
        if self.total is None:
            if self.free is not None or self.labels or self.idle_s:
                raise ValueError("free, labels and idle_s describe a running worker: give total")
            _store(self, _total={}, _free={})
            return
        total = _amounts(self.total, "total")
        free = total
        if self.free is not None:
            free = _amounts(_without_residue(self.free, self.total), "free")
        for name, amount in free.items():
            if amount > total.get(name, 0) and (name in total or amount > unlisted(name)):
                raise ValueError(f"worker {self.id!r} has more {name} free than in total")
        _store(
            self,
            _total=total,
            _free=free,
            total=dict(self.total),
            free=dict(self.total if self.free is None else self.free),
            labels=_labels(self.labels),
            idle_s=non_negative(self.idle_s, "idle_s", allow_infinity=True),
        )


@frozen
class Demand:
    """Equal requests. `selectors` is one label selector, or alternatives with the best first."""

    resources: Mapping[str, float]
    count: int = 1
    selectors: Mapping[str, str] | Sequence[Mapping[str, str]] = ()
    _shape: Shape = field(init=False, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        selectors = self.selectors
        if isinstance(selectors, Mapping):
            selectors = (selectors,) if selectors else ()
        if isinstance(selectors, str) or not isinstance(selectors, Sequence):
            raise TypeError(f"selectors must be a mapping or a list of them, not {selectors!r}")
        parsed = tuple(parse_selector(selector, "a selector") for selector in selectors)
        _store(
            self,
            _shape=(tuple(sorted(_amounts(self.resources, "resources").items())), parsed),
            resources=dict(self.resources),
            count=whole_number(self.count, "count"),
            selectors=tuple(map(dict, selectors)),
        )


@frozen
class Gang:
    """Bundles that get room all together or not at all, such as a placement group.

    `avoid` holds the ids of workers that may take none of them, such as those that already run a
    bundle of a STRICT_SPREAD group.
    """

    bundles: Sequence[Demand]
    strategy: Strategy = "PACK"
    avoid: Collection[Hashable] = field(default=frozenset(), kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.strategy not in get_args(Strategy):
            choices = ", ".join(get_args(Strategy))
            raise ValueError(f"strategy must be one of {choices}, not {self.strategy!r}")
        if isinstance(self.avoid, str) or not isinstance(self.avoid, Collection):
            raise TypeError(f"avoid must be a collection of worker ids, not {self.avoid!r}")
        _store(self, bundles=all_of(Demand, self.bundles, "bundles"), avoid=frozenset(self.avoid))
        if self.strategy == "STRICT_PACK":
            sums: Counter[str] = Counter()
            for bundle in self.bundles:
                sums.update({name: parts * bundle.count for name, parts in bundle._shape[0]})
            if max(sums.values(), default=0) > AMOUNT_MAX * UNIT:
                raise ValueError(f"a STRICT_PACK's bundles must add up to at most {AMOUNT_MAX:g}")


@frozen
class Unplaced:
    """Requests that found no room. For a gang or held capacity, the first shape that found none."""

    kind: Literal["task", "gang", "held"]
    demand: Demand
    reason: Reason
    explanation: str
    gang: Gang | None = None


@frozen
class Plan:
    """What to do: `launch` counts machines by node type; `stop` gives a cause by worker id."""

    launch: dict[str, int]
    stop: dict[Hashable, Cause]
    unplaced: tuple[Unplaced, ...]

    @property
    def unplaced_count(self) -> int:
        """The tasks and gangs that found no room."""
        tasks = sum(one.demand.count for one in self.unplaced if one.kind == "task")
        return tasks + sum(one.kind == "gang" for one in self.unplaced)
