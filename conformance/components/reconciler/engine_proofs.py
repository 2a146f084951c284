"""What `DemandScheduler`'s own code promises of a plan, for a few tasks and amounts of any size.

Its scores are cubes of amounts, which are beyond Z3. Here each is any number, so the laws hold
whichever node it prefers.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import count, product
from types import SimpleNamespace
from typing import Any, Self

from attrs import frozen

from schedref import engine
from schedref.invariants.bounds import Bounds, Like, OneOf, Span, drawn
from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict
from schedref.invariants.proving.proof import EXACT_FLOATS, UNKNOWN_KEYS, Contract, Subject, deep
from schedref.invariants.proving.surroundings import Surroundings
from schedref.invariants.proving.symbolic import Path
from schedref.model.machine import Machine
from schedref.model.values import UNIT, Map

Amounts = Map[str, int]


@frozen
class NodeType:
    name: str
    resources: Amounts
    maximum: int
    minimum: int = 0


@frozen
class Worker:
    """It runs, and is of the first type."""

    free: Amounts
    idle_s: int


@frozen
class Tasks:
    resources: Amounts
    count: int


@frozen
class Cluster:
    """The config. A scheduler keeps nothing between calls, so it is the ledger too."""

    types: tuple[NodeType, ...]
    maximum: int
    idle_timeout_s: int

    def record(self, command: "Schedule", reply: engine.Plan) -> Self:
        return self


@frozen
class Schedule:
    workers: tuple[Worker, ...]
    tasks: tuple[Tasks, ...]


def _floats(amounts: Amounts) -> dict[str, float]:
    return {name: parts / UNIT for name, parts in amounts.items()}


class _Planner(Machine[Cluster, Any, Schedule, engine.Plan]):
    """Its state is the scheduler itself, so all that one keeps is part of the invariant."""

    scores: Iterator[int]

    def start(self, config: Cluster) -> Any:
        types = (
            engine.NodeType(one.name, _floats(one.resources), one.minimum, one.maximum)
            for one in config.types
        )
        limits = {"max_workers": config.maximum, "idle_timeout_s": config.idle_timeout_s}
        return engine.DemandScheduler(types, **limits), config.types[0]

    def step(self, state: Any, command: Schedule) -> tuple[Any, engine.Plan]:
        scheduler, first = state
        total = _floats(first.resources)
        workers = (
            engine.Worker(at, first.name, total, _floats(one.free), idle_s=one.idle_s)
            for at, one in enumerate(command.workers)
        )
        tasks = (engine.Demand(_floats(one.resources), one.count) for one in command.tasks)
        return state, scheduler.schedule(workers, tasks)


Planned = Event[Cluster, Schedule, engine.Plan]
LAWS = LawBook("scheduler")


def _fits(tasks: list[Amounts], rooms: list[Amounts]) -> bool:
    """In some way: a plan does not say which task goes where."""
    return any(
        all(
            sum(task[name] for task, at in zip(tasks, places, strict=True) if at == node) <= free
            for node, room in enumerate(rooms)
            for name, free in room.items()
        )
        for places in product(range(len(rooms)), repeat=len(tasks))
    )


def _unplaced(plan: engine.Plan) -> list[Amounts]:
    demands = (one.demand for one in plan.unplaced)
    return [Map(one._shape[0]) for one in demands for _ in range(one.count)]


def _has_room(event: Planned, workers: list[Worker]) -> bool:
    """Whether these and the new nodes can take all that the plan does not call unplaced."""
    placed = [one.resources for one in event.command.tasks for _ in range(one.count)]
    for task in _unplaced(event.reply):
        placed.remove(task)
    launch = event.reply.launch
    new = [one.resources for one in event.before.types for _ in range(launch.get(one.name, 0))]
    return _fits(placed, [one.free for one in workers] + new)


@LAWS.must()
def plans_fit(event: Planned) -> Verdict:
    """What a plan places fits on the nodes that run and those that it launches."""
    is_kept = _has_room(event, list(event.command.workers))
    return HELD if is_kept else Breach("room for what is placed", "a node is overfilled")


@LAWS.must()
def plans_keep_limits(event: Planned) -> Verdict:
    """After a plan, each node type and the cluster are within their limits."""
    cluster, sizes = event.before, Counter(event.reply.launch)
    sizes[cluster.types[0].name] += len(event.command.workers) - len(event.reply.stop)
    is_kept = all(one.minimum <= sizes[one.name] <= one.maximum for one in cluster.types)
    is_kept = is_kept and sizes.total() <= cluster.maximum
    return HELD if is_kept else Breach("a cluster within its limits", "a limit is passed")


@LAWS.must()
def plans_stop_no_needed_node(event: Planned) -> Verdict:
    """Unless a maximum is exceeded, a plan stops only nodes that are idle beyond the timeout, that
    what it places can do without, and that have room for nothing that it leaves unplaced."""
    cluster, workers, plan = event.before, event.command.workers, event.reply
    room = cluster.maximum - sum(one.minimum for one in cluster.types[1:])
    if not plan.stop or len(workers) > min(room, cluster.types[0].maximum):
        return None
    stopped = [one for at, one in enumerate(workers) if at in plan.stop]
    is_kept = (
        all(one.idle_s > cluster.idle_timeout_s for one in stopped)
        and _has_room(event, [one for at, one in enumerate(workers) if at not in plan.stop])
        and not any(_fits([task], [one.free for one in stopped]) for task in _unplaced(plan))
    )
    return HELD if is_kept else Breach("a needed node stays", "it is stopped")


PLANNER = _Planner()
_OWN = "schedref.engine.scheduler"
_STUBS = {
    f"{_OWN}._bins.Frame.score": lambda *given: (next(PLANNER.scores),),
    f"{_OWN}._scheduler.mean": lambda fractions: next(PLANNER.scores),
    f"{_OWN}._ceilings.Reach.ceilings": lambda reach, bidders, bins, turns: [
        (next(PLANNER.scores), turns[bidder], bidder) for bidder in bidders
    ],
    f"{_OWN}._auction.math": SimpleNamespace(gcd=lambda first, *others: 1 if others else first),
    f"{_OWN}._cluster.explain": lambda *given: ("no type fits", ""),
}
_ASSUMPTIONS = (
    "any number stands for each score, and no reason is worked out for an unplaced task",
    "1 stands for the greatest common divisor of unequal amounts",
    EXACT_FLOATS,
    UNKNOWN_KEYS,
)
# Beyond these, a float no longer tells one part from the next, and the limits are the engine's own.
PARTS_MAX, WORKERS_MAX = 10**15, 10**6
WHOLE = Span(1, PARTS_MAX // UNIT, UNIT)
CPUS = Map(CPU=WHOLE)


def _subject() -> Subject:
    code = engine.DemandScheduler, engine.Demand, engine.NodeType, engine.Worker
    return Subject(PLANNER, lambda cluster: cluster, surroundings=Surroundings(code, stubs=_STUBS))


def contract(
    name: str, types: int, workers: int, *tasks: int, amounts: Any = CPUS, minimum: int = 0
) -> Contract:
    """`tasks` has the number of tasks of each shape."""
    limit, free = Span(minimum, WORKERS_MAX), Span(0, PARTS_MAX // UNIT, UNIT)
    kinds = tuple(
        Like(NodeType, name=f"t{at}", resources=amounts, maximum=limit, minimum=minimum)
        for at in range(types)
    )
    worker = Like(Worker, free=Map(dict.fromkeys(amounts, free)), idle_s=Span())
    call = Like(
        Schedule,
        workers=OneOf(*((worker,) * number for number in range(workers + 1))),
        tasks=tuple(Like(Tasks, resources=amounts, count=OneOf(*range(n + 1))) for n in tasks),
    )

    def commands(path: Path, state: Any, cluster: Cluster) -> Schedule:
        PLANNER.scores = (path.integer(f"score {at}", None) for at in count())
        command: Schedule = drawn(path, "call", call)
        for one, (resource, total) in product(command.workers, state[1].resources.items()):
            path.assume(one.free[resource] <= total)
        return command

    return Contract(
        name=name,
        laws=tuple(
            law.name for law in LAWS if workers or law.judge is not plans_stop_no_needed_node
        ),
        invariant="The scheduler is as it was built.",
        assumptions=_ASSUMPTIONS,
        config=Bounds(Like(Cluster, types=kinds, maximum=limit, idle_timeout_s=Span())).draw_config,
        states=lambda path, cluster: (PLANNER.start(cluster), cluster),
        commands=commands,
        counts=lambda state: {"node type": types, "task": sum(tasks), "worker": workers},
        subject=_subject,
        own_laws=tuple(LAWS),
    )


PROOFS = (
    contract("two-shapes", 1, 1, 2, 1),
    contract("two-types", 2, 0, 1),
    contract("two-workers", 1, 2, 1),
    contract("a-minimum", 1, 1, 2, minimum=1),
    contract("two-resources", 1, 1, 2, amounts=CPUS.set("GPU", WHOLE)),
    contract("fractions", 1, 0, 2, amounts=Map(CPU=Span(1, PARTS_MAX))),
    deep(contract("two-tasks-on-two-types", 2, 0, 2)),
    deep(contract("two-tasks-on-two-workers", 1, 2, 2)),
)
