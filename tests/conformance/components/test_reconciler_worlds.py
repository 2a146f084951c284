"""What the wider world asks of old adapters, and what search finds in it on Ray."""

import json
from contextlib import closing

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.checking.attribution import Attribution, entries_for, shows
from schedref.conformance.formats import codec
from schedref.conformance.running.open import TargetSpec, on_stage, open_target
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.target import MachineTarget
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.commands import (
    Add,
    Hold,
    Limit,
    Lose,
    Loss,
    Remove,
    Rounds,
    Stall,
    Submit,
)
from schedref.model.reconciler.messages import Config, Group, Round, Work
from schedref.model.values import UNIT, Map

COMPONENT = registry.component("reconciler")


@pytest.mark.parametrize("is_new", [False, True])
def test_only_an_adapter_with_the_features_is_sent_the_new_fields(is_new):
    sent = []

    class Listening(Autoscaler):
        def step(self, state, command):
            sent.append(codec.encode(command, Round))
            return super().step(state, command)

    features = frozenset({"restarts-in-place", "troubled-calls"} if is_new else ())
    target = on_stage(COMPONENT, MachineTarget(Listening, features))
    for index in range(60):
        walk(COMPONENT, target, 0, index, laws=())
    text = json.dumps(sent)
    assert {f'"{name}"' in text for name in ("restarts", "head_restarts", "trouble")} == {is_new}


def test_a_start_is_not_cold_while_a_machine_is_on_order():
    commands = (Stall(creation=True), Lose(), Limit("a", 0, 2), Submit(Work(2)), Rounds())
    with closing(open_target(COMPONENT, TargetSpec("model"))) as target:
        run = run_case(COMPONENT, target, Case(Config((Group(min_replicas=1),)), commands))
    assert run.exercised["reconciler.rounds-complete"] == 1
    assert not run.exercised["reconciler.cold-start-not-throttled"]


@pytest.mark.parametrize(
    ("features", "tasks", "is_broken"),
    [
        ((), 2, True),
        (("stateless",), 5, False),
        (("stateless",), 6, True),
        (("stateless", "records"), 2, True),
    ],
)
def test_a_stateless_autoscaler_may_launch_five_at_any_speed(features, tasks, is_broken):
    target = MachineTarget(registry.faults(COMPONENT)["unthrottled"].machine, frozenset(features))
    case = Case(Config(speed_percent=100), (Submit(Work(tasks)), Rounds()))
    run = run_case(COMPONENT, target, case, [COMPONENT.law("reconciler.throttle-kept")])
    assert bool(run.findings) == is_broken


def causes(spec, laws, cases):
    """The entry behind each breach that search finds, or None, with the law broken."""
    with (
        closing(open_target(COMPONENT, spec)) as target,
        closing(Attribution(COMPONENT, spec, target)) as attribution,
    ):
        for index in range(cases):
            run = walk(COMPONENT, target, 0, index, laws)
            for finding in run.findings.values():
                cause = attribution.cause(run.trace(finding))
                yield cause and cause.id, finding.law


@pytest.mark.ray
@pytest.mark.matrix
def test_search_alone_finds_that_a_slow_drain_breaks_the_minimum(ray_python):
    law = COMPONENT.law("reconciler.minimum-kept")
    found = causes(TargetSpec("ray", ray_python), [law], 400)
    assert ("reconciler/slow-drain-breaks-the-minimum", law.name) in found


@pytest.mark.ray
def test_v1_breaks_only_what_the_catalogue_explains(ray_python):
    spec = TargetSpec("ray-v1", ray_python)
    found = {cause for cause, _ in causes(spec, COMPONENT.own_laws, 80)}
    assert None not in found
    assert len(found) >= 3
    with closing(open_target(COMPONENT, spec)) as target:
        for entry in entries_for(COMPONENT, spec):
            assert all(shows(COMPONENT, target, one) for one in entry.symptoms), entry.id


@pytest.mark.ray
def test_the_shortcuts_of_untimed_rounds_change_no_reply(ray_python):
    def replies(run):
        rounds = (played for step in run.steps for played in step.reply.rounds)
        return [evolve(played.actions, cpu_us=None) for played in rounds]

    with closing(open_target(COMPONENT, TargetSpec("ray", ray_python))) as target:
        for index in range(8):
            quick = walk(COMPONENT, target, 0, index, laws=())
            commands = quick.case.commands
            timed = (evolve(c, timed=True) if isinstance(c, Rounds) else c for c in commands)
            slow = run_case(COMPONENT, target, Case(quick.config, tuple(timed)), laws=())
            assert replies(quick) == replies(slow)


def test_the_engine_hears_of_a_group_that_goes_and_returns_between_two_rounds():
    commands = (Submit(), Rounds(), Remove(), Add(), Lose(), Rounds())
    with closing(open_target(COMPONENT, TargetSpec("engine"))) as target:
        run = run_case(COMPONENT, target, Case(Config(), commands))
    assert not run.findings
    assert run.steps[-1].reply.rounds[0].effect.launched == {"a": 1}


def test_the_engine_hears_of_a_node_that_dies_just_as_its_group_returns():
    commands = (Submit(), Rounds(), Remove(), Rounds(2), Add(), Lose(0, Loss.CRASHES), Rounds())
    with closing(open_target(COMPONENT, TargetSpec("engine"))) as target:
        run = run_case(COMPONENT, target, Case(Config(), commands))
    assert not run.findings
    assert run.steps[-1].reply.rounds[0].effect.deleted == ("a-1",)


@pytest.mark.parametrize("name", ["model", "engine"])
def test_held_capacity_that_fits_only_on_new_machines_does_not_churn(name):
    small = Group(resources=Map(CPU=2 * UNIT, GPU=2 * UNIT), min_replicas=1, max_replicas=1)
    large = Group("b", Map(CPU=3 * UNIT, GPU=UNIT), max_replicas=2, hosts=2)
    held = Hold((Work(3, Map(CPU=3 * UNIT)), Work(2, Map(CPU=2 * UNIT, GPU=UNIT))))
    with closing(open_target(COMPONENT, TargetSpec(name))) as target:
        run = run_case(COMPONENT, target, Case(Config((small, large)), (held, Rounds(15, 660_000))))
    effects = [played.effect for played in run.steps[-1].reply.rounds]
    assert not run.findings
    assert [one.launched for one in effects if one.launched or one.drained] == [{"b": 4}]
