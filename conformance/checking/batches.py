"""Shares the generated cases of one check among workers."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing

from attrs import define, field

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.checking.plan import CaseOutcome, Plan, walks
from schedref.conformance.checking.similar_cases import SimilarCases
from schedref.conformance.component import Component
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.workers import Pool, in_order
from schedref.conformance.target import Target

# Batches follow the target's pace, so that a budget is kept with slow targets too.
BATCH_SECONDS = 0.25
BATCH_CASES_MAX = 64
ATTEMPTS_MAX = 4


@define
class Worker:
    """Runs any cases of one check, and keeps its target open from one batch to the next."""

    component: str
    spec: TargetSpec
    plan: Plan
    _target: Target | None = field(default=None, eq=False)
    _runner: SimilarCases | None = field(default=None, eq=False)

    def run(self, indices: range) -> tuple[list[CaseOutcome], float]:
        """The outcomes of these generated cases, and the seconds that they took."""
        component, target = self._open()
        started = time.monotonic()
        return list(walks(component, target, self.plan, indices)), time.monotonic() - started

    def run_enumerated(self, cases: list[Case]) -> list[CaseOutcome]:
        component, target = self._open()
        self._runner = self._runner or SimilarCases(component, target, self.plan.laws_of(component))
        return self._runner.run_all(cases)

    def _open(self) -> tuple[Component, Target]:
        component = registry.component(self.component)
        self._target = self._target or open_target(component, self.spec)
        return component, self._target

    def close(self) -> None:
        if self._target:
            self._target.close()


def spread(pool: Pool, indices: range) -> Generator[CaseOutcome, None, None]:
    """The outcomes of these cases, just as one process would yield them."""
    size = 1

    def batches(rest: range) -> Iterator[range]:
        while rest:
            batch, rest = rest[:size], rest[size:]
            yield batch

    with closing(in_order(pool, batches(indices), ATTEMPTS_MAX)) as results:
        for outcomes, seconds in results:
            fitting = int(len(outcomes) * BATCH_SECONDS / max(seconds, 1e-6))
            size = max(1, min(fitting, 2 * size, BATCH_CASES_MAX))
            yield from outcomes
