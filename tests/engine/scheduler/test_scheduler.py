import math
import re
from pathlib import Path

import pytest

from schedref.engine import Demand, DemandScheduler, Gang, NodeType, Worker
from schedref.engine.scheduler._values import IMPLICIT_PREFIX

CPU = {"CPU": 1}


def kind(name="a", cpus=2, *limits, **options):
    return NodeType(name, {"CPU": cpus}, *limits, **options)


def idle(count, name="a", cpus=2):
    return [Worker((name, number), name, {"CPU": cpus}, idle_s=61) for number in range(count)]


def test_the_example_in_the_manual_runs():
    manual = (Path(__file__).parents[3] / "docs/engine/scheduler.md").read_text()
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])


def test_fractions_add_up_exactly():
    tenths, scheduler = Demand({"CPU": 0.1}, 20), DemandScheduler([kind()])
    assert scheduler.schedule(tasks=[tenths]).launch == {"a": 1}
    assert scheduler.schedule(gangs=[Gang([tenths], "STRICT_PACK")]).launch == {"a": 1}


@pytest.mark.parametrize("whole", [1, 2, 3, 4, 8, 96, 2**36, 10**12, 3 * 2**40])
def test_every_even_split_of_a_node_fits(whole):
    scheduler = DemandScheduler([kind("a", whole)])
    for ways in range(1, 101):
        shares = Demand({"CPU": whole / ways}, ways)
        assert scheduler.schedule(tasks=[shares]).launch == {"a": 1}, ways
        assert scheduler.schedule(gangs=[Gang([shares], "STRICT_PACK")]).launch == {"a": 1}, ways


def test_every_decimal_counts_in_full():
    for parts in range(1, 30_000):
        assert Demand({"CPU": parts / 10_000})._shape[0] == (("CPU", parts),)


def test_unplaced_demand_is_the_callers_own_number():
    (left,) = DemandScheduler([]).schedule(tasks=[Demand({"CPU": 1 / 6})]).unplaced
    assert left.demand.resources == {"CPU": 1 / 6}


@pytest.mark.parametrize(
    ("total", "free", "tenths"),
    [
        (1, 1.1e-16, 0),
        (1, -2.8e-17, 0),
        (1, 1 - 0.9, 1),
        (0.3, 0.1 + 0.2, 3),
        (1, 0.00004, 0),
        (2**36, -1e-5, 0),
    ],
)
def test_free_amounts_may_carry_float_residue(total, free, tenths):
    worker = Worker("w", "head", {"CPU": total}, {"CPU": free})
    plan = DemandScheduler([]).schedule([worker], [Demand({"CPU": 0.1}, 5)])
    assert plan.unplaced_count == 5 - tenths


def test_every_node_has_one_of_an_implicit_resource():
    name = f"{IMPLICIT_PREFIX}app:model"
    half_used = Worker("w", "a", {"CPU": 8}, {"CPU": 8, name: 0.5})
    plan = DemandScheduler([kind("a", 8)]).schedule([half_used], [Demand({**CPU, name: 0.5}, 5)])
    assert plan.launch == {"a": 2}


def test_a_gang_keeps_off_the_workers_that_it_avoids():
    workers = [*idle(2), Worker("coming", "a")]
    rest = Gang([Demand(CPU, 2)], "STRICT_SPREAD", avoid=[("a", 0), "coming"])
    plan = DemandScheduler([kind()], idle_timeout_s=60).schedule(workers, gangs=[rest])
    assert (plan.launch, plan.stop) == ({"a": 1}, {("a", 0): "idle"})


@pytest.mark.parametrize("strategy", ["PACK", "STRICT_SPREAD"])
def test_a_bundle_leaves_a_scarce_worker_to_one_that_fits_nowhere_else(strategy):
    small, large = {"CPU": 1, "GPU": 1}, {"CPU": 3, "GPU": 1}
    types = [NodeType("small", small), NodeType("large", large, 0, 2)]
    gang = Gang([Demand(small), Demand({"CPU": 3}, 2)], strategy)
    scheduler = DemandScheduler(types, idle_timeout_s=60)
    plan = scheduler.schedule([Worker("there", "large", large, idle_s=61)], gangs=[gang])
    assert (plan.launch, plan.stop) == ({"small": 1, "large": 1}, {})


def test_the_fullest_type_wins_and_equal_types_take_turns():
    ten = [Demand(CPU, 10)]
    assert DemandScheduler([kind(), kind("b", 8)]).schedule(tasks=ten).launch == {"a": 1, "b": 1}
    assert DemandScheduler([kind(), kind("b")]).schedule(tasks=ten).launch == {"a": 3, "b": 2}


def test_a_multi_host_type_grows_and_shrinks_by_whole_replicas():
    scheduler = DemandScheduler([kind(hosts=4)], idle_timeout_s=60)
    assert scheduler.schedule(tasks=[Demand(CPU, 9)]).launch == {"a": 8}
    assert len(scheduler.schedule(idle(8), held=[Demand(CPU)]).stop) == 4


def test_outgrown_hosts_go_as_their_replacements_are_launched():
    scheduler = DemandScheduler([kind(hosts=4)], idle_timeout_s=60)
    plan = scheduler.schedule(idle(4, cpus=1), [Demand({"CPU": 2})])
    assert (plan.launch, len(plan.stop)) == ({"a": 4}, 4)


def test_the_cluster_maximum_spares_a_minimum():
    plan = DemandScheduler([kind("a", 2, 1), kind("b")], max_workers=1).schedule(idle(1, "b"))
    assert (plan.launch, plan.stop) == ({"a": 1}, {("b", 0): "cluster maximum"})


