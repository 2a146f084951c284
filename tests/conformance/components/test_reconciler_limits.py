"""Which stops and launches a change of limits accounts for."""

from functools import partial

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.running.run import run_case
from schedref.conformance.target import MachineTarget
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.commands import Limit, Lose, Loss, Rounds, Stall, Submit
from schedref.model.reconciler.machine import Staged
from schedref.model.reconciler.messages import Config, Group, Work
from schedref.model.reconciler.scheduler import Scheduler

COMPONENT = registry.component("reconciler")
TWO_NODES = Config((Group(min_replicas=2),), idle_timeout_ms=0)


class BusiestFirst(Scheduler):
    def victim_order(self, worker):
        return worker.joined, worker.idle_ms


class OneTooMany(Scheduler):
    def maximum(self, group):
        return group.machines_max - 1


class RunningBeforeRequested(Scheduler):
    def victim_order(self, worker):
        return (not worker.joined,)


class OneReplicaTooMany(Scheduler):
    def rest_of_replica(self, group, size):
        return super().rest_of_replica(group, size) + group.hosts


def broken_by(scheduler, *commands, config=TWO_NODES):
    autoscaler = type("Trimming", (Autoscaler,), {"scheduler": scheduler()})
    target = MachineTarget(partial(Staged, autoscaler), frozenset(COMPONENT.features))
    findings = run_case(COMPONENT, target, Case(config, commands)).findings
    return {law for law, _ in findings} - {"reconciler.matches-reference"}


def test_a_busy_node_may_go_for_the_maximum_in_the_round_that_an_idle_one_times_out():
    assert broken_by(BusiestFirst, Submit(), Limit(max_replicas=1), Rounds()) == set()


def test_a_busy_node_may_go_to_make_room_for_the_minimum_of_another_group():
    groups = Group(min_replicas=1, max_replicas=1), Group("b", min_replicas=1), Group("c")
    config = Config(groups, max_workers=2)
    busy = Submit(Work(count=2)), Limit("b", 0, 1), Rounds()
    squeezed = Lose(0, Loss.IS_PREEMPTED), Limit("c", 1, 1), Rounds()
    assert broken_by(Scheduler, *busy, *squeezed, config=config) == set()


def test_no_more_busy_nodes_may_go_than_the_excess():
    commands = Submit(Work(count=2)), Limit(max_replicas=1), Rounds()
    assert "reconciler.no-busy-node-stopped" in broken_by(OneTooMany, *commands)


def test_a_request_that_the_cloud_has_dropped_does_not_stand_in_for_the_minimum():
    commands = Stall(creation=True), Lose(), Rounds(), Limit("a", 1, 1), Rounds()
    assert "reconciler.minimum-kept" in broken_by(RunningBeforeRequested, *commands)
    assert broken_by(BusiestFirst, *commands) == set()


def test_a_booting_replica_may_be_made_whole_but_no_other_may_be_added():
    pairs = Config((Group(hosts=2),))
    half = Limit(min_replicas=1), Lose(), Limit(max_replicas=3)
    assert broken_by(Scheduler, *half, Rounds(), config=pairs) == set()
    wasteful = broken_by(OneReplicaTooMany, *half, Submit(Work(count=2)), Rounds(), config=pairs)
    assert "reconciler.no-over-provisioning" in wasteful
