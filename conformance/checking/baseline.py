"""Checks a target beside an older one, so that only what is new fails the run."""

import shlex
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from attrs import evolve, frozen

from schedref.conformance.case import Case
from schedref.conformance.checking.attribution import shows
from schedref.conformance.checking.differences import Differences, Side
from schedref.conformance.checking.one_component import Check
from schedref.conformance.checking.plan import CaseOutcome, Plan, outcome_of, walks
from schedref.conformance.checking.sweeping import Sweeping
from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.formats.report import (
    DEFECTS_FIXED,
    FIXED,
    LOST,
    NEW,
    SHORTFALL,
    Result,
    Section,
    Status,
)
from schedref.conformance.formats.trace import Key, Trace, read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec
from schedref.conformance.running.run import Run
from schedref.conformance.running.watchdog import Guarded
from schedref.conformance.target import Target
from schedref.conformance.wire.lines import COMMAND, PYTHON, START_UP
from schedref.invariants.law import Law, Level
from schedref.invariants.text import listing

# Suspects are examined after this many cases, and again each time that number has doubled.
FIRST_EXAMINATION = 20
EXAMINATIONS_PER_KIND = 6
# Of the time that is left, what one suspect's shrinking may take.
EXAMINATION_SHARE = 1 / 4
# The baseline gets a case of its own after this many, to show what the target has fixed.
CASES_PER_BASELINE_CASE = 4
UNMATCHED = "broken once, but neither again nor ever by the baseline"


@frozen
class Baseline:
    """The old target, open. With `strict`, a new breach of a `should` fails the run too."""

    target: Target
    strict: bool = False


def baseline_spec(spec: TargetSpec, old: str) -> TargetSpec:
    """`old` is a command line for a program, a file for JavaScript, or else an interpreter."""
    if not old.strip():
        raise InputError("--baseline is empty; it names the old interpreter or command line")
    if spec.program:
        try:
            return TargetSpec(program=tuple(shlex.split(old)))
        except ValueError as error:
            raise InputError(f"--baseline is not a command line: {error}") from error
    if spec.is_javascript:
        if not TargetSpec(old).is_javascript:
            raise InputError(f"--baseline names the file that describes the old release, not {old}")
        return TargetSpec(old)
    if spec.is_ours:
        raise InputError(
            "--baseline goes with a real system, such as --target ray, with module:attribute, "
            "or with a program"
        )
    return evolve(spec, python=old, is_baseline=True)


