"""`check --baseline` on a small queue of our own, whose old version already has a bug."""

import json
import shlex
import sys
from xml.etree import ElementTree

import pytest

from schedref.conformance import registry
from schedref.conformance.checking.baseline import Baseline, Comparison
from schedref.conformance.checking.plan import Plan
from schedref.conformance.edits import Edit, edited_python
from schedref.conformance.running.open import TargetSpec, open_given, open_target

pytest_plugins = ["pytester"]

# Its old bug: it reads a replica's limit only once. That breaks limits-followed.
ADAPTER = """
class Queue:
    component, features = "capacity", ()

    def reset(self, config):
        self.limits, self.now = dict(config["replicas"]), 0
        self.taken = dict.fromkeys(self.limits, 0)
        self.waiting, self.holding = {}, {}

    def step(self, command):
        self.answers, self.began = [], self.now
        actions = [command.get(part) for part in ("first", "second", "racing")] + [command]
        possible = [each for each in actions if each and self.is_possible(each)]
        if command["type"] == "wait":
            self.wait(command["ms"])
        for action in possible:
            self.act(action)
            self.serve()
        self.wait(0)
        return {"answers": self.answers, "in_flight": dict(self.taken)}

    def is_possible(self, action):
        if action["type"] == "acquire":
            return action["caller"] not in {**self.waiting, **self.holding}
        return action["type"] != "release" or action["caller"] in self.holding

    def act(self, action):
        kind, caller, replica = action["type"], action.get("caller"), action.get("replica")
        if kind == "acquire":
            timeout = action["timeout_ms"]
            self.waiting[caller] = None if timeout is None else self.now + timeout
        elif kind == "cancel":
            self.waiting.pop(caller, None)
        elif kind == "release":
            self.release(caller)
        elif kind == "register":
            self.limits.setdefault(replica, action["limit"])
            self.taken.setdefault(replica, 0)
        elif kind == "unregister" and replica in self.limits:
            del self.limits[replica], self.taken[replica]
            self.holding = {c: r if r != replica else None for c, r in self.holding.items()}

    def release(self, caller):
        if replica := self.holding.pop(caller):
            self.taken[replica] -= 1

    def serve(self):
        for caller in list(self.waiting):
            roomy = [name for name in self.limits if self.taken[name] < self.limits[name]]
            if roomy:
                replica = min(roomy, key=self.taken.get)
                self.taken[replica] += 1
                self.holding[caller] = replica
                self.answer(caller, replica, self.now)

    def wait(self, ms):
        self.now += ms
        for caller, end in list(self.waiting.items()):
            if end is not None and end <= self.now:
                self.answer(caller, None, end)

    def answer(self, caller, replica, at):
        del self.waiting[caller]
        self.answers.append({"caller": caller, "replica": replica, "at_ms": at - self.began})
"""
LEAK = Edit("small", "Queue.release", "assign taken", code="pass")
FULLEST = Edit("small", "Queue.serve", "assign min", swap=("min(", "max("))
LIMITS_FIXED = Edit(
    "small", "Queue.act", "call limits setdefault", code="self.limits[replica] = action['limit']"
)
# Under the law that is red already, once the old bug is half fixed.
ONLY_RAISED = Edit(
    "small",
    "Queue.act",
    "call limits setdefault",
    code="self.limits[replica] = max(action['limit'], self.limits.get(replica, 0))",
)
ONLY_LOWERED = Edit(
    "small",
    "Queue.act",
    "call limits setdefault",
    code="self.limits[replica] = min(action['limit'], self.limits.get(replica, 10**6))",
)


@pytest.fixture
def gate(schedref, tmp_path):
    (tmp_path / "small.py").write_text(ADAPTER)

    def run(new, old=(), *more):
        new, old = (
            edited_python(sys.executable, edits, tmp_path / name)
            for name, edits in (("new", new), ("old", old))
        )
        target = ["--target", "small:Queue", "--python", new, "--baseline", old]
        result = schedref("check", *target, "--cases", 40, "--json", "report.json", *more)
        report = json.loads((tmp_path / "report.json").read_text())
        return result, report, {each["law"].split(".")[1]: each for each in report["results"]}

    return run


def test_a_new_bug_fails_the_run_in_every_report_and_an_old_one_does_not(gate, tmp_path):
    result, _, laws = gate([LEAK], [], "--junit", "junit.xml")
    assert result.exit_code == 1
    assert (laws["tokens-conserved"]["status"], laws["tokens-conserved"]["new"]) == ("failed", True)
    assert (laws["answers-are-valid"]["status"], laws["answers-are-valid"]["new"]) == (
        "passed",
        False,
    )
    trace = json.loads((tmp_path / laws["tokens-conserved"]["traces"][0]).read_text())
    assert [step["command"]["type"] for step in trace["steps"]] == ["acquire", "release"]
    assert any(line.endswith(" in Queue.release") for line in trace["blame"])
    assert "Look at:  small.py:" in result.output
    failures = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase[failure]")
    new = {law["law"] for law in laws.values() if law["new"] and law["level"] == "must"}
    assert {case.get("name") for case in failures} == new
    assert "new since the baseline" in (tmp_path / "schedref-out/index.html").read_text()


def test_a_new_bug_is_seen_under_a_law_that_is_red_already(gate):
    result, report, laws = gate([ONLY_LOWERED], [ONLY_RAISED])
    assert (result.exit_code, laws["limits-followed"]["new"]) == (1, True)
    assert [fix["kind"] for fix in report["components"]["capacity"]["fixed"]] == ["lowered"]


