"""One answer of an audit: what is waiting, since when, why, and what to do."""

from typing import Any

from attrs import evolve, frozen

from schedref.audit._known import Cause
from schedref.audit.entries import Entry
from schedref.conformance import catalogue
from schedref.conformance.catalogue import Defect
from schedref.conformance.views import ray_releases
from schedref.conformance.views.ray_releases import Release


@frozen
class Answer:
    what: str
    since: Entry | None = None
    why: str = ""
    remedy: str = ""
    # The broken law, if any.
    law: str = ""
    frame: str = ""
    # It still goes on at the end of the log.
    is_open: bool = False
    defect: Defect | None = None
    # The release in use, if it is one that the catalogue says is free of the defect.
    free_release: Release | None = None
    # Where the log cannot tell them apart.
    causes: tuple[Cause, ...] = ()

    def blaming(self, found: list[Cause], release: Release | None) -> "Answer":
        """A defect is named only if it is the one cause that the release leaves possible."""
        possible = [
            one
            for one in found
            if not (one.defect and release) or release.has(catalogue.defect(one.defect))
        ]
        cause, *others = possible or found
        if others:
            return evolve(self, causes=(cause, *others), remedy="Find out which of these it is.")
        defect = catalogue.defect(cause.defect) if cause.defect else None
        free = release if defect and release and not release.has(defect) else None
        return evolve(self, remedy=cause.remedy, defect=defect, free_release=free)

    def rows(self) -> list[tuple[str, str]]:
        rows = {"Since": self.since.place if self.since else "", "Why": self.why}
        rows["Raised in"] = self.frame
        remedy = self.remedy
        if self.defect:
            text = ray_releases.describe(self.defect)
            if self.free_release:
                text += f" It was not seen on {self.free_release}: check the release, or report it."
            elif self.defect.mended_in:
                upgrade = "Or upgrade" if remedy else "Upgrade"
                remedy += f" {upgrade} to Ray {self.defect.mended_in} or later."
            rows["Resembles" if self.free_release else "Known defect"] = text
        for number, cause in enumerate(self.causes, 1):
            rows[f"Cause {number}"] = f"{cause.sign} {cause.remedy}"
        rows["What to do"] = remedy
        return [(name, text.strip()) for name, text in rows.items() if text]

    def plain(self) -> dict[str, Any]:
        known = self.defect and ray_releases.plain(self.defect)
        return {
            "what": self.what,
            "line": self.since and self.since.line,
            "time": self.since and self.since.time,
            "why": self.why,
            "remedy": self.remedy,
            "law": self.law or None,
            "frame": self.frame or None,
            "defect": known and {**known, "sure": not self.free_release},
            "causes": [
                {"sign": one.sign, "remedy": one.remedy, "defect": one.defect or None}
                for one in self.causes
            ],
        }
