"""A green gate has compared two versions, and has excused only what the old one does too."""

import json
import shutil
import sys
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from attrs import evolve

from schedref.conformance import catalogue, registry
from schedref.conformance.checking.baseline import Baseline, Comparison
from schedref.conformance.checking.plan import Plan
from schedref.conformance.edits import Edit, edited_python
from schedref.conformance.formats.report import Report
from schedref.conformance.running.open import TargetSpec, open_given
from schedref.conformance.target import MachineTarget
from schedref.model.delay.machine import Delay
from schedref.model.delay.messages import Decision

pytest_plugins = ["pytester"]

EXAMPLE = Path(__file__).parents[2] / "examples/adapter/my_delay.py"
# The library's `adjust` has the last word on each reply.
ADAPTER = f"""{EXAMPLE.read_text()}
import library, multiprocessing, sysconfig

sysconfig.get_config_vars()  # Each of the two loads a module that Python does not list as its own.

class Mine(Adapter):
    features = getattr(library, "FEATURES", Adapter.features)

    def step(self, command):
        size = super().step(command)["replicas"]
        return {{"replicas": library.adjust(command["replicas"], size)}}
"""
RIGHT = "def adjust(wish, size): return size"
WRONG = "def adjust(wish, size): return 99 if wish == 2 else size"


@pytest.fixture
def installed(tmp_path):
    """An interpreter that has this version of the library on its path."""

    def python(name, source):
        (folder := tmp_path / name).mkdir()
        if source:
            (folder / "library.py").write_text(source)
        script = folder / "python"
        script.write_text(f'#!/bin/sh\nPYTHONPATH={folder} exec {sys.executable} "$@"\n')
        script.chmod(0o755)
        return script

    (tmp_path / "mine.py").write_text(ADAPTER)
    return python


@pytest.fixture
def gate(schedref, installed):
    def run(new, old):
        sides = "--python", installed("new", new), "--baseline", installed("old", old)
        options = "--cases", 8, "--no-scenarios", "--law", "follows-*", "--junit", "r.xml"
        return schedref("check", "delay", "--target", "mine:Mine", *sides, *options)

    return run


def junit(count):
    return int(ElementTree.parse("r.xml").getroot().get(count))


def test_in_a_flat_repository_each_side_runs_its_own_code_and_says_which(gate, tmp_path):
    (tmp_path / "library.py").write_text(WRONG)
    done = gate("", RIGHT)
    assert done.exit_code == 1
    assert f"target:   {tmp_path} (library, mine)" in done.stdout
    assert f"baseline: {tmp_path / 'old'} (library)" in done.stdout


def test_a_baseline_that_finds_only_the_working_copy_excuses_nothing(gate, tmp_path):
    (tmp_path / "library.py").write_text(WRONG)
    done = gate("", "")
    assert (done.exit_code, junit("errors")) == (3, 1)
    assert f"both sides ran {tmp_path / 'library.py'}" in done.stdout.splitlines()[-1]


def test_two_copies_of_one_bug_pass(gate):
    assert gate(WRONG, WRONG).exit_code == 0


def test_two_versions_that_always_crash_alike_are_not_judged(gate):
    done = gate(*["def adjust(wish, size): return 1 / 0"] * 2)
    assert done.exit_code == 3
    assert "ZeroDivisionError" in done.stdout.splitlines()[-1]


def test_a_lost_feature_fails_the_run(gate):
    done = gate(f"{RIGHT}\nFEATURES = ()", RIGHT)
    assert (done.exit_code, junit("failures")) == (1, 1)
    assert "the baseline has fine-time" in done.stdout.splitlines()[-1]


def test_a_lost_component_fails_the_run_and_without_a_baseline_is_not_judged(schedref):
    shutil.copy(EXAMPLE, ".")
    Path("serve.py").write_text(
        "import sys, my_delay\n"
        "from schedref.conformance.wire.host import serve_here\n"
        "def policy(): return __import__(sys.argv[1])\n"
        "serve_here({'delay': my_delay.Adapter, 'policy': policy})\n"
    )
    check = "check", "--cases", 2, "--law", "never-early", "--law", "responds", "--junit", "r.xml"
    new = "--", sys.executable, "serve.py", "no_such_module"
    done = schedref(*check, "--baseline", f"{sys.executable} serve.py os", *new)
    assert (done.exit_code, junit("failures")) == (1, 1)
    assert "policy: the baseline offers it, but" in done.stdout.splitlines()[-1]
    alone = schedref(*check, *new)
    assert (alone.exit_code, junit("errors")) == (3, 1)
    assert "no_such_module" in alone.stdout.splitlines()[-1]


