import subprocess
from contextlib import closing

import pytest

from schedref.conformance import registry
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.formats.report import Status
from schedref.conformance.running.open import TargetSpec, open_target

CAPACITY = registry.component("capacity")


def traces(section, law):
    return next(one.traces for one in section.results if one.law.name == f"capacity.{law}")


@pytest.mark.slow
def test_the_scope_is_exhausted():
    section = explore(CAPACITY)
    assert (section.facts["finished"], section.facts["states"]) == (True, 2286)
    assert {result.status for result in section.results} == {Status.PASSED}


@pytest.mark.parametrize(
    ("fault", "law"),
    [("last-come-first-served", "waiters-in-order"), ("anonymous-tokens", "leaks-reclaimed")],
)
def test_a_fault_that_stops_progress_gives_a_lasso(fault, law):
    assert any(trace.loop for trace in traces(explore(CAPACITY, fault), law))


def output_of(python, code):
    return subprocess.run([python, "-c", code], capture_output=True, text=True).stdout.strip()


@pytest.mark.ray
@pytest.mark.matrix
def test_search_finds_the_defects_of_ray(search_upstream, ray_python):
    _, broken = search_upstream("capacity", "ray", ray_python, cases=1000)
    found = {
        (law.removeprefix("capacity."), trace.verdict.kind)
        for law, traces in broken.items()
        for trace in traces
    }
    assert found >= {
        ("no-over-admission", ""),
        ("no-early-reclaim", ""),
        ("tokens-conserved", "through the router"),
        ("tokens-conserved", "shared request id"),
        ("leaks-reclaimed", ""),
        ("late-release-harmless", "expired"),
        ("late-release-harmless", "replica came back"),
        ("limits-followed", "lowered"),
        ("limits-followed", "raised"),
        ("no-stranded-waiter", "through the router"),
        ("falls-back-to-probing", "shared request id"),
    }
    assert "capacity.waiters-in-order" not in broken
    # Before Python 3.12, asyncio lets a grant win every race.
    loses_races = output_of(ray_python, "import sys; print(sys.version_info >= (3, 12))") == "True"
    assert (("tokens-conserved", "") in found) == loses_races


@pytest.mark.ray
def test_the_drop_in_keeps_every_law(ray_python):
    with closing(open_target(CAPACITY, TargetSpec("ray-drop-in", ray_python))) as target:
        section = check(CAPACITY, target, Plan(cases=500))
    others = {one.law.name: one.status for one in section.results if one.status != Status.PASSED}
    # Its adapter makes no malformed calls. The queue inside it gets those as the engine.
    assert others == {"capacity.bad-input-refused": Status.SKIPPED}
