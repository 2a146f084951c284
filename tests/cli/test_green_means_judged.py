"""No run ends in 0 without a verdict, and each says why it ends as it does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from attrs import evolve

from schedref.conformance import catalogue, registry
from schedref.conformance.checking import plan

ROOT = Path(__file__).parents[2]
ADAPTERS = """
import asyncio, time
from my_delay import Adapter

class Raises(Adapter):
    def step(self, command):
        return self.divide()

    def divide(self):
        return 1 / 0

class WearsOut(Adapter):
    steps = 0

    def step(self, command):
        WearsOut.steps += 1
        return {"replicas": 99} if WearsOut.steps > 200 else super().step(command)

class SwallowsAnError(Adapter):
    def step(self, command):
        async def main():
            asyncio.get_running_loop().call_soon(lambda: {}["lost"])
            await asyncio.sleep(0)

        asyncio.run(main())
        return {"replicas": 99}

class Slow(Adapter):
    def step(self, command):
        time.sleep(0.05)
        return {"replicas": 99} if command["replicas"] == 3 else super().step(command)
"""


@pytest.fixture(autouse=True)
def mine(tmp_path):
    (tmp_path / "my_delay.py").write_text((ROOT / "examples/adapter/my_delay.py").read_text())
    (tmp_path / "mine.py").write_text(ADAPTERS)


def ending(done):
    return done.exit_code, done.stdout.splitlines()[-1]


def test_a_crash_counts_whichever_law_is_chosen_and_shows_its_traceback(schedref, tmp_path):
    done = schedref("check", "--target", "mine:Raises", "--law", "never-early", "--cases", 2)
    assert ending(done) == (1, "Exit status 1: 1 law broken.")
    assert 'File "mine.py", line 10, in divide' in done.stdout
    assert "server.py" not in done.stdout
    assert "in divide" in (tmp_path / "schedref-out/delay.responds.1.html").read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "delay --cases 0 --no-scenarios",
        "delay --cases 2 --target mine:Raises --known-failing known.txt",
        # Only `responds` is exercised.
        "queue --cases 2 --law bad-input* -- ./partial",
    ],
)
def test_a_run_without_a_verdict_is_not_judged(schedref, tmp_path, arguments):
    (tmp_path / "known.txt").write_text("delay.responds")
    serve = f"{sys.executable} -m schedref.cli.main serve | sed -u 's/\"bad-input\", //g'"
    (tmp_path / "partial").write_text(f"#!/bin/sh\n{serve}\n")
    (tmp_path / "partial").chmod(0o755)
    status, line = ending(schedref("check", "--junit", "r.xml", *arguments.split()))
    assert status == 3
    assert "nothing was judged" in line
    assert 'errors="1"' in (tmp_path / "r.xml").read_text()


def test_a_breach_that_a_fresh_process_does_not_repeat_is_unstable(schedref, tmp_path):
    done = schedref(
        "check",
        "--target",
        "mine:WearsOut",
        "--cases",
        20,
        "--law",
        "follows-*",
        "--json",
        "r.json",
    )
    assert done.exit_code == 1
    assert done.stdout.startswith("Unstable: ")
    assert json.loads((tmp_path / "r.json").read_text())["results"][0]["unstable"] is True


def test_an_exception_in_the_adapters_loop_is_shown(schedref):
    done = schedref("check", "--target", "mine:SwallowsAnError", "--cases", 1, "--law", "follows-*")
    assert "KeyError: 'lost'" in done.stdout


def test_the_budget_bounds_shrinking_too(schedref, monkeypatch):
    """Shrinking these in full takes minutes."""
    monkeypatch.setattr(plan, "SECONDS_IN_ALL_MIN", 0)
    started = time.monotonic()
    assert schedref("check", "--target", "mine:Slow", "--budget", 1).exit_code in (1, 3)
    assert time.monotonic() - started < 15


def test_scenarios_that_are_left_out_are_counted(schedref, tmp_path):
    done = schedref("check", "probe", "--cases", 0, "--json", "r.json")
    left_out = json.loads((tmp_path / "r.json").read_text())["components"]["probe"]
    assert f"{len(left_out['scenarios_left_out'])} of " in done.stdout
    assert left_out["scenarios_left_out"]["dead-model-holder"] == "needs models"


def test_replay_names_each_file_and_ends_with_a_total(schedref, tmp_path):
    (tmp_path / "idle.json").write_text(
        '{"component": "delay", "config": {"replicas": 1}, "steps": [{"command": {"replicas": 1}}]}'
    )
    schedref("check", "delay", "--target", "fault:overshoots", "--cases", 20)
    found = "schedref-out/delay.follows-the-wish.1.json"
    done = schedref("replay", found, "idle.json", "--target", "fault:overshoots")
    assert done.stdout.splitlines()[-3:] == [
        f"failed     {found}: delay.follows-the-wish",
        "passed     idle.json",
        "Exit status 1: of 2 traces, 1 passed, 1 failed, 0 not judged.",
    ]


def test_replay_says_when_the_traces_own_law_had_nothing_to_judge(schedref):
    capacity = registry.component("capacity").scenarios
    avoided, kept = (
        schedref("replay", capacity / f"{name}.json").stdout
        for name in ("token-for-a-departed-replica", "fresh-token-reclaimed")
    )
    assert "The situation that capacity.no-stranded-waiter judges did not arise." in avoided
    assert "No law is broken" in kept and "did not arise" not in kept


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder / "bin" / "python"


def test_an_adapter_runs_under_an_interpreter_that_has_nothing_of_ours(
    schedref, tmp_path, bare_python
):
    (tmp_path / "bare.py").write_text(
        "import importlib.util\nfrom my_delay import Adapter\n"
        "assert not importlib.util.find_spec('attrs')"
    )
    done = schedref("check", "--target", "bare:Adapter", "--python", bare_python, "--cases", 20)
    assert done.exit_code == 0
    assert f"on Python {sys.version.split()[0]}:" in done.stdout


@pytest.mark.parametrize("name", ["theirs", "delay.theirs"])
def test_a_package_adds_a_named_target(tmp_path, bare_python, name):
    site = tmp_path / "site"
    (site / "theirs-1.dist-info").mkdir(parents=True)
    (site / "theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    (site / "theirs-1.dist-info/entry_points.txt").write_text(
        f"[schedref.targets]\n{name} = their_delay:Adapter\n"
    )
    (site / "their_delay.py").write_text((tmp_path / "my_delay.py").read_text())
    main = f"import sys; sys.path.append({str(site)!r}); from schedref.cli.main import main; main()"
    options = ["--target", "theirs", "--python", bare_python, "--cases", "20"]
    done = subprocess.run(
        [sys.executable, "-c", main, "check", *options],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Laws: 6 passed" in done.stdout


def test_a_default_run_outlasts_its_seconds_until_it_has_its_cases(schedref, monkeypatch):
    monkeypatch.setattr(plan, "DEFAULT_BUDGET_SECONDS", 0)
    done = schedref("check", "delay")
    assert done.exit_code == 0
    assert ": 100 cases, " in done.stdout


@pytest.mark.parametrize(("options", "ceiling"), [(("--budget", 0), 600), ((), 0)])
def test_a_search_that_is_stopped_short_passes_no_law(schedref, monkeypatch, options, ceiling):
    monkeypatch.setattr(plan, "CEILING_SECONDS", ceiling)
    done = schedref("check", "delay", *options, "--junit", "r.xml")
    assert done.exit_code == 3
    assert "only 0 of the 100 cases" in done.stdout.splitlines()[-1]
    assert "Laws: 0 passed" in done.stdout
    assert 'errors="1"' in Path("r.xml").read_text()


def test_an_adapter_that_crashes_every_case_is_given_up_with_its_traceback(schedref):
    Path("counted.py").write_text("from mine import Raises\nopen('starts', 'a').write('.')")
    done = schedref("check", "delay", "--target", "counted:Raises", "--json", "r.json")
    assert (done.exit_code, "in divide" in done.stdout) == (1, True)
    assert "one crash" in json.loads(Path("r.json").read_text())["components"]["delay"]["stopped"]
    assert len(Path("starts").read_text()) < 40


def test_a_law_that_is_asked_for_by_name_must_be_put_to_the_test(schedref):
    laws = "--law", "never-early", "--law", "bad-input-*"
    done = schedref("check", "delay", "--target", "my_delay:Adapter", "--cases", 5, *laws)
    assert ending(done) == (
        3,
        "Exit status 3: no law that fits --law bad-input-* was put to the test.",
    )


@pytest.mark.parametrize("target", [(), ("--target", "engine")])
def test_one_finished_component_does_not_pass_for_another(schedref, target):
    sizes = "--size", "replicas=1", "--size", "seconds=1"
    done = schedref("explore", "delay", "coordinator", *sizes, "--states", 150, *target)
    assert done.exit_code == 3
    assert "passed       must   delay.never-early" in done.stdout
    assert "coordinator was not judged" in done.stdout.splitlines()[-1]


def test_a_trace_without_steps_is_not_judged(schedref):
    Path("t.json").write_text('{"component": "delay", "config": {"replicas": 1}, "steps": []}')
    assert schedref("replay", "t.json").exit_code == 3


def test_a_crash_is_no_sign_that_a_known_defect_is_gone(schedref, monkeypatch):
    entry = evolve(catalogue.defect("delay/slow-loop"), target="mine:Raises")
    monkeypatch.setattr(catalogue, "defects", lambda: (entry,))
    done = schedref("findings", "delay", "--python", sys.executable)
    assert (done.exit_code, done.stdout.split(":")[0]) == (3, "not judged")
    Path("known.txt").write_text(entry.id)
    listing = "--write-known-failing", "known.txt"
    schedref("check", "delay", "--target", entry.target, "--cases", 2, *listing)
    assert entry.id in Path("known.txt").read_text()


def test_the_cause_comes_first_when_nothing_can_be_judged(schedref):
    done = schedref("check", "--target", "dynamo", "--python", sys.executable)
    assert done.exit_code == 3
    assert "not installed" in done.stderr.splitlines()[0]
    assert "counterpart" not in done.output


def test_a_story_is_told_before_the_search_goes_on(schedref, monkeypatch):
    def stop(*arguments):
        print("the search has ended")

    monkeypatch.setattr("schedref.conformance.checking.one_component.Check.confirm", stop)
    before, after = schedref(
        "check", "delay", "--target", "fault:overshoots", "--cases", 20
    ).stdout.split("the search has ended")
    assert ("Replay:" in before, "Replay:" in after) == (True, False)
    path = before.partition("schedref replay ")[2].split()[0]
    assert schedref("show", path).stdout in before
