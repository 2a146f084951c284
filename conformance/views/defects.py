"""Gathers a report's traces into defects: the new ones first, then the known, worst first.

What a baseline shares is left out.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from attrs import define, frozen

from schedref.conformance import catalogue, registry
from schedref.conformance.catalogue import Defect
from schedref.conformance.formats.report import DEFECTS_FIXED, FIXED, Report, Result
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.moments import history
from schedref.conformance.running.shrink_values import traits_of
from schedref.invariants.law import Level


@frozen(eq=False)
class Sighting:
    """One trace of a report, and where it is saved."""

    result: Result
    trace: Trace
    path: Path

    @property
    def is_difference(self) -> bool:
        """To choose otherwise than the model is no defect."""
        return self.result.law.name.endswith(".matches-reference")

    @cached_property
    def broken(self) -> set[tuple[str, str]]:
        """The laws and kinds that its steps break."""
        moments = history(self.trace)
        found = {(law, breach.kind) for one in moments for law, breach in one.breaches.items()}
        if not all(one.agrees for one in moments):
            found.add((f"{self.trace.component}.matches-reference", ""))
        return found

    @cached_property
    def causes(self) -> frozenset[str]:
        return registry.component(self.trace.component).causes(self.trace.steps)

    def follows_from(self, other: "Sighting") -> bool:
        """It has all that the other needs to break a law, and it breaks that law too."""
        return traits_of(other.trace) <= traits_of(self.trace) and other.trace.key in self.broken


@define
class Entry:
    """One defect. `known` is its entry in the catalogue, and the first sighting tells it best."""

    known: Defect | None
    sightings: list[Sighting]

    @property
    def first(self) -> Sighting:
        return self.sightings[0]

    @property
    def label(self) -> str:
        if self.known:
            return f"known {self.known.kind}"
        if self.first.trace.is_unstable:
            return "unstable"
        return "difference" if self.first.is_difference else "new"

    @property
    def title(self) -> str:
        if self.known:
            return self.known.title
        found = self.first.trace.finding
        return f"expected {found.expected}, but {found.actual}"

    @property
    def laws(self) -> list[str]:
        return list(dict.fromkeys(each.result.law.name for each in self.sightings))

    def fails_the_run(self, *, strict: bool) -> bool:
        return any(each.result.counts(each.trace, strict=strict) for each in self.sightings)

    def plain(self) -> dict[str, Any]:
        facts = {"defect": None, "label": self.label, "title": self.title}
        if known := self.known:
            facts |= {"defect": known.id, "function": known.function}
            facts["mended_in"] = known.mended_in or None
        return {**facts, "laws": self.laws, "traces": [str(each.path) for each in self.sightings]}


def entries(report: Report, out: Path) -> list[Entry]:
    sightings = sorted(_sightings(report, out), key=_clearest_first)
    unknown: list[Entry] = []
    for sighting in (each for each in sightings if not each.trace.defect):
        alike = (one for one in unknown if any(_are_one(each, sighting) for each in one.sightings))
        if entry := next(alike, None):
            entry.sightings.append(sighting)
        else:
            unknown.append(Entry(None, [sighting]))
    known = [
        Entry(defect, sorted(own, key=lambda each: each.result.law.name != defect.laws[0]))
        for defect in (catalogue.defects() if any(each.trace.defect for each in sightings) else ())
        if (own := [each for each in sightings if each.trace.defect == defect.id])
    ]
    differences = [entry for entry in unknown if entry.first.is_difference]
    return [*(entry for entry in unknown if not entry.first.is_difference), *known, *differences]


def fixes(report: Report) -> Iterator[str]:
    """The known defects and the breaches of a baseline that the target does not share."""
    for section in report.sections:
        for name in section.facts.get(DEFECTS_FIXED, ()):
            yield f"{name}: {catalogue.defect(name).title}"
        for fix in section.facts.get(FIXED, ()):
            yield f"{fix['law']}: expected {fix['expected']}; on the baseline, {fix['actual']}"


def _sightings(report: Report, out: Path) -> Iterator[Sighting]:
    for result in (each for each in report.results if not each.is_shared):
        for trace, path in zip(result.traces, result.trace_paths(out), strict=True):
            yield Sighting(result, trace, path)


def _clearest_first(sighting: Sighting) -> tuple[bool, bool, bool, bool, int]:
    result, trace = sighting.result, sighting.trace
    is_should, is_excused = result.law.level is Level.SHOULD, not result.counts(trace, strict=True)
    return sighting.is_difference, is_should, is_excused, trace.is_unstable, len(trace.steps)


def _are_one(first: Sighting, other: Sighting) -> bool:
    if first.causes and other.causes:
        return first.trace.component == other.trace.component and first.causes <= other.causes
    return (
        first.trace.key == other.trace.key or other.follows_from(first) or first.follows_from(other)
    )
