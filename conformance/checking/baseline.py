"""Checks a target beside an older one, so that only what is new fails the run."""

import shlex
import time
from contextlib import closing
from itertools import chain

from attrs import evolve, frozen

from schedref.conformance.checking.attribution import shows
from schedref.conformance.checking.differences import Differences, Key, Side
from schedref.conformance.checking.one_component import SHRINKING_SHARE, Check, OnProgress
from schedref.conformance.checking.plan import CaseOutcome, Plan, outcome_of, walks
from schedref.conformance.checking.sweeping import Sweeping
from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.formats.report import (
    FIXED,
    NEW,
    UNDECIDED,
    Result,
    Section,
    conclude,
)
from schedref.conformance.formats.trace import Trace, read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec
from schedref.conformance.target import Target
from schedref.invariants.law import Law, Level
from schedref.invariants.text import listing

# Suspects are examined after this many cases, and again each time that number has doubled.
FIRST_EXAMINATION = 20
EXAMINATIONS_PER_KIND = 6
# Of the time that is left for examining, what one suspect's shrinking may take.
EXAMINATION_SHARE = 1 / 4
# The baseline gets a case of its own after this many, to show what the target has fixed.
CASES_PER_BASELINE_CASE = 4


@frozen
class Baseline:
    """The old target, open. With `strict`, a new breach of a `should` fails the run too."""

    target: Target
    strict: bool = False
    # For measuring: nothing more is examined once the run has failed.
    stops_at_first: bool = False


def baseline_spec(spec: TargetSpec, old: str) -> TargetSpec:
    """`old` is a command line if the target is a program, and otherwise an interpreter."""
    if not old.strip():
        raise InputError("--baseline is empty; it names the old interpreter or command line")
    if spec.program:
        try:
            return TargetSpec(program=tuple(shlex.split(old)))
        except ValueError as error:
            raise InputError(f"--baseline is not a command line: {error}") from error
    if spec.is_ours:
        raise InputError(
            "--baseline goes with a real system, such as --target ray, with module:attribute, "
            "or with a program"
        )
    return evolve(spec, python=old, is_baseline=True)


def compare(
    component: Component,
    target: Target,
    baseline: Baseline,
    plan: Plan,
    spec: TargetSpec | None = None,
) -> Section:
    with closing(Comparison(component, target, plan, lambda status: None, spec, baseline)) as check:
        check.run_fixed_cases()
        check.search(walks(component, target, plan, plan.indices))
        check.confirm()
        return check.section()


