from contextlib import closing

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.checking.attribution import entries_for, shows
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.errors import CannotJudge
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.formats.trace import read_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.replay import replay
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.target import MachineTarget
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.machine import Staged

COMPONENT = registry.component("reconciler")
COLD_START = "reconciler.cold-start-not-throttled"


def symptoms(target_name):
    entries = entries_for(COMPONENT, TargetSpec(target_name))
    return [one for entry in entries for one in entry.symptoms if "/scenarios/" in one.trace]


def shown(target, target_name="ray"):
    return {one.path.stem for one in symptoms(target_name) if shows(COMPONENT, target, one)}


def minor(target):
    return int(target.name.split(".")[1])


def shortest_cold_start():
    scope = evolve(COMPONENT.scope, disturbances=1)
    results = explore(evolve(COMPONENT, scope=scope), "one-node-cold-start").results
    (trace,) = next(result.traces for result in results if result.law.name == COLD_START)
    return trace


@pytest.fixture
def ray(ray_python):
    with closing(open_target(COMPONENT, TargetSpec("ray", ray_python))) as target:
        yield target


@pytest.mark.slow
def test_the_scope_is_exhausted():
    section = explore(COMPONENT)
    assert (section.facts["finished"], section.facts["states"]) == (True, 3205)
    assert [result.law.name for result in section.results if result.traces] == []


def test_exploring_shows_the_throttled_cold_start_in_two_steps():
    assert len(shortest_cold_start().steps) == 2


@pytest.mark.ray
def test_the_explored_cold_start_replays_on_ray_until_it_was_fixed(ray):
    verdict = replay(COMPONENT, ray, shortest_cold_start(), strict=False)[0].verdict
    assert (verdict and verdict.law) == (COLD_START if minor(ray) <= 48 else None)


@pytest.mark.ray
def test_ray_shows_the_scenarios_of_its_release(ray):
    due = {one.path.stem for one in symptoms("ray") if one.shows_on(f"2.{minor(ray)}")}
    assert shown(ray) == due


@pytest.mark.ray
@pytest.mark.matrix
def test_search_alone_finds_aborted_rounds_and_unmet_demand_in_ray(ray):
    names = ("reconciler.rounds-complete", "reconciler.demand-is-met", COLD_START)
    laws = [COMPONENT.law(name) for name in names]
    runs = (walk(COMPONENT, ray, 0, index, laws) for index in range(150))
    broken = {finding.law for run in runs for finding in run.findings.values()}
    assert broken - {COLD_START} == {"reconciler.rounds-complete", "reconciler.demand-is-met"}
    assert (COLD_START in broken) == (minor(ray) <= 48)


def timed_results(target_name):
    with closing(open_target(COMPONENT, TargetSpec(target_name))) as target:
        results = check(COMPONENT, target, Plan(cases=0, scenarios=False)).results
    return [(one.status, one.cases) for one in results if one.law.name in COMPONENT.timed_laws]


def test_a_quick_target_is_timed_in_every_case_and_a_slow_one_in_two():
    # These count what they look at, so no clock decides the test. In one case no work waits.
    assert timed_results("model") == [("passed", 21), ("passed", 22)]
    assert timed_results("fault:repacks-every-node") == [("failed", 1), ("failed", 2)]


def test_a_cost_that_only_gangs_run_up_is_found():
    class SlowForGangs(Autoscaler):
        def looks(self, view):
            return sum(work.count**2 for work in view.waiting if work.gang)

    target = MachineTarget(lambda: Staged(SlowForGangs), frozenset(COMPONENT.features))
    results = check(COMPONENT, target, Plan(cases=0, scenarios=False)).results
    assert [one.law.name for one in results if one.traces] == ["reconciler.cost-is-linear"]


def test_the_published_defects_of_cost_are_the_cases_that_check_times():
    paths = (COMPONENT.scenarios.parent / "timed").glob("*.json")
    assert {read_trace(path).case for path in paths} == set(COMPONENT.measurements)


@pytest.mark.ray
def test_ray_pays_more_than_linearly_for_held_capacity(ray):
    run = run_case(COMPONENT, ray, COMPONENT.measurements[1])
    assert ("reconciler.cost-is-linear", "held") in run.findings


@pytest.mark.ray
def test_the_drop_in_cures_the_defects_that_lie_in_the_scheduler(ray, ray_python):
    spec = TargetSpec("ray-drop-in", ray_python)
    if minor(ray) != 61:
        with pytest.raises(CannotJudge, match=r"tested on 2\.61"):
            open_target(COMPONENT, spec)
        return
    with closing(open_target(COMPONENT, spec)) as target:
        assert shown(ray) - shown(target) == {
            "fractions-lose-a-held-node",
            "fractions-take-a-spare-node",
            "held-on-a-machine-that-goes",
            "maximum-lowered-during-launch",
            "node-joins-after-timeout",
            "removed-group-aborts-rounds",
            "removed-group-freezes-the-rest",
            "slow-drain-breaks-the-minimum",
            "slow-stop-aborts-rounds",
            "strict-pack-of-fractions",
        }
        for case in COMPONENT.measurements:
            assert run_case(COMPONENT, target, case).findings == {}
