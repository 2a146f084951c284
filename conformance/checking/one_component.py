"""Checks one component of one target: its scenario files, then generated cases."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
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
from schedref.conformance.formats.report import GONE, SHORTFALL, Result, Section, conclude
from schedref.conformance.formats.trace import Key, Trace, read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec
from schedref.conformance.running.run import run_case
from schedref.conformance.running.watchdog import Guarded
from schedref.conformance.target import Target
from schedref.invariants.law import Law, Level
from schedref.invariants.text import count, listing

# Each costs a wait or a restart, so a target that keeps failing is not searched for long.
HUNG_CASES_MAX = 10
EQUAL_CRASHES_MAX = 6
HOPELESS_SHRINKING_SECONDS = 20.0
UNCONFIRMED_HANG = "a step once took too long, but that was not seen again"
OUT_OF_TIME = "out of time"


def check(
    component: Component, target: Target, plan: Plan, spec: TargetSpec | None = None
) -> Section:
    """With the `spec` that opened the target, its known defects are told from new ones."""
    return Check(component, target, plan, spec).run()


class Check:
    """A check in progress. `section` tells what it has found, even if it was cut short."""

    def __init__(
        self, component: Component, target: Target, plan: Plan, spec: TargetSpec | None = None
    ) -> None:
        self.on_progress: Callable[[str], None] = lambda status: None
        # Called when there are new counterexamples.
        self.on_found: Callable[[Check], None] = lambda check: None
        # What `--coverage` measured.
        self.coverage: dict[str, Any] | None = None
        self._component = component
        self._target = target
        self._plan = plan
        self._limits = plan.limits(component)
        self._deadline = time.monotonic() + self._limits.seconds_in_all
        self._laws = {law.name: law for law in plan.laws_of(component)}
        self.sweeping = Sweeping(component, target, self._laws.values())
        self._attribution = Attribution(component, spec or TargetSpec(), target)
        self._findings = Findings(
            component, target, self._limits.shrinking_seconds, self._attribution.labelled
        )
        self._scenarios = iter(scenario_paths(component) if plan.scenarios else ())
        # Each scenario that did not run, and why.
        self._left_out: dict[str, str] = {}
        self._gone: list[str] = []
        self._exercised: Counter[str] = Counter()
        self._cases_by_law: Counter[str] = Counter()
        self._cases = self._steps = self._hung_cases = self._announced = 0
        self._stopped = ""
        # For each trace, its form with stability and blame.
        self._finished: dict[Trace, Trace] = {}
        self._blamed: set[Key] = set()
        self._pinned: list[Trace] = []

    @property
    def has_failed(self) -> bool:
        """Whether a `must` is broken in a new way, so that no more search could earn a pass."""
        broken = self._findings.newly_broken
        return any(self._laws[name].level is Level.MUST for name in broken)

    def run(self, outcomes: Iterator[CaseOutcome] | None = None) -> Section:
        with closing(self):
            self.run_fixed_cases()
            self.search(outcomes)
            self.confirm()
            return self.section()

    def close(self) -> None:
        self.sweeping.close()
        self._attribution.close()

    def run_fixed_cases(self) -> None:
        with self.off_the_clock():
            self._prepare()
        self._run_scenarios()
        # A target that hangs, or is traced, cannot be timed.
        is_slowed = self._target.timeouts.has_hung or self._plan.coverage is not None
        if self._plan.measurements and not is_slowed:
            with self._until(self._deadline):
                for outcome in self._measurements():
                    self._add(outcome, shrink=False)

    def search(self, outcomes: Iterator[CaseOutcome] | None = None) -> None:
        """Takes outcomes in the order of their cases, so it matters not who ran them."""
        outcomes = outcomes or walks(self._component, self._target, self._plan, self._plan.indices)
        seconds, crashes, timeouts = 0.0, Counter[Key](), self._target.timeouts
        with self._until(self._deadline):
            while not self._stopped and self._limits.allow(
                self._cases, seconds, owes_more=self.sweeping.owed > 0
            ):
                started = self._search_clock()
                outcome = None if timeouts.is_expired else next(outcomes, None)
                if outcome is None:
                    break
                self._add(outcome, shrink=True)
                # The deadline may have cut this case short.
                self._cases += not timeouts.is_expired
                self._stop_if_hopeless(outcome, crashes)
                if self._plan.cases is None and self._cases >= self._limits.cases_min:
                    self.sweeping.widen()
                # Enumerated cases would each meet the same crash, and cost a restart.
                if outcome.crash or self.has_failed:
                    self.sweeping.owed = 0
                for swept in () if outcome.crash else self.sweeping.next_outcomes():
                    self._add(swept, shrink=True)
                self._announce()
                self.on_progress(f"{count(self._cases, 'case')}, {self._findings.broken} broken")
                # Waiting for a hang is not searching: one would use up the whole budget.
                if not outcome.has_hung:
                    seconds += self._search_clock() - started
        self.sweeping.close()
        if not self._stopped:
            self._run_scenarios(to_the_end=True)

    def confirm(self) -> None:
        with self._until(self._deadline):
            laws = sorted(self._laws.values(), key=lambda law: law.level)
            self._finish([one for law in laws for one in self._findings.traces(law.name)])
        self._gone = self._attribution.gone(self._plan.defects)

    def pin(self, trace: Trace) -> Trace:
        """Gives a counterexample its final form now. It keeps its place among its law's traces."""
        with self._until(self._deadline):
            self._finish([trace])
        self._pinned.append(self._finished[trace])
        return self._finished[trace]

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
        summary = f"{target.name}{where}: {count(self._cases, 'case')}"
        summary += f", {count(self._steps, 'step')}{self.sweeping.summary()}"
        if self._left_out:
            reasons = listing(sorted(set(self._left_out.values())))
            total = count(len(scenario_paths(self._component)), "scenario")
            summary += f"; {len(self._left_out)} of {total} left out ({reasons})"
        if self._stopped:
            summary += f"; stopped early, as {self._stopped}"
        optional = {
            "python": target.python,
            "coverage": self.coverage,
            GONE: self._gone,
            "scenarios_left_out": self._left_out,
            "stopped": self._stopped,
            SHORTFALL: self._shortfall() or self._unconfirmed_hang(),
        }
        facts = {
            "target": target.name,
            "features": sorted(target.features),
            "cases": self._cases,
            "steps": self._steps,
            **self.sweeping.facts(),
            **{name: fact for name, fact in optional.items() if fact},
        }
        results = [self._result(law) for law in self._laws.values()]
        section = Section(self._component.name, summary, results, facts)
        return section.cut_short(shortfall) if (shortfall := self._shortfall()) else section

    def _prepare(self) -> None:
        """Starts the target that has the known fixes now, and not when a breach needs it."""
        _ = self._attribution.fixed

    def _shortfall(self) -> str:
        """Why the search was too short for a law that it did not break to have passed."""
        cases_min = self._limits.cases_min
        if self._stopped and (self._cases < cases_min or self._hung_cases < HUNG_CASES_MAX):
            return self._stopped
        advice = "give a larger --budget, or --cases"
        if self._cases < cases_min:
            return f"only {self._cases} of the {cases_min} cases for a pass ran; {advice}"
        return f"not every scenario ran; {advice}" * (OUT_OF_TIME in self._left_out.values())

    def _unconfirmed_hang(self) -> str:
        return UNCONFIRMED_HANG * self._findings.has_unconfirmed_hang

    def _stop_if_hopeless(self, outcome: CaseOutcome, crashes: Counter[Key]) -> None:
        self._hung_cases += outcome.has_hung
        if self._hung_cases >= HUNG_CASES_MAX:
            self._stopped = f"{HUNG_CASES_MAX} cases hung"
        elif outcome.crash and _keeps_crashing(outcome, crashes, self._cases):
            self._stopped = f"nearly every case ends in one crash ({outcome.crash.actual})"

    def _announce(self) -> None:
        if self._announced < self._findings.kept:
            self._announced, started = self._findings.kept, time.monotonic()
            self.on_found(self)
            self._findings.shrinking_seconds += time.monotonic() - started

    def _finish(self, traces: Sequence[Trace]) -> None:
        """Runs them on a fresh target, as whoever replays them will, and finds lines to blame."""
        component, target = self._component, self._target
        timed = (*component.measurements, *component.further_measurements)
        traces = [one for one in traces if one not in self._finished]
        for trace, stable in zip(traces, self._findings.confirmed(traces), strict=True):
            self._finished[trace] = stable
            is_new = not trace.defect and trace.key[0] != component.matches_reference.name
            can_repeat = trace.case not in timed and not stable.is_unstable
            if is_new and can_repeat and trace.key not in self._blamed:
                self._blamed.add(trace.key)
                self._finished[trace] = evolve(stable, blame=blame(component, target, stable))

    def _search_clock(self) -> float:
        return time.monotonic() - self._findings.shrinking_seconds

    @contextmanager
    def _until(self, deadline: float) -> Iterator[None]:
        timeouts = self._target.timeouts
        before, timeouts.deadline = timeouts.deadline, deadline
        try:
            yield
        finally:
            timeouts.deadline = before

    def _run_scenarios(self, *, to_the_end: bool = False) -> None:
        """If they all crash alike, the rest wait until generated cases have fared better."""
        outcomes, crashes = list[CaseOutcome](), Counter[Key]()
        try:
            with self._until(self._deadline):
                for path in self._scenarios:
                    self.on_progress(f"scenario {path.stem}")
                    if not self._obstacle(case := read_trace(path).case):
                        outcomes.append(outcome := self._run(case))
                        if not to_the_end and _keeps_crashing(outcome, crashes, len(outcomes)):
                            self._findings.limit_shrinking(HOPELESS_SHRINKING_SECONDS)
                            break
                    if obstacle := self._obstacle(case):
                        self._left_out[path.stem] = obstacle
                while outcomes:
                    self._add(outcomes.pop(0), shrink=True, is_scenario=True)
        finally:
            # What was seen is reported, even if the check ends here.
            for outcome in outcomes:
                self._add(outcome, shrink=False)
        self._announce()

    def _measurements(self) -> Iterator[CaseOutcome]:
        component, broken = self._component, set[str]()
        for case in (*component.measurements, *component.further_measurements):
            if case not in component.measurements and broken & component.timed_laws:
                break
            if not self._obstacle(case):
                self.on_progress("timing")
                yield (outcome := self._run(case))
                broken.update(one.key[0] for one in outcome.failures)
                if outcome.crash:
                    break

    def _obstacle(self, case: Case) -> str:
        if missing := sorted(self._component.needs(case) - self._target.features):
            return f"needs {' and '.join(missing)}"
        return OUT_OF_TIME if self._target.timeouts.is_expired else ""

    def _run(self, case: Case) -> CaseOutcome:
        run = run_case(self._component, self._target, case, self._laws.values())
        self._attribution.runs[case] = run
        return outcome_of(run)

    def _add(self, outcome: CaseOutcome, *, shrink: bool, is_scenario: bool = False) -> None:
        self._exercised.update(outcome.exercised)
        self._cases_by_law.update(outcome.exercised.keys())
        self._steps += outcome.steps
        for trace in outcome.failures:
            if shrink:
                self._findings.consider(trace, is_short=is_scenario and not self._plan.is_long)
            else:
                self._findings.keep(trace)

    def _result(self, law: Law) -> Result:
        found = [self._finished.get(one, one) for one in self._findings.traces(law.name)]
        found.sort(key=lambda one: (bool(one.defect), one.is_unstable))
        pinned = [one for one in self._pinned if one.key[0] == law.name]
        traces = list(dict.fromkeys([*pinned, *found]))
        hang = self._unconfirmed_hang() if law is self._component.responds else ""
        result = conclude(law, self._target.features, self._exercised[law.name], traces, hang)
        return evolve(result, cases=self._cases_by_law[law.name])


def _keeps_crashing(outcome: CaseOutcome, crashes: Counter[Key], cases: int) -> bool:
    """Counts the outcome's crash, and tells whether over nine in ten cases have ended in it."""
    if outcome.crash is None:
        return False
    crashes[outcome.crash.key] += 1
    return crashes[outcome.crash.key] >= max(EQUAL_CRASHES_MAX, 0.9 * cases)
