"""What a check is to do, and what each of its cases comes to."""

import math
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from attrs import frozen

from schedref.conformance.component import Component
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.run import Run, walk
from schedref.conformance.target import Target
from schedref.invariants.law import Law

DEFAULT_BUDGET_SECONDS = 10.0
# Scenarios, search and shrinking together take at most this many budgets, or this long.
BUDGETS_IN_ALL = 3
SECONDS_IN_ALL_MIN = 10.0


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

    @property
    def seconds_max(self) -> float:
        if self.budget_seconds is not None:
            return self.budget_seconds
        return DEFAULT_BUDGET_SECONDS if self.cases is None else math.inf

    @property
    def seconds_in_all_max(self) -> float:
        return max(BUDGETS_IN_ALL * self.seconds_max, SECONDS_IN_ALL_MIN)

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
