"""The reconciler's proofs, and lemmas about its throttle and its packing for counts of any size."""

from collections.abc import Mapping

from schedref.invariants.proving.proof import Proof
from schedref.invariants.proving.symbolic import Path, every, implies
from schedref.invariants.reconciler import packing_proofs
from schedref.invariants.reconciler._limits import LIMITS
from schedref.invariants.reconciler._runs import RUNS
from schedref.invariants.reconciler.ledger import SPACING_MS
from schedref.model.reconciler.messages import Config, Group, Work
from schedref.model.reconciler.stage import Staged
from schedref.model.reconciler.world import Command, Rounds, Submit

SHAPE = "one group in one round; all counts and the speed unbounded"
ASSUMPTIONS = ("counts and the speed are not negative", "the concurrency limit is at least 1")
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


def _cold_witness(values: Mapping[str, int]) -> tuple[Config, list[Command]]:
    wanted = max(values["queued"], 1)
    config = Config(
        (Group(max_replicas=wanted),), values["speed_percent"], values["concurrent_launches"]
    )
    return config, [Submit(Work(wanted)), Rounds()]


def _replica_witness(values: Mapping[str, int]) -> tuple[Config, list[Command]]:
    config = Config((Group(hosts=values["hosts"]),), concurrent_launches=values["part"])
    return config, [Submit(Work(values["hosts"])), Rounds(20, SPACING_MS)]


PROOFS = (
    *LIMITS,
    *RUNS,
    Proof(
        "throttle-within-its-limits",
        "reconciler.throttle-kept",
        "The throttle lets through no more than is queued, than the concurrency limit leaves, or "
        "than the speed allows, rounded up.",
        SHAPE,
        ASSUMPTIONS,
        _within_limits,
        _cold_witness,
    ),
    Proof(
        "throttle-makes-progress",
        "reconciler.demand-is-met",
        "While something is queued and a launch slot is free, at least one instance is requested.",
        SHAPE,
        ASSUMPTIONS,
        _makes_progress,
    ),
    Proof(
        "cold-start-at-full-speed",
        "reconciler.cold-start-not-throttled",
        "With nothing running or in flight, only the queue, the speed and the concurrency limit "
        "bound a launch.",
        SHAPE,
        ASSUMPTIONS,
        _full_cold_start,
        _cold_witness,
    ),
    Proof(
        "part-of-a-replica-rounds-up",
        "reconciler.demand-is-met",
        "Any part of a replica is rounded up to exactly that replica.",
        f"any number of replicas, of 1 to {HOSTS_MAX:,} hosts",
        ("counts are not negative",),
        _rounds_up,
        _replica_witness,
    ),
    *packing_proofs.PROOFS,
)
