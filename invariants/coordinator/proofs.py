"""The shapes for which the coordinator's laws are proved. Each is small, and tests other laws."""

from collections.abc import Callable

from schedref.invariants.coordinator._shapes import Asks, Shape
from schedref.invariants.proving.proof import Bounded, Induction
from schedref.invariants.proving.symbolic import Path
from schedref.model.coordinator.messages import (
    SUBCLUSTER_KEY,
    Bundle,
    Cancel,
    Command,
    Config,
    Lag,
    Listings,
    Node,
    Priority,
    Request,
    Strategy,
    Tick,
)
from schedref.model.immutable import evolve
from schedref.model.values import EMPTY, Map

CPU = frozenset({"CPU"})
IN_X: Map[str, str] = Map({SUBCLUSTER_KEY: "x"})


def _nodes(*labels: Map[str, str]) -> Callable[[Path], tuple[Node, ...]]:
    return lambda path: tuple(
        Node(f"n{number}", Map(CPU=path.integer(f"n{number} CPU")), each)
        for number, each in enumerate(labels, 1)
    )


def _maybe_gpus(path: Path) -> tuple[Node, ...]:
    names = ("CPU", "GPU") if path.flag("has GPUs") else ("CPU",)
    amounts = Map({name: path.integer(f"n1 {name}") for name in names})
    return (Node("n1", amounts, head=path.flag("is head")),)


def _bundle(path: Path, name: str) -> Bundle:
    return Bundle(Map(CPU=path.integer(f"{name} CPU")))


def _one_bundle(path: Path, name: str) -> Request:
    return Request("", (_bundle(path, name),))


def _urgent(path: Path, name: str) -> Request:
    priority = path.choice(f"{name} priority", (Priority.MEDIUM, Priority.HIGH))
    return evolve(_one_bundle(path, name), priority=priority)


def _sharing(path: Path, name: str) -> Request:
    return Request("", shares=CPU)


def _sharing_gpus(path: Path, name: str) -> Request:
    return Request("", shares=frozenset({"GPU"}))


def _any_strategy(path: Path, name: str) -> Request:
    pair = evolve(_bundle(path, name), count=2)
    return Request("", (pair,), strategy=path.choice(f"{name} strategy", Strategy))


def _strictly_spread(path: Path, name: str) -> Request:
    return evolve(_one_bundle(path, name), strategy=Strategy.STRICT_SPREAD)


def _cpus_and_gpus(path: Path, name: str) -> Request:
    amounts = Map({each: path.integer(f"{name} {each}") for each in ("CPU", "GPU")})
    return Request("", (Bundle(amounts),))


def _choosy(path: Path, name: str) -> Request:
    subcluster = path.choice(f"{name} subcluster", (None, "x"))
    selector = path.choice(f"{name} selector", (EMPTY, IN_X, Map(zone="a"), Map(zone="!in(a, b)")))
    return Request("", (evolve(_bundle(path, name), selector=selector),), subcluster=subcluster)


def _sharing_at_home(path: Path, name: str) -> Request:
    return Request("", shares=CPU, subcluster=path.choice(f"{name} subcluster", (None, "x")))


def _induction(name: str, words: str, laws: str, shape: Shape) -> Induction:
    refusals = "a bad request comes only once the last has been followed by a tick"
    valid = "every request is well formed, and keeps the terms of the one that it replaces"
    return Induction(
        name=name,
        laws=tuple(f"coordinator.{law}" for law in f"{_ALWAYS} {laws}".split()),
        shape=f"{words}; amounts of any size",
        invariant="The grants are the allocation for the standing requests on the nodes of the "
        "last tick, and the ledger knows those requests.",
        assumptions=(refusals if shape.has_bad_requests else valid,),
        config=shape.config,
        states=shape.states,
        commands=shape.commands,
    )


def _two(first: Asks, second: Asks) -> dict[str, Asks]:
    return {"A": first, "B": second}


def _two_jobs_and_a_lag(path: Path, config: Config) -> list[Command]:
    expiring = evolve(_one_bundle(path, "A"), job="A", expire_after_ms=path.integer("A expiry"))
    return [expiring, evolve(_one_bundle(path, "B"), job="B"), Lag(path.integer("lag"))]


def _any_call(path: Path, state: object, ledger: object) -> Command:
    renewal = evolve(_one_bundle(path, "new"), job="B")
    commands: list[Command] = [Tick(), Cancel("B"), renewal, Listings(fail=True)]
    return path.choice("command", commands)


