"""What every component must have. Select one with `-k NAME`."""

from contextlib import closing
from pathlib import Path

import jsonschema
import pytest

from schedref.conformance import registry
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats import codec
from schedref.conformance.formats.report import Status
from schedref.conformance.formats.schema import schema
from schedref.conformance.formats.trace import dumps, read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.replay import replay
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.target import MachineTarget
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level

SPECS = Path(__file__).parents[2] / "specs"
FAULT_CASES_MAX = 3000
CASES_IN_MAKE_CHECK = 1000
# The scenarios that need a feature which the engine lacks.
NOT_FOR_THE_ENGINE = {
    "pool": [
        "httpcore-sync-closes-under-its-user",
        "httpcore-sync-request-queued-without-the-lock",
        "httpcore-sync-unused-connection",
    ],
    "probe": [
        *("dead-model-holder", "idle-task-freezes", "lost-on-scale-down"),
        *("shared-id-freezes", "shared-id-in-fallback", "shared-id-stranded"),
    ],
    "reconciler": ["metrics-of-a-removed-group"],
}


@pytest.fixture(params=registry.component_names())
def component(request):
    return registry.component(request.param)


def opened(component, name):
    return closing(open_target(component, TargetSpec(name)))


def unsound(section):
    """Each law that neither passed nor needs a feature that the target lacks."""
    return {
        result.law.name: [tell(trace) for trace in result.traces] or result.reason
        for result in section.results
        if result.status in (Status.FAILED, Status.INCONCLUSIVE)
    }


@pytest.mark.parametrize(
    ("name", "cases", "for_each_law"),
    [("model", 300, 1), pytest.param("engine", CASES_IN_MAKE_CHECK, 20, marks=pytest.mark.slow)],
)
def test_walk_exercises_and_passes_every_law(component, name, cases, for_each_law):
    with opened(component, name) as target:
        section = check(component, target, Plan(cases=cases, measurements=False))
    timed = component.timed_laws
    assert {law: why for law, why in unsound(section).items() if law not in timed} == {}
    judged = [result for result in section.results if result.status is Status.PASSED]
    assert {one.law.name: one.cases for one in judged if one.cases < for_each_law} == {}


def test_cases_need_only_the_features_that_the_target_has(component):
    everything, refused = frozenset(component.features), []
    for features in {frozenset(), *(everything - {feature} for feature in everything)}:
        target = MachineTarget(component.model, features)
        try:
            cases = [walk(component, target, 0, index, laws=()).case for index in range(5)]
        except CannotJudge:
            refused.append(features)
        else:
            assert frozenset().union(*map(component.needs, cases)) <= features
    # A queue must say whether it is bare or a host.
    assert refused == [frozenset()] * (component.name == "queue")


def test_every_law_has_a_fault(component):
    broken = {law for fault in registry.faults(component).values() for law in fault.breaks}
    assert broken == {law.name for law in component.laws}


@pytest.mark.slow
def test_search_catches_every_fault(component):
    missed, timed = {}, component.timed_laws
    for fault in registry.faults(component).values():
        waiting = set(fault.breaks)
        with opened(component, f"fault:{fault.name}") as target:
            for case in component.measurements:
                if waiting & timed:
                    waiting -= broken_in(run_case(component, target, case)) & timed
            for index in range(FAULT_CASES_MAX):
                if laws := [component.law(name) for name in waiting - timed]:
                    waiting -= broken_in(walk(component, target, 0, index, laws))
        if waiting:
            missed[fault.name] = waiting
    assert missed == {}


def broken_in(run):
    return {finding.law for finding in run.findings.values()}


def test_lawful_variants_break_no_must(component):
    assert len(component.variants) >= 3
    musts = [law for law in component.laws if law.level is Level.MUST]
    for variant in component.variants:
        with opened(component, f"variant:{variant.name}") as target:
            for index in range(100):
                run = walk(component, target, 0, index, musts)
                assert [tell(run.trace(found)) for found in run.findings.values()] == []


def test_messages_fit_their_schemas_and_traces_read_back(component, tmp_path):
    types = component.messages
    validators = {
        declared: jsonschema.Draft202012Validator(schema(declared, "test"))
        for declared in (types.config, types.command, types.reply)
    }
    with opened(component, "model") as target:
        for index in range(10):
            trace = walk(component, target, 0, index).trace()
            (tmp_path / "trace.json").write_text(dumps(trace))
            assert read_trace(tmp_path / "trace.json") == trace
            assert len(tell(trace).splitlines()) > len(trace.steps)
            values = [(trace.config, types.config)]
            values += [(step.command, types.command) for step in trace.steps]
            values += [(step.reply, types.reply) for step in trace.steps]
            for value, declared in values:
                validators[declared].validate(codec.encode(value, declared))


def test_scenarios_pass_on_the_engine(component):
    traces = {path.stem: read_trace(path) for path in scenario_paths(component)}
    assert traces
    assert [name for name, trace in traces.items() if not trace.title] == []
    with opened(component, "engine") as target:
        fit = {name for name in traces if component.needs(traces[name].case) <= target.features}
        assert sorted(traces.keys() - fit) == NOT_FOR_THE_ENGINE.get(component.name, [])
        for name in sorted(fit):
            outcomes = replay(component, target, traces[name], strict=True)
            assert [tell(each) for each in outcomes if each.verdict] == [], name


def test_generated_specs_are_current(component, monkeypatch):
    monkeypatch.syspath_prepend(SPECS.parent)
    from tools import specs

    expected = specs.frame_files(SPECS) | specs.component_files(SPECS, component)
    stale = [path for path, text in expected.items() if path.read_text() != text]
    assert stale == [], "run `make specs`"
