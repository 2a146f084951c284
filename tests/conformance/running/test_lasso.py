"""A lasso on a real component: from `explore`, through a file, to `replay` and the page."""

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.formats.trace import Step, read_trace, write_trace
from schedref.conformance.pages.trace import trace_page
from schedref.conformance.running.lasso import is_lasso
from schedref.conformance.running.open import machine_of
from schedref.conformance.running.replay import replay
from schedref.conformance.running.run import run_case
from schedref.conformance.target import MachineTarget
from schedref.conformance.views.itf import to_itf
from schedref.conformance.views.story import tell
from schedref.model.capacity.messages import Release, Wait

FAULT = "last-come-first-served"


@pytest.fixture(scope="module")
def capacity():
    return registry.component("capacity")


@pytest.fixture(scope="module")
def starvation(capacity):
    results = explore(capacity, FAULT, states_max=1000).results
    (trace,) = (trace for result in results for trace in result.traces if is_lasso(trace))
    return trace


def target(component, name):
    return MachineTarget(machine_of(component, name), frozenset(component.features))


def test_the_cycle_is_fair_and_never_serves_the_waiter(starvation):
    cycle = starvation.steps[starvation.loop - 1 :]
    assert {Wait, Release} <= {type(step.command) for step in cycle}
    assert {answer.caller for step in cycle for answer in step.reply.answers} == {"b", "c"}
    assert "a still waits" in starvation.verdict.actual


def test_only_the_fault_goes_round_for_ever(capacity, starvation, schedref, tmp_path):
    write_trace(tmp_path / "t.json", starvation)
    assert read_trace(tmp_path / "t.json") == starvation
    again = schedref("replay", "t.json", "--target", f"fault:{FAULT}")
    assert (again.exit_code, "then repeat for ever" in again.output) == (1, True)
    for name in ("model", "engine"):
        assert schedref("replay", "t.json", "--target", name).exit_code == 0


def test_a_cycle_edited_into_an_unfair_one_accuses_nobody(capacity, starvation):
    stem = starvation.steps[: starvation.loop - 1]
    idle = evolve(starvation, steps=(*stem, Step(Wait(1000))))
    model = target(capacity, "model")
    idle = evolve(idle, steps=tuple(run_case(capacity, model, idle.case).steps))
    for name in ("model", f"fault:{FAULT}"):
        outcomes = replay(capacity, target(capacity, name), idle, strict=False)
        assert [outcome.verdict for outcome in outcomes] == [None]


def test_every_telling_shows_the_cycle(starvation):
    words = f"Steps {starvation.loop} to {len(starvation.steps)} then repeat for ever."
    assert words in tell(starvation)
    assert words in trace_page(starvation)
    assert to_itf(starvation)["loop"] == starvation.loop
