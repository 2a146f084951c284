"""The one report shape that `check`, `explore`, `prove` and `audit` write."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from attrs import Factory, define, evolve, frozen

from schedref.conformance.formats import files, out_folder
from schedref.conformance.formats.trace import Trace, dumps
from schedref.invariants.law import Law, Level
from schedref.invariants.text import count, listing

FORMAT = 1
NOT_JUDGED = 3
KNOWN_FAILING = "known_failing"
# A result's defects that a known-failing list names, and those of them that the target lacks.
LISTED = "listed_defects"
GONE = "defects_gone"
# Beside a baseline: whether a result has a breach that the baseline does not share, what a section
# no longer breaks, and what it no longer offers.
NEW = "new"
FIXED = "fixed"
DEFECTS_FIXED = "defects_fixed"
LOST = "lost"
# Why a section that breaks nothing has not passed.
SHORTFALL = "not_judged"
NEVER_EXERCISED = "never exercised"
SHARED = "shared with the baseline"
STALE = "listed as known to fail, but it passed"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    INCONCLUSIVE = "inconclusive"


@frozen
class Result:
    law: Law
    status: Status
    exercised: int = 0
    traces: Sequence[Trace] = ()
    # Why a law was skipped or is inconclusive.
    reason: str = ""
    # Further fields for the JSON report.
    details: Mapping[str, Any] = Factory(dict)
    # In how many cases it was exercised, where there are cases.
    cases: int = 0

    @property
    def is_known_failing(self) -> bool:
        return KNOWN_FAILING in self.details

    @property
    def is_new(self) -> bool:
        return bool(self.details.get(NEW))

    @property
    def is_shared(self) -> bool:
        return self.status is Status.FAILED and self.details.get(NEW) is False

    @property
    def is_stale(self) -> bool:
        return GONE in self.details or (self.is_known_failing and self.status is Status.PASSED)

    @property
    def staleness(self) -> str:
        if gone := self.details.get(GONE):
            return f"{listing(gone)} is listed as known to fail, but the target does not have it"
        return STALE

    @property
    def is_unstable(self) -> bool:
        return bool(self.traces) and all(trace.is_unstable for trace in self.traces)

    @property
    def remark(self) -> str:
        if self.is_known_failing:
            return "known to fail"
        return SHARED if self.is_shared else "new since the baseline" if self.is_new else ""

    @property
    def excuse(self) -> str:
        """Why a broken law does not fail the run."""
        if self.is_shared:
            return SHARED
        return "known to fail" if self.is_known_failing else "a should, which counts only if strict"

    def fails_the_run(self, *, strict: bool) -> bool:
        return self.is_stale or (self.status is Status.FAILED and _counts(self, strict))

    def counts(self, trace: Trace, *, strict: bool) -> bool:
        """Whether this trace of the result is a reason to fail the run."""
        return _counts(self, strict) and trace.defect not in self.details.get(LISTED, ())

    def trace_paths(self, out: Path) -> list[Path]:
        return out_folder.trace_paths(out, self.law.name, len(self.traces))

    def write_traces(self, out: Path) -> None:
        """In place of those that an earlier run wrote for this law."""
        out_folder.clear(out, self.law.name)
        for path, trace in zip(self.trace_paths(out), self.traces, strict=True):
            out_folder.write(path, dumps(trace))


def conclude(
    law: Law, features: frozenset[str], exercised: int, traces: Sequence[Trace], reason: str = ""
) -> Result:
    """`reason` says why finding no breach does not amount to a pass."""
    if traces:
        return Result(law, Status.FAILED, exercised, traces)
    if missing := sorted(law.needs - features):
        return Result(law, Status.SKIPPED, reason=f"needs {listing(missing)}")
    if reason or not exercised:
        return Result(law, Status.INCONCLUSIVE, exercised, reason=reason or NEVER_EXERCISED)
    return Result(law, Status.PASSED, exercised)


@frozen
class Section:
    """One component's part of a report. `summary` says for people what `facts` says for scripts."""

    component: str
    summary: str
    results: Sequence[Result]
    facts: Mapping[str, Any] = Factory(dict)

    def cut_short(self, reason: str) -> "Section":
        """The same, as a search that was too short for any law to pass."""
        results = [
            evolve(one, status=Status.INCONCLUSIVE, reason=reason)
            if one.status is Status.PASSED
            else one
            for one in self.results
        ]
        return evolve(self, results=results, facts={SHORTFALL: reason, **self.facts})


