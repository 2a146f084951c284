"""The Hypothesis machine, on every model, engine and planted bug."""

from contextlib import closing
from itertools import accumulate

import pytest
from hypothesis import Phase, settings
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.stateful import run_state_machine_as_test
from hypothesis.statistics import collector, describe_statistics

from schedref.conformance import registry, stateful
from schedref.conformance.pytest_plugin import LawTests
from schedref.conformance.running.open import open_given
from schedref.conformance.running.run import walk
from schedref.conformance.stateful import ConformanceMachine

NAMES = registry.component_names()


def machine(component, target):
    steps = []

    class Machine(ConformanceMachine):
        locals().update(component=component, target=target, strict=True)

        def teardown(self):
            try:
                super().teardown()
            finally:
                steps.append(len(self._run.steps) if self._run else 0)

    Machine.steps_taken = steps
    return Machine


def run(machine, **options):
    """As its `TestCase` does, but for the stored scenarios."""
    with machine._for_all_examples():
        run_state_machine_as_test(machine, settings=settings(machine.TestCase.settings, **options))


@pytest.mark.parametrize("target", ["model", "engine"])
@pytest.mark.parametrize("name", NAMES)
def test_it_passes_with_every_kind_of_command_as_a_rule(name, target):
    tested = machine(name, target)
    kinds = registry.component(name).generator.actions.kinds
    assert {rule.function.__name__ for rule in tested.setup_state().rules} == {
        *kinds,
        "any_command",
    }
    run(tested, max_examples=20)
    assert sum(tested.steps_taken) > 40


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.matrix
def test_it_catches_every_planted_bug_within_the_steps_of_law_tests(name, monkeypatch):
    """By search alone: the stored scenarios would catch many."""
    monkeypatch.setattr(stateful, "shrink", lambda component, target, trace: trace)
    monkeypatch.setattr(stateful, "scenario_paths", lambda component: [])
    component, needed = registry.component(name), {}
    for fault in registry.faults(component):
        tested = machine(name, f"fault:{fault}")
        tested.TestCase.settings = settings(
            tested.TestCase.settings, max_examples=LawTests.cases, phases=[Phase.generate]
        )
        test = tested.TestCase()
        try:
            test.debug()
        except AssertionError as error:
            assert f"fault:{fault} breaks {name}." in str(error)
            needed[fault] = sum(tested.steps_taken)
        test.doCleanups()
    assert list(needed) == list(registry.faults(component))
    with closing(open_given(component, "model")) as model:
        runs = (walk(component, model, LawTests.seed, at, ()) for at in range(LawTests.cases))
        steps = accumulate(len(run.steps) for run in runs)
        assert any(so_far >= max(needed.values()) for so_far in steps), needed


def test_a_failure_is_shrunk_stored_and_tried_first_next_time():
    database = InMemoryExampleDatabase()
    tested = machine("delay", "fault:keeps-wait-on-reversal")
    # What `@seed` sets, which would also turn the database off.
    tested._hypothesis_internal_use_seed = 3
    examples = []
    for _ in range(2):
        tested.steps_taken.clear()
        with pytest.raises(AssertionError, match=r"breaks delay\."):
            run(tested, database=database, derandomize=False, max_examples=1000)
        examples.append(len(tested.steps_taken))
    assert 10 < examples[0] < 200
    # Once from the database, and once for the report.
    assert examples[1] == 2


def test_its_test_case_starts_one_target_for_all_examples_and_closes_it(monkeypatch):
    tested, opened, closed = machine("delay", "model"), [], []

    def open_target(self):
        opened.append(target := ConformanceMachine.open_target(self))
        monkeypatch.setattr(target, "close", lambda: closed.append(target))
        return target

    tested.open_target = open_target
    tested.TestCase.settings = settings(tested.TestCase.settings, max_examples=5)
    assert tested.TestCase().run().wasSuccessful()
    assert (len(tested.steps_taken), len(opened), closed) == (5, 1, opened)
    run_state_machine_as_test(tested, settings=tested.TestCase.settings)
    assert (len(opened), closed) == (6, opened)


def test_statistics_show_the_mix_of_commands():
    reports = []
    with collector.with_value(reports.append):
        run(machine("coordinator", "model"), max_examples=20)
    assert {"Tick command", "Request command"} <= {
        line.partition(", ")[2] for line in describe_statistics(reports[0]).splitlines()
    }