_ALWAYS = (
    "no-over-allocation cancel-releases grants-match-requests valid-calls-succeed "
    "arguments-untouched demand-is-sent"
)

SLOW_CALLS = Bounded(
    name="slow-calls",
    laws=tuple(f"coordinator.{law}" for law in _ALWAYS.split()),
    shape="after 2 jobs have asked for a bundle each on 1 node, one with any expiry: a call that "
    "takes any time, and listings that fail; amounts of any size",
    config=lambda path: Config(_nodes(EMPTY)(path)),
    opening=_two_jobs_and_a_lag,
    commands=_any_call,
    length=2,
)

PROOFS = (
    _induction(
        "contest",
        "2 jobs of equal or unequal priority, with a bundle each, on 1 node",
        "what-fits-is-granted priority-goes-first",
        Shape(nodes=_nodes(EMPTY), jobs=_two(_one_bundle, _urgent)),
    ),
    _induction(
        "bundle-beside-a-sharer",
        "a job with a bundle and one that shares the leftover, on 2 nodes",
        "what-fits-is-granted leftover-is-shared",
        Shape(nodes=_nodes(EMPTY, EMPTY), jobs=_two(_one_bundle, _sharing)),
    ),
    _induction(
        "two-sharers",
        "2 jobs that share the leftover of 2 nodes",
        "leftover-is-shared",
        Shape(nodes=_nodes(EMPTY, EMPTY), jobs=_two(_sharing, _sharing)),
    ),
    _induction(
        "strategies",
        "a job with 2 equal bundles and any strategy, on 2 nodes",
        "what-fits-is-granted strategies-respected",
        Shape(nodes=_nodes(EMPTY, EMPTY), jobs={"A": _any_strategy}),
    ),
    _induction(
        "spread-beside-another",
        "2 jobs with a bundle each, one of them STRICT_SPREAD, on 1 node",
        "what-fits-is-granted strategies-respected",
        Shape(nodes=_nodes(EMPTY), jobs=_two(_one_bundle, _strictly_spread)),
    ),
    _induction(
        "two-resources",
        "a job with a bundle of CPUs and GPUs, on a node with or without GPUs",
        "what-fits-is-granted zero-means-absent",
        Shape(nodes=_maybe_gpus, jobs={"A": _cpus_and_gpus}),
    ),
    _induction(
        "sharing-another-resource",
        "a job with a bundle of CPUs and one that shares GPUs, on a node with or without GPUs",
        "leftover-is-shared",
        Shape(nodes=_maybe_gpus, jobs=_two(_one_bundle, _sharing_gpus)),
    ),
    _induction(
        "subclusters",
        "a job in or out of a subcluster, with a bundle and a selector, on a node inside and one "
        "outside",
        "what-fits-is-granted subclusters-isolated selectors-respected",
        Shape(nodes=_nodes(IN_X, Map(zone="a")), jobs={"A": _choosy}),
    ),
    _induction(
        "sharing-in-subclusters",
        "a job in or out of a subcluster that shares, on a node inside and one outside",
        "subclusters-isolated leftover-is-shared",
        Shape(nodes=_nodes(IN_X, EMPTY), jobs={"A": _sharing_at_home}),
    ),
    _induction(
        "expiry",
        "a job with a bundle and one that shares, on 1 node, with any expiries and waits",
        "expiry-releases what-fits-is-granted leftover-is-shared",
        Shape(nodes=_nodes(EMPTY), jobs=_two(_one_bundle, _sharing), has_time=True),
    ),
    _induction(
        "bad-requests",
        "a job with a bundle and one that shares, on 1 node, with negative and NaN amounts, "
        "malformed calls and changes of terms",
        "bad-amounts-do-no-harm refusal-changes-nothing bad-requests-refused",
        Shape(nodes=_nodes(EMPTY), jobs=_two(_one_bundle, _sharing), has_bad_requests=True),
    ),
    _induction(
        "mishaps",
        "a job with a bundle, on 2 nodes that join and die, with sends that fail",
        "what-fits-is-granted dead-nodes-not-granted ticks-survive-errors "
        "failed-send-blocks-nothing",
        Shape(nodes=_nodes(EMPTY), jobs={"A": _one_bundle}, has_mishaps=True),
    ),
    SLOW_CALLS,
)
