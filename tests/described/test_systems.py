"""The real queues, balancers and scalers: current releases, and those on either side of a fix."""

import sys
from contextlib import closing
from pathlib import Path

import pytest

from schedref.conformance import catalogue, edits, registry
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.exporting.export import export, run_test
from schedref.conformance.formats.report import Status
from schedref.conformance.formats.trace import read_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.views.story import tell

RELEASES = Path(__file__).parents[2] / ".environments" / "described"
COMPONENTS = registry.components(["workqueue", "balancer", "scaler"])
OWNERS = {target: component for component in COMPONENTS for target in component.adapters}
CURRENT = {
    "queuelib": ("queuelib", "1.10.0"),
    "boltons": ("boltons", "26.2.0"),
    "dask-heapset": ("distributed", "2026.11.0"),
    "elastic-transport": ("elastic-transport", "9.6.2"),
    "cassandra-driver": ("cassandra-driver", "3.30.1"),
    "litellm": ("litellm", "1.115.1"),
    "skypilot-balancer": ("skypilot", "0.14.3"),
    "parsl": ("parsl", "2026.11.30"),
    "celery": ("celery", "5.7.0"),
    "dask-adaptive": ("distributed", "2026.11.0"),
    "skypilot-scaler": ("skypilot", "0.14.3"),
}
IN_CI = {"queuelib-1.10.0", "queuelib-1.9.0", "elastic-transport-9.6.2", "parsl-2026.11.30"}
DEFECTS = [defect for defect in catalogue.defects() if defect.target in CURRENT]
OPEN = [defect for defect in DEFECTS if not defect.mended_in]


def case(value, name, target, release=None):
    package, current = CURRENT[target]
    is_in_ci = f"{package}-{release or current}" in IN_CI
    return pytest.param(
        value, id=name, marks=pytest.mark.described if is_in_ci else pytest.mark.matrix
    )


@pytest.fixture
def use(monkeypatch, tmp_path):
    def use(target, release=None):
        package, current = CURRENT[target]
        folder = RELEASES / f"{package}-{release or current}"
        assert folder.is_dir(), f"the Makefile must install {folder.name}"
        monkeypatch.setenv("PYTHONPATH", str(folder))
        monkeypatch.setenv("HOME", str(tmp_path))
        return TargetSpec(target)

    return use


def searched(spec):
    """With no scenario files, so that search alone must find what is there."""
    component = OWNERS[spec.name]
    with closing(open_target(component, spec)) as target:
        results = check(component, target, Plan(cases=100, scenarios=False), spec=spec).results
    traces = [trace for result in results for trace in result.traces]
    assert [tell(trace) for trace in traces if not trace.defect] == []
    return results, traces


def exported_test_passes(trace, spec, folder):
    exported = export([trace], spec)
    (path := folder / "test_it.py").write_text(exported.text)
    tried = run_test(path, *exported.is_broken, spec)
    assert tried.has_passed is not None, tried.output
    return tried.has_passed


@pytest.mark.parametrize("target", [case(target, target, target) for target in CURRENT])
def test_search_finds_just_the_known_defects_of_a_current_release(target, use):
    results, traces = searched(use(target))
    assert {trace.defect for trace in traces} == {one.id for one in OPEN if one.target == target}
    assert Status.INCONCLUSIVE not in {result.status for result in results}


@pytest.mark.parametrize("defect", [case(one, one.id, one.target) for one in OPEN])
def test_an_exported_test_shows_an_open_defect_until_it_is_fixed(defect, use, tmp_path):
    spec, trace = use(defect.target), read_trace(defect.symptoms[0].path)
    assert not exported_test_passes(trace, spec, tmp_path)
    if defect.fix:
        fixed = edits.edited_python(sys.executable, defect.edits, tmp_path)
        assert exported_test_passes(trace, TargetSpec(defect.target, str(fixed)), tmp_path)


@pytest.mark.parametrize(
    "defect", [case(one, one.id, one.target, one.releases) for one in DEFECTS if one.mended_in]
)
def test_search_finds_a_fixed_defect_only_before_its_fix(defect, use, tmp_path):
    spec, trace = use(defect.target, defect.releases), read_trace(defect.symptoms[0].path)
    assert defect.id in {found.defect for found in searched(spec)[1]}
    assert not exported_test_passes(trace, spec, tmp_path)
    use(defect.target, defect.mended_in)
    assert exported_test_passes(trace, spec, tmp_path)
    assert defect.id not in {found.defect for found in searched(spec)[1]}


@pytest.mark.parametrize("target", sorted(OWNERS.keys() - CURRENT.keys()))
def test_the_standard_library_passes(target):
    assert searched(TargetSpec(target))[1] == []


@pytest.mark.parametrize("target", OWNERS)
def test_a_ready_made_target_has_at_most_25_lines(target):
    module, _, name = OWNERS[target].adapters[target].partition(":")
    path = Path(__file__).parents[2].joinpath(*module.split(".")[1:]).with_suffix(".py")
    source = path.read_text().partition(f"\nclass {name}(")[2].partition("\n\n\n")[0]
    assert 5 < len([line for line in source.splitlines() if line]) <= 25
