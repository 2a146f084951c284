"""The bounds within which the coordinator's laws are proved. Each tests other laws."""

from typing import Any

from schedref.invariants.bounds import Bounds, Like, OneOf, Span, drawn
from schedref.invariants.coordinator.actions import CoordinatorActions, asks
from schedref.invariants.coordinator.invariant import LATECOMER, Invariant
from schedref.invariants.proving.proof import Bounded, Induction
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.messages import Bundle, Config, Node, Priority, Strategy
from schedref.model.values import EMPTY, Map

CPU = frozenset({"CPU"})
CPUS = Map(CPU=Span())
CPUS_AND_GPUS = Map(CPU=Span(), GPU=Span())
IN_X: Map[str, str] = Map({say.SUBCLUSTER_KEY: "x"})
_ALWAYS = (
    "no-over-allocation cancel-releases grants-match-requests valid-calls-succeed "
    "arguments-untouched demand-is-sent"
)


def _nodes(*labels: Map[str, str]) -> Like:
    nodes = (
        Like(Node, id=f"n{number}", resources=CPUS, labels=each)
        for number, each in enumerate(labels, 1)
    )
    return Like(Config, nodes=tuple(nodes))


def _with_a_bundle(job: str, bundle: Like | None = None, **terms: Any) -> Like:
    return asks(job, bundles=(bundle or Like(Bundle, resources=CPUS),), **terms)


def _laws(names: str = "") -> tuple[str, ...]:
    return tuple(f"coordinator.{law}" for law in f"{_ALWAYS} {names}".split())


def induction(
    name: str, laws: str, config: Like, *values: Like, topics: tuple[str, ...] = ()
) -> Induction:
    # Which job reads makes no difference: every reply shows all grants.
    read = Like(say.Read, job="A", fresh=OneOf(False, True) if "deaths" in topics else False)
    bounds = Bounds(config, (*values, read), ("reads", *topics), at_once=1)
    refusals = "a bad request comes only once the last has been followed by a tick"
    valid = "every request is well formed, and keeps the terms of the one that it replaces"
    return Induction(
        name=name,
        laws=_laws(laws),
        invariant="The grants are the allocation for the standing requests on the nodes of the "
        "last tick, and the ledger knows those requests.",
        assumptions=(refusals if "bad bundles" in topics else valid,),
        config=bounds.draw_config,
        states=Invariant(bounds).states,
        commands=CoordinatorActions.within(bounds),
    )


ONE_NODE, TWO_NODES = _nodes(EMPTY), _nodes(EMPTY, EMPTY)
MAYBE_GPUS = Like(
    Config,
    nodes=(Like(Node, id="n1", resources=OneOf(CPUS, CPUS_AND_GPUS), head=OneOf(False, True)),),
)
A, B, B_SHARES = _with_a_bundle("A"), _with_a_bundle("B"), asks("B", shares=CPU)
SELECTORS = OneOf(EMPTY, IN_X, Map(zone="a"), Map(zone="!in(a, b)"))
BEFORE_A_SLOW_CALL = (_with_a_bundle("A", expire_after_ms=Span()), B, Like(say.Lag, ms=Span()))

PROOFS = (
    induction(
        "packing",
        "what-fits-is-granted priority-goes-first",
        ONE_NODE,
        A,
        _with_a_bundle("B", priority=OneOf(*Priority)),
    ),
    induction(
        "bundle-beside-a-sharer", "what-fits-is-granted leftover-is-shared", TWO_NODES, A, B_SHARES
    ),
    induction("two-sharers", "leftover-is-shared", TWO_NODES, asks("A", shares=CPU), B_SHARES),
    induction(
        "strategies",
        "what-fits-is-granted strategies-respected",
        TWO_NODES,
        _with_a_bundle("A", Like(Bundle, resources=CPUS, count=2), strategy=OneOf(*Strategy)),
    ),
    induction(
        "spread-beside-another",
        "what-fits-is-granted strategies-respected",
        ONE_NODE,
        A,
        _with_a_bundle("B", strategy=Strategy.STRICT_SPREAD),
    ),
    induction(
        "two-resources",
        "what-fits-is-granted zero-means-absent",
        MAYBE_GPUS,
        _with_a_bundle("A", Like(Bundle, resources=CPUS_AND_GPUS)),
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
        _nodes(IN_X, Map(zone="a")),
        _with_a_bundle(
            "A", Like(Bundle, resources=CPUS, selector=SELECTORS), subcluster=OneOf(None, "x")
        ),
    ),
    induction(
        "sharing-in-subclusters",
        "subclusters-isolated leftover-is-shared",
        _nodes(IN_X, EMPTY),
        asks("A", shares=CPU, subcluster=OneOf(None, "x")),
    ),
    induction(
        "expiry",
        "expiry-releases what-fits-is-granted leftover-is-shared",
        ONE_NODE,
        _with_a_bundle("A", expire_after_ms=Span()),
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
        topics=("joins", "deaths", "sends"),
    ),
    Bounded(
        name="slow-calls",
        laws=_laws(),
        config=Bounds(ONE_NODE).draw_config,
        opening=lambda path, config: drawn(path, "opening", BEFORE_A_SLOW_CALL),
        commands=CoordinatorActions.within(Bounds(ONE_NODE, (B,), ("listings",))),
        length=2,
    ),
)
