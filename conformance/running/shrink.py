"""Cuts a counterexample down by replaying smaller cases, so it works through any target."""

import math
from collections.abc import Callable, Iterable, Iterator

from attrs import evolve

from schedref.conformance.case import Case
from schedref.conformance.component import Component
from schedref.conformance.errors import HANG, CannotJudge
from schedref.conformance.formats.trace import UNSTABLE, Trace
from schedref.conformance.running.run import Run
from schedref.conformance.running.shrink_values import simpler
from schedref.conformance.target import Hangs, MachineTarget, Target

# Effort is counted in steps, not seconds, so that a seed gives the same trace on any machine.
STEPS_MAX = 20_000
# One step may hold an hour of events, so a long reply counts as many.
REPLY_CHARACTERS_PER_STEP = 1_000
STEPS_AFTER_SURROGATE_MAX = 500
# Hangs and refusals, each of which costs a wait or a new process.
STALLS_MAX = 12
REPEATS = 3


def shrink(
    component: Component,
    target: Target,
    trace: Trace,
    *,
    features: frozenset[str] | None = None,
    accept: Callable[[Trace], bool] = lambda trace: True,
) -> Trace | None:
    """A smaller trace with the same law and kind, or None for a hang that was only slowness.

    It needs no more than `features`, which are the target's unless given. A smaller trace is
    taken only if `accept` agrees.
    """
    shrinker = _Shrinker(component, target, trace, features, accept)
    timeouts = target.timeouts
    with timeouts.meanwhile(Hangs.SUSPECTED if shrinker.is_hang else None):
        shrinker.borrow_from_surrogate()
        shrinker.minimise()
    if not shrinker.is_hang:
        return checked_for_stability(component, target, shrinker.best)
    with timeouts.meanwhile(Hangs.NONE, deadline=math.inf):
        return shrinker.replay(shrinker.best.case)


def checked_for_stability(component: Component, target: Target, trace: Trace) -> Trace:
    """The trace, marked as unstable unless its steps break its law each time that they run."""
    shrinker = _Shrinker(component, target, trace)
    with target.timeouts.meanwhile():
        for _ in range(0 if shrinker.is_hang else REPEATS):
            if not shrinker.replay(trace.case) and not target.timeouts.is_expired:
                return evolve(trace, note=UNSTABLE)
    return trace


def effort(run: Run) -> int:
    """A command that makes many calls says in its `effort` how many steps that is worth."""
    return 1 + sum(
        max(getattr(one.command, "effort", 1), len(repr(one.reply)) // REPLY_CHARACTERS_PER_STEP)
        for one in run.steps
    )


class _Shrinker:
    def __init__(
        self,
        component: Component,
        target: Target,
        trace: Trace,
        features: frozenset[str] | None = None,
        accept: Callable[[Trace], bool] = lambda trace: True,
    ) -> None:
        self.best = trace
        self.is_hang = trace.key == (component.responds.name, HANG)
        self._accept = accept
        self._component = component
        self._target = target
        self._features = target.features if features is None else features
        self._goal = (trace.finding.law, trace.finding.kind)
        self._laws = [law for law in component.laws if law.name == trace.finding.law]
        self._tried = {trace.case}
        self._steps_left = STEPS_MAX
        self._stalls_left = STALLS_MAX

    def borrow_from_surrogate(self) -> None:
        """Shrinks on the surrogate, if it fails alike. The result counts once the target agrees."""
        surrogate = self._target.surrogate
        if surrogate is None:
            return
        likeness = MachineTarget(surrogate, self._target.features)
        likeness.timeouts = self._target.timeouts
        quick = _Shrinker(self._component, likeness, self.best, self._features)
        if quick.replay(self.best.case):
            quick.minimise()
            if quick.best is self.best or self._adopt_first([quick.best.case]):
                self._steps_left = STEPS_AFTER_SURROGATE_MAX

    def minimise(self) -> None:
        before = None
        while before != self.best and self._has_effort_left():
            before = self.best
            self._delete_chunks()
            self._simplify_values()
            if before == self.best:
                self._adopt_first(self._without_pairs())

    def replay(self, case: Case) -> Trace | None:
        run = Run(self._component, self._target, case.config, self._laws)
        for command in case.commands:
            run.apply(command)
            if self._goal in run.findings:
                break
        self._steps_left -= effort(run)
        if run.has_hung:
            self._stalls_left -= 1
            self._target.timeouts.saw_hang()
        finding = run.findings.get(self._goal)
        return run.trace(finding) if finding and finding.key == self.best.key else None

    def _has_effort_left(self) -> bool:
        return (
            self._steps_left > 0 and self._stalls_left > 0 and not self._target.timeouts.is_expired
        )

    def _adopt_first(self, candidates: Iterable[Case]) -> bool:
        for case in candidates:
            if not self._has_effort_left():
                break
            if case in self._tried or not self._component.needs(case) <= self._features:
                continue
            self._tried.add(case)
            try:
                smaller = self.replay(case)
            except CannotJudge:
                # An adapter may refuse a case that no generator makes. The finding still stands.
                self._stalls_left -= 1
                continue
            if smaller and self._accept(smaller):
                self.best = smaller
                return True
        return False

    def _without(self, positions: Iterable[int]) -> Case:
        case, dropped = self.best.case, set(positions)
        kept = (command for at, command in enumerate(case.commands) if at not in dropped)
        return Case(case.config, tuple(kept))

    def _delete_chunks(self) -> None:
        size = len(self.best.steps) // 2
        while size:
            start = 0
            while start < len(self.best.steps):
                if not self._adopt_first([self._without(range(start, start + size))]):
                    start += size
            size //= 2

    def _without_pairs(self) -> Iterator[Case]:
        """A command and the one that undoes it can only go together."""
        for second in range(len(self.best.steps) - 1):
            yield from (self._without((first, second)) for first in range(second))

    def _simplify_values(self) -> None:
        while self._adopt_first(self._component.simpler(self.best.case)):
            pass
        position = 0
        while position < len(self.best.steps):
            if not self._adopt_first(self._with_simpler_command(position)):
                position += 1
        while self._adopt_first(self._with_simpler_config()):
            pass

    def _with_simpler_command(self, position: int) -> Iterator[Case]:
        case = self.best.case
        before, after = case.commands[:position], case.commands[position + 1 :]
        for command in simpler(case.commands[position], self._component.messages.command):
            yield Case(case.config, (*before, command, *after))

    def _with_simpler_config(self) -> Iterator[Case]:
        case = self.best.case
        for config in simpler(case.config, self._component.messages.config):
            yield evolve(case, config=config)
