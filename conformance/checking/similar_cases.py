"""Runs many cases that have most of their steps in common, and judges each distinct step once.

The target still runs every case from its start. Only the laws' verdicts are remembered, and those
depend on nothing but the history.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import Any

from attrs import Factory, define

from schedref.conformance.case import Case
from schedref.conformance.checking.plan import CaseOutcome, outcome_of
from schedref.conformance.component import Component
from schedref.conformance.errors import TargetFailed
from schedref.conformance.running.referee import Referee
from schedref.conformance.running.run import Run, run_case
from schedref.conformance.target import Target
from schedref.invariants.law import Law

# Past this it forgets them all, so that a long campaign needs no more memory than a short one.
HISTORIES_MAX = 50_000


@define
class _History:
    referee: Referee
    # For a command and its reply: what follows, the laws put to the test, and whether one broke.
    steps: dict[tuple[Any, Any], tuple["_History", list[str], bool]] = Factory(dict)


class SimilarCases:
    def __init__(self, component: Component, target: Target, laws: Iterable[Law]) -> None:
        self._component = component
        self._target = target
        self._laws = list(laws)
        self._histories: dict[Hashable, _History] = {}

    def run_all(self, cases: Iterable[Case]) -> list[CaseOutcome]:
        """Up to the first that hangs."""
        outcomes: list[CaseOutcome] = []
        for case in cases:
            if self._target.timeouts.is_expired or (outcomes and outcomes[-1].has_hung):
                break
            outcomes.append(self.run(case)[0])
        return outcomes

    def run(self, case: Case) -> tuple[CaseOutcome, tuple[Any, Any] | None]:
        """Its outcome and, unless the target failed, its ledger and last reply."""
        try:
            replies = self._target.replies(case.config, case.commands)
        except TargetFailed as failure:
            # Step by step, it shows where. If it does not fail again, it has still failed.
            if (run := run_case(self._component, self._target, case, self._laws)).alive:
                run = self._judge(case, [step.reply for step in run.steps[:-1]], failure)
            return outcome_of(run), None
        history, exercised, is_broken = self._start(case.config), [], False
        for step in zip(case.commands, replies, strict=True):
            history, laws, breaks = history.steps.get(step) or self._judge_step(history, step)
            exercised.append(laws)
            is_broken |= breaks
        if is_broken:
            outcome = outcome_of(self._judge(case, replies))
        else:
            outcome = CaseOutcome(len(replies), Counter(chain(*exercised)), (), has_hung=False)
        return outcome, (history.referee.ledger, replies[-1])

    def _start(self, config: Any) -> _History:
        if len(self._histories) > HISTORIES_MAX:
            self._histories.clear()
        if config not in self._histories:
            referee = Referee(self._component, config, self._target.features, self._laws)
            self._histories[config] = _History(referee)
        return self._histories[config]

    def _judge_step(self, before: _History, step: Any) -> tuple[_History, list[str], bool]:
        referee = before.referee.copy()
        is_broken = bool(referee.judge(*step))
        after = self._histories.setdefault(referee.state, _History(referee))
        before.steps[step] = after, [*referee.exercised, self._component.responds.name], is_broken
        return before.steps[step]

    def _judge(self, case: Case, replies: Sequence[Any], end: TargetFailed | None = None) -> Run:
        return run_case(self._component, _Recorded(self._target, replies, end), case, self._laws)


class _Recorded(Target):
    """Gives the replies that a target has given, and then its failure."""

    def __init__(self, target: Target, replies: Sequence[Any], end: TargetFailed | None) -> None:
        self.staged, self.name, self.features = target, target.name, target.features
        self._replies, self._end = list(replies), end

    def reset(self, config: Any) -> None:
        pass

    def step(self, command: Any) -> Any:
        if self._end and not self._replies:
            raise self._end
        return self._replies.pop(0)
