"""Finds the breaches of one target that another does not share.

A case that breaks only one of them is no proof: a lawful choice may have steered it into a bug
that both have. So the case is shrunk while it tells them apart, and then the other target gets
every chance to break the same law with the same ingredients.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from schedref.conformance.case import Case
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats.trace import Key, Trace
from schedref.conformance.running import related_cases
from schedref.conformance.running.run import Run, run_case
from schedref.conformance.running.shrink import effort, shrink
from schedref.conformance.running.shrink_values import traits_of
from schedref.conformance.target import Target
from schedref.invariants.law import Law, Level

SUSPECTS_KEPT = 50
RESHUFFLES = 1000
# In the shrinker's steps, for all the cases that are related to one suspect.
EFFORT_MAX = 3000
RESTART_EFFORT = 300
# For targets that do not always answer alike. If both break the law equally often, the one breaks
# it this many times before the other does once, in so many runs for each, 1 time in 59,049.
BREACHES_NEEDED = 5
RUNS_OF_THE_OTHER = 8
REPEATS_MAX = 40


def is_alike(key: Key, other: Key) -> bool:
    """The kind of a breach may depend on a choice, but a different crash is a different bug."""
    return key == other if key[0].endswith(".responds") else key[0] == other[0]


class Side:
    """One of the two targets, and the ways in which it has been seen to break laws."""

    def __init__(self, component: Component, target: Target, *, is_old: bool = False) -> None:
        self._is_old = is_old
        self.component = component
        self.target = target
        # The shortest breach of each kind.
        self.broken: dict[Key, Trace] = {}
        self.effort = self.restarts = 0

    def note(self, failures: Iterable[Trace]) -> None:
        for trace in failures:
            self.restarts += trace.key[0] == self.component.responds.name
            if len(trace.steps) <= len(self.broken.get(trace.key, trace).steps):
                self.broken[trace.key] = trace

    def has_broken(self, key: Key) -> bool:
        return any(is_alike(key, own) for own in self.broken)

    def run(self, case: Case, laws: Iterable[Law]) -> Run | None:
        """None if it cannot be given the case. A run is never cut short for lack of time."""
        if not self.component.needs(case) <= self.target.features:
            return None
        timeouts = self.target.timeouts
        with timeouts.meanwhile(deadline=math.inf):
            run = run_case(self.component, self.target, case, laws)
        if run.has_hung:
            timeouts.saw_hang()
        # What the new version does in a case that we made up is never held against it.
        if self._is_old:
            self.note(map(run.trace, run.findings.values()))
        self.effort += effort(run) if run.alive else RESTART_EFFORT
        return run

    def breaks(self, case: Case, key: Key, *, in_any_way: bool = False) -> bool:
        """For a case that we made up, which an adapter may refuse."""
        try:
            run = self.run(case, [law for law in self.component.laws if law.name == key[0]])
        except CannotJudge:
            self.effort += RESTART_EFFORT
            return False
        found = [one.key for one in run.findings.values()] if run else []
        return key in found or (in_any_way and any(is_alike(key, one) for one in found))


class Differences:
    """Collects suspects cheaply, and examines one when told to."""

    def __init__(
        self, own: Side, other: Side, is_known: Callable[[Trace], bool] = lambda trace: False
    ) -> None:
        """`is_known` says whether a breach comes of a known defect that both have."""
        self._is_known = is_known
        self._own = own
        self._other = other
        self._component = own.component
        self._suspects: dict[Key, list[Trace]] = defaultdict(list)
        self._acquitted: dict[Key, list[frozenset[str]]] = defaultdict(list)
        self.examined: Counter[Key] = Counter()
        self.proven: dict[Key, Trace] = {}

    def consider(self, failures: Iterable[Trace]) -> None:
        """The breaches of one case. One run of the other target answers for them all."""
        failures = list(failures)
        self._own.note(failures)
        if not (failures := [one for one in failures if one.key not in self.proven]):
            return
        names = {trace.key[0] for trace in failures}
        longest = max(failures, key=lambda trace: len(trace.steps))
        run = self._other.run(longest.case, [x for x in self._component.laws if x.name in names])
        for trace in failures:
            key = trace.key
            theirs = run.findings.values() if run else ()
            if not any(is_alike(key, one.key) and one.step <= len(trace.steps) for one in theirs):
                self._suspects[key].append(trace)
                self._suspects[key].sort(key=self._rank)
                del self._suspects[key][SUSPECTS_KEPT:]

    def waiting(self) -> list[Key]:
        """First those that the other target has never broken, then the least examined."""
        keys = [key for key, some in self._suspects.items() if some and key not in self.proven]
        return sorted(keys, key=lambda key: (key in self._other.broken, self.examined[key], key))

    def undecided(self) -> list[Key]:
        """The breaches that are neither proven new, nor examined and seen on the other target."""
        unseen = (key for key in self._own.broken if not self._other.has_broken(key))
        unexamined = (key for key in self.waiting() if not self.examined[key])
        return [key for key in (*unseen, *unexamined) if key not in self.proven]

    def examine(self, key: Key, seconds_max: float) -> Trace | None:
        """The next suspect, shrunk, if it shows a breach that the other target does not have."""
        suspect = min(self._suspects[key], key=self._rank)
        self._suspects[key].remove(suspect)
        self.examined[key] += 1
        target = self._own.target
        with target.timeouts.meanwhile(deadline=time.monotonic() + seconds_max):
            smallest = shrink(self._component, target, suspect, accept=self._tells_apart)
        if smallest is None:
            return None
        is_old = self._is_an_old_bug(smallest)
        if not is_old and self._is_repeatable(smallest):
            self.proven[key] = smallest
            return smallest
        self._acquitted[key].append(traits_of(smallest))
        if is_old:
            self._other.broken.setdefault(key, smallest)
        return None

    def _rank(self, trace: Trace) -> tuple[bool, bool, int]:
        """One that has all the traits of an acquitted suspect is probably that one again."""
        is_foreign = not self._component.needs(trace.case) <= self._other.target.features
        acquitted = self._acquitted[trace.key]
        is_familiar = bool(acquitted) and any(map(traits_of(trace).issuperset, acquitted))
        return is_foreign, is_familiar, len(trace.steps)

    def _tells_apart(self, trace: Trace) -> bool:
        return not self._other.breaks(trace.case, trace.key, in_any_way=True)

    def _is_repeatable(self, trace: Trace) -> bool:
        breaches = 0
        for _ in range(REPEATS_MAX):
            if not all(self._tells_apart(trace) for _ in range(RUNS_OF_THE_OTHER)):
                return False
            breaches += self._own.breaks(trace.case, trace.key)
            if breaches == BREACHES_NEEDED:
                return True
        return False

    def _is_an_old_bug(self, trace: Trace) -> bool:
        """An old bug nearby is an excuse only where a lawful choice could have led into it."""
        own, other, key, case = self._own, self._other, trace.key, trace.case
        for turned in related_cases.reordered(case):
            is_theirs = other.breaks(turned, key, in_any_way=True)
            if is_theirs and not own.breaks(turned, key, in_any_way=True):
                return True
        retimed = list(related_cases.retimed(self._component, case))
        smaller = list(related_cases.smaller(self._component, case))
        neighbours = self._affordable([case, *smaller, *retimed], EFFORT_MAX * 2 // 3)
        has_choice = any(self._choose_differently(one, key) for one in neighbours)
        reshuffled = related_cases.reshuffled(self._component, case, RESHUFFLES)
        for related in chain(
            self._affordable(retimed, EFFORT_MAX // 3),
            self._affordable(chain(smaller, reshuffled), EFFORT_MAX),
        ):
            # If each breaks a case that the other keeps, a choice that no reply shows is at work.
            if other.breaks(related, key) and (has_choice or not own.breaks(related, key)):
                return True
        # The fix of a known defect may cure a new bug by chance, so that needs a choice too.
        is_steered = has_choice and self._is_known(trace)
        return is_steered or (key in other.broken and self._fixes_something(case, key))

    def _affordable(self, cases: Iterable[Case], effort_max: int) -> Iterator[Case]:
        tried, limit = set(), self._own.effort + self._other.effort + effort_max
        for case in cases:
            if self._own.effort + self._other.effort > limit:
                return
            if case not in tried:
                tried.add(case)
                yield case

    def _both_run(self, case: Case, key: Key) -> tuple[Run, Run] | None:
        laws = [
            law for law in self._component.laws if law.level is Level.MUST or law.name == key[0]
        ]
        try:
            own, other = self._own.run(case, laws), self._other.run(case, laws)
        except CannotJudge:
            self._other.effort += RESTART_EFFORT
            return None
        return (own, other) if own and other else None

    def _choose_differently(self, case: Case, key: Key) -> bool:
        """Whether their replies part at a step where this target has broken nothing of its own."""
        if (runs := self._both_run(case, key)) is None:
            return False
        own, other = runs
        alone = (one.step for way, one in own.findings.items() if way not in other.findings)
        lawful = own.steps[: min(alone, default=len(own.steps) + 1) - 1]
        agrees = self._component.model().agrees
        return any(
            ours.reply and theirs.reply and not agrees(ours.reply, theirs.reply)
            for ours, theirs in zip(lawful, other.steps, strict=False)
        )

    def _fixes_something(self, case: Case, key: Key) -> bool:
        """Then the case may have got past one old bug, only to meet the next."""
        if (runs := self._both_run(case, key)) is None:
            return False
        own, other = ({law for law, _ in run.findings} for run in runs)
        return bool(other - own - {self._component.responds.name})
