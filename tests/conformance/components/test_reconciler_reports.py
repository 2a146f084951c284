"""What the laws make of refusals, reasons and churn."""

from functools import partial

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case
from schedref.conformance.target import MachineTarget
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.commands import Finish, Rounds, Spoil, Submit
from schedref.model.reconciler.invalid_inputs import INVALID_INPUTS, InvalidInput, Part
from schedref.model.reconciler.machine import Staged
from schedref.model.reconciler.messages import Config, Group, Reason, Work
from schedref.model.values import UNIT, Map

COMPONENT = registry.component("reconciler")
FAULTS = registry.faults(COMPONENT)


def broken_by(machine, *commands, config=None):
    target = MachineTarget(machine, frozenset(COMPONENT.features))
    case = Case(config or Config(), commands)
    return set(run_case(COMPONENT, target, case, COMPONENT.own_laws).findings)


def test_the_engine_refuses_every_flaw_and_goes_on_as_the_model_does():
    commands = Submit(Work(3)), Rounds(), *map(Spoil, INVALID_INPUTS), Rounds(3)
    engine = open_target(COMPONENT, TargetSpec("engine"))
    run = run_case(COMPONENT, engine, Case(Config(), commands))
    assert run.findings == {}
    assert run.exercised["reconciler.bad-input-refused"] == len(INVALID_INPUTS)


def test_sound_input_is_no_flaw():
    with pytest.raises(ValueError, match="not among the invalid inputs"):
        InvalidInput(Part.WORK, '{"count": 1}')


def test_running_a_bad_round_is_blamed_once():
    commands = Submit(Work(3)), Spoil(INVALID_INPUTS[-1]), Rounds(15, 660_000)
    assert broken_by(FAULTS["runs-bad-rounds"].machine, *commands) == {
        ("reconciler.bad-input-refused", "accepted")
    }


@pytest.mark.parametrize(
    ("work", "change", "kind"),
    [
        (Work(3), {"count": 1}, "unexplained"),
        (Work(3), {"resources": Map(GPU=UNIT)}, "invented"),
        (Work(3), {"reason": Reason.CLUSTER_MAXIMUM}, "untrue"),
        (Work(1, Map(GPU=UNIT)), {"reason": Reason.NO_LABEL_MATCHES}, "untrue"),
        (Work(selector=Map(zone="east")), {"reason": Reason.NO_GROUP_FITS}, "untrue"),
    ],
)
def test_a_false_report_is_caught(work, change, kind):
    class Misreports(Autoscaler):
        def step(self, state, command):
            state, actions = super().step(state, command)
            shortages = tuple(evolve(one, **change) for one in actions.shortages)
            return state, evolve(actions, shortages=shortages)

    config = Config((Group(max_replicas=1),))
    broken = broken_by(partial(Staged, Misreports), Submit(work), Rounds(), config=config)
    assert broken == {("reconciler.reasons-are-true", kind)}


def test_dead_machines_that_follow_one_another_are_churn_and_no_leak():
    # Three machines out of step, so that one of them is dead after every round.
    ramp = (Submit(), Rounds()) * 3
    ends = (Finish(everything=False), Rounds()) * 3
    commands = *ramp, Rounds(2), *ends, Rounds(30, 660_000)
    broken = broken_by(
        FAULTS["forgets-replicas"].machine, *commands, config=Config(idle_timeout_ms=0)
    )
    assert ("reconciler.settles", "") in broken
    assert ("reconciler.no-leaked-machine", "dead machine") not in broken
