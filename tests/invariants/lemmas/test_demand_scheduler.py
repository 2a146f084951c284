"""What `DemandScheduler`'s own code promises of a plan, for a few tasks of any whole CPUs.

Its scores are cubes of amounts, which are beyond Z3. Here each is any number, so the claims hold
whichever node it prefers. Its sieves count in whole CPUs, and not in the greatest common divisor.
"""

from itertools import count, pairwise, product
from types import SimpleNamespace

import pytest

from schedref.engine import _inputs
from schedref.engine.scheduler import (
    Demand,
    DemandScheduler,
    NodeType,
    Worker,
    _auction,
    _bins,
    _ceilings,
    _cluster,
    _packing,
    _scheduler,
)
from schedref.invariants.proving._branching import Unfollowable
from schedref.invariants.proving.surroundings import Surroundings
from schedref.invariants.proving.symbolic import every, some

CPUS_MAX = 2**53
# The number of node types, of running workers, and of tasks of each shape.
SIZES = [(1, 0, (3,)), (1, 1, (2, 1)), (2, 0, (1,)), (1, 2, (1,))]


@pytest.fixture
def holds(counterexample, monkeypatch):
    def with_any_scores(path):
        scores = (path.integer(f"score {at}", None) for at in count())

        def ceilings(reach, bidders, bins, turns):
            return [(next(scores), turns[bidder], bidder) for bidder in bidders]

        monkeypatch.setattr(_bins.Frame, "score", lambda *arguments: (next(scores),))
        monkeypatch.setattr(_ceilings.Reach, "ceilings", ceilings)
        monkeypatch.setattr(_scheduler, "mean", lambda fractions: next(scores))
        monkeypatch.setattr(_cluster, "explain", lambda *arguments: ("no type fits", ""))
        monkeypatch.setattr(_auction, "math", SimpleNamespace(gcd=lambda *amounts: _inputs.UNIT))

    def prove(size):
        def claim(path):
            path.keys_are_unknown = True
            with_any_scores(path)
            return is_sound(path, *size)

        Unfollowable.raised.clear()
        with Surroundings([DemandScheduler, Demand, NodeType, Worker]).taking_unknowns():
            found = counterexample(claim)
            monkeypatch.undo()
        assert not Unfollowable.raised
        return found is None

    return prove


def is_sound(path, types, workers, counts):
    sizes = {f"t{at}": path.integer(f"size {at}", 1, CPUS_MAX) for at in range(types)}
    limits = {name: path.integer(f"{name} maximum", workers, 10**6) for name in sizes}
    cap = path.integer("cluster maximum", workers, 10**6)
    free = {f"w{at}": path.integer(f"free {at}", 0, sizes["t0"]) for at in range(workers)}
    wanted = [path.integer(f"task {at}", 1, CPUS_MAX) for at in range(len(counts))]
    path.assume(every(large > small for large, small in pairwise(wanted)))
    with path.eager_branching():
        idle = {name: amount == sizes["t0"] for name, amount in free.items()}
        kinds = [NodeType(name, {"CPU": sizes[name]}, 0, limits[name]) for name in sizes]
        plan = DemandScheduler(kinds, max_workers=cap, idle_timeout_s=1).schedule(
            [
                Worker(name, "t0", {"CPU": sizes["t0"]}, {"CPU": free[name]}, idle_s=2 * idle[name])
                for name in free
            ],
            [Demand({"CPU": cpus}, number) for cpus, number in zip(wanted, counts, strict=True)],
        )
        launched = [name for name, number in plan.launch.items() for _ in range(number)]
        placed = []
        for cpus, number in zip(wanted, counts, strict=True):
            left = sum(
                one.demand.count for one in plan.unplaced if one.demand.resources["CPU"] == cpus
            )
            placed += [cpus for _ in range(number - left)]
    staying = [name for name in free if name not in plan.stop]
    rooms = [*(free[name] for name in staying), *(sizes[name] for name in launched)]
    # What it calls placed fits on the nodes that stay or come, so none that is needed has gone.
    fits = some(
        every(
            sum(cpus for cpus, at in zip(placed, places, strict=True) if at == node) <= room
            for node, room in enumerate(rooms)
        )
        for places in product(range(len(rooms)), repeat=len(placed))
    )
    machines = launched + ["t0"] * len(staying)
    within_limits = every(machines.count(name) <= limit for name, limit in limits.items())
    stops_only_the_idle = all(idle[name] for name in plan.stop)
    return fits & within_limits & (len(machines) <= cap) & stops_only_the_idle


@pytest.mark.parametrize("size", SIZES)
def test_a_plan_fits_keeps_the_limits_and_stops_no_needed_node(holds, size):
    assert holds(size)


def test_a_limit_that_is_passed_for_one_rare_value_is_found(holds, monkeypatch):
    room = _packing.Quota.room

    def generous(quota, name):
        return room(quota, name) + (quota._types[name].resources["CPU"] == 7919)

    monkeypatch.setattr(_packing.Quota, "room", generous)
    assert not holds(SIZES[0])


def test_a_node_that_is_overfilled_is_found(holds, monkeypatch):
    take = _auction.Auction._take

    def greedy(auction, shapes, free):
        return take(auction, shapes, [left + (left == 7919) for left in free])

    monkeypatch.setattr(_auction.Auction, "_take", greedy)
    assert not holds(SIZES[0])


def test_a_needed_node_that_is_stopped_is_found(holds, monkeypatch):
    place = _cluster.Cluster.place

    def forgetful(cluster, *demand):
        place(cluster, *demand)
        cluster.needed.discard(1)

    monkeypatch.setattr(_cluster.Cluster, "place", forgetful)
    assert not holds(SIZES[3])