class Comparison(Check):
    def __init__(
        self,
        component: Component,
        target: Target,
        plan: Plan,
        on_progress: OnProgress,
        spec: TargetSpec | None,
        baseline: Baseline,
    ) -> None:
        # Two timings of the same code differ, so timed cases are left out.
        super().__init__(component, target, evolve(plan, measurements=False), on_progress, spec)
        self._baseline = baseline
        self._new, self._old = Side(component, target), Side(component, baseline.target)
        self._regressions = Differences(self._new, self._old, self._is_a_shared_defect)
        self._fixes = Differences(self._old, self._new)
        self._baseline_sweep = Sweeping(component, baseline.target, self._laws.values())
        self._baseline_cases = 0
        self._next_examination = FIRST_EXAMINATION

    @property
    def has_failed(self) -> bool:
        return any(self._gates(key) for key in self._regressions.proven)

    def run_fixed_cases(self) -> None:
        super().run_fixed_cases()
        for path in scenario_paths(self._component) if self._plan.scenarios else ():
            if time.monotonic() < self._deadline and (
                run := self._old.run(read_trace(path).case, self._laws.values())
            ):
                self._consider_fixes(outcome_of(run))
        self.examine_regressions()

    def confirm(self) -> None:
        self.examine_regressions()
        super().confirm()
        for key in self._regressions.waiting():
            if not self._gates(key) and not self._regressions.is_shared(key):
                self._examine(self._regressions, key)
        for key in self._fixes.waiting():
            if self._gates(key) or not self._fixes.is_shared(key):
                self._examine(self._fixes, key)

    def section(self) -> Section:
        section, old = super().section(), self._baseline.target
        fixed = [self._fix(trace) for _, trace in sorted(self._fixes.proven.items())]
        facts = {**section.facts, "baseline": old.name, FIXED: fixed}
        summary = f"{section.summary}; beside {old.name}"
        if lost := sorted(old.features - self._target.features):
            facts["features_lost"] = lost
            summary += f", which also has {listing(lost)}"
        waiting = (key for key in self._regressions.waiting() if self._gates(key))
        if undecided := sorted({key[0] for key in waiting if not self._regressions.examined[key]}):
            facts[UNDECIDED] = undecided
        return evolve(section, summary=summary, facts=facts)

    def _is_a_shared_defect(self, trace: Trace) -> bool:
        """Signs alone could hide a new bug, so the defect's fix must cure the breach."""
        cause = self._attribution.cause(trace)
        if cause is None or not self._attribution.is_fixed(cause):
            return False
        own = (one for one in cause.symptoms if one.component == self._component.name)
        return any(shows(self._component, self._baseline.target, one) for one in own)

    def _prepare(self) -> None:
        """Known defects are looked for only if there is a new breach to name."""

    def _add(self, outcome: CaseOutcome, *, shrink: bool) -> None:
        super()._add(evolve(outcome, failures=()), shrink=shrink)
        # Without `shrink` the check is ending early, and there is no time to compare.
        if not shrink:
            return
        self._regressions.consider(self._of_chosen_laws(outcome))
        if self._cases > self._baseline_cases * CASES_PER_BASELINE_CASE:
            old, index = self._baseline.target, self._baseline_cases
            self._baseline_cases += 1
            walk = walks(self._component, old, self._plan, [index])
            for theirs in chain(walk, self._baseline_sweep.next_outcomes()):
                self._consider_fixes(theirs)
        if self._cases >= self._next_examination:
            self._next_examination *= 2
            self.examine_regressions()

    def _of_chosen_laws(self, outcome: CaseOutcome) -> list[Trace]:
        return [one for one in outcome.failures if one.verdict and one.verdict.law in self._laws]

    def _consider_fixes(self, outcome: CaseOutcome) -> None:
        features = self._target.features
        self._fixes.consider(
            trace
            for trace in self._of_chosen_laws(outcome)
            if self._component.needs(trace.case) | self._law_of(trace).needs <= features
        )

    def _law_of(self, trace: Trace) -> Law:
        return self._laws[trace.verdict.law if trace.verdict else ""]

    def _gates(self, key: Key) -> bool:
        return self._baseline.strict or self._laws[key[0]].level is Level.MUST

    def examine_regressions(self) -> None:
        """Once one is proven, one look at each of the others is enough."""
        for key in self._regressions.waiting():
            tries = 1 if self.has_failed else EXAMINATIONS_PER_KIND
            is_due = self._gates(key) and self._regressions.examined[key] < tries
            if is_due and not (self.has_failed and self._baseline.stops_at_first):
                self._examine(self._regressions, key)

    def _examine(self, differences: Differences, key: Key) -> None:
        started, findings = time.monotonic(), self._findings
        allowed = self._spare_seconds * SHRINKING_SHARE - findings.shrinking_seconds
        if (differences.examined[key] and allowed <= 0) or started >= self._deadline:
            return
        left = self._deadline - started
        proven = differences.examine(key, left * EXAMINATION_SHARE)
        if proven and differences is self._regressions:
            findings.keep(proven)
        findings.shrinking_seconds += time.monotonic() - started

    def _fix(self, trace: Trace) -> dict[str, str]:
        verdict = trace.verdict
        assert verdict
        fields = {"law": verdict.law, "kind": verdict.kind}
        return {**fields, "expected": verdict.expected, "actual": verdict.actual}

    def _result(self, law: Law) -> Result:
        result = super()._result(law)
        if result.traces:
            return evolve(result, details={NEW: True})
        if shared := self._regressions.shortest.get(law.name):
            result = conclude(law, self._target.features, result.exercised, [shared])
        return evolve(result, details={NEW: False})
