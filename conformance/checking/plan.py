"""What a check is to do, and what each of its cases comes to."""

import math
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from attrs import frozen

from schedref.conformance.component import Component
from schedref.conformance.formats.trace import Finding, Trace
from schedref.conformance.running.run import Run, walk
from schedref.conformance.target import Target
from schedref.invariants.law import Law

DEFAULT_BUDGET_SECONDS = 10.0
# With `--budget`, all the work on a component takes at most this many budgets, or this long.
BUDGETS_IN_ALL = 3
SECONDS_IN_ALL_MIN = 10.0
# The same for a default run, which goes on until it has its least number of cases.
CEILING_SECONDS = 600.0
# Of the time that the search itself does not need.
SHRINKING_SHARE = 3 / 4
# From here on a run is a campaign, in which known defects are shrunk too.
LONG_SECONDS = 60
LONG_CASES = 1000


@frozen
class Limits:
    """How long one component is checked. A pass needs `cases_min` generated cases."""

    cases_min: int
    search_seconds: float = math.inf
    shrinking_seconds: float = math.inf
    seconds_in_all: float = math.inf
    # Whether the search outlasts its seconds if it lacks cases.
    is_extended: bool = False

    def allow(self, cases: int, seconds: float, *, owes_more: bool = False) -> bool:
        is_short = owes_more or cases < self.cases_min
        return seconds < self.search_seconds or (self.is_extended and is_short)


@frozen(kw_only=True)
class Plan:
    """Search ends at whichever limit comes first. With neither, it gets the default budget."""

    seed: int = 0
    budget_seconds: float | None = None
    cases: int | None = None
    scenarios: bool = True
    measurements: bool = True
    # Shell patterns, for a law's name with or without its component. None means every law.
    laws: tuple[str, ...] = ()
    # Entries of the catalogue that the target is expected to have. Those that it lacks are named.
    defects: frozenset[str] = frozenset()
    # The code whose branches are measured. If empty, the target's usual code; if None, none.
    coverage: tuple[str, ...] | None = None

    def limits(self, component: Component) -> Limits:
        cases_min, seconds = min(component.cases_min, len(self.indices)), self.budget_seconds
        if seconds == math.inf or (seconds is None and self.cases is not None):
            return Limits(cases_min)
        is_default = seconds is None
        if seconds is None:
            seconds = component.budget_seconds or DEFAULT_BUDGET_SECONDS
        in_all = max(BUDGETS_IN_ALL * seconds, SECONDS_IN_ALL_MIN)
        shrinking = (in_all - seconds) * SHRINKING_SHARE
        ceiling = CEILING_SECONDS if is_default else in_all
        return Limits(cases_min, seconds, shrinking, ceiling, is_extended=is_default)

    @property
    def is_long(self) -> bool:
        return (self.budget_seconds or 0) >= LONG_SECONDS or (self.cases or 0) >= LONG_CASES

    @property
    def indices(self) -> range:
        return range(sys.maxsize if self.cases is None else min(self.cases, sys.maxsize))

    def laws_of(self, component: Component) -> list[Law]:
        """With any law comes `responds`: no law can be said to hold of a target that crashed."""
        patterns = self.laws or ("*",)
        chosen = {law.name for law in component.laws for each in patterns if matches(law, each)}
        wanted = chosen | {component.responds.name} if chosen else chosen
        return [law for law in component.laws if law.name in wanted]


def matches(law: Law, pattern: str) -> bool:
    return any(
        fnmatchcase(name, pattern.lower()) for name in (law.name, law.name.partition(".")[2])
    )


@frozen
class CaseOutcome:
    """All that a report needs from one case, small enough to send between processes."""

    steps: int
    exercised: dict[str, int]
    failures: tuple[Trace, ...]
    has_hung: bool

    @property
    def crash(self) -> Finding | None:
        return next((one.finding for one in self.failures if one.finding.is_crash), None)


def outcome_of(run: Run) -> CaseOutcome:
    if run.has_hung:
        run.target.timeouts.saw_hang()
    failures = tuple(map(run.trace, run.findings.values()))
    return CaseOutcome(len(run.steps), dict(run.exercised), failures, run.has_hung)


def walks(
    component: Component, target: Target, plan: Plan, indices: Iterable[int]
) -> Iterator[CaseOutcome]:
    laws = plan.laws_of(component)
    for index in indices:
        yield outcome_of(walk(component, target, plan.seed, index, laws))
