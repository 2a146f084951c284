"""Plans for what only Ray's autoscaler lists, for named replicas, and at the limits."""

import math
import random

import pytest

from schedref.engine import Demand, DemandScheduler, Gang, NodeType, Worker
from schedref.engine.scheduler import _auction, _scheduler
from schedref.engine.scheduler._values import IMPLICIT_PREFIX

CPU = {"CPU": 1}


def busy(name, kind="a", **options):
    return Worker(name, kind, CPU, {}, **options)


def idle(name, kind="a", idle_s=61, **options):
    return Worker(name, kind, CPU, idle_s=idle_s, **options)


def plan(types, workers, cap=None, tasks=(), held=(), **leaving):
    scheduler = DemandScheduler(types, max_workers=cap, idle_timeout_s=60)
    made = scheduler._plan(workers, tasks, (), held, **leaving)
    return made.launch, made.stop


@pytest.mark.parametrize(
    ("high", "cap", "launch"),
    [(None, None, 2), (3, None, 0), (4, None, 1), (9, None, 2), (9, 3, 0), (None, 4, 1)],
)
def test_a_draining_worker_is_replaced_as_far_as_the_maximums_have_room(high, cap, launch):
    workers = [busy(name) for name in "xyz"]
    launched = {"a": launch} if launch else {}
    assert plan([NodeType("a", CPU, 3, high)], workers, cap, draining={"x", "y"}) == (launched, {})


def test_types_share_the_room_for_replacements():
    types = [NodeType(name, CPU, least) for name, least in zip("abc", (0, 2, 2), strict=True)]
    workers = [busy(n, kind) for n, kind in enumerate("abbcc")]
    assert plan(types, workers, 8, draining={1, 2, 3, 4}) == ({"b": 2, "c": 1}, {})


def test_a_draining_worker_goes_first_above_a_maximum_and_is_not_stopped_again():
    workers = [idle("idle", idle_s=1), busy("draining")]
    assert plan([NodeType("a", CPU, 0, 1)], workers, draining={"draining"}) == ({}, {})
    assert plan([NodeType("a", CPU)], workers, 1, draining={"draining"}) == ({}, {})
    assert plan([NodeType("a", CPU)], [idle("draining")], draining={"draining"}) == ({}, {})


def test_a_draining_worker_at_its_minimum_makes_room_below_the_cluster_maximum():
    types, workers = [NodeType("a", CPU, 1), NodeType("b", CPU)], [busy("x"), busy("y", "b")]
    assert plan(types, workers, 1, draining={"x"}) == ({}, {})


def test_a_draining_worker_does_not_keep_up_the_minimum():
    workers = [idle("idle"), busy("draining")]
    assert plan([NodeType("a", CPU, 1)], workers, draining={"draining"}) == ({}, {})


def test_an_outdated_worker_takes_work_and_is_replaced_even_above_the_maximum():
    types = [NodeType("a", CPU, 1, 1)]
    assert plan(types, [idle("old")], outdated={"old"}) == ({"a": 1}, {})
    assert plan(types, [idle("old"), idle("new")], outdated={"old"}) == ({}, {})
    assert plan([NodeType("a", CPU)], [idle("old")], tasks=[Demand(CPU)], outdated={"old"})[0] == {}


def test_held_capacity_keeps_an_idle_worker_in_place_of_one_above_the_maximum():
    workers = [idle("x", idle_s=99), idle("y", idle_s=70), idle("z")]
    launch, stop = plan([NodeType("a", CPU, 0, 2)], workers, held=[Demand(CPU)])
    assert launch == {} and stop["x"] == "type maximum"
    assert sorted(stop.values()) == ["idle", "type maximum"]


def test_above_a_maximum_broken_replicas_go_first_and_then_the_one_whose_best_host_is_worst():
    workers = [
        *(busy("a1", replica="a"), idle("a2", idle_s=50, replica="a")),
        *(idle("b1", idle_s=1, replica="b"), idle("b2", idle_s=1, replica="b")),
        *(busy("alone", replica="broken"), busy("unnamed")),
    ]
    for high, stopped in ((4, {"alone", "unnamed"}), (2, {"alone", "unnamed", "b1", "b2"})):
        assert plan([NodeType("a", CPU, 0, high, hosts=2)], workers)[1].keys() == stopped


