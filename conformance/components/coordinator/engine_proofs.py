"""The proofs that the engine's `Coordinator` places and shares as the model does."""

from collections.abc import Callable, Sequence

from schedref.invariants.proving.proof import EXACT_FLOATS, UNKNOWN_KEYS, Bounded
from schedref.invariants.proving.symbolic import Path
from schedref.model.coordinator.machine import State
from schedref.model.coordinator.messages import (
    Bundle,
    Cancel,
    Command,
    Config,
    Node,
    NodeDies,
    Priority,
    Request,
    Strategy,
    Tick,
    Wait,
)
from schedref.model.values import UNIT, Map

AMOUNT_MAX = 9 * 10**15
MS_MAX = 10**12
CPU = ("CPU",)


def _amounts(
    path: Path, owner: str, names: Sequence[str], unit: int, low: int = 1
) -> Map[str, int]:
    return Map({n: unit * path.integer(f"{owner}_{n}", low, AMOUNT_MAX // unit) for n in names})


def _proof(
    name: str,
    shape: str,
    nodes: int,
    opening: Callable[[Path, Config], Sequence[Command]],
    resources: Sequence[str] = CPU,
    unit: int = UNIT,
    length: int = 0,
) -> Bounded:
    def config(path: Path) -> Config:
        names = (f"n{at}" for at in range(nodes))
        return Config(tuple(Node(each, _amounts(path, each, resources, unit)) for each in names))

    return Bounded(
        name=name,
        laws=("coordinator.matches-reference",),
        assumptions=(EXACT_FLOATS, UNKNOWN_KEYS),
        config=config,
        opening=opening,
        commands=_later,
        length=length,
    )


def _two_jobs(path: Path, config: Config) -> list[Command]:
    strategy = path.choice("strategy", Strategy)
    first = Request("a", (Bundle(_amounts(path, "a", CPU, UNIT), 2),), strategy=strategy)
    priority = path.choice("priority", (Priority.MEDIUM, Priority.HIGH))
    return [first, Request("b", (Bundle(_amounts(path, "b", CPU, UNIT)),), priority=priority)]


def _two_resources(path: Path, config: Config) -> list[Command]:
    bundles = (Bundle(_amounts(path, name, ("CPU", "GPU"), UNIT)) for name in ("first", "second"))
    return [Request("a", tuple(bundles))]


def _sharers(path: Path, config: Config) -> list[Command]:
    bundles = (Bundle(_amounts(path, "a", CPU, 1)),)
    return [Request("a", bundles, frozenset(CPU)), Request("b", (), frozenset(CPU))]


def _short_lived(path: Path, config: Config) -> list[Command]:
    bundles = (Bundle(_amounts(path, "a", CPU, UNIT)),)
    return [Request("a", bundles, expire_after_ms=path.integer("lifetime", 0, MS_MAX))]


def _later(path: Path, state: State, ledger: object) -> Command:
    if path.flag("waits"):
        return Wait(path.integer("ms", 0, MS_MAX))
    others: list[Command] = [Tick(), Cancel("a"), NodeDies("n0")]
    return path.choice("command", others)


PROOFS = (
    _proof(
        "strategies",
        "two nodes, two bundles under any strategy, and a second job at or above that priority; "
        "any whole CPUs",
        2,
        _two_jobs,
    ),
    _proof(
        "two-resources",
        "two nodes and two bundles of any whole CPUs and GPUs",
        2,
        _two_resources,
        ("CPU", "GPU"),
    ),
    _proof(
        "leftovers",
        "one node, one bundle and two sharers; any CPUs, fractions too",
        1,
        _sharers,
        unit=1,
    ),
    _proof("expiry", "one node and one request of any lifetime", 1, _short_lived, length=3),
)