@define
class Report:
    command: str
    sections: list[Section] = Factory(list)
    facts: dict[str, Any] = Factory(dict)

    @property
    def results(self) -> list[Result]:
        return [result for section in self.sections for result in section.results]

    def is_broken(self, *, strict: bool) -> bool:
        return any(result.fails_the_run(strict=strict) for result in self.results)

    def conclusion(self, *, strict: bool) -> tuple[int, str]:
        """The exit status, and why."""
        if whys := self._failures(strict):
            return 1, "; ".join(whys)
        for section in self.sections:
            if shortfall := section.facts.get(SHORTFALL):
                return NOT_JUDGED, f"{section.component} was not judged: {shortfall}"
        if not _has_verdict(self.results):
            return NOT_JUDGED, "no law passed and none failed the run, so nothing was judged"
        for section in self.sections:
            is_asked = any(one.status is Status.INCONCLUSIVE for one in section.results)
            if is_asked and not _has_verdict(section.results):
                return NOT_JUDGED, f"no law of {section.component} was put to the test"
        if unjudged := self.facts.get(SHORTFALL):
            return NOT_JUDGED, unjudged
        totals = Counter(each.status for each in self.results)
        excused = totals[Status.FAILED]
        why = SHARED if any(each.is_shared for each in self.results) else "known"
        excuse = f"; {excused} broken but excused, as {why} or only a should" if excused else ""
        return 0, f"{count(totals[Status.PASSED], 'law')} passed{excuse}"

    def _failures(self, strict: bool) -> list[str]:
        culprits = [each for each in self.results if each.fails_the_run(strict=strict)]
        broken = sum(each.status is Status.FAILED and _counts(each, strict) for each in culprits)
        stale = sum(each.is_known_failing and each.status is Status.PASSED for each in culprits)
        anew = " where the baseline holds" if any(each.is_new for each in culprits) else ""
        reasons = {f"broken{anew}": broken, STALE: stale}
        return [
            *(f"{count(number, 'law')} {why}" for why, number in reasons.items() if number),
            *(each.staleness for each in culprits if GONE in each.details),
            *self.losses,
        ]

    @property
    def losses(self) -> list[str]:
        """What a baseline offers and the target does not."""
        return [f"{one.component}: {one.facts[LOST]}" for one in self.sections if LOST in one.facts]

    def write_traces(self, out: Path) -> None:
        for result in self.results:
            result.write_traces(out)

    def write_json(self, path: Path, out: Path) -> None:
        files.write_json(
            path,
            {
                "format": FORMAT,
                "command": self.command,
                **self.facts,
                "components": {section.component: section.facts for section in self.sections},
                "results": [_plain(result, out) for result in self.results],
            },
        )


def is_never_offered(reason: str) -> bool:
    """Whether a component is simply not part of a target, which is not worth a word."""
    return bool(re.search(r": it offers [^:]*$| has no counterpart of ", reason))


def unavailable(not_offered: Mapping[str, str]) -> list[str]:
    """Each cause once, for the components that a target has but cannot run here."""
    causes: dict[str, list[str]] = {}
    for name, reason in not_offered.items():
        if not is_never_offered(reason):
            cause = reason.rpartition(f" cannot be judged as {name}: ")[2]
            causes.setdefault(cause, []).append(name)
    return [f"cannot judge {listing(names)}: {cause}" for cause, names in causes.items()]


def _counts(result: Result, strict: bool) -> bool:
    is_excused = result.is_known_failing or result.is_shared
    return not is_excused and (strict or result.law.level is Level.MUST)


def _has_verdict(results: Sequence[Result]) -> bool:
    """That a target responds, or is known not to, is a verdict only if nothing else was asked."""
    asked = [each for each in results if not each.law.name.endswith(".responds")] or results
    return any(each.status in (Status.PASSED, Status.FAILED) for each in asked)


def _plain(result: Result, out: Path) -> dict[str, Any]:
    return {
        "law": result.law.name,
        "level": result.law.level.value,
        "status": result.status.value,
        "exercised": result.exercised,
        **({"cases": result.cases} if result.cases else {}),
        "traces": [str(path) for path in result.trace_paths(out)],
        **({"reason": result.reason} if result.reason else {}),
        **({"unstable": True} if result.is_unstable else {}),
        **result.details,
    }
