"""From a defect of Ray to its test, its fix, and a gate that shows nothing new."""

import ast
import importlib
import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from schedref.conformance import catalogue, registry
from schedref.conformance.case import Case
from schedref.conformance.edits import edited_python
from schedref.conformance.exporting import source
from schedref.conformance.formats.trace import dumps, read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case
from schedref.model.capacity import messages as capacity
from schedref.model.values import Map

WORST = [
    "probe/shared-id-freezes",
    "capacity/cancel-while-grant-travels",
    "capacity/token-for-a-departed-replica",
    "capacity/stale-grant-time",
    "coordinator/refused-request-stays",
]
ALLOWED = {*sys.stdlib_module_names, "pytest", "ray"}


@pytest.fixture
def python(ray_python, tmp_path, monkeypatch):
    """The environment holds only Ray, so it borrows our pytest."""
    (lent := tmp_path / "lent").mkdir()
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "pygments", "py"):
        path = Path(importlib.util.find_spec(name).origin)
        path = path.parent if path.stem == "__init__" else path
        (lent / path.name).symlink_to(path)
    monkeypatch.setenv("PYTHONPATH", str(lent))
    return ray_python


def imported(text):
    nodes = list(ast.walk(ast.parse(text)))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [one.name for node in nodes if isinstance(node, ast.Import) for one in node.names]
    return {module.partition(".")[0] for module in modules}


@pytest.mark.ray
@pytest.mark.parametrize("name", WORST)
def test_a_fix_closes_the_loop(schedref, python, tmp_path, name):
    defect = catalogue.defect(name)
    symptom, fixed = defect.symptoms[0], edited_python(python, defect.edits, tmp_path / "fixed")
    on_ray = ("--target", "ray", "--python")

    exported = schedref("export", symptom.path, *on_ray, python, "--to", "test_it.py")
    assert "Exit status 0: it fails on Ray 2.61.0, as the trace does." in exported.output
    assert imported((tmp_path / "test_it.py").read_text()) <= ALLOWED
    tried = subprocess.run([fixed, "-m", "pytest", "-q", "test_it.py"], capture_output=True)
    assert tried.returncode == 0, tried.stdout

    beside = ("--baseline", python, "--cases", 20, "--json", "report.json")
    gate = schedref("check", defect.component, *on_ray, fixed, *beside)
    assert gate.exit_code == 0, gate.output
    report = json.loads((tmp_path / "report.json").read_text())["components"][defect.component]
    # A law that another defect still breaks may go unlisted, so the defect is what counts.
    assert name in report["defects_fixed"]


@pytest.mark.ray
@pytest.mark.parametrize("calls", ["raise", "interrupt", "hang"])
def test_each_ending_of_a_call_is_exported(schedref, python, tmp_path, calls):
    """Two requests with one id outlive the queue, and Ray then loses a token of theirs."""
    asks = [capacity.Acquire(caller, request_id="x") for caller in "ab"]
    outage = (capacity.QueueDies(calls), capacity.Wait(30), capacity.QueueRestarts())
    end = (capacity.Wait(1000), *map(capacity.Release, "ab"), capacity.Wait(1000))
    case = Case(capacity.Config(Map(r1=2), router=capacity.Router()), (*asks, *outage, *end))
    component = registry.component("capacity")
    with closing(open_target(component, TargetSpec("ray", python))) as target:
        run = run_case(component, target, case)
    breach = run.findings["capacity.tokens-conserved", "shared request id"]
    (tmp_path / "lost.json").write_text(dumps(run.trace(breach)))
    result = schedref("export", "lost.json", "--target", "ray", "--python", python, "--to", "t.py")
    assert "it fails on Ray 2.61.0, as the trace does" in result.output
    fix = catalogue.defect("capacity/shared-id-loses-tokens").edits
    fixed = edited_python(python, fix, tmp_path / "fixed")
    tried = subprocess.run([fixed, "-m", "pytest", "-q", "t.py"], capture_output=True)
    assert tried.returncode == 0, tried.stdout


@pytest.mark.ray
def test_replay_sets_traces_against_environments(schedref, python, tmp_path):
    defect = catalogue.defect("capacity/stale-grant-time")
    fixed = edited_python(python, defect.edits, tmp_path / "fixed")
    traces = [defect.symptoms[0].path, catalogue.defect(WORST[1]).symptoms[0].path]
    pythons = [word for one in (python, fixed, sys.executable) for word in ("--python", one)]
    result = schedref("replay", *traces, "--target", "ray", *pythons)
    rows = [line.split("  ") for line in result.output.splitlines() if line.endswith("python")]
    assert [[cell.strip() for cell in row if cell][:3] for row in rows[1:3]] == [
        ["Ray 2.61.0", "failed", "failed"],
        ["Ray 2.61.0", "passed", "failed"],
    ]
    assert result.output.endswith("of 6 replays, 1 passed, 3 failed, 2 not judged.\n")


@pytest.mark.ray
def test_names_in_a_trace_stay_text(schedref, python, tmp_path):
    plain = json.loads(dumps(read_trace(catalogue.defect(WORST[3]).symptoms[0].path)))
    text = json.dumps(plain).replace('"r1"', json.dumps('"""\n\\{r}\'')).replace('"a"', '"run"')
    (tmp_path / "odd.json").write_text(text)
    result = schedref("export", "odd.json", "--target", "ray", "--python", python, "--to", "t.py")
    assert "it fails on Ray" in result.output


@pytest.mark.parametrize(
    ("component", "arguments", "cause"),
    [
        ("queue", ["--to", "test_it.py"], "these can: "),
        ("delay", ["--to", "test_it.py"], "only for --target ray"),
        ("delay", ["--to", "trace.json"], "ends in .py"),
    ],
)
def test_what_cannot_be_exported_is_refused(schedref, tmp_path, component, arguments, cause):
    result = schedref("export", scenario_paths(registry.component(component))[0], *arguments)
    assert (result.exit_code, cause in result.output) == (2, True), result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("value", ["a'b", 'a"b', "\\", "\n'\"", {"k": [1.5, None, "\x1b"]}])
def test_a_literal_reads_back_as_its_value(value):
    assert ast.literal_eval(source.literal(value)) == value