@pytest.mark.parametrize("change", [[], [FULLEST]], ids=["itself", "another choice"])
def test_an_old_bug_never_fails_the_run(gate, tmp_path, change):
    result, report, laws = gate(change)
    assert result.exit_code == 0, result.output
    assert (laws["limits-followed"]["status"], laws["limits-followed"]["new"]) == ("failed", False)
    assert "Broken in the baseline too:\n  capacity.limits-followed" in result.output
    assert not report["components"]["capacity"]["fixed"]
    assert "Shared with the baseline" in (tmp_path / "schedref-out/index.html").read_text()


def test_a_fix_is_listed(gate):
    result, _, laws = gate([LIMITS_FIXED])
    assert (result.exit_code, laws["limits-followed"]["status"]) == (0, "passed")
    assert "Fixed since the baseline:\n  capacity.limits-followed" in result.output


def test_the_baseline_of_a_program_is_a_command_line(schedref):
    serve = [sys.executable, "-m", "schedref.cli.main", "serve", "--target"]
    fault = f"fault:{registry.component('delay').faults[0].name}"
    # The last is the target itself, which would excuse anything.
    for old, status in (([*serve, "model"], 1), (["env", *serve, fault], 0), ([*serve, fault], 3)):
        baseline = ["--baseline", shlex.join(old)]
        assert (
            schedref("check", "delay", "--cases", 20, *baseline, "--", *serve, fault).exit_code
            == status
        )


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--baseline", "python"], 2, "--baseline goes with"),
        (["--target", "ray", "--baseline", " "], 2, "--baseline is empty"),
        (["--baseline", "'old", "--", "new"], 2, "not a command line"),
        (["--target", "ray", "--baseline", "x", "--known-failing", "y"], 2, "not both"),
        (["--target", "small:Queue", "--baseline", "./missing"], 3, "the baseline: "),
    ],
)
def test_a_baseline_that_cannot_serve_is_refused(schedref, tmp_path, arguments, status, cause):
    (tmp_path / "small.py").write_text(ADAPTER)
    result = schedref("check", "capacity", *arguments)
    assert (result.exit_code, cause in result.output) == (status, True), result.output


def coin_tosser(seed):
    """It grants a wish early one time in five, whatever the case."""
    import random

    class Tosser:
        features, chance = (), random.Random(seed)

        def reset(self, config):
            self.replicas = config["replicas"]

        def step(self, command):
            if self.chance.random() < 0.2:
                self.replicas = command["replicas"]
            return {"replicas": self.replicas}

    return Tosser


@pytest.mark.parametrize("seed", range(4))
def test_a_target_that_answers_at_random_passes_beside_itself(seed):
    delay = registry.component("delay")
    new, old = (open_given(delay, coin_tosser(f"{seed} {side}")) for side in ("new", "old"))
    results = Comparison(delay, new, Baseline(old), Plan(seed=seed, cases=40)).run().results
    assert any(result.is_shared for result in results)
    assert not any(result.fails_the_run(strict=False) for result in results)


def test_a_breach_in_what_the_baseline_cannot_do_is_new():
    capacity = registry.component("capacity")
    fault = next(one for one in capacity.faults if one.breaks[0] == "capacity.leaks-reclaimed")
    new, old = (open_target(capacity, TargetSpec(f"fault:{fault.name}")) for _ in range(2))
    old.features -= {"ttl"}
    plan = Plan(cases=40, laws=("leaks-reclaimed",))
    assert Comparison(capacity, new, Baseline(old), plan).run().results[0].is_new


@pytest.mark.parametrize("component", registry.components(), ids=lambda one: one.name)
def test_every_component_can_be_compared(component):
    fault = next(one for one in component.faults if component.law(one.breaks[0]).level == "must")
    new, old = (open_target(component, TargetSpec(one)) for one in (f"fault:{fault.name}", "model"))
    plan = Plan(cases=40, laws=fault.breaks[:1])
    assert Comparison(component, new, Baseline(old), plan).run().results[0].is_new


def test_law_tests_take_a_baseline(pytester):
    fault = registry.component("delay").faults[0]
    pytester.makepyfile(f"""
        from schedref.conformance.pytest_plugin import LawTests
        from schedref.conformance.running.open import TargetSpec

        class TestShared(LawTests):
            component, cases, target = "delay", 30, "fault:{fault.name}"
            baseline = TargetSpec(target)

        class TestNew(TestShared):
            baseline = TargetSpec("model")
    """)
    shared = pytester.runpytest("-k", "TestShared", "-rx")
    assert shared.ret == 0
    shared.stdout.fnmatch_lines([f"XFAIL*{fault.breaks[0]}*shared with the baseline"])
    pytester.runpytest("-k", "TestNew").stdout.fnmatch_lines([f"FAILED*{fault.breaks[0]}*"])


def test_pytest_takes_the_old_interpreter_for_an_adapter_object(pytester):
    pytester.makepyfile(small=ADAPTER)
    pytester.syspathinsert()
    pytester.makepyfile("""
        from schedref.conformance.pytest_plugin import LawTests
        from small import Queue

        class TestLaws(LawTests):
            target, cases = Queue, 10
    """)
    itself = pytester.runpytest("--schedref-baseline", sys.executable)
    itself.stdout.fnmatch_lines(["*not judged: the baseline ran the very same code*"])
    other = edited_python(sys.executable, [], pytester.path / "other")
    assert pytester.runpytest("--schedref-baseline", other).ret == 0
    fixed = edited_python(sys.executable, [LIMITS_FIXED], pytester.path / "old")
    result = pytester.runpytest("--schedref-baseline", fixed)
    result.stdout.fnmatch_lines(["FAILED*limits-followed*"])
