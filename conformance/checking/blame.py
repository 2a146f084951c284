"""Points at the lines of a Python target that failing runs execute and passing runs do not."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from schedref.conformance.case import Case
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running import related_cases
from schedref.conformance.running.run import Run
from schedref.conformance.running.shrink import effort
from schedref.conformance.running.tracebacks import short_path
from schedref.conformance.target import Target

SHOWN = 3
RESHUFFLES = 100
# In the shrinker's steps. A recorded step is several times slower than another.
EFFORT_MAX = 600

# A file, a line and its function.
Line = tuple[str, int, str]
# Whether a run failed, and the lines that it ran.
Coverage = tuple[bool, list[Line]]


def blame(component: Component, target: Target, trace: Trace) -> tuple[str, ...]:
    """The most suspect line of each of the most suspect functions. Empty if it cannot tell."""
    if trace.key[0] == component.responds.name:
        return ()
    ranked = rank(list(coverages(component, target, trace)))
    return tuple(f"{short_path(path)}:{line} in {name}" for path, line, name in ranked[:SHOWN])


def coverages(component: Component, target: Target, trace: Trace) -> Iterator[Coverage]:
    """First the trace's own, then those of the cases that are nearest to it."""
    key = trace.key
    laws = [law for law in component.laws if law.name == key[0]]
    cases = chain(
        [trace.case],
        related_cases.smaller(component, trace.case),
        related_cases.reshuffled(component, trace.case, RESHUFFLES),
    )
    spent, tried = 0, set[Case]()
    with target.recording() as read_lines:
        for case in cases if read_lines else ():
            if spent > EFFORT_MAX or target.timeouts.is_expired:
                return
            if case in tried or not component.needs(case) <= target.features:
                continue
            tried.add(case)
            try:
                run = Run(component, target, case.config, laws)
                for command in case.commands:
                    if key not in run.findings:
                        run.apply(command)
            except CannotJudge:
                return
            # A target that has crashed has taken its lines with it.
            if not (run.alive and read_lines):
                return
            spent += effort(run)
            yield key in run.findings, list(map(tuple, read_lines()))


def rank(runs: list[Coverage]) -> list[Line]:
    failures = sum(has_failed for has_failed, _ in runs)
    if not runs or not runs[0][0] or failures == len(runs):
        return []
    failing = Counter(line for has_failed, lines in runs if has_failed for line in lines)
    either = Counter(line for _, lines in runs for line in lines)

    def suspicion(line: Line) -> float:
        """Ochiai's measure."""
        return failing[line] / math.sqrt(failures * either[line])

    by_function: dict[tuple[str, str], Line] = {}
    for line in sorted(runs[0][1], key=suspicion, reverse=True):
        by_function.setdefault((line[0], line[2].partition(".<")[0]), line)
    return list(by_function.values())
