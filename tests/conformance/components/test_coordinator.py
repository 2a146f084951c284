import pytest

from schedref.conformance import registry
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.exploring.prove import prove
from schedref.conformance.running.run import run_case
from schedref.model.coordinator.allocator import Allocator

# The releases 2.N that break each `must`.
BROKEN_IN = {
    "no-over-allocation": range(53, 54),
    "ticks-survive-errors": range(53, 60),
    "leftover-is-shared": range(54, 62),
    "what-fits-is-granted": range(56, 62),
    "refusal-changes-nothing": range(53, 62),
    "bad-amounts-do-no-harm": range(53, 62),
}


def test_the_scope_is_exhausted():
    facts = explore(registry.component("coordinator"), budget_seconds=600).facts
    assert (facts["finished"], facts["states"]) == (True, 5876)


def test_showing_every_job_the_whole_cluster_refutes_the_proof(monkeypatch):
    """Unlike a planted bug, this changes the allocator that the invariant itself calls."""
    place = Allocator.place
    monkeypatch.setattr(Allocator, "place", lambda *given: place(*given[:-1], dict(given[-1])))
    component, law = registry.component("coordinator"), "coordinator.no-over-allocation"
    [trace, *_] = prove(component, laws=[law]).results[0].traces
    assert trace.verdict.law == law
    assert not run_case(component, component.engine(), trace.case).findings


@pytest.mark.ray
def test_search_finds_rays_defects_and_no_others(search_upstream, ray_python):
    release, broken = search_upstream("coordinator", "ray", ray_python, cases=800)
    minor = int(release.split(".")[1])
    component = registry.component("coordinator")
    musts = {law: each for law, each in broken.items() if component.law(law).level == "must"}
    assert set(musts) == {f"coordinator.{law}" for law in BROKEN_IN if minor in BROKEN_IN[law]}
    assert max(len(traces[0].steps) for traces in musts.values()) <= 6


@pytest.mark.ray
def test_the_drop_in_keeps_every_law(search_upstream, ray_python):
    assert search_upstream("coordinator", "ray-drop-in", ray_python, cases=300)[1] == {}