def test_a_worker_of_an_unknown_type_takes_work_and_stays():
    scheduler = DemandScheduler([kind()], max_workers=0, idle_timeout_s=0)
    plan = scheduler.schedule([*idle(2, "gone"), Worker("late", "gone")], [Demand(CPU, 2)])
    assert (plan.launch, plan.stop, plan.unplaced) == ({}, {}, ())


@pytest.mark.parametrize(
    ("demand", "left", "reason", "explanation"),
    [
        (Demand({"CPU": 2.5, "GPU": 1}), 1, "no type fits", "no node type has 2.5 CPU and 1 GPU"),
        (
            Demand(CPU, 2, {"zone": "west"}),
            2,
            "no label matches",
            "no node type that is large enough has the labels (a, b)",
        ),
        (
            Demand(CPU, 5, {"zone": "east"}),
            3,
            "type maximum",
            "it needs more workers than the maximum allows (b: 1)",
        ),
        (
            Demand(CPU, 9),
            3,
            "cluster maximum",
            "it needs more workers than the cluster's maximum of 3",
        ),
    ],
)
def test_it_says_why_demand_has_no_room(demand, left, reason, explanation):
    types = [kind(), kind("b", 2, 0, 1, labels={"zone": "east"})]
    scheduler = DemandScheduler(types, max_workers=3)
    (task,) = scheduler.schedule(tasks=[demand]).unplaced
    assert (task.demand.count, task.reason, task.explanation) == (left, reason, explanation)
    plan = scheduler.schedule(gangs=[Gang([demand])], held=[demand])
    assert [(one.kind, one.reason) for one in plan.unplaced] == [("held", reason), ("gang", reason)]
    assert plan.launch == {}


def test_a_count_may_be_huge_or_zero():
    plan = DemandScheduler([kind()]).schedule(tasks=[Demand(CPU, 10**15), Demand({"GPU": 1}, 0)])
    assert plan.launch == {"a": 1_000_000}
    assert plan.unplaced_count == 10**15 - 2_000_000


def test_values_keep_their_own_copies():
    resources, labels = {"CPU": 1}, {"zone": "east"}
    scheduler = DemandScheduler([NodeType("a", resources, labels=labels)])
    demand = Demand(resources, 2, labels)
    resources["CPU"], labels["zone"] = 9, "west"
    assert scheduler.schedule(tasks=[demand]).launch == {"a": 2}


@pytest.mark.parametrize(
    ("build", "error", "words"),
    [
        (lambda: Demand({"CPU": -1}), ValueError, "resources: CPU"),
        (lambda: Demand({"CPU": math.nan}), ValueError, "finite"),
        (lambda: Demand({"CPU": 1e-9}), ValueError, "at least 0.0001"),
        (lambda: Demand({"CPU": 1e300}), ValueError, "at most"),
        (lambda: Demand({"CPU": "1"}), TypeError, "a number"),
        (lambda: Demand({1: 1}), TypeError, "must be a string"),
        (lambda: Demand([CPU]), TypeError, "must map resource names"),
        (lambda: Demand(CPU, 1.5), TypeError, "count"),
        (lambda: Demand(CPU, 1, "zone=a"), TypeError, "selectors"),
        (lambda: Demand(CPU, 1, {"zone": "in(a"}), ValueError, "not a valid condition"),
        (lambda: Gang([Demand(CPU, 10**400)], "STRICT_PACK"), ValueError, "add up to at most"),
        (lambda: Gang([], avoid="worker"), TypeError, "collection of worker ids"),
        (lambda: Worker(1, "a", CPU, {"CPU": -0.001}), ValueError, "at least 0"),
        (lambda: Gang([CPU]), TypeError, "Demand values"),
        (lambda: Gang([], "TIGHT"), ValueError, "STRICT_SPREAD"),
        (lambda: kind(7), TypeError, "name"),
        (lambda: kind("a", 2, 3, 2), ValueError, "max_workers must be at least 3"),
        (lambda: kind("a", 2, 0, 6, hosts=4), ValueError, "multiples of hosts"),
        (lambda: kind(labels={"spot": True}), TypeError, "labels"),
        (lambda: Worker(1, kind()), TypeError, "a node type's name"),
        (lambda: Worker(1, "a", free=CPU), ValueError, "give total"),
        (lambda: Worker(1, "a", CPU, {"CPU": 2}), ValueError, "more CPU free"),
        (lambda: DemandScheduler([kind(), kind()]), ValueError, "the name 'a'"),
        (lambda: DemandScheduler([kind("a", 2, 2)], max_workers=1), ValueError, "minimums"),
        (lambda: DemandScheduler([kind(hosts=2)], max_workers=2), ValueError, "multi-host"),
        (lambda: DemandScheduler([]).schedule(idle(1) * 2), ValueError, "two workers"),
        (lambda: DemandScheduler([]).schedule(tasks=Demand(CPU)), TypeError, "a list of Demand"),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, error, words):
    with pytest.raises(error, match=words):
        build()


@pytest.mark.parametrize(("hosts", "launched"), [(3, 999_999), (600_000, 600_000), (10**6, 10**6)])
def test_whole_replicas_stay_within_a_million_workers(hosts, launched):
    types = [NodeType(name, {name: 1}, hosts=hosts, priority=ord(name)) for name in "ab"]
    plan = DemandScheduler(types).schedule(tasks=[Demand({name: 1}, 10**7) for name in "ab"])
    assert sum(plan.launch.values()) == launched
    assert {one.reason for one in plan.unplaced} == {"cluster maximum"}
    with pytest.raises(ValueError, match="hosts must be at most 1,000,000"):
        NodeType("a", {}, hosts=10**6 + 1)