@pytest.mark.parametrize(("least", "stopped"), [(0, "bbcc"), (2, "bbcc"), (4, "cc"), (6, "")])
def test_idle_replicas_go_whole_with_the_longest_idle_first(least, stopped):
    times = {"a1": 999, "b1": 70, "c1": 80, "a2": 0, "b2": 500, "c2": 80}
    workers = [idle(name, idle_s=idle_s, replica=name[0]) for name, idle_s in times.items()]
    _, stop = plan([NodeType("a", CPU, least, hosts=2)], workers)
    assert "".join(sorted(name[0] for name in stop)) == stopped


def test_a_begun_replica_is_completed_within_the_limit(monkeypatch):
    monkeypatch.setattr(_scheduler, "WORKERS_MAX", 10)
    types = [NodeType("a", CPU, hosts=4), NodeType("b", {"GPU": 1})]
    tasks = [Demand(CPU, 100), Demand({"GPU": 1}, 100)]
    assert plan(types, [busy("x")], tasks=tasks[:1])[0] == {"a": 7}
    assert plan(types, [busy("x")], tasks=tasks[1:])[0] == {"b": 6}
    assert plan(types, [busy(n, "b") for n in range(10)], tasks=tasks) == ({}, {})
    with pytest.raises(ValueError, match="at most 10 workers"):
        plan(types, [busy(n) for n in range(11)])


def test_each_gang_avoids_only_its_own_workers():
    types, workers = [NodeType("a", {"CPU": 9})], [Worker(n, "a", {"CPU": 9}) for n in range(3)]

    def launch(*avoided):
        gangs = [Gang([Demand(CPU, 2)], "STRICT_SPREAD", avoid=own) for own in avoided]
        return DemandScheduler(types).schedule(workers, gangs=gangs).launch.get("a", 0)

    assert [launch([0], [1], []), launch([0, 1], [0]), launch([0], [0, 1, 2])] == [0, 1, 2]


def test_a_gang_that_fails_in_either_order_reports_its_first_attempt():
    types = [NodeType("small", {"CPU": 1, "GPU": 1}), NodeType("large", {"CPU": 3}, 0, 1)]
    gang = Gang([Demand({"CPU": 1, "GPU": 1}), Demand({"CPU": 3}, 3)])
    made = DemandScheduler(types).schedule(gangs=[gang], tasks=[Demand({"TPU": 1}, 5)])
    assert (made.launch, made.unplaced_count) == ({}, 6)
    assert (made.unplaced[0].demand, made.unplaced[0].gang) == (Demand({"CPU": 3}, 2), gang)


@pytest.mark.parametrize(
    ("types", "bundles", "explanation"),
    [
        ([], [Demand({})], "there is no node type"),
        ([], [Demand({"CPU": 1200, "GPU": 0})], "no node type has 1,200 CPU"),
        ([NodeType("a", CPU)], [Demand({"CPU": 0.505}, 2)], "no node type has 1.01 CPU"),
    ],
)
def test_an_explanation_gives_amounts_as_people_write_them(types, bundles, explanation):
    (left,) = DemandScheduler(types).schedule(gangs=[Gang(bundles, "STRICT_PACK")]).unplaced
    assert left.explanation == explanation
    assert left.demand.resources == {
        name: amount * bundles[0].count for name, amount in bundles[0].resources.items()
    }


def test_the_largest_amount_is_taken_and_no_more():
    assert Gang([Demand({"x": 10**12}, 10**12)], "STRICT_PACK") and Gang([], "STRICT_PACK")
    assert Gang([Demand({"x": 10**24}, 2)])
    with pytest.raises(ValueError, match="add up to at most"):
        Gang([Demand({"x": 10**12}, 10**12), Demand({"x": 0.0001})], "STRICT_PACK")
    with pytest.raises(ValueError, match="x must be at most 1e"):
        Demand({"x": 10**24 + 1})