class Planted(MachineTarget):
    """The model, but for the wishes that `is_wrong` picks."""

    def __init__(self, is_wrong):
        super().__init__(Delay, frozenset({"fine-time"}))
        self.is_wrong = is_wrong

    def step(self, command):
        reply = super().step(command)
        return Decision(99) if self.is_wrong(command.replicas) else reply


def compared(new, old, cases=40):
    plan = Plan(cases=cases, laws=("follows-the-wish",))
    section = Comparison(registry.component("delay"), Planted(new), Baseline(Planted(old)), plan)
    return Report("check", [section.run()])


def test_an_old_bug_nearby_is_no_excuse_where_the_versions_choose_alike():
    report = compared(lambda wish: wish in (1, 2), lambda wish: wish == 1)
    assert report.conclusion(strict=False)[0] == 1
    assert report.results[0].traces[0].steps[-1].command.replicas == 2


def test_a_different_crash_is_a_different_bug():
    delay = registry.component("delay")
    new = open_given(delay, lambda: Planted(lambda wish: 1 / wish < 0))
    old = open_given(delay, lambda: Planted(lambda wish: wish.absent))
    with closing(new), closing(old):
        section = Comparison(delay, new, Baseline(old), Plan(cases=10, laws=("responds",))).run()
    assert section.results[0].is_new
    assert "ZeroDivisionError" in section.results[0].traces[0].verdict.actual


def test_a_breach_that_the_baseline_never_shows_is_not_shared_even_if_it_does_not_recur():
    steps = iter(range(10**9))
    report = compared(lambda wish: next(steps) == 300, lambda wish: False)
    assert report.conclusion(strict=False)[0] == 3
    assert not report.results[0].is_shared


@pytest.mark.parametrize(("still_wrong", "is_fixed"), [((), True), ((1,), False)])
def test_a_law_is_either_fixed_or_broken_in_the_baseline_too(still_wrong, is_fixed):
    report = compared(lambda wish: wish in still_wrong, lambda wish: wish in (0, 1, 2))
    assert report.conclusion(strict=False)[0] == 0
    assert bool(report.sections[0].facts["fixed"]) == is_fixed != report.results[0].is_shared


def test_law_tests_fail_for_a_lost_feature(pytester, installed):
    pytester.makepyfile(mine=ADAPTER, library=f"{RIGHT}\nFEATURES = ()")
    pytester.syspathinsert()
    pytester.makepyfile("""
        from schedref.conformance.pytest_plugin import LawTests

        class TestLaws(LawTests):
            component, target, cases = "delay", "mine:Mine", 3
    """)
    done = pytester.runpytest("--schedref-baseline", installed("old", RIGHT), "-x")
    done.stdout.fnmatch_lines(["*the baseline has fine-time*"])
    assert done.ret == 1


@pytest.mark.ray
def test_a_strict_spread_that_reuses_a_node_is_new(schedref, ray_python, tmp_path):
    module = "ray.data._internal.cluster_autoscaler.default_autoscaling_coordinator"
    edit = Edit(module, "_compute_reservations", "call used_node_ids add", code="pass")
    sides = (
        "--python",
        edited_python(ray_python, [edit], tmp_path / "new"),
        "--baseline",
        ray_python,
    )
    only = "--law", "strategies-respected", "--cases", 100, "--json", "r.json"
    assert schedref("check", "coordinator", "--target", "ray", *sides, *only).exit_code == 1
    assert json.loads(Path("r.json").read_text())["results"][0]["new"]


def test_a_known_defect_that_only_the_baseline_has_is_listed_as_fixed(monkeypatch):
    entry = evolve(catalogue.defect("delay/slow-loop"), target="model")
    monkeypatch.setattr(catalogue, "defects", lambda: (entry,))
    delay, plan = registry.component("delay"), Plan(cases=1)
    for old, fixed in (("fault:counts-passes", [entry.id]), ("model", None)):
        new, baseline = open_given(delay, "model"), Baseline(open_given(delay, old))
        section = Comparison(delay, new, baseline, plan, TargetSpec("model")).run()
        assert section.facts.get("defects_fixed") == fixed
