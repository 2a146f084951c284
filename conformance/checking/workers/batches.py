"""Hands out batches of cases, and puts their outcomes back in order."""

import heapq
import os
import sys
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from attrs import Factory, frozen

from schedref.conformance import registry
from schedref.conformance.checking.plan import CaseOutcome, Plan, walks
from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.target import Target

BATCH_CASES = 64
# A worker hands back what it has after this long, so that a budget is kept with slow targets too.
BATCH_SECONDS = 0.25
# How many batches, for each worker, may wait behind an unfinished one.
BATCHES_AHEAD = 8
ATTEMPTS_MAX = 4


@frozen
class Job:
    """All that a worker needs to know to run any case of one check."""

    component: str
    spec: TargetSpec
    plan: Plan
    folder: str = Factory(os.getcwd)
    search_path: tuple[str, ...] = Factory(lambda: tuple(sys.path))


@frozen
class Lost:
    """The worker went away without an answer."""

    cause: str


# Outcomes for the start of the batch, at least one. An error ends the list.
Answer = list[CaseOutcome | CannotJudge | InputError]


class Worker:
    """Keeps its target open from one batch to the next."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._target: Target | None = None
        # On another machine the folder may not exist, which matters only to a relative path.
        with suppress(OSError):
            os.chdir(job.folder)
        sys.path.extend(entry for entry in job.search_path if entry not in sys.path)

    def run(self, indices: range) -> Answer:
        answer: Answer = []
        try:
            component = registry.component(self.job.component)
            self._target = self._target or open_target(component, self.job.spec)
            deadline = time.monotonic() + BATCH_SECONDS
            for outcome in walks(component, self._target, self.job.plan, indices):
                answer.append(outcome)
                if time.monotonic() > deadline:
                    break
        except (CannotJudge, InputError) as error:
            answer.append(error)
        return answer

    def close(self) -> None:
        if self._target:
            self._target.close()


class Pool(ABC):
    """Up to `size` batches of one job in flight."""

    size: int

    @abstractmethod
    def submit(self, indices: range) -> None: ...

    @abstractmethod
    def collect(self) -> tuple[range, Answer | Lost]:
        """Waits for any batch to end."""

    @abstractmethod
    def close(self) -> None:
        """Abandons the batches in flight."""


class InOrder:
    """The outcomes of some cases, just as one process would yield them."""

    def __init__(self, pool: Pool, indices: range) -> None:
        self._pool = pool
        self._indices = indices
        self._batch_cases = max(1, min(BATCH_CASES, len(indices) // pool.size))
        self._unassigned = indices
        # The bounds of batches that were lost or left unfinished, earliest first.
        self._again: list[tuple[int, int]] = []
        self._in_flight = 0
        self._answers: dict[int, Answer] = {}
        self._losses: Counter[int] = Counter()

    def warm_up(self) -> None:
        """Waits for a first answer, so that starting workers is not counted as search."""
        while self._indices and not self._answers:
            self._collect()

    def outcomes(self) -> Iterator[CaseOutcome]:
        for outcome in chain.from_iterable(self._answers_in_order()):
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome

    def _answers_in_order(self) -> Iterator[Answer]:
        due = self._indices.start
        while due < self._indices.stop:
            while due not in self._answers:
                self._collect()
            answer = self._answers.pop(due)
            due += len(answer)
            yield answer

    def _collect(self) -> None:
        self._keep_busy()
        indices, answer = self._pool.collect()
        self._in_flight -= 1
        if isinstance(answer, Lost):
            self._losses[indices.start] += 1
            if self._losses[indices.start] >= ATTEMPTS_MAX:
                raise CannotJudge(
                    f"{ATTEMPTS_MAX} workers in a row were lost on the cases from number "
                    f"{indices.start}; the last: {answer.cause}"
                )
            rest = indices
        else:
            self._answers[indices.start] = answer
            # Batches follow the target's pace, so that few are left unfinished.
            is_whole = len(answer) == len(indices)
            fitting = self._batch_cases + 1 if is_whole else len(answer) * 3 // 4
            self._batch_cases = max(1, min(BATCH_CASES, fitting))
            rest = indices[len(answer) :]
        if rest:
            heapq.heappush(self._again, (rest.start, rest.stop))
        self._keep_busy()

    def _keep_busy(self) -> None:
        while self._in_flight < self._pool.size and (indices := self._next_batch()):
            self._pool.submit(indices)
            self._in_flight += 1

    def _next_batch(self) -> range:
        if self._again:
            rest = range(*heapq.heappop(self._again))
            if later := rest[self._batch_cases :]:
                heapq.heappush(self._again, (later.start, later.stop))
            return rest[: self._batch_cases]
        if len(self._answers) >= BATCHES_AHEAD * self._pool.size:
            return range(0)
        batch = self._unassigned[: self._batch_cases]
        self._unassigned = self._unassigned[self._batch_cases :]
        return batch
