"""The laws and defects that a target is known to fail by: one a line, and comments after `#`."""

from collections.abc import Set
from pathlib import Path

from attrs import evolve

from schedref.conformance import catalogue, registry
from schedref.conformance.errors import InputError
from schedref.conformance.formats import files
from schedref.conformance.formats.report import GONE, KNOWN_FAILING, LISTED, Report, Result, Status
from schedref.invariants.text import listing

BYTES_MAX = 2**20
HEADING = "# Known defects of this target, and laws that it breaks. One that is gone fails the run."


def read(path: Path) -> frozenset[str]:
    names = set()
    for number, line in enumerate(_lines(path), 1):
        if name := _entry(line):
            try:
                names.add(entry_name(name))
            except InputError as error:
                raise InputError(f"{path}: line {number}: {error}") from error
    return frozenset(names)


def write(path: Path, report: Report) -> frozenset[str]:
    """Brings the file up to date. Comments stay, and so does what this run did not decide.

    A law is listed only if some breach of it has no known defect for its cause.
    """
    traces = [(result.law.name, trace) for result in report.results for trace in result.traces]
    failing = {trace.defect or law for law, trace in traces}
    decided = {Status.PASSED, Status.FAILED}
    over = {result.law.name for result in report.results if result.status in decided}
    over.update(_gone(report))
    before = _lines(path) if path.is_file() else [HEADING]
    kept = [line for line in before if _entry(line) not in over - failing]
    lines = kept + sorted(failing.difference(map(_entry, kept)))
    files.write_text(path, "".join(f"{line}\n" for line in lines))
    return frozenset(filter(None, map(_entry, lines)))


def mark(report: Report, names: Set[str]) -> None:
    """A listed defect that is gone fails the first of its laws that the report has."""
    judged = {result.law.name for result in report.results}
    homes = {
        name: next((law for law in catalogue.defect(name).laws if law in judged), None)
        for name in _gone(report)
        if name in names
    }

    def marked(result: Result) -> Result:
        causes = {trace.defect for trace in result.traces}
        details = {
            KNOWN_FAILING: result.law.name in names or (bool(causes) and causes <= names),
            LISTED: sorted(causes & names),
            GONE: [name for name, law in homes.items() if law == result.law.name],
        }
        set_details = {key: value for key, value in details.items() if value}
        return evolve(result, details={**result.details, **set_details})

    report.sections = [
        evolve(section, results=[marked(result) for result in section.results])
        for section in report.sections
    ]


def _gone(report: Report) -> list[str]:
    return [name for section in report.sections for name in section.facts.get(GONE, ())]


def _lines(path: Path) -> list[str]:
    return files.read_text(path, BYTES_MAX).splitlines()


def _entry(line: str) -> str:
    return line.partition("#")[0].strip().lower()


def entry_name(name: str) -> str:
    """The name, if there is such a law or such a defect."""
    if "/" in name:
        return catalogue.defect(name).id
    component, dot, _ = name.partition(".")
    if not dot or len(name.split()) > 1:
        raise InputError(f"expected one law, as in delay.never-early, found {name[:80]!r}")
    owner = registry.component(component[:80])
    if not owner.law(name):
        known = listing(law.name for law in owner.laws)
        raise InputError(f"no law {name[:80]!r}; there are: {known}")
    return name
