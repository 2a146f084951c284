"""What a coordinator is told, and what it shows in return."""

from collections.abc import Iterable, Mapping
from enum import Enum
from functools import cached_property
from typing import Annotated

from schedref.model import labels
from schedref.model.immutable import frozen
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
    "fractions": "Requested amounts are kept as given, not rounded up to whole units.",
    "node-ids": "Each grant names its node.",
    "selectors": "Bundles may carry label selectors, and jobs may name a subcluster.",
    "strategies": "A request may name a strategy other than `pack`.",
    "share-by-resource": "A job may share some resources' leftovers and not others'.",
    "fresh-reads": "A read may ask for a tick first.",
    "slow-calls": "Takes `lag`, by which time passes inside a call.",
    "failing-listings": "Takes `listings`, by which listing the nodes fails.",
    "interruptions": "Its sends can be interrupted, by an error that `except Exception` misses.",
    "debug-logs": "Takes `debug_logs`, which turns on all its logging and changes nothing else.",
    "bad-input": "Makes the call that a request's own `flaw` stands for.",
}
SUBCLUSTER_KEY = "ray-subcluster"
HOUR_MS = 3_600_000

# A request may carry a negative amount, and a faulty reply may carry anything.
AnyAmount = Annotated[int, Range(-(10**24), 10**24, unit=UNIT)]
Count = Annotated[int, Range(1, 100_000)]
Job = Annotated[str, Name("job")]
NodeId = Annotated[str, Name("node")]


