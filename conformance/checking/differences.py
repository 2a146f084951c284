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
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running import related_cases
from schedref.conformance.running.run import Run, run_case
from schedref.conformance.running.shrink import effort, shrink
from schedref.conformance.running.shrink_values import traits
from schedref.conformance.target import MachineTarget, Target
from schedref.invariants.law import Law

# A law and a kind of breach.
Key = tuple[str, str]

SUSPECTS_KEPT = 50
RESHUFFLES = 1000
# In the shrinker's steps, for all the cases that are related to one suspect.
EFFORT_MAX = 3000
# For targets that do not always answer alike. If both break the law equally often, the one breaks
# it this many times before the other does once, in so many runs for each, 1 time in 59,049.
BREACHES_NEEDED = 5
RUNS_OF_THE_OTHER = 8
REPEATS_MAX = 40


def key_of(trace: Trace) -> Key:
    if trace.verdict is None:
        raise ValueError("only a trace with a verdict is a breach")
    return trace.verdict.law, trace.verdict.kind


class Side:
    """One of the two targets, and the ways in which it has been seen to break laws."""

    def __init__(self, component: Component, target: Target) -> None:
        self.component = component
        self.target = target
        self.broken: set[Key] = set()
        self.effort = 0

    def run(self, case: Case, laws: Iterable[Law]) -> Run | None:
        """None if it cannot be given the case. A run is never cut short for lack of time."""
        if not self.component.needs(case) <= self.target.features:
            return None
        timeouts = self.target.timeouts
        with timeouts.meanwhile(deadline=math.inf):
            run = run_case(self.component, self.target, case, laws)
        if run.has_hung:
            timeouts.saw_hang()
        self.broken |= run.findings.keys()
        self.effort += effort(run)
        return run

    def breaks(self, case: Case, key: tuple[str, str | None]) -> bool:
        """For a case that we made up, which an adapter may refuse. A kind of None is any."""
        try:
            run = self.run(case, [law for law in self.component.laws if law.name == key[0]])
        except CannotJudge:
            self.effort += EFFORT_MAX // 10
            return False
        found = run.findings if run else ()
        return any(law == key[0] and key[1] in (None, kind) for law, kind in found)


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
        self._acquitted: dict[Key, list[set[str]]] = defaultdict(list)
        self.examined: Counter[Key] = Counter()
        self.proven: dict[Key, Trace] = {}
        # For each law, the shortest breach that is not proven to be this target's alone.
        self.shortest: dict[str, Trace] = {}

    def consider(self, failures: Iterable[Trace]) -> None:
        """The breaches of one case. One run of the other target answers for them all."""
        failures = list(failures)
        for trace in failures:
            self._own.broken.add(key_of(trace))
            self._note(trace)
        if not (failures := [one for one in failures if key_of(one) not in self.proven]):
            return
        names = {key_of(trace)[0] for trace in failures}
        longest = max(failures, key=lambda trace: len(trace.steps))
        run = self._other.run(longest.case, [x for x in self._component.laws if x.name in names])
        for trace in failures:
            key = key_of(trace)
            theirs = run.findings.values() if run else ()
            if not any(one.law == key[0] and one.step <= len(trace.steps) for one in theirs):
                self._suspects[key].append(trace)
                self._suspects[key].sort(key=self._rank)
                del self._suspects[key][SUSPECTS_KEPT:]

    def waiting(self) -> list[Key]:
        """First those that the other target has never broken, then the least examined."""
        keys = [key for key, some in self._suspects.items() if some and key not in self.proven]
        return sorted(keys, key=lambda key: (self.is_shared(key), self.examined[key], key))

    def is_shared(self, key: Key) -> bool:
        return key in self._other.broken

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
        is_old = self._is_an_old_bug(smallest) or self._is_steered_into_a_known_one(smallest)
        if not is_old and self._is_repeatable(smallest):
            self.proven[key] = smallest
            return smallest
        self._acquitted[key].append(_traits(smallest))
        self._note(smallest)
        return None

    def _note(self, trace: Trace) -> None:
        law = key_of(trace)[0]
        if law not in self.shortest or len(trace.steps) < len(self.shortest[law].steps):
            self.shortest[law] = trace

    def _rank(self, trace: Trace) -> tuple[bool, bool, int]:
        """One that has all the traits of an acquitted suspect is probably that one again."""
        is_foreign = not self._component.needs(trace.case) <= self._other.target.features
        acquitted = self._acquitted[key_of(trace)]
        is_familiar = bool(acquitted) and any(map(_traits(trace).issuperset, acquitted))
        return is_foreign, is_familiar, len(trace.steps)

    def _tells_apart(self, trace: Trace) -> bool:
        law = key_of(trace)[0]
        try:
            run = self._other.run(trace.case, [x for x in self._component.laws if x.name == law])
        except CannotJudge:
            return False
        return run is None or all(name != law for name, _ in run.findings)

    def _is_repeatable(self, trace: Trace) -> bool:
        breaches = 0
        for _ in range(REPEATS_MAX):
            if not all(self._tells_apart(trace) for _ in range(RUNS_OF_THE_OTHER)):
                return False
            breaches += self._own.breaks(trace.case, key_of(trace))
            if breaches == BREACHES_NEEDED:
                return True
        return False

    def _is_an_old_bug(self, trace: Trace) -> bool:
        key, case = key_of(trace), trace.case
        if any(self._other.breaks(one, key) for one in self._affordable(case, retimed=True)):
            return True
        if any(self._is_the_other_way_round(one, key[0]) for one in related_cases.reordered(case)):
            return True
        # With no choice to make, a bug nearby proves nothing unless this target avoids it.
        has_choices = self._has_choices(case)
        for related in self._affordable(case, retimed=False):
            if self._other.breaks(related, key) and (
                has_choices or not self._own.breaks(related, key)
            ):
                return True
        return self.is_shared(key) and self._mends_something(case)

    def _is_steered_into_a_known_one(self, trace: Trace) -> bool:
        """A known defect's fix may cure a new bug by chance, so there must be a choice to blame."""
        return self._has_choices(trace.case) and self._is_known(trace)

    def _is_the_other_way_round(self, case: Case, law: str) -> bool:
        """Whether only the other target breaks the law. The kind may depend on the order."""
        return self._other.breaks(case, (law, None)) and not self._own.breaks(case, (law, None))

    def _affordable(self, case: Case, *, retimed: bool) -> Iterator[Case]:
        cases = chain(
            related_cases.smaller(self._component, case),
            related_cases.reshuffled(self._component, case, RESHUFFLES),
        )
        tried, limit = {case}, self._other.effort + EFFORT_MAX // (3 if retimed else 1)
        for related in related_cases.retimed(self._component, case) if retimed else cases:
            if self._other.effort > limit:
                return
            if related not in tried:
                tried.add(related)
                yield related

    def _has_choices(self, case: Case) -> bool:
        """Whether the two pick different names, or the model and its lawful variants disagree."""
        component = self._component
        own, other = self._own.run(case, ()), self._other.run(case, ())
        if own is None or other is None or not component.variants:
            return True
        for steps in zip(own.steps, other.steps, strict=False):
            ours, theirs = (related_cases.names_in(step.reply) for step in steps)
            if ours - theirs and theirs - ours:
                return True
        features = frozenset(component.features)
        machines = (component.model, *(variant.machine for variant in component.variants))
        runs = [run_case(component, MachineTarget(one, features), case, ()) for one in machines]
        return any(run.steps != runs[0].steps for run in runs)

    def _mends_something(self, case: Case) -> bool:
        """Then the case may have got past one old bug, only to meet the next."""
        laws = [law for law in self._component.laws if law is not self._component.matches_reference]
        own, other = self._own.run(case, laws), self._other.run(case, laws)
        if own is None or other is None:
            return False
        return bool({law for law, _ in other.findings} - {law for law, _ in own.findings})


def _traits(trace: Trace) -> set[str]:
    return traits((trace.config, *trace.case.commands))
