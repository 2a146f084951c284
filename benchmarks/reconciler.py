"""A whole round of `Reconciler` beside one of Ray's `Autoscaler` with its KubeRay provider.

Both run in the conformance suite's world, on the same commands, and what came of each round is
compared. The time is the CPU time of the round itself, which includes reading the cluster's state
and the cloud's listing but no network. Ray's held round runs once; others are the best of three.
In the soak, an operation is one change to an instance's record.
"""

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import count

from benchmarks._measure import Row, cost, cpu_seconds, published, speedup
from schedref.conformance import registry
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.engine import Demand, DemandScheduler, Machine, NodeType, Reconciler, Worker
from schedref.model.reconciler.commands import Command, Finish, Hold, Rounds, Submit
from schedref.model.reconciler.machine import Effect
from schedref.model.reconciler.messages import Config, Group, Work
from schedref.model.values import UNIT, Map

CPUS = 15
TASKS = Work(3999)
CONFIG = Config((Group(resources=Map(CPU=CPUS * UNIT), max_replicas=350),), concurrent_launches=350)
TIMED = Rounds(timed=True)
# The commands that lead up to a timed round, and how often it is repeated.
CASES: dict[str, tuple[tuple[Command, ...], int]] = {
    "3,999 tasks, no workers yet": ((Submit(TASKS),), 3),
    "267 busy nodes, no demand": ((Submit(TASKS), Rounds(3)), 3),
    "267 nodes, 3,999 requests held": ((Submit(TASKS), Rounds(3), Finish(), Hold((TASKS,))), 1),
}


def timed_round(spec: TargetSpec, before: Sequence[Command], repeats: int) -> tuple[float, Effect]:
    best_us = []
    with closing(open_target(registry.component("reconciler"), spec)) as target:
        for _ in range(repeats):
            target.reset(CONFIG)
            for command in before:
                target.step(command)
            (played,) = target.step(TIMED).rounds
            if played.actions.error:
                raise RuntimeError(f"{target.name} aborted the round: {played.actions.error}")
            best_us.append(played.actions.cpu_us)
    return min(best_us) / 1e6, played.effect


class InstantCloud:
    """Machines exist as soon as they are asked for, and stop as soon as they are drained."""

    def __init__(self) -> None:
        self.listing: dict[str, Machine] = {}
        self.dead: set[str] = set()
        self._numbers = count()

    def machines(self) -> list[Machine]:
        return list(self.listing.values())

    def scale(self, node_type: str, replicas: int, delete: Sequence[str]) -> None:
        for name in delete:
            del self.listing[name]
            self.dead.discard(name)
        for _ in range(replicas - len(self.listing)):
            name = f"machine-{next(self._numbers)}"
            self.listing[name] = Machine(name, node_type)

    def drain(self, machine: str, *, force: bool) -> bool:
        self.dead.add(machine)
        return True

    def idle_workers(self) -> list[Worker]:
        alive = (name for name in self.listing if name not in self.dead)
        return [Worker(name, "a", {"CPU": CPUS}, idle_s=100) for name in alive]


def reconciler_of(cloud: InstantCloud) -> Reconciler:
    scheduler = DemandScheduler([NodeType("a", {"CPU": CPUS})], idle_timeout_s=60)
    return Reconciler(cloud, scheduler, upscaling_speed=10**6, concurrent_launches=10**6)


def held_round_seconds(nodes: int) -> float:
    cloud, held = InstantCloud(), [Demand({"CPU": 1}, nodes * CPUS)]
    reconciler = reconciler_of(cloud)
    reconciler.reconcile([], held=held)
    one_round = partial(reconciler.reconcile, cloud.idle_workers(), held=held)
    one_round()
    if len(cloud.listing) != nodes or cloud.dead:
        raise RuntimeError(f"{nodes} nodes were to be held, but {len(cloud.listing)} are there")
    return cpu_seconds(lambda: one_round)


def rows() -> Iterator[Row]:
    for name, (before, repeats) in CASES.items():
        ours_s, ours = timed_round(TargetSpec("engine"), before, 3)
        rays_s, rays = timed_round(TargetSpec("ray", sys.executable), before, repeats)
        if ours != rays:
            raise RuntimeError(f"{name}: the two sides acted differently")
        yield published(speedup(f"One round, {name}", ours_s, rays_s))
    work = "One round, 10,000 held nodes beside 1,000"
    yield cost(work, held_round_seconds(10_000), held_round_seconds(1000))


def soak(operations: int) -> Iterator[None]:
    chance, cloud = random.Random(0), InstantCloud()
    reconciler, done = reconciler_of(cloud), 0
    for tenth in range(1, 11):
        while done < operations * tenth // 10:
            if cloud.listing and chance.random() < 0.2:
                cloud.dead.add(chance.choice(list(cloud.listing)))
            tasks = [Demand({"CPU": 1}, chance.choice((0, 1000, 3000)))]
            report = reconciler.reconcile(cloud.idle_workers(), tasks, dead=list(cloud.dead))
            if report.errors:
                raise report.errors[0]
            done += len(report.transitions)
        yield
