"""What an autoscaler reads in a round, and what it answers. Only these cross the wire."""

from collections import Counter
from enum import Enum
from typing import Annotated, Literal

from schedref.model.immutable import evolve, frozen
from schedref.model.labels import is_valid
from schedref.model.reconciler.invalid_inputs import InvalidInput
from schedref.model.reconciler.lifecycle import CONCURRENT_LAUNCHES, DEFAULT_SPEED_PERCENT, Status
from schedref.model.values import (
    EMPTY,
    UNIT,
    Amount,
    Map,
    Milliseconds,
    Name,
    Needs,
    Range,
    Says,
    omit_if_default,
)

FEATURES = {
    "added-groups": "Takes a config that has gained a group.",
    "cluster-maximum": "Keeps to `max_workers`, which a RayCluster cannot state.",
    "failover": "Turns to another group while the cloud withholds the one that it asked for.",
    "labels": "Places work by label selectors.",
    "missing-nodes": "Takes a round whose `nodes` leave out live ones.",
    "mixed-gangs": "Reads a gang's bundles of `others` shapes.",
    "options": "Takes `options`, which are ways to deploy it that change no scaling.",
    "reasons": "Says why work found no room.",
    "refusals": "Puts a round's `flaw` into its input, and says whether that is refused.",
    "records": "Shows each change to its records of instances.",
    "reports": "Says how much waiting work it found no room for.",
    "restarts-in-place": "Reads a node's `restarts`, and a round's `head_restarts`.",
    "slow-drains": "Takes a node that still seems alive for a minute after its drain was accepted.",
    "stateless": "Decides each round afresh, as Ray's v1 does. It has no effect beside `records`.",
    "timing": "Gives the CPU time of a timed round.",
    "troubled-calls": "Hands a round's `trouble` to its fake clients.",
}

GroupName = Annotated[str, Name("group")]
Labels = Annotated[Map[str, str], Needs("labels")]
Count = Annotated[int, Range(0, 10**9)]
Positive = Annotated[int, Range(1, 100_000)]
REPLICAS_MAX = 100_000
Replicas = Annotated[int, Range(0, REPLICAS_MAX)]

ONE_CPU: Map[str, int] = Map(CPU=UNIT)
# The head holds no resources, so it is not shown among the groups, machines and nodes.
HEAD_GROUP = "headgroup"


@frozen
class Group:
    """A kind of worker. It grows and shrinks by replicas, each of `hosts` machines.

    `priority` decides between groups that suit the demand equally well.
    """

    name: GroupName = "a"
    resources: Map[str, Amount] = ONE_CPU
    min_replicas: Replicas = 0
    max_replicas: Replicas = 10
    hosts: Annotated[int, Range(1, 1024)] = 1
    labels: Annotated[Labels, Says("{phrase}, labelled {}")] = EMPTY
    idle_timeout_ms: Annotated[Milliseconds | None, Says("{phrase}, idle timeout {}")] = None
    priority: Annotated[Count, Says("{phrase}, priority {}")] = 0

    @property
    def phrase(self) -> str:
        kind = "machines" if self.hosts == 1 else "replicas of {hosts} machines"
        return "group {name} of {min_replicas} to {max_replicas} " + kind + " with {resources}"

    def __attrs_post_init__(self) -> None:
        if self.name in ("", HEAD_GROUP):
            raise ValueError(f"a group cannot be called {self.name!r}")
        if self.min_replicas > self.max_replicas:
            raise ValueError("min_replicas is above max_replicas")
        if any(amount % UNIT or not amount for amount in self.resources.values()):
            raise ValueError(f"a machine has whole resources: positive multiples of {UNIT}")

    @property
    def machines_min(self) -> int:
        return self.min_replicas * self.hosts

    @property
    def machines_max(self) -> int:
        return self.max_replicas * self.hosts


Option = Literal[
    "diagnostics", "named head", "outside node", "suspend when unused", "delete when unused"
]


