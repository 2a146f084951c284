"""The bounds within which the coordinator's laws are proved. Each tests other laws."""

from typing import Any

from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.coordinator.actions import CoordinatorActions, asks
from schedref.invariants.coordinator.invariant import LATECOMER, Invariant
from schedref.invariants.proving.proof import Bounded, Induction, ProofsOf, deep
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.messages import Bundle, Config, Node, Priority, Strategy
from schedref.model.values import EMPTY, Map

_OF = ProofsOf("coordinator", CoordinatorActions)
CPU = frozenset({"CPU"})
CPUS, SOME_CPUS = Map(CPU=Span()), Map(CPU=Span(1))
CPUS_AND_GPUS = Map(CPU=Span(), GPU=Span())
IN_X: Map[str, str] = Map({say.SUBCLUSTER_KEY: "x"})
_ALWAYS = (
    "no-over-allocation cancel-releases grants-match-requests valid-calls-succeed "
    "arguments-untouched demand-is-sent"
)


def nodes(*labels: Map[str, str], resources: Any = CPUS) -> Like:
    patterns = (
        Like(Node, id=f"n{number}", resources=resources, labels=each)
        for number, each in enumerate(labels, 1)
    )
    return Like(Config, nodes=tuple(patterns))


def with_a_bundle(
    job: str, resources: Any = CPUS, count: int = 1, selector: Any = EMPTY, **terms: Any
) -> Like:
    bundle = Like(Bundle, resources=resources, count=count, selector=selector)
    return asks(job, bundles=(bundle,), **terms)


def induction(
    name: str, laws: str, config: Like, *values: Like, topics: tuple[str, ...] = ()
) -> Induction:
    # Which job reads makes no difference: every reply shows all grants.
    read = Like(say.Read, job="A", fresh=OneOf(False, True) if "deaths" in topics else False)
    bounds = Bounds(config, (*values, read), ("reads", *topics), at_once=1)
    refusals = "a bad request comes only once the last has been followed by a tick"
    valid = "every request is well formed, and keeps the terms of the one that it replaces"
    return _OF.induction(
        name,
        f"{_ALWAYS} {laws}",
        bounds,
        invariant="The grants are the allocation for the standing requests on the nodes of the "
        "last tick, and the ledger knows those requests.",
        assumptions=(refusals if "bad bundles" in topics else valid,),
        states=Invariant(bounds).states,
    )


def slow_calls(resources: Any, length: int, laws: str = "", **others: Any) -> Bounded:
    first = with_a_bundle("A", resources, expire_after_ms=Span())
    second = with_a_bundle("B", resources)
    bounds = Bounds(nodes(EMPTY, resources=resources), (second,), ("listings",))
    opening = first, second, Like(say.Lag, ms=Span())
    return _OF.bounded("slow-calls", f"{_ALWAYS} {laws}", bounds, *opening, length=length, **others)


ONE_NODE, TWO_NODES = nodes(EMPTY), nodes(EMPTY, EMPTY)
MAYBE_GPUS = Like(
    Config,
    nodes=(Like(Node, id="n1", resources=OneOf(CPUS, CPUS_AND_GPUS), head=OneOf(False, True)),),
)
A, B, B_SHARES = with_a_bundle("A"), with_a_bundle("B"), asks("B", shares=CPU)
SELECTORS = OneOf(EMPTY, IN_X, Map(zone="a"), Map(zone="!in(a, b)"))

PROOFS = (
    induction(
        "packing",
        "what-fits-is-granted priority-goes-first",
        ONE_NODE,
        A,
        with_a_bundle("B", priority=OneOf(*Priority)),
    ),
    induction(
        "bundle-beside-a-sharer", "what-fits-is-granted leftover-is-shared", TWO_NODES, A, B_SHARES
    ),
    induction("two-sharers", "leftover-is-shared", TWO_NODES, asks("A", shares=CPU), B_SHARES),
    induction(
        "strategies",
        "what-fits-is-granted strategies-respected",
        TWO_NODES,
        with_a_bundle("A", count=2, strategy=OneOf(*Strategy)),
    ),
    induction(
        "spread-beside-another",
        "what-fits-is-granted strategies-respected",
        ONE_NODE,
        A,
        with_a_bundle("B", strategy=Strategy.STRICT_SPREAD),
    ),
    induction(
        "two-resources",
        "what-fits-is-granted zero-means-absent",
        MAYBE_GPUS,
        with_a_bundle("A", CPUS_AND_GPUS),
    ),
    induction(
        "sharing-another-resource",
        "leftover-is-shared",
        MAYBE_GPUS,
        A,
        asks("B", shares=frozenset({"GPU"})),
    ),
    induction(
        "subclusters",
        "what-fits-is-granted subclusters-isolated selectors-respected",
        nodes(IN_X, Map(zone="a")),
        with_a_bundle("A", selector=SELECTORS, subcluster=OneOf(None, "x")),
    ),
    induction(
        "sharing-in-subclusters",
        "subclusters-isolated leftover-is-shared",
        nodes(IN_X, EMPTY),
        asks("A", shares=CPU, subcluster=OneOf(None, "x")),
    ),
    induction(
        "expiry",
        "expiry-releases what-fits-is-granted leftover-is-shared",
        ONE_NODE,
        with_a_bundle("A", expire_after_ms=Span()),
        asks("B", shares=CPU, expire_after_ms=Span()),
        Like(say.Wait, ms=Span()),
        topics=("time",),
    ),
    induction(
        "bad-requests",
        "bad-amounts-do-no-harm refusal-changes-nothing bad-requests-refused",
        ONE_NODE,
        A,
        B_SHARES,
        Like(Bundle, resources=Map(CPU=Span(None, -1))),
        Like(Bundle, resources=EMPTY, flaw=say.BundleFlaw.NAN_AMOUNT),
        topics=("bad bundles", "bad calls"),
    ),
    induction(
        "failures",
        "what-fits-is-granted dead-nodes-not-granted ticks-survive-errors "
        "failed-send-blocks-nothing",
        ONE_NODE,
        A,
        Like(say.NodeJoins, node=LATECOMER),
        topics=("joins", "deaths", "sends", "listings"),
    ),
    slow_calls(CPUS, 2),
    deep(
        induction(
            "three-jobs-on-three-nodes",
            "what-fits-is-granted priority-goes-first leftover-is-shared",
            nodes(EMPTY, EMPTY, EMPTY, resources=SOME_CPUS),
            with_a_bundle("A", SOME_CPUS),
            with_a_bundle("B", SOME_CPUS, priority=Priority.HIGH),
            asks("C", shares=CPU),
        )
    ),
)
