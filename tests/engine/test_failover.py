"""The reconciler over a cloud that withholds some node types."""

from collections import Counter
from itertools import count

import pytest

from schedref.engine import Demand, DemandScheduler, Gang, Machine, NodeType, Reconciler, Worker

CPU = {"CPU": 1}
BEST, NEXT, WORST = (
    NodeType(name, {"CPU": cpus}) for name, cpus in (("best", 1), ("next", 2), ("worst", 4))
)
WAYS = ("raises", "creates nothing", "never boots")
HOUR = 3600


class Cloud:
    def __init__(self, types, withheld, **limits):
        self.types, self.withheld = {one.name: one for one in types}, withheld
        self.now, self.numbers, self.listing = 0, count(), []
        self.wanted, self.created, self.drained = Counter(), Counter(), []
        scheduler = DemandScheduler(types, idle_timeout_s=60, **limits)
        self.reconciler = Reconciler(self, scheduler, clock=lambda: self.now)

    def machines(self):
        return self.listing

    def scale(self, node_type, replicas, delete):
        if self.withheld.get(node_type) == "raises":
            raise ConnectionError(node_type)
        self.wanted[node_type] = replicas
        self.listing = [one for one in self.listing if one.name not in delete]
        while self.withheld.get(node_type) != "creates nothing" and self.size(node_type) < replicas:
            self.listing.append(Machine(str(next(self.numbers)), node_type))
            self.created[node_type] += 1

    def drain(self, machine, *, force):
        self.drained.append(machine)
        return True

    def size(self, node_type):
        return sum(one.type == node_type for one in self.listing)

    def joined(self):
        return [one for one in self.listing if self.withheld.get(one.type) != "never boots"]

    def run(self, seconds, tasks=0, step=60, **demand):
        """Each task takes a whole node. Returns the types that have joined."""
        for _ in range(seconds // step):
            self.now += step
            nodes = [(one.name, one.type, self.types[one.type].resources) for one in self.joined()]
            busy = [Worker(*node, {}) for node in nodes[:tasks]]
            idle = [Worker(*node, idle_s=HOUR) for node in nodes[tasks:]]
            self.reconciler.reconcile(busy + idle, [Demand(CPU, tasks - len(busy))], **demand)
        return [one.type for one in self.joined()]


@pytest.mark.parametrize("step", [60, 660])
@pytest.mark.parametrize("way", WAYS)
def test_work_moves_to_the_next_type_and_stays_there(way, step):
    cloud = Cloud([BEST, NEXT, WORST], {"best": way})
    assert cloud.run(5 * HOUR, tasks=1, step=step) == ["next"]
    assert (+cloud.wanted, len(cloud.listing), cloud.created["next"]) == ({"next": 1}, 1, 1)
    assert cloud.created["best"] <= 1


@pytest.mark.parametrize("step", [60, 660])
@pytest.mark.parametrize("first", WAYS)
@pytest.mark.parametrize("second", WAYS)
def test_two_failing_types_do_not_take_turns(first, second, step):
    cloud = Cloud([BEST, NEXT, WORST], {"best": first, "next": second})
    assert cloud.run(3 * HOUR, tasks=1, step=step) == ["worst"]


@pytest.mark.parametrize(("seconds", "chosen"), [(660, "next"), (720, "best")])
def test_a_type_is_tried_again_after_ten_minutes(seconds, chosen):
    cloud = Cloud([BEST, NEXT], {"best": "raises"})
    cloud.run(60, tasks=1)
    cloud.withheld.clear()
    cloud.run(seconds - 60, tasks=1)
    assert cloud.run(60, tasks=2) == ["next", chosen]


@pytest.mark.parametrize("way", WAYS)
def test_when_all_types_have_failed_the_one_that_recovers_is_found(way):
    cloud = Cloud([BEST, NEXT], {"best": way, "next": "raises"})
    assert cloud.run(3 * HOUR, tasks=1) == []
    del cloud.withheld["next"]
    assert cloud.run(2 * HOUR, tasks=1) == ["next"]


def test_a_failing_type_is_used_at_once_when_no_other_fits():
    cloud = Cloud([BEST, NodeType("gpu", {"GPU": 1})], {"best": "raises"})
    cloud.run(60, tasks=1)
    cloud.withheld.clear()
    assert cloud.run(60, tasks=1) == ["best"]


@pytest.mark.parametrize("way", WAYS)
def test_a_minimum_is_still_asked_for_but_nothing_waits_for_it(way):
    cloud = Cloud([NodeType("best", CPU, 1), NEXT], {"best": way})
    assert cloud.run(5 * HOUR, held=[Demand(CPU)]) == ["next"]
    assert (cloud.created["next"], cloud.drained) == (1, [])
    cloud.withheld.clear()
    assert sorted(cloud.run(660, tasks=1)) == ["best", "next"]


def test_a_node_is_kept_for_held_capacity_that_needs_the_failing_type_too():
    types = [NodeType("best", CPU, 1, 1), NodeType("next", CPU, 0, 1)]
    cloud = Cloud(types, {"best": "raises"})
    assert cloud.run(HOUR, held=[Demand(CPU, 2)]) == ["next"]
    assert cloud.drained == []


def test_a_gang_gets_the_failing_type_if_the_maximum_allows_no_other():
    cloud = Cloud([BEST, WORST], {"worst": "raises"}, max_workers=1)
    gangs = [Gang([Demand(CPU, 4)])]
    cloud.run(60, gangs=gangs)
    cloud.withheld.clear()
    assert cloud.run(60, gangs=gangs) == ["worst"]


def test_an_order_counts_against_the_maximum_until_it_is_withdrawn():
    cloud = Cloud([BEST, NEXT], {"best": "creates nothing"}, max_workers=1)
    cloud.run(60, tasks=1)
    cloud.withheld["best"] = "raises"
    cloud.run(HOUR, tasks=1)
    assert +cloud.wanted == {"best": 1}
    cloud.withheld["best"] = "creates nothing"
    assert cloud.run(120, tasks=1) == ["next"]
    assert +cloud.wanted == {"next": 1}
