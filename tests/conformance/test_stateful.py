"""The Hypothesis machine, on every model, engine and planted bug."""

import pytest
from hypothesis import Phase, settings
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.stateful import run_state_machine_as_test
from hypothesis.statistics import collector, describe_statistics

from schedref.conformance import registry, stateful
from schedref.conformance.pytest_plugin import LawTests
from schedref.conformance.stateful import SETTINGS, ConformanceMachine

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
    count = machine.TestCase.settings.stateful_step_count
    run_state_machine_as_test(
        machine, settings=settings(SETTINGS, stateful_step_count=count, **options)
    )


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


# The rarest bugs of these take Hypothesis more steps than LawTests has, and minutes.
SLOW = ("capacity", "probe", "queue")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.matrix] * (name in SLOW)) for name in NAMES]
)
def test_it_catches_every_planted_bug(name, monkeypatch):
    monkeypatch.setattr(stateful, "shrink", lambda component, target, trace: trace)
    component, missed = registry.component(name), []
    # A seeded case has half of the greatest length on average.
    examples = LawTests.cases // 2 * (10 if name in SLOW else 1)
    for fault in registry.faults(component).values():
        tested = machine(name, f"fault:{fault.name}")
        tested.TestCase.settings = settings(
            tested.TestCase.settings, max_examples=examples, phases=[Phase.generate]
        )
        try:
            tested.TestCase().debug()
            missed.append(fault.name)
        except AssertionError as error:
            assert f"breaks {name}." in str(error)
    assert missed == []


def test_a_failure_is_shrunk_stored_and_tried_first_next_time():
    database = InMemoryExampleDatabase()
    tested = machine("delay", "fault:keeps-wait-on-reversal")
    examples = []
    for _ in range(2):
        tested.steps_taken.clear()
        with pytest.raises(AssertionError, match=r"breaks delay\."):
            run(tested, database=database, derandomize=False, max_examples=1000)
        examples.append(len(tested.steps_taken))
    assert examples[0] > 10
    # Once from the database, and once for the report.
    assert examples[1] == 2


def test_statistics_show_the_mix_of_commands():
    reports = []
    with collector.with_value(reports.append):
        run(machine("coordinator", "model"), max_examples=20)
    assert {"Tick command", "Request command"} <= {
        line.partition(", ")[2] for line in describe_statistics(reports[0]).splitlines()
    }
