"""Collects distinct, shrunk counterexamples from a stream of failing cases."""

import time
from collections import Counter, defaultdict

from schedref.conformance.component import Component
from schedref.conformance.errors import HANG, CannotJudge
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.shrink import shrink
from schedref.conformance.running.shrink_values import traits
from schedref.conformance.target import Target

SHRINKS_PER_KIND = 6
# Shrinking a hang takes many seconds of waiting.
SHRINKS_PER_HANG = 2
TRACES_PER_LAW = 5


def _traits(trace: Trace) -> frozenset[str]:
    return frozenset(traits((trace.config, *trace.case.commands)))


class Findings:
    """A failure that has every trait of a known counterexample is probably that defect again.

    Shrinking is kept for failures that lack one, which is how a rare defect gets past a common
    one under the same law.
    """

    def __init__(self, component: Component, target: Target) -> None:
        self._component = component
        self._target = target
        self._known: dict[tuple[str, str], dict[frozenset[str], Trace]] = defaultdict(dict)
        self._shrinks: Counter[tuple[str, str]] = Counter()
        # Whether a step once outlasted our patience, but not when it was repeated.
        self.has_unconfirmed_hang = False
        self.shrinking_seconds = 0.0

    def consider(self, trace: Trace) -> None:
        key = _key(trace)
        is_hang = key == (self._component.responds.name, HANG)
        if self._shrinks[key] >= (SHRINKS_PER_HANG if is_hang else SHRINKS_PER_KIND):
            return
        present = _traits(trace)
        if any(known <= present for known in self._known[key]):
            return
        self._shrinks[key] += 1
        so_far, started = [trace], time.monotonic()
        try:
            smallest = shrink(self._component, self._target, trace, so_far.append)
        except (KeyboardInterrupt, CannotJudge):
            # The check ends here, but what was seen is reported. A hang is not yet confirmed.
            if is_hang:
                self.has_unconfirmed_hang = True
            else:
                self.keep(so_far[-1])
            raise
        self.shrinking_seconds += time.monotonic() - started
        if smallest:
            self.keep(smallest)
        else:
            self.has_unconfirmed_hang = True

    def keep(self, trace: Trace) -> None:
        """Takes a trace as it is. It replaces those that only add to its traits."""
        present, known = _traits(trace), self._known[_key(trace)]
        if not any(other <= present for other in known):
            for other in [other for other in known if present < other]:
                del known[other]
            known[present] = trace

    def broken_laws(self) -> set[str]:
        return {law for (law, _), known in self._known.items() if known}

    def traces(self, law: str) -> list[Trace]:
        """The first of every kind, before the second of any."""
        ranked = [
            (rank, len(trace.steps), kind, trace)
            for (name, kind), known in self._known.items()
            if name == law and known
            for rank, trace in enumerate(_most_telling(known))
        ]
        ranked.sort(key=lambda entry: entry[:3])
        return [trace for *_, trace in ranked[:TRACES_PER_LAW]]


def _most_telling(known: dict[frozenset[str], Trace]) -> list[Trace]:
    """The shortest, and the one least like it, which is the likeliest to be another defect."""
    first, *others = sorted(known, key=lambda present: len(known[present].steps))
    others.sort(key=lambda other: len(other & first) / len(other | first))
    return [known[present] for present in (first, *others[:1])]


def _key(trace: Trace) -> tuple[str, str]:
    if trace.verdict is None:
        raise ValueError("only a trace with a verdict is a finding")
    return trace.verdict.law, trace.verdict.kind
