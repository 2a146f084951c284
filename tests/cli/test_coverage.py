"""`check --coverage` on a small delay of our own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ADAPTER = """\
class Delay:
    component, features = "delay", ()

    def reset(self, config):
        if config["replicas"] < 0:
            raise ValueError("never")
        self.replicas = config["replicas"]

    def step(self, command):
        if command["replicas"] == 3:
            raise RuntimeError("a crash")
        return {"replicas": self.replicas}

    def unused(self):
        return 1
"""
UNREACHED = [("Delay.reset", True, [[5, 6]]), ("Delay.unused", False, [])]
MINE = ("--target", "mine:Delay")


def measured(schedref, *arguments):
    Path("mine.py").write_text(ADAPTER)
    done = schedref("check", "delay", "--cases", 3, "--json", "r.json", *arguments)
    return json.loads(Path("r.json").read_text())["components"]["delay"].get("coverage"), done


@pytest.fixture(autouse=True)
def without_shrinking(monkeypatch):
    """Every crash costs a new process."""
    findings = "schedref.conformance.checking.counterexamples.Findings"
    monkeypatch.setattr(f"{findings}.consider", lambda self, trace, is_short=False: None)


@pytest.mark.parametrize("is_bare", [False, True])
def test_branches_add_up_over_crashes_and_need_nothing_installed(schedref, is_bare):
    python = []
    if is_bare:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
        python = ["--python", Path("bare/bin/python").absolute()]
    coverage, done = measured(schedref, *MINE, *python, "--coverage")
    assert (coverage["reached"], coverage["branches"]) == (3, 4)
    found = [(one["function"], one["is_called"], one["missed"]) for one in coverage["unreached"]]
    assert found == UNREACHED
    assert "3 of 4 branches reached (75%)\n  mine.py\n    Delay.reset: 5->6\n" in done.output


def test_patterns_choose_the_code_and_one_that_fits_nothing_is_named(schedref):
    patterns = "--coverage-of", "mine.py:*.step", "--coverage-of", "other.py"
    coverage, done = measured(schedref, *MINE, *patterns)
    assert (coverage["reached"], coverage["branches"], coverage["unreached"]) == (2, 2, [])
    assert "no code that ran fits other.py" in done.output


def test_the_engine_is_measured_only_when_asked(schedref):
    assert measured(schedref)[0] is None
    few = measured(schedref, "--coverage", "--no-scenarios", "--cases", 0)[0]
    more = measured(schedref, "--coverage")[0]
    assert few["reached"] == 0 < more["reached"] <= more["branches"]
    assert [Path(file).name for file in more["files"]] == ["delay.py"]


@pytest.mark.parametrize("how", [("--target", "model"), ("--workers", 2), ("--", "true")])
def test_what_cannot_be_measured_is_refused(schedref, how):
    done = schedref("check", "delay", "--coverage", *how)
    assert (done.exit_code, "--coverage" in done.output) == (2, True)


@pytest.mark.ray
def test_every_branch_of_rays_delay_is_reached(schedref, ray_python):
    ray = "--target", "ray", "--python", ray_python
    coverage, _ = measured(schedref, *ray, "--coverage", "--cases", 100)
    assert coverage["reached"] == coverage["branches"] > 0
