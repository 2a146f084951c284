from contextlib import closing

import pytest

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.checking.baseline import Baseline, Comparison
from schedref.conformance.checking.differences import Differences, Side
from schedref.conformance.checking.plan import Plan, outcome_of
from schedref.conformance.edits import Edit, edited_python
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case
from schedref.model.capacity.messages import Acquire, Register, Release, Router, Unregister, Wait
from schedref.model.capacity.messages import Config as Replicas
from schedref.model.coordinator.messages import Bundle, Config, Node, Request, Tick
from schedref.model.values import UNIT, Map

LAST_BUNDLE_FIRST = Edit(
    "ray.data._internal.cluster_autoscaler.default_autoscaling_coordinator",
    "_compute_reservations",
    "for requested_resources",
    swap=("requested_resources", "requested_resources[::-1]"),
)
WAKES_NOBODY = Edit(
    "ray.serve.experimental.capacity_queue",
    "CapacityQueue.register_replica",
    "call _fulfill_waiters",
    code="pass",
)
FULLEST_FIRST = Edit(
    "ray.serve.experimental.capacity_queue",
    "CapacityQueue._get_least_loaded_replica",
    "return choice",
    code="return max((one.in_flight, name) for name, one in self._replicas.items() "
    "if one.in_flight < one.max_capacity)[1]",
)


@pytest.mark.ray
def test_another_order_that_meets_an_old_rounding_bug_is_nothing_new(ray_python, tmp_path):
    component = registry.component("coordinator")
    bundles = Bundle(Map(CPU=UNIT), 3), Bundle(Map(CPU=UNIT // 10), 10)
    case = Case(Config((Node("n1", Map(CPU=4 * UNIT)),)), (Request("A", bundles), Tick()))
    edited = str(edited_python(ray_python, [LAST_BUNDLE_FIRST], tmp_path))
    with (
        closing(open_target(component, TargetSpec("ray", edited))) as new,
        closing(open_target(component, TargetSpec("ray", ray_python))) as old,
    ):
        run = run_case(component, new, case, [component.law("coordinator.what-fits-is-granted")])
        [trace] = map(run.trace, run.findings.values())
        differences = Differences(Side(component, new), Side(component, old))
        differences.consider([trace])
        assert differences.waiting() == [trace.key]
        assert differences.examine(trace.key, seconds_max=600) is None


@pytest.mark.ray
def test_another_replica_that_leads_to_a_known_defect_is_nothing_new(ray_python, tmp_path):
    component = registry.component("capacity")
    commands = (
        *(Acquire("a", request_id="x"), Wait(10), Unregister("r2"), Wait(10)),
        *(Acquire("b", request_id="x"), Acquire("c"), Register("r2", 2), Wait(1000)),
        *(Release("b"), Acquire("b"), Wait(50)),
    )
    case = Case(Replicas(Map(r1=1, r2=1), router=Router()), commands)
    spec = TargetSpec("ray", str(edited_python(ray_python, [FULLEST_FIRST], tmp_path)))
    plan = Plan(cases=1, laws=("no-over-admission",))
    with (
        closing(open_target(component, spec)) as new,
        closing(open_target(component, TargetSpec("ray", ray_python))) as old,
        closing(Comparison(component, new, Baseline(old), plan, spec)) as comparison,
    ):
        runs = [run_case(component, one, case, plan.laws_of(component)) for one in (new, old)]
        assert [bool(run.findings) for run in runs] == [True, False]
        comparison.search(iter([outcome_of(runs[0])]))
        comparison.examine_regressions()
        assert not comparison.has_failed


@pytest.mark.ray
def test_a_known_defect_excuses_nothing_where_there_is_no_choice(ray_python, tmp_path):
    component = registry.component("capacity")
    case = Case(Replicas(Map()), (Acquire("a"), Register("r1", 1)))
    edited = edited_python(ray_python, [WAKES_NOBODY], tmp_path)
    with (
        closing(open_target(component, TargetSpec("ray", str(edited)))) as new,
        closing(open_target(component, TargetSpec("ray", ray_python))) as old,
    ):
        run = run_case(component, new, case, [component.law("capacity.no-stranded-waiter")])
        (trace,) = map(run.trace, run.findings.values())
        differences = Differences(Side(component, new), Side(component, old), lambda trace: True)
        differences.consider([trace])
        assert differences.examine(trace.key, seconds_max=600)
