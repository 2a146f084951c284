"""Lemmas about the throttle and one packing step, for counts of any size."""

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.invariants.proving.symbolic import Path, every, implies
from schedref.model.reconciler.demand import Request, Worker
from schedref.model.reconciler.machine import Staged
from schedref.model.reconciler.messages import Group
from schedref.model.reconciler.scheduler import Bin
from schedref.model.values import Map

HOSTS_MAX = 32


def _unknowns(path: Path) -> dict[str, int]:
    names = ("queued", "running", "in_flight", "speed_percent")
    counts = {name: path.integer(name) for name in names}
    return {**counts, "concurrent_launches": path.integer("concurrent_launches", 1)}


def _within_limits(machine: Staged, path: Path) -> bool:
    counts = _unknowns(path)
    allowed = machine.autoscaler.throttle(**counts)
    by_speed_percent = counts["speed_percent"] * max(counts["running"], 1)
    return every(
        [
            allowed >= 0,
            allowed <= counts["queued"],
            implies(allowed > 0, counts["in_flight"] + allowed <= counts["concurrent_launches"]),
            implies(allowed > 1, (allowed - 1) * 100 < by_speed_percent),
        ]
    )


def _makes_progress(machine: Staged, path: Path) -> bool:
    counts = _unknowns(path)
    path.assume(counts["queued"] > 0)
    path.assume(counts["in_flight"] < counts["concurrent_launches"])
    return machine.autoscaler.throttle(**counts) > 0


def _full_cold_start(machine: Staged, path: Path) -> bool:
    counts = {**_unknowns(path), "running": 0, "in_flight": 0}
    due = min(counts["queued"], counts["concurrent_launches"], counts["speed_percent"] // 100)
    return machine.autoscaler.throttle(**counts) >= due


def _rounds_up(machine: Staged, path: Path) -> bool:
    # One path for each number of hosts, which keeps the arithmetic linear.
    unknown = path.integer("hosts", 1, HOSTS_MAX)
    hosts = next(number for number in range(1, HOSTS_MAX + 1) if unknown == number)
    replicas, part = path.integer("replicas"), path.integer("part", 1, hosts)
    rounded = machine.autoscaler.whole_replicas(Group(hosts=hosts), replicas * hosts + part)
    return rounded == (replicas + 1) * hosts


RESOURCES = ("CPU", "memory")


def _any_request(path: Path) -> tuple[Map[str, int], Request]:
    free = Map({name: path.integer(f"free {name}") for name in RESOURCES})
    resources = Map(CPU=path.integer("CPU", low=1), memory=path.integer("memory"))
    return free, Request(resources, path.integer("count", low=1))


def _step(machine: Staged, free: Map[str, int], request: Request) -> tuple[Map[str, int], int]:
    """What is free afterwards, and how many of the requests are left."""
    empty = Bin(Worker("node", "a", free, free), free)
    filled, left = machine.autoscaler.scheduler.fill(empty, (request,), apart=False)
    return filled.free, sum(one.count for one in left)


def _never_over_fills(machine: Staged, path: Path) -> bool:
    free, request = _any_request(path)
    after, left = _step(machine, free, request)
    used = {name: (request.count - left) * request.resources[name] for name in RESOURCES}
    return every(
        (used[name] >= 0) & (after[name] >= 0) & (after[name] == free[name] - used[name])
        for name in RESOURCES
    )


def _at_once_is_one_by_one(machine: Staged, path: Path) -> bool:
    """The step of an induction on the count: k + 1 at once is k at once, and then one more."""
    free, request = _any_request(path)
    at_once, left_at_once = _step(machine, free, evolve(request, count=request.count + 1))
    between, left = _step(machine, free, request)
    in_turn, last = _step(machine, between, evolve(request, count=1))
    same_room = every(at_once[name] == in_turn[name] for name in RESOURCES)
    return same_room & (left_at_once == left + last)


@pytest.mark.parametrize(
    "claim",
    [
        _within_limits,
        _makes_progress,
        _full_cold_start,
        _rounds_up,
        _never_over_fills,
        _at_once_is_one_by_one,
    ],
)
def test_a_lemma_holds(counterexample, claim):
    machine = registry.component("reconciler").model()
    assert counterexample(lambda path: claim(machine, path)) is None
