"""Checks one component of one target: its scenario files, then the swarm walk."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from attrs import evolve

from schedref.conformance.case import Case
from schedref.conformance.checking.attribution import Attribution
from schedref.conformance.checking.blame import blame
from schedref.conformance.checking.counterexamples import Findings
from schedref.conformance.checking.plan import CaseOutcome, Plan, outcome_of, walks
from schedref.conformance.checking.sweeping import Sweeping
from schedref.conformance.component import Component
from schedref.conformance.formats.report import GONE, Result, Section, conclude
from schedref.conformance.formats.trace import Trace, read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec
from schedref.conformance.running.run import run_case
from schedref.conformance.running.watchdog import Guarded
from schedref.conformance.target import Target
from schedref.invariants.law import Law
from schedref.invariants.text import count, listing

# Each costs a wait and a restart, so a target that keeps hanging is not searched for long.
HUNG_CASES_MAX = 10
UNCONFIRMED_HANG = "a step once took too long, but that was not seen again"

FIXED_CASES_SHARE = 1 / 2
SHRINKING_SHARE = 3 / 4
OUT_OF_TIME = "out of time"

OnProgress = Callable[[str], None]


def check(
    component: Component,
    target: Target,
    plan: Plan,
    on_progress: OnProgress = lambda status: None,
    spec: TargetSpec | None = None,
) -> Section:
    """With the `spec` that opened the target, its known defects are told from new ones."""
    with closing(Check(component, target, plan, on_progress, spec)) as checking:
        checking.run_fixed_cases()
        checking.search(walks(component, target, plan, plan.indices))
        checking.confirm()
        return checking.section()


class Check:
    """A check in progress. `section` tells what it has found, even if it was cut short."""

    def __init__(
        self,
        component: Component,
        target: Target,
        plan: Plan,
        on_progress: OnProgress,
        spec: TargetSpec | None = None,
    ) -> None:
        if plan.budget_seconds is None and plan.cases is None:
            plan = evolve(plan, budget_seconds=component.budget_seconds)
        self._component = component
        self._target = target
        self._plan = plan
        self._on_progress = on_progress
        self._laws = {law.name: law for law in plan.laws_of(component)}
        self._sweeping = Sweeping(component, target, self._laws.values())
        self._deadline = time.monotonic() + plan.seconds_in_all_max
        is_timed = plan.seconds_max < math.inf
        # What is not needed for the search itself.
        self._spare_seconds = plan.seconds_in_all_max - plan.seconds_max if is_timed else math.inf
        self._attribution = Attribution(component, spec or TargetSpec(), target)
        self._findings = Findings(
            component, target, self._spare_seconds * SHRINKING_SHARE, self._attribution.labelled
        )
        # What `--coverage` measured.
        self.coverage: dict[str, Any] | None = None
        self._gone: list[str] = []
        self._blame: dict[Trace, tuple[str, ...]] = {}
        # Each scenario that did not run, and why.
        self._left_out: dict[str, str] = {}
        self._exercised: Counter[str] = Counter()
        self._cases_by_law: Counter[str] = Counter()
        self._cases = self._steps = self._hung_cases = 0

    def close(self) -> None:
        self._attribution.close()

    def run_fixed_cases(self) -> None:
        with self.off_the_clock():
            self._prepare()
        outcomes: list[CaseOutcome] = []
        try:
            with self._until(time.monotonic() + self._spare_seconds * FIXED_CASES_SHARE):
                outcomes += self._scenarios()
            with self._until(self._deadline):
                while outcomes:
                    self._add(outcomes.pop(0), shrink=True)
                # A target that hangs, or is traced, cannot be timed.
                is_slowed = self._target.timeouts.has_hung or self._plan.coverage is not None
                if self._plan.measurements and not is_slowed:
                    outcomes += self._measurements()
        finally:
            # What was seen is reported, even if the check ends here.
            for outcome in outcomes:
                self._add(outcome, shrink=False)

    def search(self, outcomes: Iterator[CaseOutcome]) -> None:
        """Takes outcomes in the order of their cases, so it matters not who ran them."""
        seconds, timeouts = 0.0, self._target.timeouts
        with self._until(self._deadline):
            while seconds < self._plan.seconds_max and self._hung_cases < HUNG_CASES_MAX:
                started = self._search_clock()
                if timeouts.is_expired or (outcome := next(outcomes, None)) is None:
                    break
                self._cases += 1
                self._hung_cases += outcome.has_hung
                self._add(outcome, shrink=True)
                for swept in self._sweeping.next_outcomes():
                    self._add(swept, shrink=True)
                broken = len(self._findings.broken_laws())
                self._on_progress(f"{count(self._cases, 'case')}, {broken} broken")
                # Waiting for a hang is not searching: one would use up the whole budget.
                if not outcome.has_hung:
                    seconds += self._search_clock() - started

    def confirm(self) -> None:
        with self._until(self._deadline):
            self._findings.confirm()
            self._find_lines_to_blame()
        self._gone = self._attribution.gone(self._plan.defects)

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """For starting processes, whose time says nothing of the target."""
        started = time.monotonic()
        yield
        self._deadline += time.monotonic() - started

    def section(self) -> Section:
        target = self._target
        is_ours = isinstance(target.staged or target, Guarded)
        where = f" on Python {target.python}" if target.python and not is_ours else ""
        summary = (
            f"{target.name}{where}: {count(self._cases, 'case')}, {count(self._steps, 'step')}"
        )
        facts = {
            "target": target.name,
            "features": sorted(target.features),
            "cases": self._cases,
            "steps": self._steps,
        }
        facts |= self._sweeping.facts()
        summary += self._sweeping.summary()
        if target.python:
            facts["python"] = target.python
        if self.coverage:
            facts["coverage"] = self.coverage
        if self._gone:
            facts[GONE] = self._gone
        if self._left_out:
            facts["scenarios_left_out"] = self._left_out
            reasons = listing(sorted(set(self._left_out.values())))
            total = count(len(scenario_paths(self._component)), "scenario")
            summary += f"; {len(self._left_out)} of {total} left out ({reasons})"
        if self._hung_cases >= HUNG_CASES_MAX:
            facts["stopped"] = f"{HUNG_CASES_MAX} cases hung"
            summary += f"; stopped early, as {facts['stopped']}"
        results = [self._result(law) for law in self._laws.values()]
        return Section(self._component.name, summary, results, facts)

    def _prepare(self) -> None:
        self._attribution.prepare()

    def _find_lines_to_blame(self) -> None:
        """For the first trace of each way to break a law that no known defect explains."""
        timed = (*self._component.measurements, *self._component.further_measurements)
        for law in sorted(self._laws.values(), key=lambda law: law.level):
            new = [one for one in self._findings.traces(law.name) if not one.defect]
            firsts = {one.verdict and one.verdict.kind: one for one in reversed(new)}
            for trace in firsts.values() if law is not self._component.matches_reference else ():
                if trace.case not in timed and not trace.is_unstable:
                    self._blame[trace] = blame(self._component, self._target, trace)

    def _search_clock(self) -> float:
        return time.monotonic() - self._findings.shrinking_seconds

    @contextmanager
    def _until(self, deadline: float) -> Iterator[None]:
        self._target.timeouts.deadline = deadline
        try:
            yield
        finally:
            self._target.timeouts.deadline = math.inf

    def _scenarios(self) -> Iterator[CaseOutcome]:
        for path in scenario_paths(self._component) if self._plan.scenarios else ():
            case = read_trace(path).case
            if not self._obstacle(case):
                yield self._run(case)
            if obstacle := self._obstacle(case):
                self._left_out[path.stem] = obstacle

    def _measurements(self) -> Iterator[CaseOutcome]:
        component, broken = self._component, set[str]()
        for case in (*component.measurements, *component.further_measurements):
            if case not in component.measurements and broken & component.timed_laws:
                break
            if not self._obstacle(case):
                yield (outcome := self._run(case))
                broken.update(one.verdict.law for one in outcome.failures if one.verdict)

    def _obstacle(self, case: Case) -> str:
        if missing := sorted(self._component.needs(case) - self._target.features):
            return f"needs {' and '.join(missing)}"
        return OUT_OF_TIME if self._target.timeouts.is_expired else ""

    def _run(self, case: Case) -> CaseOutcome:
        return outcome_of(run_case(self._component, self._target, case, self._laws.values()))

    def _add(self, outcome: CaseOutcome, *, shrink: bool) -> None:
        self._exercised.update(outcome.exercised)
        self._cases_by_law.update(outcome.exercised.keys())
        self._steps += outcome.steps
        for trace in outcome.failures:
            if trace.verdict and trace.verdict.law in self._laws:
                (self._findings.consider if shrink else self._findings.keep)(trace)

    def _result(self, law: Law) -> Result:
        is_in_doubt = law is self._component.responds and self._findings.has_unconfirmed_hang
        traces = self._findings.traces(law.name)
        result = conclude(
            law,
            self._target.features,
            self._exercised[law.name],
            [evolve(one, blame=self._blame.get(one, ())) for one in traces],
            UNCONFIRMED_HANG if is_in_doubt else "",
        )
        return evolve(result, cases=self._cases_by_law[law.name])
