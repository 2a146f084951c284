from contextlib import closing

import pytest

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.checking.differences import Differences, Side, key_of
from schedref.conformance.edits import Edit, edited_python
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case
from schedref.model.coordinator.messages import Bundle, Config, Node, Request, Tick
from schedref.model.values import UNIT, Map

LAST_BUNDLE_FIRST = Edit(
    "ray.data._internal.cluster_autoscaler.default_autoscaling_coordinator",
    "_compute_reservations",
    "for requested_resources",
    swap=("requested_resources", "requested_resources[::-1]"),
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
        assert differences.waiting() == [key_of(trace)]
        assert differences.examine(key_of(trace), seconds_max=600) is None
