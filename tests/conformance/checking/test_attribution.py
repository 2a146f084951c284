"""Stock Ray's breaches are known, and bugs planted under the same laws are new."""

from contextlib import closing

import pytest

from schedref.conformance import registry
from schedref.conformance.checking.attribution import Attribution, entries_for, shows
from schedref.conformance.edits import Edit, edited_python
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import walk

pytestmark = pytest.mark.ray

QUEUE = "ray.serve.experimental.capacity_queue"
COORDINATOR = "ray.data._internal.cluster_autoscaler.default_autoscaling_coordinator"
ROUTER = "ray.serve._private.request_router.request_router"
# Stock Ray breaks each of these laws already.
PLANTED = {
    "capacity.tokens-conserved": Edit(
        f"{QUEUE}_router",
        "CapacityQueueRouter.on_request_completed",
        "call _safe_release",
        code="pass",
    ),
    "capacity.no-early-reclaim": Edit(
        QUEUE, "CapacityQueue._reap_expired_tokens", "while timestamps", swap=("ttl_s", "ttl_s / 2")
    ),
    "coordinator.what-fits-is-granted": Edit(
        COORDINATOR,
        "_bundle_can_fit_on_node",
        "return",
        swap=("< bundle[key]", "< -(-bundle[key] // 1)"),
    ),
    "probe.no-stranded-request": Edit(
        ROUTER, "RequestRouter.update_replicas", "call _maybe_start_routing_tasks", code="pass"
    ),
}


@pytest.mark.parametrize("name", ["capacity", "coordinator", "probe", "reconciler"])
def test_each_fix_fits_and_cures_the_traces_of_its_entry(name, ray_python):
    component, spec = registry.component(name), TargetSpec("ray", ray_python)
    with (
        closing(open_target(component, spec)) as target,
        closing(Attribution(component, spec, target)) as evidence,
    ):
        fixable = [one for one in entries_for(component, spec) if one.fix and evidence.has(one)]
        assert fixable
        assert [one.id for one in fixable if not evidence.is_fixed(one)] == []
        symptoms = [each for one in fixable for each in one.symptoms if each.component == name]
        assert [each.trace for each in symptoms if shows(component, evidence.fixed, each)] == []


def with_planted_bug(law, python, folder):
    edited = edited_python(python, [PLANTED[law]], folder)
    return registry.component(law.partition(".")[0]), TargetSpec("ray", str(edited))


@pytest.mark.parametrize("law", PLANTED)
def test_a_bug_planted_under_a_red_law_is_new(law, ray_python, tmp_path):
    component, spec = with_planted_bug(law, ray_python, tmp_path)
    with (
        closing(open_target(component, spec)) as target,
        closing(Attribution(component, spec, target)) as evidence,
    ):
        runs = (walk(component, target, 0, index, [component.law(law)]) for index in range(300))
        traces = (run.trace(finding) for run in runs for finding in run.findings.values())
        assert any(evidence.cause(trace) is None for trace in traces)


def test_a_list_of_stock_defects_does_not_excuse_a_total_leak(schedref, ray_python, tmp_path):
    law = "capacity.tokens-conserved"
    leaking = with_planted_bug(law, ray_python, tmp_path / "edited")[1].python
    command = ("check", "capacity", "--law", law, "--cases", 20, "--target", "ray", "--python")
    assert schedref(*command, ray_python, "--write-known-failing", "known.txt").exit_code == 0
    done = schedref(*command, leaking, "--known-failing", "known.txt")
    assert done.exit_code == 1
    assert done.stdout.startswith(f"New defect, which breaks {law}")


@pytest.mark.parametrize("name", ["capacity", "coordinator"])
def test_stock_ray_has_nothing_new_and_fits_a_screen(name, schedref, ray_python):
    done = schedref("check", name, "--target", "ray", "--python", ray_python, "--cases", 60)
    assert "\nDefects: 0 new, " in done.stdout
    assert len(done.stdout.splitlines()) <= 60
