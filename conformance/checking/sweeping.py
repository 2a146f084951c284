"""Runs a component's exhaustive cases, a few after each case of the walk."""

from collections.abc import Iterable, Iterator
from typing import Any

from schedref.conformance.checking.plan import CaseOutcome, outcome_of
from schedref.conformance.component import Component
from schedref.conformance.running.run import run_case
from schedref.conformance.target import Target
from schedref.invariants.law import Law
from schedref.invariants.text import count

# By count and not by time, so that a seed gives the same cases in the same order on any machine.
CASES_PER_WALK = 8


class Sweeping:
    def __init__(self, component: Component, target: Target, laws: Iterable[Law]) -> None:
        self._component = component
        self._target = target
        self._laws = list(laws)
        self._sweep = component.sweep(target.features) if component.sweep else None
        self._cases = self._sweep.cases() if self._sweep else None
        self._answer: Any = None
        self._swept = 0
        self._covered = ""
        self._is_over = False

    def next_outcomes(self) -> Iterator[CaseOutcome]:
        """It stops for good at a hang, since each would cost a wait."""
        for _ in range(CASES_PER_WALK):
            if self._sweep is None or self._cases is None or self._is_over:
                return
            try:
                case = self._cases.send(self._answer)
            except StopIteration:
                return
            finally:
                self._covered = self._sweep.covered()
            run = run_case(self._component, self._target, case, self._laws)
            self._swept += 1
            self._is_over = run.has_hung or self._target.timeouts.is_expired
            self._answer = (run.ledger, run.steps[-1].reply) if run.alive and run.steps else None
            yield outcome_of(run)

    def facts(self) -> dict[str, Any]:
        return {"swept": self._swept, "covered": self._covered} if self._sweep else {}

    def summary(self) -> str:
        if self._sweep is None:
            return ""
        covered = self._covered or "too few to finish any bound"
        return f"; {count(self._swept, 'more case')} in order: {covered}"