class Comparison(Check):
    def __init__(
        self,
        component: Component,
        target: Target,
        baseline: Baseline,
        plan: Plan,
        spec: TargetSpec | None = None,
    ) -> None:
        # Two timings of the same code differ, so timed cases are left out.
        super().__init__(component, target, evolve(plan, measurements=False), spec)
        self._strict = baseline.strict
        self._adapter = (spec.location or "") if spec else ""
        self._new, self._old = (
            Side(component, target),
            Side(component, baseline.target, is_old=True),
        )
        self._regressions = Differences(self._new, self._old, self._is_a_shared_defect)
        self._baseline_sweep = Sweeping(component, baseline.target, self._laws.values())
        self._baseline_cases = 0
        self._next_examination = FIRST_EXAMINATION
        self._fixed: list[Trace] = []
        self._defects_fixed: list[str] = []
        self._new_sources: dict[str, str] = {}
        self._old_sources: dict[str, str] = {}

    @property
    def has_failed(self) -> bool:
        return any(self._gates(key) for key in self._regressions.proven)

    def run_fixed_cases(self) -> None:
        super().run_fixed_cases()
        self.examine_regressions()

    def confirm(self) -> None:
        old = self._old.target
        # Two objects in this process have the same modules, whichever of them they use.
        if not isinstance(old.staged or old, Guarded):
            self._new_sources, self._old_sources = self._target.sources(), old.sources()
        self.examine_regressions()
        for key in self._regressions.waiting():
            if not self._gates(key) and not self._old.has_broken(key):
                self._examine(key)
        super().confirm()
        self._find_fixes()

    def section(self) -> Section:
        section, old = super().section(), self._old.target
        summary = f"{section.summary}; beside {old.name}"
        lost = sorted(old.features - self._target.features)
        suspected = (key for key in self._regressions.undecided() if self._gates(key))
        undecided = sorted({law for law, _ in suspected})
        unsure = undecided and f"it is not known whether the baseline breaks {listing(undecided)}"
        is_excusing = any(
            one.is_shared and self._gates(one.traces[0].key) for one in section.results
        )
        same_code = is_excusing and _overlap(self._new_sources, self._old_sources, self._adapter)
        optional = {
            "features_lost": lost,
            LOST: lost and f"the baseline has {listing(lost)}, and the target does not",
            "undecided": undecided,
            DEFECTS_FIXED: self._defects_fixed,
            SHORTFALL: same_code or section.facts.get(SHORTFALL) or unsure,
            "sources": self._new_sources,
            "baseline_sources": self._old_sources,
        }
        fixed = [
            {"law": one.law, "kind": one.kind, "expected": one.expected, "actual": one.actual}
            for one in (trace.finding for trace in self._fixed)
        ]
        facts = {**section.facts, "baseline": old.name, FIXED: fixed}
        facts |= {name: fact for name, fact in optional.items() if fact}
        return evolve(section, summary=summary, facts=facts)

    def examine_regressions(self) -> None:
        """Once one is proven, one look at each of the others is enough."""
        for key in self._regressions.waiting():
            tries = 1 if self.has_failed else EXAMINATIONS_PER_KIND
            if self._gates(key) and self._regressions.examined[key] < tries:
                self._examine(key)
        self._announce()

    def _examine(self, key: Key) -> None:
        started = time.monotonic()
        if started < self._deadline:
            self.on_progress(f"comparing {key[0]}")
            seconds = (self._deadline - started) * EXAMINATION_SHARE
            if proven := self._regressions.examine(key, seconds):
                self._findings.keep(proven)
            self._findings.shrinking_seconds += time.monotonic() - started

    def _is_a_shared_defect(self, trace: Trace) -> bool:
        """Signs alone could hide a new bug, so the defect's fix must cure the breach."""
        cause = self._attribution.cause(trace)
        if cause is None or not self._attribution.is_fixed(cause):
            return False
        own = (one for one in cause.symptoms if one.component == self._component.name)
        return any(shows(self._component, self._old.target, one) for one in own)

    def _prepare(self) -> None:
        """Known defects are looked for only if there is a new breach to name."""

    def _add(self, outcome: CaseOutcome, *, shrink: bool, is_scenario: bool = False) -> None:
        super()._add(evolve(outcome, failures=()), shrink=shrink)
        # Without `shrink` the check is ending early, and there is no time to compare.
        if not shrink:
            return
        self._new.note(one for one in outcome.failures if self._is_moot(one.key))
        self._regressions.consider(one for one in outcome.failures if not self._is_moot(one.key))
        if self._cases > self._baseline_cases * CASES_PER_BASELINE_CASE:
            walk = walks(self._component, self._old.target, self._plan, [self._baseline_cases])
            self._baseline_cases += 1
            self._try_the_baseline(chain(walk, self._baseline_sweep.next_outcomes()))
        if self._cases >= self._next_examination:
            self._next_examination *= 2
            self.examine_regressions()

    def _try_the_baseline(self, outcomes: Iterable[CaseOutcome]) -> None:
        """This only finds fixes, which are not worth more than a few restarts."""
        outcomes = iter(outcomes)
        while self._old.restarts < EXAMINATIONS_PER_KIND and time.monotonic() < self._deadline:
            if (outcome := next(outcomes, None)) is None:
                return
            self._old.note(outcome.failures)

    def _find_fixes(self) -> None:
        """The baseline's breaches that the target keeps on replay, and never broke otherwise."""
        component, old = self._component, self._old
        scenarios = {path: read_trace(path) for path in scenario_paths(component)}
        # One that the target breaks shows no fix.
        kept = {
            path: trace.case
            for path, trace in scenarios.items()
            if (own := self._attribution.runs.get(trace.case))
            and not any(trace.verdict and trace.verdict.law == law for law, _ in own.findings)
        }
        runs = dict[Case, Run]()

        def replayed() -> Iterator[CaseOutcome]:
            for case in kept.values():
                if run := old.run(case, self._laws.values()):
                    runs[case] = run
                    yield outcome_of(run)

        self._try_the_baseline(replayed())
        self._defects_fixed = self._attribution.gone(
            {
                defect.id
                for defect in self._attribution.entries
                for one in defect.symptoms
                if one.path in kept and shows(component, old.target, one, runs)
            }
        )
        for key, trace in sorted(self._old.broken.items()):
            law = self._laws.get(key[0])
            if law and key not in self._new.broken and not self._result(law).is_shared:
                run = self._new.run(trace.case, [law])
                if run and not run.findings and law.needs <= self._target.features:
                    self._fixed.append(trace)

    def _gates(self, key: Key) -> bool:
        return self._strict or self._laws[key[0]].level is Level.MUST

    def _is_moot(self, key: Key) -> bool:
        """No replay on the baseline could change what is said of such a breach."""
        return not self._gates(key) and self._old.has_broken(key)

    def _result(self, law: Law) -> Result:
        result = super()._result(law)
        if result.traces:
            return evolve(result, details={NEW: True})
        broken = [trace for key, trace in self._new.broken.items() if key[0] == law.name]
        broken.sort(key=lambda trace: len(trace.steps))
        if alone := [one for one in broken if not self._old.has_broken(one.key)]:
            result = evolve(result, status=Status.INCONCLUSIVE, traces=alone[:1], reason=UNMATCHED)
        elif broken:
            result = evolve(result, status=Status.FAILED, traces=broken[:1], reason="")
        return evolve(result, details={NEW: False})


def _overlap(new: Mapping[str, str], old: Mapping[str, str], adapter: str) -> str:
    """Why the baseline can excuse nothing, or "". Only the adapter's package may serve both."""
    shared = {name: path for name, path in old.items() if new.get(name) == path}
    own = (COMMAND, PYTHON, START_UP, adapter.partition(":")[0].partition(".")[0])
    for name, path in shared.items():
        if name not in own and "site-packages" not in path and "dist-packages" not in path:
            return f"both sides ran {path}; install the old {name} in the baseline's environment"
    return "the baseline ran the very same code as the target" if old and shared == old else ""