@frozen
class Config:
    """`max_workers` limits all groups together. No scaling may depend on the `options`."""

    groups: tuple[Group, ...] = (Group(),)
    speed_percent: Annotated[
        int, Range(0, 10**9, unit=100), Says("{phrase}; upscaling speed {}%")
    ] = DEFAULT_SPEED_PERCENT
    concurrent_launches: Annotated[Positive, Says("{phrase}; launches {} at once")] = (
        CONCURRENT_LAUNCHES
    )
    idle_timeout_ms: Annotated[Milliseconds, Says("{phrase}; idle timeout {}")] = 60_000
    max_workers: Annotated[
        Count | None, Needs("cluster-maximum"), Says("{phrase}; at most {:worker} in all")
    ] = None
    options: Annotated[frozenset[Option], Needs("options"), Says("{phrase}; deployed with: {}")] = (
        omit_if_default(frozenset())
    )

    @property
    def phrase(self) -> str:
        return "{groups}" if self.groups else "no groups"

    def __attrs_post_init__(self) -> None:
        if len({group.name for group in self.groups}) < len(self.groups):
            raise ValueError("two groups have the same name")
        if self.max_workers is None:
            return
        if self.max_workers < sum(group.machines_min for group in self.groups):
            raise ValueError("max_workers is below the sum of the groups' minimums")
        if any(group.hosts > 1 for group in self.groups):
            raise ValueError("max_workers cannot be combined with multi-host groups")

    def group(self, name: str) -> Group | None:
        return next((group for group in self.groups if group.name == name), None)

    def idle_ms_max(self, group: Group) -> int:
        return self.idle_timeout_ms if group.idle_timeout_ms is None else group.idle_timeout_ms


class Strategy(Enum):
    PACK = "PACK"
    STRICT_PACK = "STRICT_PACK"
    STRICT_SPREAD = "STRICT_SPREAD"


@frozen
class Bundles:
    """Further bundles of a gang. They share its selector."""

    count: Positive = 1
    resources: Map[str, Amount] = ONE_CPU

    phrase = "{count} of {resources}"


@frozen
class Work:
    """Equal requests: tasks or, with a strategy, the bundles of one gang.

    `fallback` is a second choice of labels, for tasks that have a selector. `others` are a
    gang's bundles of further shapes.
    """

    count: Positive = 1
    resources: Map[str, Amount] = ONE_CPU
    selector: Annotated[Labels, Says("{phrase} on {}")] = EMPTY
    gang: Strategy | None = None
    fallback: Annotated[Labels, Says("{phrase}, or else {}")] = EMPTY
    others: Annotated[tuple[Bundles, ...], Needs("mixed-gangs"), Says("{phrase} and {}")] = ()

    @property
    def phrase(self) -> str:
        what = "a {gang} gang of {count:bundle}" if self.gang else "{count:task}"
        return what + " of {resources}"

    def __attrs_post_init__(self) -> None:
        shapes = (self.resources, *(other.resources for other in self.others))
        if not all(resources and all(resources.values()) for resources in shapes):
            raise ValueError("a request needs at least one resource, and a positive amount of each")
        if self.others and not self.gang:
            raise ValueError("only a gang can have bundles of other shapes")
        if self.fallback and (self.gang or not self.selector):
            raise ValueError("only tasks with a selector can have a fallback")
        if not (is_valid(self.selector) and is_valid(self.fallback)):
            raise ValueError("a label selector is not in Ray's syntax")

    @property
    def selectors(self) -> tuple[Map[str, str], ...]:
        return tuple(filter(None, (self.selector, self.fallback)))

    @property
    def shapes(self) -> tuple["Work", ...]:
        """The same requests, one shape at a time."""
        if not self.others:
            return (self,)
        parts = (Bundles(self.count, self.resources), *self.others)
        return tuple(evolve(self, count=p.count, resources=p.resources, others=()) for p in parts)

    @property
    def size(self) -> int:
        return self.count + sum(other.count for other in self.others)

    @property
    def total(self) -> Map[str, int]:
        """What all the requests ask for together."""
        total: Counter[str] = Counter()
        for shape in self.shapes:
            total.update({name: shape.count * each for name, each in shape.resources.items()})
        return Map(total)


@frozen
class Scale:
    """What the cloud is asked for: a number of replicas, and machines to delete by name."""

    group: str
    replicas: Count = 0
    delete: tuple[str, ...] = ()


@frozen
class Listed:
    """A machine in the cloud's listing, booted or not. `replica` is shared by a replica's hosts."""

    name: str
    group: str
    replica: str | None = omit_if_default(None)


