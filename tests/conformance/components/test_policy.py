from contextlib import closing

import pytest

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.exploring.prove import prove
from schedref.conformance.formats.report import Status
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.views.story import tell
from schedref.invariants.policy.scope import sample_file
from schedref.model.policy.grammar import read
from schedref.model.policy.messages import Config, Load
from schedref.model.policy.syntax import Trait

POLICY = registry.component("policy")
DYNAMO_DIFFERS_ON = {Trait.MARKED, Trait.REPEATS, Trait.REUSED_ANCHOR}


def edited(old, new):
    text = "\n".join(sample_file([0, 5]))
    assert old in text
    return Load(tuple(text.replace(old, new, 1).split("\n")))


def test_the_scope_is_exhausted():
    section = explore(POLICY)
    assert {result.status for result in section.results} == {Status.PASSED}
    assert (section.facts["finished"], section.facts["states"]) == (True, 5)


def test_the_proof_refutes_a_bucket_that_starts_late():
    [result] = prove(POLICY, "bucket-starts-late", laws=["policy.class-by-rule"]).results
    assert [trace.verdict.law for trace in result.traces] == ["policy.class-by-rule"]


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ("quantum: 2", "quantum: 0", ["whole-number"]),
        ("quantum: 2", "quantum: '2'", ["whole-number"]),
        ("quantum: 2", "Quantum: 2", ["unknown-key", "missing-key"]),
        ("min_tokens: 5", "min_tokens: 0", ["bucket-order"]),
        ("name: x", "name: f", ["named-like-a-family"]),
        ("name: x", "name: no", []),
    ],
)
def test_an_ordinary_file_has_its_flaws_named(old, new, rules):
    file = read(edited(old, new))
    assert ([one.rule for one in file.errors], file.traits) == (rules, set())


@pytest.mark.parametrize("value", ["0x2", "02", "2.0", "2e0", "!!int 2", "2, quantum: 2"])
def test_no_must_decides_a_form_on_which_readers_disagree(value):
    case = Case(Config(), (edited("quantum: 2", f"quantum: {value}"),))
    with closing(open_target(POLICY, TargetSpec("engine"))) as target:
        run = run_case(POLICY, target, case)
    assert not run.findings
    assert not {"policy.valid-accepted", "policy.invalid-refused"} & set(run.exercised)


@pytest.mark.dynamo
def test_search_finds_dynamos_defects_and_no_other_difference(dynamo_python):
    broken = set()
    with closing(open_target(POLICY, TargetSpec("dynamo", dynamo_python))) as target:
        for index in range(200):
            run = walk(POLICY, target, 0, index)
            for found in run.findings.values():
                trace = run.trace(found)
                *_, load = (each for each in trace.case.commands if isinstance(each, Load))
                assert read(load).traits & DYNAMO_DIFFERS_ON, tell(trace)
                broken.add(found.law.removeprefix("policy."))
    assert broken == {
        "read-as-written",
        "saving-changes-nothing",
        "repeats-refused",
        "matches-reference",
    }
