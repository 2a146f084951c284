import pytest
from attrs import evolve

from schedref.model.reconciler.commands import (
    Add,
    Lose,
    Loss,
    Remove,
    Restart,
    Rounds,
    Stall,
    Submit,
)
from schedref.model.reconciler.machine import Staged, play
from schedref.model.reconciler.messages import (
    Actions,
    Bundles,
    Config,
    Drain,
    Group,
    Health,
    Scale,
    Strategy,
    Trouble,
    Work,
)
from schedref.model.reconciler.world import World
from schedref.model.values import UNIT, Map

TWO = World.start(Config((Group(min_replicas=2),)))
ONE_ROUND = Rounds()


def after(world, actions=None, rounds=ONE_ROUND):
    return play(world, rounds, lambda view: actions or Actions())[0]


def healths(world):
    return {host.name: host.health for host in world.hosts}


def test_a_machine_is_created_after_one_round_and_joins_after_the_next():
    created = after(World.start(Config()), Actions(scales=(Scale("a", 1),)))
    assert healths(created) == {"a-1": None}
    assert healths(after(created)) == {"a-1": Health.ALIVE}


def test_the_cloud_deletes_named_machines_but_no_surplus():
    world = after(World.start(Config()), Actions(scales=(Scale("a", 3),)))
    assert list(healths(after(world, Actions(scales=(Scale("a", 0, ("a-2",)),))))) == ["a-1", "a-3"]


def test_the_cloud_replaces_a_crashed_machine_and_leaves_a_removed_group():
    assert list(healths(after(TWO.change(Lose(0, Loss.CRASHES))))) == ["a-2", "a-3"]
    assert healths(after(TWO.change(Remove()))) == healths(TWO)


@pytest.mark.parametrize("how", [Loss.VANISHES, Loss.CRASHES, None])
def test_a_replica_goes_whole(how):
    pairs = World.start(Config((Group(min_replicas=2, hosts=2),)))
    named = Actions(scales=(Scale("a", 2, ("a-2",)),))
    world = after(pairs.change(Lose(1, how))) if how else after(pairs, named)
    replicas = {host.name: host.replica for host in world.hosts}
    assert replicas == {"a-3": "a-3", "a-4": "a-3", "a-5": "a-5", "a-6": "a-5"}


@pytest.mark.parametrize(
    ("rounds", "is_replaced"),
    [
        (Rounds(119), False),
        (Rounds(120), True),
        (Rounds(5, 10**6), False),
        (Rounds(6, 10**6), True),
    ],
)
def test_the_cloud_replaces_a_drained_machine_after_ten_minutes_and_six_rounds(rounds, is_replaced):
    drained = after(TWO, Actions(drains=(Drain("a-1"),)))
    assert list(healths(after(drained, rounds=rounds))) == ["a-1", "a-2", "a-3"][is_replaced:][:2]


def test_the_cloud_leaves_the_dead_machines_of_a_removed_group():
    world = TWO.change(Remove()).change(Lose(0, Loss.CRASHES))
    assert healths(after(world, rounds=Rounds(200)))["a-1"] is Health.DEAD


def test_a_busy_node_refuses_a_drain_unless_it_is_forced():
    busy = TWO.change(Submit(Work(2)))
    world = after(busy, Actions(drains=(Drain("a-1"), Drain("a-2", forced=True))))
    assert healths(world) == {"a-1": Health.ALIVE, "a-2": Health.DEAD}
    assert [job.work for job in world.waiting] == [Work(1)]


def test_a_gang_that_loses_a_bundle_waits_whole():
    gang = Work(2, gang=Strategy.STRICT_SPREAD)
    world = TWO.change(Submit(gang)).change(Lose())
    assert [job.work for job in world.waiting] == [gang]
    assert not any(host.jobs for host in world.hosts)


def test_a_stale_listing_lacks_only_a_recent_machine():
    stale = Rounds(stale_listing=True)
    assert [len(TWO.wait(age_ms).view(stale).listing) for age_ms in (60_000, 60_001)] == [1, 2]


def test_3999_tasks_get_their_267_nodes_ten_at_a_time():
    model = Staged()
    state = model.start(Config((Group(resources=Map(CPU=15 * UNIT), max_replicas=350),)))
    state, _ = model.step(state, Submit(Work(3999)))
    state, outcome = model.step(state, Rounds(29))
    launches = [played.effect.launched.get("a", 0) for played in outcome.rounds]
    assert (launches, outcome.waiting) == ([10] * 26 + [7, 0, 0], 0)


def test_a_gang_of_several_shapes_runs_whole_and_waits_again_whole():
    world = World.start(Config((Group(resources=Map(CPU=4 * UNIT), min_replicas=2),)))
    gang = Work(gang=Strategy.STRICT_SPREAD, others=(Bundles(1, Map(CPU=2 * UNIT)),))
    running = world.change(Submit(gang))
    assert [host.free["CPU"] for host in running.hosts] == [3 * UNIT, 2 * UNIT]
    broken = running.change(Lose())
    assert [job.work for job in broken.waiting] == [gang]
    assert [host.jobs for host in broken.hosts] == [()]
    packed = world.change(Submit(evolve(gang, gang=Strategy.STRICT_PACK)))
    assert [host.free["CPU"] for host in packed.hosts] == [UNIT, 4 * UNIT]


def seen(world):
    return [(node.machine, node.health, node.restarts) for node in world.view(ONE_ROUND).nodes]


def test_a_slow_drain_shows_after_a_minute_or_a_restart():
    world = after(TWO, Actions(drains=(Drain("a-1"),)), Rounds(drains_slow=True))
    assert healths(world)["a-1"] is Health.DRAINING
    assert seen(world.wait(59_999))[0] == ("a-1", Health.ALIVE, 0)
    assert seen(world.wait(60_000))[0] == ("a-1", Health.DRAINING, 0)
    assert seen(after(world, rounds=Restart()))[0] == ("a-1", Health.DRAINING, 0)


def test_a_node_that_restarts_in_place_leaves_a_dead_one_behind():
    world = TWO.change(Lose(0, Loss.RESTARTS))
    assert seen(world)[:2] == [("a-1", Health.DEAD, 0), ("a-1", Health.ALIVE, 1)]


def test_a_quota_and_a_denial_block_only_some_machines():
    added = Add(Group("b", min_replicas=3))
    assert len(TWO.change(Stall(quota=3)).change(added).hosts) == 3
    assert len(TWO.change(Stall(denied=("b",))).change(added).hosts) == 2
    assert len(TWO.change(Stall(denied=("a",))).change(added).hosts) == 5


def test_a_group_that_comes_back_is_of_the_kind_of_its_machines():
    world = TWO.change(Remove()).change(Add(Group(resources=Map(GPU=UNIT), max_replicas=3)))
    assert world.config.groups == (Group(max_replicas=3),)


def test_a_slow_call_moves_the_clock():
    assert after(TWO, rounds=Rounds(1, 5, trouble=Trouble(takes_ms=70))).now_ms == 75


def test_a_mixed_gang_runs_where_shape_by_shape_would_not_fit():
    world = World.start(Config((Group(resources=Map(CPU=3 * UNIT), min_replicas=2),)))
    gang = Work(2, gang=Strategy.PACK, others=(Bundles(2, Map(CPU=2 * UNIT)),))
    assert [host.free for host in world.change(Submit(gang)).hosts] == [{"CPU": 0}] * 2
    assert world.change(Submit(evolve(gang, count=3))).waiting
