"""The laws that a target is known to break: one name a line, and comments after `#`."""

from collections.abc import Set
from pathlib import Path

from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.errors import InputError
from schedref.conformance.formats import files
from schedref.conformance.formats.report import KNOWN_FAILING, Report, Result, Status
from schedref.invariants.text import listing

BYTES_MAX = 2**20
HEADING = "# Laws that this target is known to break. One that passes fails the run."


def read(path: Path) -> frozenset[str]:
    names = set()
    for number, line in enumerate(_lines(path), 1):
        if name := _entry(line):
            try:
                names.add(law_name(name))
            except InputError as error:
                raise InputError(f"{path}: line {number}: {error}") from error
    return frozenset(names)


def write(path: Path, report: Report) -> frozenset[str]:
    """Brings the file up to date. Comments stay, and so do laws that this run did not decide."""
    passed = {result.law.name for result in report.results if result.status is Status.PASSED}
    failed = {result.law.name for result in report.results if result.status is Status.FAILED}
    before = _lines(path) if path.is_file() else [HEADING]
    kept = [line for line in before if _entry(line) not in passed]
    lines = kept + sorted(failed.difference(map(_entry, kept)))
    files.write_text(path, "".join(f"{line}\n" for line in lines))
    return frozenset(filter(None, map(_entry, lines)))


def mark(report: Report, names: Set[str]) -> None:
    def marked(result: Result) -> Result:
        if result.law.name not in names:
            return result
        return evolve(result, details={**result.details, KNOWN_FAILING: True})

    report.sections = [
        evolve(section, results=[marked(result) for result in section.results])
        for section in report.sections
    ]


def _lines(path: Path) -> list[str]:
    return files.read_text(path, BYTES_MAX).splitlines()


def _entry(line: str) -> str:
    return line.partition("#")[0].strip().lower()


def law_name(name: str) -> str:
    """The name, if there is such a law."""
    component, dot, _ = name.partition(".")
    if not dot or len(name.split()) > 1:
        raise InputError(f"expected one law, as in delay.never-early, found {name[:80]!r}")
    owner = registry.component(component[:80])
    if not owner.law(name):
        known = listing(law.name for law in owner.laws)
        raise InputError(f"no law {name[:80]!r}; there are: {known}")
    return name
