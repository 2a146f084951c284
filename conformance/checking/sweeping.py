"""Runs a component's exhaustive cases, a batch after each case of the walk."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

from schedref.conformance.case import Case
from schedref.conformance.checking.plan import CaseOutcome
from schedref.conformance.checking.similar_cases import SimilarCases
from schedref.conformance.component import Component
from schedref.conformance.running.workers import Pool, in_order
from schedref.conformance.target import Target
from schedref.invariants.law import Law
from schedref.invariants.text import count

# By count and not by time, so that a seed gives the same cases in the same order on any machine.
CASES_PER_WALK = 8
# Once a search that goes by time has its least number of walks, these get most of the rest.
CASES_PER_LATER_WALK = 100
# Each larger bound passes through the same first moves, whose replies are remembered.
ANSWERS_MAX = 20_000


class Sweeping:
    """The cases whose replies lead to others run here. Workers may run the rest."""

    def __init__(self, component: Component, target: Target, laws: Iterable[Law]) -> None:
        # Starts the workers, if there are to be any.
        self.open_pool: Callable[[], Pool] | None = None
        self._target = target
        self._runner = SimilarCases(component, target, laws)
        self._sweep = component.sweep(target.features) if component.sweep else None
        self._batch_size = CASES_PER_WALK
        self._batches = self._make_batches()
        self._results = (self._runner.run_all(batch) for batch in self._batches)
        # For each batch that is out: what ran here meanwhile, and the bound that it completes.
        self._out: deque[tuple[list[CaseOutcome], str]] = deque()
        # How many more cases a default run must try.
        self.owed = component.swept_min(target.features)
        self._swept = 0
        self._covered = ""

    def widen(self) -> None:
        if self._sweep and self._batch_size != CASES_PER_LATER_WALK:
            self._batch_size = CASES_PER_LATER_WALK
            if self.open_pool:
                self._results = in_order(self.open_pool(), self._batches)

    def next_outcomes(self) -> Iterator[CaseOutcome]:
        """It stops for good at a hang, since each would cost a wait."""
        if (results := next(self._results, None)) is None:
            self.owed = 0
            return
        outcomes, covered = self._out.popleft()
        outcomes += results
        self._swept += len(outcomes)
        self.owed -= len(outcomes)
        if any(outcome.has_hung for outcome in outcomes) or self._target.timeouts.is_expired:
            self.close()
        else:
            self._covered = covered
        yield from outcomes

    def close(self) -> None:
        self._results.close()
        self._batches.close()

    def facts(self) -> dict[str, Any]:
        return {"swept": self._swept, "covered": self._covered} if self._sweep else {}

    def summary(self) -> str:
        if self._sweep is None:
            return ""
        covered = self._covered or "too few to finish any bound"
        return f"; {count(self._swept, 'more case')} in order: {covered}"

    def _make_batches(self) -> Generator[list[Case], None, None]:
        if self._sweep is None:
            return
        waiting, answer, is_over = deque[Case](), None, False
        answers: dict[Case, Any] = {}
        with closing(self._sweep.cases()) as cases:
            while not is_over:
                here: list[CaseOutcome] = []
                batch: list[Case] = []
                while len(here) + len(batch) < self._batch_size and not is_over:
                    if waiting:
                        batch.append(waiting.popleft())
                        continue
                    try:
                        asked, answer = cases.send(answer), None
                    except StopIteration:
                        asked, is_over = [], True
                    if not isinstance(asked, Case):
                        waiting.extend(asked)
                    elif (answer := answers.get(asked)) is None:
                        outcome, answer = self._runner.run(asked)
                        here.append(outcome)
                        is_over = outcome.has_hung or self._target.timeouts.is_expired
                        if len(answers) < ANSWERS_MAX:
                            answers[asked] = answer
                self._out.append((here, self._sweep.covered()))
                yield batch
