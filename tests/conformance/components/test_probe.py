from contextlib import closing

import pytest

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case
from schedref.invariants.law import Level
from schedref.model.probe import messages as say

PROBE = registry.component("probe")
DRAINED = "probe.cancelled-probes-drained"
APPLIED = "probe.results-applied-first"


def laws_broken(target, case):
    return {law for law, _ in run_case(PROBE, target, case).findings}


def shortest_undrained_trace():
    results = explore(PROBE, "undrained-probes").results
    return next(result.traces[0] for result in results if result.law.name == DRAINED)


@pytest.mark.slow
def test_the_scope_is_exhausted():
    section = explore(PROBE)
    assert (section.facts["finished"], section.facts["states"]) == (True, 1079)
    others = {one.law.name: one.status for one in section.results if one.status != "passed"}
    # It takes hundreds of draws in one step to test that law.
    assert others == {"probe.pairs-are-even": "inconclusive"}


def test_exhaustive_search_shows_undrained_probes_in_two_steps():
    assert len(shortest_undrained_trace().steps) == 2


def test_the_engine_runs_as_many_searches_as_the_model_in_a_crowd():
    joins = [say.Join(f"replica {number:02}", say.Behaviour(answer_ms=50)) for number in range(26)]
    requests = [say.Request(f"r{number}") for number in range(52)]
    with closing(open_target(PROBE, TargetSpec("engine"))) as target:
        run = run_case(PROBE, target, Case(say.Config(), (*joins, *requests)))
    assert (run.findings, run.steps[-1].reply.tasks) == ({}, 26 + 50)


@pytest.mark.ray
def test_the_explored_trace_replays_on_ray(ray_python):
    with closing(open_target(PROBE, TargetSpec("ray", ray_python))) as target:
        assert DRAINED in laws_broken(target, shortest_undrained_trace().case)


@pytest.mark.ray
def test_a_breach_that_hangs_on_the_order_of_a_set_of_tasks_is_repeated(ray_python):
    # Ray loses the answers that come after an interrupted probe in the set of finished probes.
    def case(interrupted, answering):
        joins = (
            say.Join(interrupted, say.Behaviour(result="interrupted")),
            say.Join(answering, say.Behaviour(queue_length=1)),
        )
        return Case(say.Config(), (*joins, say.Become(answering), say.Request("r1")))

    with closing(open_target(PROBE, TargetSpec("ray", ray_python))) as target:
        verdicts = {
            tuple(APPLIED in laws_broken(target, case(*names)) for names in ("ab", "ba"))
            for _ in range(20)
        }
    assert verdicts in ({(True, False)}, {(False, True)})


@pytest.mark.ray
@pytest.mark.matrix
def test_search_finds_the_defects_of_ray(search_upstream, ray_python):
    # Ray never waits for a cancelled probe, so there is no wait to hold against the bound.
    release, broken = search_upstream(
        "probe", "ray", ray_python, cases=800, out_of_reach=["probe.drain-bounded"]
    )
    assert len(broken[DRAINED][0].steps) == 2
    assert ("probe.no-orphaned-probes" in broken) == release.startswith("Ray 2.60.")


@pytest.mark.live
def test_the_drop_in_breaks_no_must(search_upstream, live_python):
    _, broken = search_upstream("probe", "ray-drop-in", live_python, cases=500)
    assert [name for name in broken if PROBE.law(name).level is Level.MUST] == []


@pytest.mark.ray
def test_the_drop_in_logs_a_straggler_once(ray_python):
    with closing(open_target(PROBE, TargetSpec("ray-drop-in", ray_python))) as target:
        target.reset(say.Config())
        target.step(say.Join("a", say.Behaviour(answer_ms=None, cleanup_ms=None)))
        happenings = target.step(say.Wait(200)).happenings
    assert sum(isinstance(one, say.StragglerLogged) for one in happenings) == 1


@pytest.mark.ray
def test_the_drop_in_serves_a_replica_that_misses_the_longest_deadline(ray_python):
    commands = say.Join("a", say.Behaviour(answer_ms=1050)), say.Request("r1"), say.Wait(10_000)
    with closing(open_target(PROBE, TargetSpec("ray-drop-in", ray_python))) as target:
        for slow_ms, is_served in ((None, False), (60_000, True)):
            target.reset(say.Config(slow_deadline_ms=slow_ms))
            *_, last = map(target.step, commands)
            assert (say.Routed("r1", "a") in last.happenings) == is_served
