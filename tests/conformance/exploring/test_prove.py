"""Every proof holds, and none holds for a machine that breaks its law. Select with `-k NAME`."""

import json
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.component import Fault
from schedref.conformance.components.capacity import engine_proofs
from schedref.conformance.exploring import _witnesses
from schedref.conformance.exploring.prove import BOUNDED, PROVED, prove, strength
from schedref.conformance.formats.report import Status
from schedref.conformance.formats.trace import write_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.replay import replay
from schedref.invariants.delay import proofs
from schedref.invariants.proving.proof import Bounded, deep
from schedref.model.delay.machine import Delay
from schedref.model.delay.messages import Wish

DELAY = registry.component("delay")
[INDUCTION] = proofs.PROOFS
NEVER_EARLY, FOLLOWS = "delay.never-early", "delay.follows-the-wish"
# What `with_proofs` gives to a component.
PROOFS = ()


def shown(component):
    words = {law.name: strength(component.proofs(), law.name) for law in component.laws}
    return {law: word for law, word in words.items() if word in (PROVED, BOUNDED)}


@pytest.mark.parametrize("name", registry.component_names())
@pytest.mark.slow
@pytest.mark.long
def test_proofs_hold(name):
    component = registry.component(name)
    results = prove(component).results
    unsound = (Status.FAILED, Status.INCONCLUSIVE)
    assert {each.law.name: each.reason for each in results if each.status in unsound} == {}
    passed = [each for each in results if each.status is Status.PASSED]
    assert {each.law.name: each.details["strength"] for each in passed} == shown(component)


@pytest.mark.matrix
@pytest.mark.parametrize("name", ["capacity", "coordinator", "probe", "queue", "reconciler"])
def test_deep_proofs_hold(name):
    results = prove(registry.component(name), is_deep=True).results
    assert {each.status for each in results} <= {Status.PASSED, Status.SKIPPED}


def faults():
    """CI refutes one planted bug of each component, and `make test-all` the rest."""
    for component in registry.components():
        marks = pytest.mark.slow
        for fault in component.faults:
            if laws := shown(component).keys() & fault.breaks:
                name = f"{component.name}-{fault.name}"
                yield pytest.param(component, fault.name, laws, id=name, marks=marks)
                marks = pytest.mark.matrix


@pytest.mark.parametrize(("component", "fault", "laws"), list(faults()))
def test_a_fault_is_refuted_under_each_proved_law_that_it_breaks(component, fault, laws):
    results = [each for each in prove(component, fault, laws=laws).results if each.law.name in laws]
    assert {each.law.name for each in results if each.traces} == laws
    with closing(open_target(component, TargetSpec(f"fault:{fault}"))) as target:
        for result in results:
            parts = result.details["proofs"]
            assert any("refuted_by" in part for part in parts)
            outcomes = replay(component, target, result.traces[0], strict=True)
            assert result.law.name in {each.verdict.law for each in outcomes if each.verdict}


@pytest.fixture
def with_proofs(monkeypatch):
    def results(*given, machine=None, **parts):
        monkeypatch.setitem(globals(), "PROOFS", given)
        faults = (Fault("edited", "", machine, ()),) if machine else ()
        component = evolve(DELAY, proofs_at=f"{__name__}:PROOFS", faults=faults, **parts)
        section = prove(component, "edited" if machine else None)
        return {result.law.name: result for result in section.results}

    return results


def instant_wish(path, state, ledger):
    return Wish(path.integer("replicas"), path.integer("after"))


def bounded(length):
    draws = {"config": INDUCTION.config, "commands": instant_wish}
    return Bounded(name="short", laws=(NEVER_EARLY,), length=length, **draws)


def test_short_runs_are_never_called_proved(with_proofs):
    result = with_proofs(bounded(2))[NEVER_EARLY]
    assert (result.status, result.details["strength"]) == (Status.PASSED, BOUNDED)


def test_a_deep_proof_is_taken_only_when_asked_for(schedref, monkeypatch):
    monkeypatch.setattr(proofs, "PROOFS", (INDUCTION, deep(bounded(2))))
    assert "delay/short" not in schedref("prove", "delay").output
    assert "delay/short: bounded" in schedref("prove", "delay", "--deep").output


def test_a_bounded_proof_sees_just_as_far_as_it_says(with_proofs):
    machine = registry.faults(DELAY)["keeps-wait-on-reversal"].machine
    short, long = (with_proofs(bounded(n), machine=machine)[NEVER_EARLY] for n in (2, 3))
    assert [each.details["proofs"][0]["outcome"] for each in (short, long)] == [BOUNDED, "refuted"]
    assert long.traces


@pytest.mark.parametrize("means", ["seeded cases", "scenarios", "search"])
def test_a_law_that_is_broken_outside_its_proofs_fails(with_proofs, monkeypatch, tmp_path, means):
    machine = registry.faults(DELAY)["keeps-wait-on-reversal"].machine
    if means != "seeded cases":
        monkeypatch.setattr(_witnesses, "CASES", 0)
    if means == "scenarios":
        write_trace(
            tmp_path / "a.json", with_proofs(bounded(3), machine=machine)[NEVER_EARLY].traces[0]
        )
    parts = {"scenarios": tmp_path, "scope": DELAY.scope if means == "search" else None}
    result = with_proofs(bounded(2), machine=machine, **parts)[NEVER_EARLY]
    assert (result.status, len(result.traces)) == (Status.FAILED, 1)
    assert "outside the shapes" in result.reason


