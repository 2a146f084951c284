"""What an exported test asserts fails on each planted bug, and holds for the model."""

import math
import pkgutil
from contextlib import closing

import pytest

from schedref.conformance import registry
from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.harness import HarnessExporter
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import walk
from schedref.conformance.wire.bridge import TargetAdapter

CASES_MAX = 60
EXPORTERS = {
    component: exporter
    for component in registry.components()
    if component.exporter_at
    and isinstance(exporter := pkgutil.resolve_name(component.exporter_at), HarnessExporter)
}


def passes(component, failure, target):
    exporter = EXPORTERS[component]
    with closing(open_target(component, TargetSpec(target))) as opened:
        run = exporter.replay(TargetAdapter(opened, component.messages))
        try:
            exec("\n".join(exporter.body(failure)), {"run": run, "math": math})
        except AssertionError:
            return False
    return True


def failures(component):
    """For each law with a condition, the first breach by each bug that is planted for it."""
    for fault in component.faults:
        due = {
            law for law in fault.breaks if law.partition(".")[2] in EXPORTERS[component].conditions
        }
        with closing(open_target(component, TargetSpec(f"fault:{fault.name}"))) as target:
            for index in range(CASES_MAX):
                if not due:
                    break
                run = walk(component, target, 0, index, [component.law(name) for name in due])
                for finding in run.findings.values():
                    if finding.law in due:
                        due.remove(finding.law)
                        yield fault.name, Failure(component, run.trace(finding), "test_it")


@pytest.mark.parametrize("component", EXPORTERS, ids=lambda component: component.name)
def test_a_condition_tells_a_planted_bug_from_the_model(component):
    outcomes = {
        (fault, failure.law): (
            passes(component, failure, f"fault:{fault}"),
            passes(component, failure, "model"),
        )
        for fault, failure in failures(component)
    }
    assert outcomes
    assert {key: pair for key, pair in outcomes.items() if pair != (False, True)} == {}
