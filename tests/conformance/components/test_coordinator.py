import pytest

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.exploring.prove import prove
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.target import MachineTarget
from schedref.model.coordinator.allocator import Allocator
from schedref.model.coordinator.machine import Coordinator
from schedref.model.coordinator.messages import Bundle, Config, Node, Request, Tick
from schedref.model.values import UNIT, Map

# The releases 2.N that break each `must`.
BROKEN_IN = {
    "no-over-allocation": range(53, 62),
    "ticks-survive-errors": range(53, 60),
    "leftover-is-shared": range(54, 62),
    "what-fits-is-granted": range(56, 62),
    "refusal-changes-nothing": range(53, 62),
    "bad-amounts-do-no-harm": range(53, 62),
}


@pytest.mark.slow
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
    assert not run_case(component, component.engine(), trace.case, component.own_laws).findings


@pytest.mark.ray
@pytest.mark.matrix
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


class PlacesOnly256(Coordinator):
    def bundles(self, request):
        return super().bundles(request)[:256]


def test_search_brings_jobs_of_hundreds_of_bundles():
    component = registry.component("coordinator")
    target = MachineTarget(PlacesOnly256, frozenset(component.features))
    laws = [component.law("coordinator.what-fits-is-granted")]
    assert any(walk(component, target, 0, index, laws).findings for index in range(1000))


@pytest.mark.parametrize("shares", [frozenset(), frozenset({"memory"})])
@pytest.mark.parametrize("count", [1, 1500])
def test_placement_is_judged_for_many_bundles(shares, count):
    """As one bundle with a count, and as a long list."""
    component = registry.component("coordinator")
    nodes = tuple(Node(f"n{n}", Map(CPU=16 * UNIT, memory=UNIT)) for n in range(100))
    request = Request("A", (Bundle(Map(CPU=UNIT), count),) * (1500 // count), shares)
    case, law = Case(Config(nodes), (request, Tick())), "coordinator.what-fits-is-granted"
    for machine, broken in {Coordinator: set(), PlacesOnly256: {law}}.items():
        target = MachineTarget(machine, frozenset(component.features))
        run = run_case(component, target, case, [component.law(law)])
        assert (run.exercised[law], {one.law for one in run.findings.values()}) == (1, broken)