def test_a_crash_outside_the_proofs_fails(with_proofs):
    class Crashing(Delay):
        def step(self, state, command):
            if state.waited_ms:
                raise KeyError("a third command")
            return super().step(state, command)

    result = with_proofs(bounded(2), machine=Crashing)["delay.responds"]
    assert (result.status, len(result.traces[0].steps)) == (Status.FAILED, 3)


def test_no_law_passes_beside_a_refuted_one(with_proofs):
    machine = registry.faults(DELAY)["keeps-wait-on-reversal"].machine
    other = evolve(bounded(3), name="other", laws=(FOLLOWS,))
    assert with_proofs(other, machine=machine)[FOLLOWS].status is Status.PASSED
    result = with_proofs(other, bounded(3), machine=machine)[FOLLOWS]
    assert (result.status, result.reason) == (Status.INCONCLUSIVE, "short is refuted")


def test_a_law_that_no_path_tests_is_not_proved(with_proofs):
    content = evolve(INDUCTION, commands=lambda path, state, ledger: Wish(state.replicas))
    results = with_proofs(content)
    assert results[FOLLOWS].status is Status.PASSED
    assert results[NEVER_EARLY].status is Status.INCONCLUSIVE
    assert "to the test" in results[NEVER_EARLY].reason


@pytest.mark.parametrize(
    ("restriction", "reason"),
    [
        (lambda state: state.direction >= 0, "does not keep"),
        (lambda state: state.waited_ms <= 10**15, "does not keep"),
        (lambda state: state.replicas != 12345, "at the start"),
        (lambda state: False, "at the start"),
    ],
)
def test_an_invariant_that_leaves_out_a_state_proves_nothing(with_proofs, restriction, reason):
    def states(path, config):
        state, ledger = INDUCTION.states(path, config)
        path.assume(restriction(state))
        return state, ledger

    result = with_proofs(evolve(INDUCTION, states=states, laws=(FOLLOWS,)))[FOLLOWS]
    assert result.status is Status.INCONCLUSIVE
    assert reason in result.reason


def test_renaming_cannot_make_two_names_one(with_proofs):
    merging = evolve(INDUCTION, rename=lambda state, ledger: {"a": "c", "b": "c"})
    assert "renamed alike" in with_proofs(merging)[FOLLOWS].reason


def test_out_of_budget_proves_nothing(with_proofs, monkeypatch):
    monkeypatch.setattr("schedref.conformance.exploring.prove.BUDGET_SECONDS_PER_PROOF", -1)
    assert with_proofs(INDUCTION)[FOLLOWS].reason == "out of budget"


def test_contradictory_assumptions_prove_nothing(with_proofs):
    nothing = evolve(INDUCTION, config=lambda path: path.integer("a", 1, 0))
    assert "contradict" in with_proofs(nothing)[FOLLOWS].reason


def test_a_step_that_only_raises_proves_nothing(with_proofs):
    class Raises(Delay):
        def step(self, state, command):
            raise RuntimeError

    results = with_proofs(INDUCTION, machine=Raises)
    assert results.pop("delay.responds").traces
    assert {result.status for result in results.values()} == {Status.INCONCLUSIVE}


def test_a_single_rare_value_gives_a_trace(with_proofs):
    class Rare(Delay):
        def has_lasted(self, state):
            return state.waited_ms == 86_400_017 or super().has_lasted(state)

    only = evolve(INDUCTION, laws=(NEVER_EARLY,))
    [trace] = with_proofs(only, machine=Rare)[NEVER_EARLY].traces
    waited_ms = sum(a.takes_ms + b.after_ms for a, b in pairwise(trace.case.commands))
    assert waited_ms == 86_400_017


@pytest.mark.parametrize("words", ["delay policy", "delay capacity --target engine"])
@pytest.mark.slow
def test_workers_change_no_result(schedref, monkeypatch, words):
    blocks = [proof for proof in engine_proofs.PROOFS if proof.name == "blocks"]
    monkeypatch.setattr(engine_proofs, "PROOFS", blocks)
    outputs = []
    for workers in (1, 2):
        done = schedref("prove", *words.split(), "--workers", workers, "--json", "report.json")
        outputs.append((done.exit_code, done.output, Path("report.json").read_text()))
    assert outputs[0] == outputs[1]


def test_a_worker_brings_back_a_refutation_with_its_trace(schedref, monkeypatch):
    monkeypatch.setattr(Delay, "has_lasted", lambda self, state: True)
    done = schedref("prove", "delay", "policy", "--workers", 2)
    assert done.exit_code == 1
    assert schedref("show", f"schedref-out/{NEVER_EARLY}.1.json").exit_code == 0


def test_the_summary_counts_what_is_shown_and_lists_the_rest(schedref):
    done = schedref("prove", "delay", "policy", "--json", "report.json")
    facts = json.loads(Path("report.json").read_text())["components"]
    proved = [law for each in facts.values() for law in each["proved"]]
    assert done.exit_code == 0
    assert NEVER_EARLY in proved
    assert f"{len(proved)} laws proved" in done.output
    assert "policy.valid-accepted" in done.output.partition("Neither: ")[2]
    assert "Config(replicas=0.., upscale_delay_ms=0.." in done.output
