"""The one report shape that `check`, `explore`, `prove` and `audit` write."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from attrs import Factory, define, frozen

from schedref.conformance.formats import files
from schedref.conformance.formats.trace import Trace, write_trace
from schedref.invariants.law import Law, Level
from schedref.invariants.text import listing

FORMAT = 1
KNOWN_FAILING = "known_failing"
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

    @property
    def is_known_failing(self) -> bool:
        return KNOWN_FAILING in self.details

    @property
    def is_stale(self) -> bool:
        return self.is_known_failing and self.status is Status.PASSED

    @property
    def excuse(self) -> str:
        """Why a broken law does not fail the run."""
        return "known to fail" if self.is_known_failing else "a should, which counts only if strict"

    def fails_the_run(self, *, strict: bool) -> bool:
        if self.is_known_failing:
            return self.is_stale
        return self.status is Status.FAILED and (strict or self.law.level is Level.MUST)

    def trace_paths(self, out: Path) -> list[Path]:
        return [out / f"{self.law.name}.{n}.json" for n in range(1, len(self.traces) + 1)]

    def write_traces(self, out: Path) -> None:
        for path, trace in zip(self.trace_paths(out), self.traces, strict=True):
            write_trace(path, trace)


def conclude(
    law: Law, features: frozenset[str], exercised: int, traces: Sequence[Trace], doubt: str = ""
) -> Result:
    """`doubt` says why finding no breach does not amount to a pass."""
    if traces:
        return Result(law, Status.FAILED, exercised, traces)
    if missing := sorted(law.needs - features):
        return Result(law, Status.SKIPPED, reason=f"needs {listing(missing)}")
    if doubt or not exercised:
        return Result(law, Status.INCONCLUSIVE, exercised, reason=doubt or "never exercised")
    return Result(law, Status.PASSED, exercised)


@frozen
class Section:
    """One component's part of a report. `summary` says for people what `facts` says for scripts."""

    component: str
    summary: str
    results: Sequence[Result]
    facts: Mapping[str, Any] = Factory(dict)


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


def _plain(result: Result, out: Path) -> dict[str, Any]:
    return {
        "law": result.law.name,
        "level": result.law.level.value,
        "status": result.status.value,
        "exercised": result.exercised,
        "traces": [str(path) for path in result.trace_paths(out)],
        **({"reason": result.reason} if result.reason else {}),
        **result.details,
    }
