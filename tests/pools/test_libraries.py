"""The real libraries: current releases, and those on either side of each mended bug."""

import os
import subprocess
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
from schedref.invariants.law import Level

pytestmark = pytest.mark.pools

POOL = registry.component("pool")
DEFECTS = [defect for defect in catalogue.defects() if defect.component == "pool"]
PACKAGES = {"anyio-limiter": "anyio", "httpcore-sync": "httpcore"}
# Each of these goes with a later asyncio.
MENDED_BY_PYTHON = {
    "pool/psycopg-wait-for-swallows-cancellation": (3, 12),
    "pool/aiosqlitepool-wait-for-swallows-cancellation": (3, 12),
    "pool/aiopg-failed-waiter-wakes-nobody": (3, 13),
    "pool/redis-lost-wake-up": (3, 13),
}
OPEN = [
    defect
    for defect in DEFECTS
    if not defect.mended_in and sys.version_info < MENDED_BY_PYTHON.get(defect.id, (4,))
]
MENDED = [defect for defect in DEFECTS if defect.mended_in]


def in_ci_or_matrix(values, target=lambda defect: defect.target):
    """CI keeps one real target for asyncio, and one for threads."""
    for value in values:
        marks = [pytest.mark.matrix] * (
            target(value) not in ("aiohttp", "sqlalchemy-sync") or value in MENDED
        )
        yield pytest.param(value, id=getattr(value, "id", value), marks=marks)


@pytest.fixture
def python():
    if "SCHEDREF_POOLS_PYTHON" not in os.environ:
        pytest.fail("set SCHEDREF_POOLS_PYTHON, or use `make test-pools`")
    return os.environ["SCHEDREF_POOLS_PYTHON"]


def searched(spec, cases, laws=()):
    """With no scenario files, so that search alone must find what is there."""
    with closing(open_target(POOL, spec)) as target:
        section = check(POOL, target, Plan(cases=cases, scenarios=False, laws=laws), spec=spec)
    return target.name, [result for result in section.results if result.law.level is Level.MUST]


def passes_on_the_real_loop(trace, spec, path):
    exported = export([trace], spec)
    path.write_text(exported.text)
    tried = run_test(path, *exported.is_broken, spec)
    assert tried.has_passed is not None, tried.output
    return tried.has_passed


@pytest.mark.parametrize("target", list(in_ci_or_matrix(POOL.adapters, str)))
def test_search_finds_just_the_known_defects_of_a_current_release(target, python):
    _, results = searched(TargetSpec(target, python), cases=POOL.cases_min)
    traces = [trace for result in results for trace in result.traces]
    assert [tell(trace) for trace in traces if not trace.defect] == []
    assert {trace.defect for trace in traces} == {one.id for one in OPEN if one.target == target}
    assert Status.INCONCLUSIVE not in {result.status for result in results}


@pytest.mark.parametrize("defect", list(in_ci_or_matrix(OPEN)))
def test_an_open_defect_shows_on_the_real_loop_until_it_is_fixed(defect, python, tmp_path):
    fixed, path = edits.edited_python(python, defect.edits, tmp_path), tmp_path / "test_it.py"
    for trace in (read_trace(symptom.path) for symptom in defect.symptoms):
        assert not passes_on_the_real_loop(trace, TargetSpec(defect.target, python), path)
        if defect.fix:
            assert passes_on_the_real_loop(trace, TargetSpec(defect.target, str(fixed)), path)


@pytest.mark.parametrize("defect", list(in_ci_or_matrix(MENDED)))
def test_search_finds_a_mended_bug_only_before_its_fix(defect, python, tmp_path, monkeypatch):
    def use(release):
        package = PACKAGES.get(defect.target, defect.target)
        folder = Path(python).parents[1] / "releases" / f"{package}-{release}"
        assert folder.is_dir(), f"add {folder.name} to POOL_RELEASES in the Makefile"
        monkeypatch.setenv("PYTHONPATH", str(folder))
        # The oldest releases have an older Python of their own.
        own = folder / "bin" / "python"
        return TargetSpec(defect.target, str(own) if own.exists() else python)

    symptom = defect.symptoms[0]
    spec = use(last := defect.releases.rpartition("-")[2])
    name, results = searched(spec, cases=80, laws=(symptom.law,))
    assert last in name
    found = [trace for trace in results[0].traces if trace.defect == defect.id]
    assert found
    assert not passes_on_the_real_loop(found[0], spec, tmp_path / "test_it.py")
    spec = use(defect.mended_in)
    assert passes_on_the_real_loop(read_trace(symptom.path), spec, tmp_path / "test_it.py")


@pytest.mark.parametrize("defect", list(in_ci_or_matrix(d for d in DEFECTS if "-sync" in d.target)))
def test_a_bug_of_threads_shows_without_the_scheduler(defect, python, tmp_path):
    def shows(python, release=""):
        folder = Path(os.environ["SCHEDREF_POOLS_PYTHON"]).parents[1] / "releases" / release
        script = Path(__file__).with_name("real_threads.py")
        arguments = [python, script, defect.id.partition("/")[2]]
        environment = os.environ | {"PYTHONPATH": str(folder)}
        return subprocess.check_output(arguments, env=environment, text=True, timeout=60).strip()

    if defect.mended_in:
        assert shows(python, f"httpcore-{defect.releases}") == "True"
        assert shows(python, f"httpcore-{defect.mended_in}") == "False"
    else:
        assert shows(python) == "True"
        assert shows(edits.edited_python(python, defect.edits, tmp_path)) == "False"
