"""Collects distinct, shrunk counterexamples from a stream of failing cases."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from schedref.conformance.component import Component
from schedref.conformance.errors import HANG, CannotJudge
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.shrink import checked_for_stability, shrink
from schedref.conformance.running.shrink_values import traits_of
from schedref.conformance.target import Target

SHRINKS_PER_KIND = 6
# Shrinking a hang takes many seconds of waiting.
SHRINKS_PER_HANG = 2
# Until one is kept: a long case may shrink into another known defect than it looked like.
SHRINKS_PER_KNOWN_DEFECT = 4
# Known defects come on top of these, with one trace each.
TRACES_PER_LAW = 5
# Of the time that is left for shrinking, so that some remains for whatever is found later.
FIRST_SHRINK_SHARE = 1 / 4
FURTHER_SHRINK_SHARE = 1 / 10

# A law, a kind of breach, and the known defect behind it or "".
Group = tuple[str, str, str]


class Findings:
    """A failure that has every trait of a known counterexample is probably that defect again.

    Shrinking is kept for failures that lack one, which is how a rare defect gets past a common
    one under the same law. `label` names a trace's known defect, if it has one. Such traces are
    kept apart, so that they never hide a new one.
    """

    def __init__(
        self,
        component: Component,
        target: Target,
        shrinking_seconds_max: float = math.inf,
        label: Callable[[Trace], Trace] = lambda trace: trace,
    ) -> None:
        self._seconds_max = shrinking_seconds_max
        self._component = component
        self._target = target
        self._known: dict[Group, dict[frozenset[str], Trace]] = defaultdict(dict)
        self._shrinks: Counter[Group] = Counter()
        self._label = label
        # Whether a step once timed out, but not when it was repeated.
        self.has_unconfirmed_hang = False
        self.shrinking_seconds = 0.0
        # How many traces have been taken, even if others have since replaced them.
        self.kept = 0
        # The known defects that have a short trace already, and so are not shrunk.
        self._told_briefly: set[str] = set()

    def limit_shrinking(self, seconds: float) -> None:
        self._seconds_max = min(self._seconds_max, self.shrinking_seconds + seconds)

    def consider(self, trace: Trace, *, is_short: bool = False) -> None:
        trace = self._label(trace)
        if is_short and trace.defect:
            self._told_briefly.add(trace.defect)
        if trace.defect in self._told_briefly:
            if is_short or not self._known[_key(trace)]:
                self._store(trace)
            return
        key = _key(trace)
        is_hang = key[:2] == (self._component.responds.name, HANG)
        shrinks_max = SHRINKS_PER_HANG if is_hang else SHRINKS_PER_KIND
        if trace.defect:
            is_settled = is_hang or bool(self._known[key])
            shrinks_max = 1 if is_settled else SHRINKS_PER_KNOWN_DEFECT
        if self._shrinks[key] >= shrinks_max:
            return
        present = traits_of(trace)
        if any(known <= present for known in self._known[key]):
            return
        share = FURTHER_SHRINK_SHARE if self._shrinks[key] else FIRST_SHRINK_SHARE
        self._shrinks[key] += 1
        started, timeouts = time.monotonic(), self._target.timeouts
        allowed_seconds = share * (self._seconds_max - self.shrinking_seconds)

        def accept(smaller: Trace) -> bool:
            """Shrinking must not trade a new defect for a known one."""
            return bool(trace.defect) or not self._label(smaller).defect

        try:
            with timeouts.meanwhile(deadline=min(timeouts.deadline, started + allowed_seconds)):
                smallest = shrink(self._component, self._target, trace, accept=accept)
        except (KeyboardInterrupt, CannotJudge):
            # The check ends here, but what was seen is reported. A hang is not yet confirmed.
            if is_hang:
                self.has_unconfirmed_hang = True
            else:
                self._store(trace)
            raise
        self.shrinking_seconds += time.monotonic() - started
        if is_hang:
            timeouts.retried(has_hung=smallest is not None)
        if smallest:
            self.keep(smallest)
        else:
            self.has_unconfirmed_hang = True

    def keep(self, trace: Trace) -> None:
        """Takes a trace as it is. It replaces those that only add to its traits."""
        self._store(self._label(trace))

    def _store(self, trace: Trace) -> None:
        present, known = traits_of(trace), self._known[_key(trace)]
        if not any(other <= present for other in known):
            for other in [other for other in known if present < other]:
                del known[other]
            known[present] = trace
            self.kept += 1

    def confirmed(self, traces: Sequence[Trace]) -> list[Trace]:
        """Those that were shrunk are marked as unstable unless they fail on a fresh target."""
        shrunk = {key[:2] for key in self._shrinks}
        due = [one for one in traces if one.key in shrunk and not one.is_unstable]
        if due:
            self._target.renew()
        checked = {one: checked_for_stability(self._component, self._target, one) for one in due}
        return [checked.get(one, one) for one in traces]

    @property
    def broken(self) -> int:
        return len({law for (law, *_), known in self._known.items() if known})

    @property
    def newly_broken(self) -> set[str]:
        return {law for (law, _, defect), known in self._known.items() if known and not defect}

    def traces(self, law: str) -> list[Trace]:
        """The first of every kind, before the second of any. New defects come before known."""
        ranked = [
            (trace.is_unstable, rank, len(trace.steps), kind, defect, trace)
            for (name, kind, defect), known in self._known.items()
            if name == law and known
            for rank, trace in enumerate(known[present] for present in _most_telling(known))
        ]
        ranked.sort(key=lambda entry: entry[:-1])
        new = [trace for *_, trace in ranked if not trace.defect]
        firsts: dict[str, Trace] = {}
        for *_, defect, trace in ranked:
            if defect:
                firsts.setdefault(defect, trace)
        return [*new[:TRACES_PER_LAW], *firsts.values()]


def _most_telling(known: dict[frozenset[str], Trace]) -> list[frozenset[str]]:
    """The shortest, and the one least like it, which is the likeliest to be another defect."""
    first, *others = sorted(known, key=lambda present: len(known[present].steps))
    others.sort(key=lambda other: len(other & first) / len(other | first))
    return [first, *others[:1]]


def _key(trace: Trace) -> Group:
    return *trace.key, trace.defect