class Health(Enum):
    ALIVE = "alive"
    DRAINING = "draining"
    DEAD = "dead"


@frozen
class Node:
    """A machine that has joined the cluster. `idle_ms` is None while work runs on it.

    A machine whose node restarts in place joins as a new node, with one more of `restarts`.
    """

    machine: str
    group: str
    total: Map[str, Amount]
    free: Map[str, Amount]
    labels: Map[str, str] = EMPTY
    health: Health = Health.ALIVE
    idle_ms: Milliseconds | None = None
    restarts: Count = omit_if_default(0)
    replica: str | None = omit_if_default(None)


class Call(Enum):
    """An autoscaler reads the cluster's state and the cloud's listing, scales, and drains."""

    CLUSTER = "cluster"
    LISTING = "listing"
    SCALE = "scale"
    DRAIN = "drain"


class Ending(Enum):
    SUCCEEDS = "succeeds"
    FAILS = "fails"
    # It has its effect, but no answer comes, and the caller's own timeout ends it.
    IS_UNANSWERED = "is unanswered"
    # It has no effect, and raises what no `except Exception` catches.
    IS_INTERRUPTED = "is interrupted"


@frozen
class Trouble:
    """What befalls one call of a round, once `after` calls of its kind have gone well."""

    call: Call = Call.LISTING
    ending: Ending = Ending.FAILS
    takes_ms: Annotated[Milliseconds, Says("{phrase} after {}")] = 0
    after: Count = 0

    @property
    def phrase(self) -> str:
        return f"{{call}} call {self.after + 1} {{ending}}"

    @property
    def may_end_the_round(self) -> bool:
        is_read = self.call in (Call.CLUSTER, Call.LISTING)
        return self.ending is Ending.IS_INTERRUPTED or (
            is_read and self.ending is not Ending.SUCCEEDS
        )


@frozen
class Round:
    """All that an autoscaler may read in one round, and how its calls will be answered."""

    now_ms: Annotated[int, Range(0, 2**53 - 1)]
    config: Config
    scales: tuple[Scale, ...] = ()
    listing: tuple[Listed, ...] = ()
    nodes: tuple[Node, ...] = ()
    waiting: tuple[Work, ...] = ()
    held: tuple[Work, ...] = ()
    cloud_fails: bool = False
    drains_refused: bool = False
    timed: bool = False
    flaw: InvalidInput | None = None
    head_restarts: Count = omit_if_default(0)
    trouble: Trouble | None = omit_if_default(None)


@frozen
class Drain:
    """A busy node refuses a drain unless it is forced."""

    machine: str
    forced: bool = False


@frozen
class Transition:
    """A change to the autoscaler's record of an instance. A new record has no `old`."""

    instance: Count
    group: str
    new: Status
    old: Status | None = None


class Kind(Enum):
    TASK = "task"
    GANG = "gang"
    HELD = "held"


class Reason(Enum):
    NO_GROUP_FITS = "no group fits"
    NO_LABEL_MATCHES = "no label matches"
    GROUP_MAXIMUM = "group maximum"
    CLUSTER_MAXIMUM = "cluster maximum"


@frozen
class Shortage:
    """Equal requests that found no room, and why. One shape stands for a gang, or all held."""

    kind: Kind
    reason: Reason
    resources: Map[str, Amount]
    count: Count = 1
    selectors: tuple[Map[str, str], ...] = ()


@frozen
class Actions:
    """What an autoscaler did in a round.

    `scales` holds the groups that it changed. `unplaceable` counts the waiting tasks and gangs
    for which it reported finding no room. `error` aborted the round. `cpu_us` is given in timed
    rounds only. `refused` says that the round was taken for bad input.
    """

    scales: tuple[Scale, ...] = ()
    drains: tuple[Drain, ...] = ()
    transitions: tuple[Transition, ...] = ()
    unplaceable: Count = 0
    error: str | None = None
    cpu_us: Annotated[int, Range(0, 10**12)] | None = None
    shortages: tuple[Shortage, ...] = ()
    refused: bool = False

    @property
    def is_clean_refusal(self) -> bool:
        return self.refused and not (self.scales or self.drains or self.transitions)
