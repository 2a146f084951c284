"""The known defects of real systems, one entry for each root cause.

Each component keeps its own in `specs/COMPONENT/defects.toml`; specs/defects.md has the format.
"""

import re
import tomllib
from enum import StrEnum
from functools import cache
from pathlib import Path

from attrs import asdict, frozen

from schedref.conformance.edits import Edit
from schedref.conformance.errors import InputError
from schedref.conformance.formats import codec, files
from schedref.invariants.text import listing

SPECS = Path(__file__).parents[1] / "specs"


class Kind(StrEnum):
    BUG = "bug"
    DESIGN_LIMIT = "design limit"
    INVALID_INPUT = "reaction to invalid input"


class Severity(StrEnum):
    """Worst first."""

    # Everything that the component serves stops.
    OUTAGE = "outage"
    # Some work waits for ever or is killed, or capacity is lost for good.
    LOST_WORK = "lost work"
    # Work goes on, but late, past a limit, or in the wrong shares.
    DEGRADED = "degraded"
    MINOR = "minor"


@frozen
class Symptom:
    """`trace` is a path under specs/, and breaks `law` on `releases`, as in "2.54-2.59, 2.61"."""

    trace: str
    law: str
    releases: str

    @property
    def path(self) -> Path:
        return SPECS / self.trace

    @property
    def component(self) -> str:
        return self.law.partition(".")[0]

    def shows_on(self, release: str) -> bool:
        version = _numbers(release)
        return any(
            version >= first and version[: len(last)] <= last
            for first, last in _spans(self.releases)
        )


@frozen(kw_only=True)
class Change:
    """An `Edit` of the module that its entry names."""

    function: str
    statement: str
    code: str = ""
    condition: str = ""
    swap: tuple[str, ...] = ()


@frozen(kw_only=True)
class Defect:
    id: str
    title: str
    system: str
    # The name that `--target` takes.
    target: str
    kind: Kind
    severity: Severity
    function: str
    cause: str
    # How production gets there or, if `reachable` is false, why it cannot.
    production_path: str
    reachable: bool = True
    # What a user must have chosen, beyond the system's defaults, to meet it.
    requires: str = ""
    mended_in: str = ""
    # The entry for the same cause behind another target. Only that one is counted.
    same_as: str = ""
    reports: tuple[str, ...] = ()
    # What a traceback shows of it, each as "EXCEPTION in PLACE", a function or a file.
    raises: tuple[str, ...] = ()
    symptoms: tuple[Symptom, ...]
    # Regular expressions, all of which are found in the JSON of any trace that it causes.
    signs: tuple[str, ...] = ()
    also_breaks: tuple[str, ...] = ()
    # Whether the surrogate for its target has it too, and so gives the same replies.
    is_imitated: bool = False
    module: str = ""
    fix: tuple[Change, ...] = ()

    @property
    def edits(self) -> list[Edit]:
        """Removes the cause from the releases that it fits."""
        return [Edit(self.module, **asdict(change)) for change in self.fix]

    @property
    def component(self) -> str:
        return self.id.partition("/")[0]

    @property
    def laws(self) -> list[str]:
        return list(dict.fromkeys(symptom.law for symptom in self.symptoms))

    @property
    def releases(self) -> str:
        """From the first release on which a symptom was seen to the last, as in "2.55-2.61"."""
        ends = sorted(
            end for each in self.symptoms for span in _spans(each.releases) for end in span
        )
        return "-".join(dict.fromkeys(".".join(map(str, end)) for end in (ends[0], ends[-1])))

    @property
    def fix_status(self) -> str:
        return f"fixed in {self.mended_in}" if self.mended_in else "not fixed yet"

    @property
    def rank(self) -> tuple[bool, int, int]:
        """Lower is worse."""
        return not self.reachable, list(Kind).index(self.kind), list(Severity).index(self.severity)

    def mentions(self, word: str) -> bool:
        """In any letter case. A number is that of a whole report."""
        if number := re.fullmatch(r"(?:.*[#/])?([0-9]+)", word):
            return any(report.endswith(f"#{number[1]}") for report in self.reports)
        texts = self.id, self.title, self.system, self.function, self.cause, *self.raises
        return any(word.lower() in text.lower() for text in texts)

    def may_break(self, law: str) -> bool:
        return law in self.laws or law in self.also_breaks

    def affects(self, release: str) -> bool:
        """Whether it was seen on this release, such as "2.54.1" or "2.54".

        This serves forecasts and logs. A target that can be run is judged by running it.
        """
        return any(symptom.shows_on(release) for symptom in self.symptoms)


@frozen
class _File:
    defects: tuple[Defect, ...]


def _numbers(release: str) -> tuple[int, ...]:
    numbers = re.match(r"v?([0-9]{1,9}(\.[0-9]{1,9})*)", release.strip().lower())
    if not numbers:
        raise InputError(f"expected a release, as in 2.61.0, found {release[:80]!r}")
    return tuple(map(int, numbers[1].split(".")))


def _spans(releases: str) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    ends = [span.split("-") for span in releases.split(",")]
    return [(_numbers(each[0]), _numbers(each[-1])) for each in ends]


def _read(path: Path) -> tuple[Defect, ...]:
    try:
        content: _File = codec.decode(tomllib.loads(files.read_text(path)), _File)
    except (tomllib.TOMLDecodeError, codec.DecodeError) as error:
        raise InputError(f"{path}: {error}") from error
    return content.defects


@cache
def defects() -> tuple[Defect, ...]:
    """Every entry, worst first."""
    found = [each for path in sorted(SPECS.glob("*/defects*.toml")) for each in _read(path)]
    return tuple(sorted(found, key=lambda each: each.rank))


def defect(name: str) -> Defect:
    """The entry with this id, such as "capacity/stale-grant-time"."""
    for each in defects():
        if each.id == name:
            return each
    near = [each.id for each in defects() if each.component == name.partition("/")[0]]
    known = listing(sorted(near)) if near else "see `schedref findings`"
    raise InputError(f"no defect {name[:80]!r}; there are: {known}")
