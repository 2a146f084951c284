"""Checks one component of one target: its scenario files, then the swarm walk."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from schedref.conformance.case import Case
from schedref.conformance.checking.counterexamples import Findings
from schedref.conformance.checking.plan import Outcome, outcome_of, walks
from schedref.conformance.checking.plan import Plan as Plan
from schedref.conformance.component import Component
from schedref.conformance.formats.report import Result, Section, conclude
from schedref.conformance.formats.trace import read_trace, scenario_paths
from schedref.conformance.running.run import run_case
from schedref.conformance.target import Target, hurry
from schedref.invariants.law import Law
from schedref.invariants.text import count

# Each costs a wait and a restart, so a target that keeps hanging is not searched for long.
HUNG_CASES_MAX = 10
UNCONFIRMED_HANG = "a step once took too long, but that was not seen again"

OnProgress = Callable[[str], None]


def check(
    component: Component,
    target: Target,
    plan: Plan,
    on_progress: OnProgress = lambda status: None,
) -> Section:
    checking = Check(component, target, plan, on_progress)
    checking.run_fixed_cases()
    checking.search(walks(component, target, plan, plan.indices))
    return checking.section()


class Check:
    """A check in progress. `section` tells what it has found, even if it was cut short."""

    def __init__(
        self, component: Component, target: Target, plan: Plan, on_progress: OnProgress
    ) -> None:
        self._component = component
        self._target = target
        self._plan = plan
        self._on_progress = on_progress
        self._laws = {law.name: law for law in plan.laws_of(component)}
        self._findings = Findings(component, target)
        self._exercised: Counter[str] = Counter()
        self._cases = self._steps = self._hung_cases = 0

    def run_fixed_cases(self) -> None:
        if self._plan.scenarios:
            for path in scenario_paths(self._component):
                self._run_fixed(read_trace(path).case, shrink=True)
        # A target that hangs cannot be timed.
        if self._plan.measurements and not self._target.is_hurried:
            for case in self._component.measurements:
                self._run_fixed(case, shrink=False)

    def search(self, outcomes: Iterator[Outcome]) -> None:
        """Takes outcomes in the order of their cases, so it matters not who ran them."""
        seconds = 0.0
        while seconds < self._plan.seconds_max and self._hung_cases < HUNG_CASES_MAX:
            started = self._search_clock()
            if (outcome := next(outcomes, None)) is None:
                break
            self._cases += 1
            self._hung_cases += outcome.has_hung
            self._add(outcome, shrink=True)
            broken = len(self._findings.broken_laws())
            self._on_progress(f"{count(self._cases, 'case')}, {broken} broken")
            # Waiting for a hang is not searching: one would use up the whole budget.
            if not outcome.has_hung:
                seconds += self._search_clock() - started

    def section(self) -> Section:
        target = self._target
        summary = f"{target.name}: {count(self._cases, 'case')}, {count(self._steps, 'step')}"
        facts = {
            "target": target.name,
            "features": sorted(target.features),
            "cases": self._cases,
            "steps": self._steps,
        }
        if self._hung_cases >= HUNG_CASES_MAX:
            facts["stopped"] = f"{HUNG_CASES_MAX} cases hung"
            summary += f"; stopped early, as {facts['stopped']}"
        results = [self._result(law) for law in self._laws.values()]
        return Section(self._component.name, summary, results, facts)

    def _search_clock(self) -> float:
        return time.monotonic() - self._findings.shrinking_seconds

    def _run_fixed(self, case: Case, *, shrink: bool) -> None:
        if self._component.needs(case) <= self._target.features:
            run = run_case(self._component, self._target, case, self._laws.values())
            self._add(outcome_of(run), shrink=shrink)

    def _add(self, outcome: Outcome, *, shrink: bool) -> None:
        self._exercised.update(outcome.exercised)
        self._steps += outcome.steps
        for trace in outcome.failures:
            if trace.verdict and trace.verdict.law in self._laws:
                (self._findings.consider if shrink else self._findings.keep)(trace)
        if outcome.has_hung and self._findings.has_unconfirmed_hang:
            # If it was only slow, brief waits would make hangs where there are none.
            hurry(self._target, self._component.responds.name in self._findings.broken_laws())

    def _result(self, law: Law) -> Result:
        is_in_doubt = law is self._component.responds and self._findings.has_unconfirmed_hang
        return conclude(
            law,
            self._target.features,
            self._exercised[law.name],
            self._findings.traces(law.name),
            UNCONFIRMED_HANG if is_in_doubt else "",
        )
