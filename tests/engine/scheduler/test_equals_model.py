import random
import runpy
from collections import Counter
from pathlib import Path

import pytest

from schedref.engine import Demand, DemandScheduler, NodeType, Worker
from schedref.engine.scheduler import _auction
from schedref.model.reconciler import demand as model
from schedref.model.reconciler.messages import Config, Group, Strategy
from schedref.model.reconciler.scheduler import Scheduler
from schedref.model.values import UNIT, Map

problem = runpy.run_path(str(Path(__file__).with_name("problems.py")))["problem"]


def amounts(resources):
    return Map({name: round(amount * UNIT) for name, amount in resources.items()})


def request(demand):
    return model.Request(amounts(demand.resources), demand.count, tuple(map(Map, demand.selectors)))


def group(kind):
    return Group(
        kind.name,
        amounts(kind.resources),
        kind.min_workers // kind.hosts,
        kind.max_workers // kind.hosts,
        kind.hosts,
        Map(kind.labels),
        None if kind.idle_timeout_s is None else round(kind.idle_timeout_s * 1000),
        priority=kind.priority,
    )


def worker(one, config):
    if one.total is None:
        return model.Worker.pending(one.id, config.group(one.type))
    total, free, idle_ms = amounts(one.total), amounts(one.free), round(one.idle_s * 1000)
    return model.Worker(one.id, one.type, total, free, Map(one.labels), True, idle_ms)


def gang(one):
    strategy = Strategy.PACK if one.strategy == "SPREAD" else Strategy(one.strategy)
    return model.Gang(tuple(map(request, one.bundles)), strategy)


def model_plan(settings, call):
    config = Config(tuple(map(group, settings["node_types"])), max_workers=settings["max_workers"])
    demand = model.Demand(
        tuple(map(request, call["tasks"])),
        tuple(map(gang, call["gangs"])),
        tuple(map(request, call["held"])),
    )
    return Scheduler().plan(config, [worker(one, config) for one in call["workers"]], demand)


def by_shape(requests):
    counts = Counter()
    for one in requests:
        counts[one.resources, one.selectors] += one.count
    return counts


def test_the_engine_plans_what_the_model_plans():
    seen = Counter()
    for seed in range(1000):
        settings, call = problem(seed, multi_host=True)
        plan, expected = DemandScheduler(**settings).schedule(**call), model_plan(settings, call)
        assert plan.launch == expected.launch, seed
        causes = {name: why.value.replace("group", "type") for name, why in expected.stop.items()}
        assert plan.stop == causes, seed
        tasks = [request(one.demand) for one in plan.unplaced if one.kind == "task"]
        assert by_shape(tasks) == by_shape(expected.unplaced.tasks), seed
        gangs = tuple(gang(one.gang) for one in plan.unplaced if one.gang)
        assert gangs == expected.unplaced.gangs, seed
        assert any(one.kind == "held" for one in plan.unplaced) == bool(expected.unplaced.held)
        assert plan.unplaced_count == expected.unplaceable, seed
        seen.update(plan.stop.values())
        seen.update((one.kind, one.reason) for one in plan.unplaced)
    # Three causes of a stop, and three kinds of demand by four reasons.
    assert len(seen) == 3 + 3 * 4


@pytest.mark.parametrize("steps_max", [2048, 3])
def test_so_it_does_with_many_shapes_on_workers_that_all_differ(steps_max, monkeypatch):
    """Only here do ceilings use ratios, and only with few steps are sieves coarse."""
    monkeypatch.setattr(_auction, "_STEPS_MAX", steps_max)
    for seed in range(40):
        dice, total = random.Random(seed), {"CPU": 16, "memory": 64}
        workers = [
            Worker(
                str(n),
                "a",
                total,
                {name: dice.randint(1, total[name]) for name in total},
                idle_s=99,
            )
            for n in range(16)
        ]
        tasks = [
            Demand({"CPU": dice.randint(1, 1 + seed % 3), "memory": 1 + n / 4}, dice.randint(1, 4))
            for n in range(dice.randint(9, 20))
        ]
        settings = {"node_types": [NodeType("a", total, 0, 18)], "max_workers": None}
        call = {"workers": workers, "tasks": tasks, "gangs": [], "held": []}
        plan = DemandScheduler(**settings, idle_timeout_s=60).schedule(**call)
        expected = model_plan(settings, call)
        assert (plan.launch, set(plan.stop)) == (expected.launch, set(expected.stop)), seed
