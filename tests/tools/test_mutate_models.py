import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def mutate(tmp_path, *options):
    counts = tmp_path / "counts.json"
    command = [sys.executable, "-m", "tools.mutate", "models", *options, "--json", counts]
    done = subprocess.run([*command, "--states", "0"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(counts.read_text())


@pytest.mark.matrix
def test_the_edits_between_the_rules_are_refuted(tmp_path):
    names = "delay", "coordinator", "queue"
    assert mutate(tmp_path, *names, "--sample", "0", "--cases", "40") == {
        name: {"refuted": 1} for name in names
    }


@pytest.mark.matrix
def test_no_mutant_of_a_sample_escapes(tmp_path):
    counts = mutate(tmp_path, "delay", "--sample", "10", "--cases", "40")["delay"]
    assert counts["refuted"] > counts.get("breaks no proved law", 0) + counts.get("undecided", 0)


def test_an_engine_that_is_wrong_rarely_or_late_does_not_escape(tmp_path):
    counts = mutate(tmp_path, "delay", "--target", "engine", "--sample", "1", "--cases", "10")
    assert counts["delay, rare value"] == counts["delay, late"] == {"refuted": 1}


def test_the_plans_that_try_the_schedulers_mutants_pass_without_one(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    assert importlib.import_module("tools.mutate.models")._broken_by_the_scheduler(cases=5) == set()
