import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from hypothesis import settings
from hypothesis.database import InMemoryExampleDatabase

from schedref.conformance.stateful import ConformanceMachine

EXAMPLE = Path(__file__).parents[2] / "examples" / "adapter" / "test_my_delay.py"
TESTS = """
from schedref.conformance.pytest_plugin import LawTests
from schedref.conformance.stateful import ConformanceMachine

class Overshoots(Adapter):
    def step(self, command):
        return super().step({**command, "replicas": command["replicas"] + 1})

class TestWrong(LawTests):
    component, target = "delay", Overshoots()

class TestKnown(LawTests):
    component, target = "delay", "fault:overshoots"
    known_failing = ["delay.follows-the-wish", "delay.never-early"]

class TestAbsent(LawTests):
    component, target = "delay", ["./absent"]

class Wrong(ConformanceMachine):
    component, target = "delay", lambda: Overshoots()

TestWrongMachine = Wrong.TestCase
"""


def test_a_strangers_test_suite(adapters, schedref, tmp_path):
    adapters(TESTS)
    shutil.copy(EXAMPLE, tmp_path)
    options = ["--schedref-cases=60", "--junitxml=tests.xml", f"--basetemp={tmp_path / 'temp'}"]
    subprocess.run([sys.executable, "-m", "pytest", "mine.py", EXAMPLE.name, *options], check=False)
    outcomes = {
        (case.get("classname").rpartition(".")[2], case.get("name")): case.find("*")
        for case in ElementTree.parse(tmp_path / "tests.xml").iter("testcase")
    }

    def outcome(tests, law):
        return outcomes[tests, f"test_law[delay.{law}]"]

    assert outcome("TestLaws", "bad-input-refused").tag == "skipped"
    assert [got for (tests, _), got in outcomes.items() if tests == "TestLaws"].count(None) == 6
    assert outcomes["TestMachine", "runTest"] is None
    assert "breaks delay." in outcomes["TestWrongMachine", "runTest"].text
    assert outcome("TestWrong", "responds") is None
    assert outcome("TestWrong", "matches-reference").get("type") == "pytest.xfail"
    assert outcome("TestKnown", "follows-the-wish").get("type") == "pytest.xfail"
    assert "known to fail, but it passed" in outcome("TestKnown", "never-early").text
    assert "cannot start ./absent" in outcome("TestAbsent", "responds").text
    command = outcome("TestWrong", "follows-the-wish").text.rpartition("Replay:")[2]
    assert schedref(*shlex.split(command)[1:]).exit_code == 1


def test_loading_it_imports_nothing_more():
    script = (
        "import sys, pytest; before = set(sys.modules); import schedref.conformance.pytest_plugin;"
        "print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = ["conformance", "conformance.pytest_plugin"]
    assert loaded == ["schedref", *(f"schedref.{name}" for name in ours)]


def test_the_machine_follows_the_users_profile():
    database = InMemoryExampleDatabase()
    settings.register_profile("mine", max_examples=7, database=database, derandomize=False)
    settings.load_profile("mine")
    try:

        class Mine(ConformanceMachine):
            component, target = "delay", "model"

    finally:
        settings.load_profile("seeded")
    own = Mine.TestCase.settings
    assert (own.max_examples, own.database, own.derandomize) == (7, database, False)