class Priority(Enum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    @property
    def rank(self) -> int:
        return ("low", "medium", "high").index(self.value)


class Strategy(Enum):
    PACK = "pack"
    SPREAD = "spread"
    STRICT_PACK = "strict_pack"
    STRICT_SPREAD = "strict_spread"


class BundleFlaw(Enum):
    """Bad input that JSON integers cannot carry. The adapter puts it into the bundle."""

    NAN_AMOUNT = "nan_amount"
    TEXT_AMOUNT = "text_amount"
    NUMBER_AS_NAME = "number_as_name"


class CallFlaw(Enum):
    """An argument of the wrong shape. The adapter puts it in place of the right one."""

    SHARES_AS_TEXT = "shares_as_text"
    NUMBER_AS_SHARE = "number_as_share"
    BUNDLES_AS_OBJECT = "bundles_as_object"
    ONLY_A_NUMBER_AS_NAME = "only_a_number_as_name"
    SELECTORS_AS_OBJECT = "selectors_as_object"
    EXTRA_SELECTOR = "extra_selector"


def total(amounts: Iterable[Mapping[str, int]]) -> Map[str, int]:
    """The sum by resource, without zeros."""
    sums: dict[str, int] = {}
    for each in amounts:
        for name, amount in each.items():
            sums[name] = sums.get(name, 0) + amount
    return Map({name: amount for name, amount in sums.items() if amount})


@frozen
class Node:
    id: NodeId
    resources: Map[str, Amount]
    labels: Annotated[
        Map[str, str], Needs("selectors", when=lambda keys: SUBCLUSTER_KEY in keys)
    ] = EMPTY
    head: bool = False

    @cached_property
    def subcluster(self) -> str | None:
        return self.labels.get(SUBCLUSTER_KEY)

    @property
    def is_usable(self) -> bool:
        """No work runs on a head that has neither CPU nor GPU."""
        return not self.head or any(self.resources.get(name, 0) > 0 for name in ("CPU", "GPU"))


@frozen
class Bundle:
    """Resources that must come from one node, `count` times over."""

    resources: Map[str, AnyAmount]
    count: Count = 1
    selector: Annotated[Map[str, str], Needs("selectors")] = EMPTY
    flaw: BundleFlaw | None = None

    @property
    def has_bad_amount(self) -> bool:
        return self.flaw is BundleFlaw.NAN_AMOUNT or any(
            amount < 0 for amount in self.resources.values()
        )


@frozen
class Config:
    nodes: tuple[Node, ...] = ()
    debug_logs: Annotated[bool, Needs("debug-logs")] = omit_if_default(False)

    def __attrs_post_init__(self) -> None:
        if len({node.id for node in self.nodes}) < len(self.nodes):
            raise ValueError("two nodes have the same id")


@frozen
class Request:
    """Replaces the job's whole demand. `shares` names the leftovers that it wants a part of."""

    job: Job
    bundles: tuple[Bundle, ...] = ()
    shares: frozenset[str] = frozenset()
    priority: Priority = Priority.MEDIUM
    strategy: Annotated[Strategy, Needs("strategies")] = Strategy.PACK
    subcluster: Annotated[str | None, Needs("selectors")] = None
    expire_after_ms: Milliseconds = HOUR_MS
    flaw: Annotated[CallFlaw | None, Needs("bad-input")] = None

    @property
    def terms(self) -> tuple[object, ...]:
        """What a job may not change while its request stands."""
        return self.shares, self.priority, self.strategy, self.subcluster

    @property
    def pin(self) -> dict[str, str]:
        return {} if self.subcluster is None else {SUBCLUSTER_KEY: self.subcluster}

    @cached_property
    def is_well_formed(self) -> bool:
        selectors = [bundle.selector for bundle in self.bundles]
        together = [selectors] if self.strategy is Strategy.STRICT_PACK else zip(selectors)
        return (
            not self.flaw
            and not any(bundle.flaw or bundle.has_bad_amount for bundle in self.bundles)
            and all(map(labels.is_valid, [self.pin, *selectors]))
            and not (self.subcluster or "").startswith(("!", "in("))
            and all(_can_merge([self.pin, *group]) for group in together)
        )

    @cached_property
    def demand(self) -> tuple[Bundle, ...]:
        """The bundles as nodes must hold them: pinned to the subcluster and, if strict, summed."""
        if self.strategy is not Strategy.STRICT_PACK or not self.bundles:
            return tuple(
                Bundle(bundle.resources, bundle.count, Map(bundle.selector | self.pin))
                for bundle in self.bundles
            )
        amounts = total(bundle.resources for bundle in self.bundles for _ in range(bundle.count))
        selector = {key: value for each in self.bundles for key, value in each.selector.items()}
        return (Bundle(amounts, 1, Map(selector | self.pin)),)


def _can_merge(selectors: list[Mapping[str, str]]) -> bool:
    conditions = {condition for selector in selectors for condition in selector.items()}
    return len(conditions) == len(dict(conditions))


@frozen
class Cancel:
    job: Job

    phrase = "{job} cancels"


@frozen
class Read:
    """A fresh read ticks first."""

    job: Job
    fresh: Annotated[bool, Needs("fresh-reads"), Says("{phrase} afresh")] = False

    phrase = "{job} reads its grant"


@frozen
class Tick:
    """The coordinator's periodic work comes due."""

    phrase = "the coordinator ticks"


@frozen
class Wait:
    """The clock moves. No tick happens meanwhile."""

    ms: Milliseconds

    phrase = "{ms} pass"


@frozen
class NodeJoins:
    """Ignored if the id has been used before."""

    node: Node


@frozen
class NodeDies:
    id: NodeId

    phrase = "node {id} dies"


@frozen
class SendsFail:
    """From now on, sending demand to the autoscaler raises an error.

    If it `is_interrupted`, that is one which `except Exception` misses, such as `CancelledError`.
    """

    is_interrupted: Annotated[
        bool, Needs("interruptions"), Says("sends to the autoscaler start to be interrupted")
    ] = omit_if_default(False)

    phrase = "sends to the autoscaler start to fail"


@frozen
class SendsRecover:
    """Sending demand works again."""

    phrase = "sends work again"


@frozen
class Listings:
    """From now on, listing the nodes raises an error, or works again."""

    fail: bool

    feature = "failing-listings"


@frozen
class Lag:
    """The next call takes time: the clock moves by `ms` once it has been read so many times."""

    ms: Milliseconds
    readings: Annotated[int, Range(1, 10)] = 1

    feature = "slow-calls"
    phrase = "in the next call, {ms} will pass after reading {readings} of the clock"


Call = Request | Cancel | Read | Tick
Command = Call | Wait | NodeJoins | NodeDies | SendsFail | SendsRecover | Listings | Lag


@frozen
class Grant:
    resources: Map[str, AnyAmount]
    node: str | None = None


@frozen
class Reply:
    """What can be seen after a command.

    `grants` is what a plain read now gives for each job. `sent` is the last demand that reached
    the autoscaler during the command. `error` is what the call raised. `garbled` says that an
    amount was left out because it is not a finite number.
    """

    grants: Map[str, tuple[Grant, ...]] = EMPTY
    sent: tuple[Bundle, ...] | None = None
    error: str | None = None
    arguments_changed: bool = False
    ticking: bool = True
    garbled: bool = False

    @cached_property
    def holdings(self) -> Map[tuple[str, str | None], Map[str, int]]:
        """What each job holds on each node, however the target has split or ordered it."""
        parts: dict[tuple[str, str | None], list[Map[str, int]]] = {}
        for job, grants in self.grants.items():
            for grant in grants:
                parts.setdefault((job, grant.node), []).append(grant.resources)
        return Map({key: amounts for key, each in parts.items() if (amounts := total(each))})


def tally(demand: Iterable[Bundle]) -> Map[tuple[Map[str, int], Map[str, str]], int]:
    """Demand as the autoscaler takes it: order, zeros and empty bundles make no difference."""
    counts: dict[tuple[Map[str, int], Map[str, str]], int] = {}
    for bundle in demand:
        if amounts := total([bundle.resources]):
            shape = amounts, bundle.selector
            counts[shape] = counts.get(shape, 0) + bundle.count
    return Map(counts)
