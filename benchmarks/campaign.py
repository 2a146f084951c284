"""How fast the referee searches, on the engine and with every law judged.

The walk and the Hypothesis machine share a generator; their rows give CPU time for one step. Both
pay for the engine, the model and the laws, so the dearer those are, the smaller the walk's lead.
The rows for workers give wall time for the same cases, the start of the workers included, as the
better of two runs, and the two reports are compared. They need two idle cores.
"""

import time
from collections.abc import Iterator
from contextlib import closing

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from benchmarks._measure import Row, speedup
from schedref.conformance import registry
from schedref.conformance.checking.campaign import Campaign
from schedref.conformance.checking.plan import Plan
from schedref.conformance.component import Component
from schedref.conformance.formats.report import Report
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import walk
from schedref.conformance.stateful import SETTINGS, ConformanceMachine

WALK_SECONDS = 2.0
HYPOTHESIS_EXAMPLES = 60
CAMPAIGN_SECONDS = 8.0
REPEATS = 2


def walk_seconds(component: Component) -> tuple[float, float]:
    """For one step, and for one case."""
    cases = steps = 0
    with closing(open_target(component, TargetSpec())) as target:
        started = time.process_time()
        while (seconds := time.process_time() - started) < WALK_SECONDS:
            steps += len(walk(component, target, 0, cases).steps)
            cases += 1
    return seconds / steps, seconds / cases


def hypothesis_step_seconds(name: str) -> float:
    steps = []

    class Machine(ConformanceMachine):
        component, target, strict = name, "engine", True

        def teardown(self) -> None:
            super().teardown()
            steps.append(len(self._run.steps) if self._run else 0)

    started = time.process_time()
    run_state_machine_as_test(
        Machine, settings=settings(SETTINGS, max_examples=HYPOTHESIS_EXAMPLES)
    )
    return (time.process_time() - started) / sum(steps)


def timed_campaign(name: str, cases: int, workers: int) -> tuple[float, Report]:
    plan, seconds = Plan(cases=cases, scenarios=False, measurements=False), []
    for _ in range(REPEATS):
        campaign, started = Campaign(TargetSpec(), [name], plan), time.perf_counter()
        report = campaign.run(workers)
        seconds.append(time.perf_counter() - started)
        if campaign.ending:
            raise campaign.ending
    return min(seconds), report


def rows() -> Iterator[Row]:
    for component in registry.components():
        name = component.name
        step_s, case_s = walk_seconds(component)
        yield speedup(f"{name}: walk, beside Hypothesis", step_s, hypothesis_step_seconds(name), 5)
        cases = int(CAMPAIGN_SECONDS / case_s)
        (one_s, alone), (two_s, spread) = (timed_campaign(name, cases, size) for size in (1, 2))
        if spread != alone:
            raise RuntimeError(f"{name}: two workers gave another report than one")
        yield speedup(f"{name}: {cases:,} cases, two workers beside one", two_s, one_s, 1.7)
