"""Proofs about one packing step: the scheduler fills one node with equal requests."""

from collections.abc import Mapping

from attrs import evolve

from schedref.invariants.proving.proof import Proof
from schedref.invariants.proving.symbolic import Path, every
from schedref.model.reconciler.demand import Request, Worker
from schedref.model.reconciler.messages import Config, Group, Work
from schedref.model.reconciler.scheduler import Bin
from schedref.model.reconciler.stage import Staged
from schedref.model.reconciler.world import Command, Rounds, Submit
from schedref.model.values import UNIT, Map

RESOURCES = ("CPU", "memory")
SHAPE = "one node and one shape over two resources; amounts and counts unbounded"
ASSUMPTIONS = ("free amounts are not negative", "a request asks for some CPU")
# The node of a witness is whole and its requests are few, as a case needs them to be.
WITNESS_NODES = 3


def _unknowns(path: Path) -> tuple[Map[str, int], Request]:
    free = Map({name: path.integer(f"free {name}") for name in RESOURCES})
    resources = Map(CPU=path.integer("CPU", low=1), memory=path.integer("memory"))
    return free, Request(resources, path.integer("count", low=1))


def _step(machine: Staged, free: Map[str, int], request: Request) -> tuple[Map[str, int], int]:
    """What is free afterwards, and how many of the requests are left."""
    empty = Bin(Worker("node", "a", free, free), free)
    filled, left = machine.autoscaler.scheduler.fill(empty, (request,), apart=False)
    return filled.free, sum(one.count for one in left)


def _never_over_fills(machine: Staged, path: Path) -> bool:
    free, request = _unknowns(path)
    after, left = _step(machine, free, request)
    used = {name: (request.count - left) * request.resources[name] for name in RESOURCES}
    return every(
        (used[name] >= 0) & (after[name] >= 0) & (after[name] == free[name] - used[name])
        for name in RESOURCES
    )


def _at_once_is_one_by_one(machine: Staged, path: Path) -> bool:
    """The step of an induction on the count: k + 1 at once is k at once, and then one more."""
    free, request = _unknowns(path)
    at_once, left_at_once = _step(machine, free, evolve(request, count=request.count + 1))
    between, left = _step(machine, free, request)
    in_turn, last = _step(machine, between, evolve(request, count=1))
    same_room = every(at_once[name] == in_turn[name] for name in RESOURCES)
    return same_room & (left_at_once == left + last)


def _witness(values: Mapping[str, int]) -> tuple[Config, list[Command]]:
    """A cold start with enough of the refuting requests to fill a few such nodes."""
    asked = {name: values[name] * UNIT for name in RESOURCES if values[name]}
    node = {name: max(asked[name], values[f"free {name}"] * UNIT) for name in asked}
    count = WITNESS_NODES * (min(node[name] // asked[name] for name in asked) + 1)
    group = Group(resources=Map(node), max_replicas=count)
    return Config((group,)), [Submit(Work(count, Map(asked))), Rounds()]


PROOFS = (
    Proof(
        "packing-never-over-fills",
        "reconciler.sound-packing",
        "A packing step puts no more on a node than it has free, and accounts for all of it.",
        SHAPE,
        ASSUMPTIONS,
        _never_over_fills,
        _witness,
    ),
    Proof(
        "at-once-equals-one-by-one",
        "reconciler.no-over-provisioning",
        "Placing k equal requests at once equals placing them one by one.",
        SHAPE,
        ASSUMPTIONS,
        _at_once_is_one_by_one,
        _witness,
    ),
)