@pytest.mark.parametrize(
    "build",
    [
        lambda: Worker(1, "a", CPU, {"GPU": 0.0001}),
        lambda: Worker(1, "a", CPU, {f"{IMPLICIT_PREFIX}x": 1.5}),
        lambda: Worker(1, "a", {f"{IMPLICIT_PREFIX}x": 0.5}, {f"{IMPLICIT_PREFIX}x": 1}),
        lambda: Worker(1, "a", CPU, [CPU]),
        lambda: Worker(1, "a", CPU, {"CPU": "1"}),
        lambda: Worker(1, "a", CPU, {"CPU": -0.00001}),
        lambda: Worker(1, "a", labels={"zone": "a"}),
        lambda: Worker(1, "a", idle_s=1),
        lambda: Worker(1, "a", CPU, labels={1: "a"}),
        lambda: Worker(1, "a", CPU, labels=["a"]),
        lambda: Worker(1, "a", CPU, replica=1),
        lambda: NodeType("a", CPU, 1, hosts=2),
        lambda: Demand(CPU, 1, 5),
        lambda: Demand(CPU, 1, ["zone=a"]),
        lambda: Demand(CPU, 1, {"zone": 1}),
        lambda: Demand(CPU, 1, {1: "a"}),
        lambda: Demand(CPU, 1, {"a zone": "a"}),
        lambda: Gang([], avoid=5),
        lambda: DemandScheduler([NodeType("a", CPU, 10**6 + 1)]),
    ],
)
def test_bad_values_are_refused_in_our_own_words(build):
    with pytest.raises(
        (TypeError, ValueError), match=r"must|more|give total|not a valid|above the"
    ):
        build()


def test_what_is_free_may_name_an_implicit_resource_or_nothing_of_another():
    free = {f"{IMPLICIT_PREFIX}x": 1, "GPU": 0, "CPU": 1 + 1e-10}
    worker = Worker(1, "head", CPU, free)
    assert worker.free == free
    assert DemandScheduler([]).schedule([worker], [Demand(CPU)]).unplaced == ()


def test_an_empty_selector_is_none_and_the_order_of_keys_plays_no_part():
    assert Demand(CPU, 1, {}) == Demand(CPU)
    orders = {"a": "in(x, y)", "b": "z"}, {"b": "z", "a": "in(y,x)"}
    (left,) = DemandScheduler([]).schedule(tasks=[Demand(CPU, 1, one) for one in orders]).unplaced
    assert left.demand.count == 2


def test_a_repeat_is_named():
    with pytest.raises(ValueError, match="two workers have the id 'y'"):
        DemandScheduler([]).schedule([busy("x"), busy("y"), busy("y")])


@pytest.mark.parametrize("ulps", [-4, -1, 1, 4])
def test_a_large_free_amount_that_misses_a_whole_number_by_residue_is_that_number(ulps):
    total = {"memory": 2**40 + 2}
    worker = Worker(1, "head", total, {"memory": total["memory"] + ulps * math.ulp(2**40)})
    assert DemandScheduler([]).schedule([worker], [Demand(total)]).unplaced == ()


@pytest.mark.parametrize(("cpus", "share"), [(1, 0.5), (3, 0.65)])
def test_ceilings_spare_many_workers_a_new_offer(cpus, share, monkeypatch):
    """Without them, every worker would make one each time that a shape runs out."""
    offers, dice, total = [], random.Random(0), {"CPU": 16, "memory": 64}
    usual = _auction.Auction._offer
    monkeypatch.setattr(_auction.Auction, "_offer", lambda *it: offers.append(0) or usual(*it))
    workers = [
        Worker(n, "a", total, {name: dice.randint(1, total[name]) for name in total})
        for n in range(150)
    ]
    tasks = [Demand({"CPU": dice.randint(1, cpus), "memory": 1 + n / 32}) for n in range(150)]
    DemandScheduler([]).schedule(workers, tasks)
    with_ceilings = len(offers)
    monkeypatch.setattr(
        _auction.Reach, "ceilings", lambda _, bidders, *rest: [(-9, *[0] * 6, n) for n in bidders]
    )
    DemandScheduler([]).schedule(workers, tasks)
    assert with_ceilings < share * (len(offers) - with_ceilings)
