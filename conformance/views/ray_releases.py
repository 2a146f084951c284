"""What the catalogue says of a release of Ray that a manifest or a log names, but nobody ran."""

import re
from functools import cache

from attrs import frozen

from schedref.conformance import catalogue
from schedref.conformance.catalogue import Defect
from schedref.conformance.errors import InputError

_RELEASE = re.compile(r"v?([23])\.([0-9]{1,3})(?![0-9])", re.IGNORECASE)


@frozen(order=True)
class Release:
    major: int
    minor: int

    @classmethod
    def find(cls, text: str) -> "Release | None":
        """At the start of a version or an image tag, such as 2.46.0-py311-gpu."""
        found = _RELEASE.match(text.strip())
        return cls(int(found[1]), int(found[2])) if found else None

    @classmethod
    def parse(cls, text: str) -> "Release":
        if release := cls.find(text):
            return release
        raise InputError(f"expected a release of Ray, such as 2.54.1, found {text[:80]!r}")

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def nearest_judged(self) -> "Release":
        first, last = judged()
        return min(max(self, first), last)

    def has(self, defect: Defect) -> bool:
        return defect.affects(str(self.nearest_judged))


@cache
def judged() -> tuple[Release, Release]:
    """The first and the last release on which the autoscaler's defects were sought."""
    ends = [
        Release.parse(end)
        for defect in catalogue.defects()
        if (defect.component, defect.target) == ("reconciler", "ray")
        for end in defect.releases.split("-")
    ]
    return min(ends), max(ends)


def describe(defect: Defect) -> str:
    reports = f"; {', '.join(defect.reports)}" if defect.reports else ""
    fixed = f"Ray {defect.mended_in} fixes it" if defect.mended_in else "No release fixes it yet"
    return f"{defect.title} ({defect.id}, in Ray {defect.releases}{reports}). {fixed}."


def plain(defect: Defect) -> dict[str, str | None]:
    return {
        "id": defect.id,
        "title": defect.title,
        "releases": defect.releases,
        "mended_in": defect.mended_in or None,
    }
