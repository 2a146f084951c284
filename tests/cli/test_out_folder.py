import json
import subprocess
import sys

from schedref.conformance import registry
from schedref.conformance.formats import out_folder

FAULT = registry.component("delay").faults[0]
LAW = FAULT.breaks[0]
BROKEN = ("check", "delay", "--target", f"fault:{FAULT.name}", "--cases", "30")


def test_a_later_run_leaves_no_trace_of_a_law_that_now_passes(schedref, tmp_path):
    schedref(*BROKEN)
    assert (tmp_path / f"schedref-out/{LAW}.1.html").exists()
    assert schedref("check", "delay", "--cases", 30).exit_code == 0
    assert not list((tmp_path / "schedref-out").glob("delay.*"))


def test_a_run_of_another_component_leaves_them(schedref, tmp_path):
    schedref(*BROKEN)
    schedref("check", "policy", "--cases", 1)
    assert (tmp_path / f"schedref-out/{LAW}.1.json").exists()
    assert LAW not in (tmp_path / "schedref-out/index.html").read_text()


def test_what_a_person_wrote_or_edited_stays_and_is_not_reported(schedref, tmp_path):
    schedref(*BROKEN)
    theirs = [tmp_path / f"schedref-out/{LAW}.{name}" for name in ("1.json", "2.html", "9.json")]
    for path in theirs:
        path.write_text("mine")
    result = schedref(*BROKEN, "--json", "report.json")
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    first = next(each for each in results if each["law"] == LAW)["traces"][0]
    assert first == f"schedref-out/{LAW}.3.json"
    assert first in result.output
    assert schedref("show", first).exit_code == 0
    assert [path.read_text() for path in theirs] == ["mine"] * 3


def test_two_runs_at_once_do_not_write_over_each_other(tmp_path):
    with out_folder.for_this_run(tmp_path / "out") as first:
        command = [sys.executable, "-m", "schedref.cli.main", *BROKEN, "--out", "out"]
        second = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Another run is using out" in second.stderr
    assert [path.name for path in first.iterdir()] == ["run-2"]
    assert f"out/run-2/{LAW}.1.json" in second.stdout
