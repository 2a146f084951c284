"""The result of a check on a terminal, led by its defects."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path

import click

from schedref.cli._output import Progress, print_list, print_verdicts, show_command
from schedref.conformance.checking.one_component import Check
from schedref.conformance.formats import known_failing
from schedref.conformance.formats.report import Report, Status
from schedref.conformance.formats.trace import Trace
from schedref.conformance.views import defects
from schedref.conformance.views.defects import Entry, Sighting
from schedref.conformance.views.story import with_replay
from schedref.conformance.wire.lines import START_UP
from schedref.invariants.text import count, listing, printable

# With more known defects than this, each gets two lines instead of three.
ROOMY_ENTRIES_MAX = 8
NAMES_MAX = 4


class Teller:
    """Tells each story as soon as it is ready, and the rest when the check has ended."""

    def __init__(
        self,
        out: Path,
        replay_command: Callable[[Path], str],
        known_failing: frozenset[str],
        *,
        strict: bool,
    ) -> None:
        self.progress = Progress()
        self._out = out
        self._replay_command = replay_command
        self._known_failing = known_failing
        self._strict = strict
        self._told: list[Trace] = []

    def tell_so_far(self, check: Check) -> None:
        """Every new defect that fails the run, and a component's worst known one."""
        while entry := next(filter(self._is_due, self._entries(check)), None):
            trace = check.pin(entry.first.trace)
            entry, first = next(
                (entry, one)
                for entry in self._entries(check)
                for one in entry.sightings
                if one.trace == trace
            )
            first.result.write_traces(self._out)
            self.progress.close()
            self._tell(Entry(entry.known, [first, *entry.sightings]), [first])

    def tell_the_rest(self, report: Report, found: Sequence[Entry], *, verbose: bool) -> None:
        known = [entry for entry in found if entry.known]
        for entry in found:
            is_due = entry.fails_the_run(strict=self._strict) and (
                not entry.known or entry.first.result.is_new
            )
            untold = [one for one in entry.sightings if one.trace not in self._told]
            if untold and (verbose or (is_due and not self._is_told(entry))):
                self._tell(entry, untold if verbose else untold[:1])
        # What fails nothing is told only if there is nothing else to tell.
        if not self._told:
            others = (one for one in found if not one.known)
            for entry in [
                *(one for one in others if not (known and one.first.is_difference)),
                *known[:1],
            ]:
                self._tell(entry, [entry.first])
        if untold_known := [entry for entry in known if not self._is_told(entry)]:
            for entry in untold_known:
                _print_known(entry, is_roomy=len(known) <= ROOMY_ENTRIES_MAX)
            click.echo()
        further = (one for entry in found if not entry.known for one in entry.sightings)
        print_list(
            "More traces:",
            [show_command(one.path) for one in further if one.trace not in self._told],
        )
        print_list("Fixed since the baseline:", list(defects.fixes(report)))
        print_list(
            "Broken in the baseline too:", [one.law.name for one in report.results if one.is_shared]
        )
        print_list("Code that ran:", list(dict.fromkeys(_sources(report))))
        print_verdicts(report, briefly=not verbose)
        if found:
            click.echo(_totals(found, verbose))

    def _entries(self, check: Check) -> list[Entry]:
        report = Report("check", [check.section()])
        known_failing.mark(report, self._known_failing)
        return defects.entries(report, self._out)

    def _is_told(self, entry: Entry) -> bool:
        return any(one.trace in self._told for one in entry.sightings)

    def _is_due(self, entry: Entry) -> bool:
        first = entry.first
        if self._is_told(entry) or not first.result.counts(first.trace, strict=self._strict):
            return False
        has_story = any(one.defect and one.component == first.trace.component for one in self._told)
        is_new = not entry.known or first.result.is_new
        return first.result.status is Status.FAILED and (is_new or not has_story)

    def _tell(self, entry: Entry, sightings: Sequence[Sighting]) -> None:
        _print_heading(entry)
        for one in sightings:
            self._told.append(one.trace)
            click.echo(with_replay(one.trace, self._replay_command(one.path)))


def _sources(report: Report) -> Iterator[str]:
    """For each side of a gate, its packages by the folder that they came from."""
    for section, side in product(report.sections, ("sources", "baseline_sources")):
        folders: dict[Path, list[str]] = {}
        for name, path in section.facts.get(side, {}).items():
            if name.isidentifier() and name != START_UP:
                folders.setdefault(Path(path).parent, []).append(name)
        for folder, names in folders.items():
            shown = listing(names) if len(names) <= NAMES_MAX else count(len(names), "package")
            yield f"{'target:  ' if side == 'sources' else 'baseline:'} {folder} ({shown})"


def _print_heading(entry: Entry) -> None:
    """The story of an unstable breach says so itself."""
    if entry.known:
        _print_known(entry, is_roomy=True)
        click.echo()
    elif entry.label == "difference":
        click.secho("A difference from the reference model", bold=True)
    elif entry.label == "new":
        heading = f"New defect, which breaks {listing(entry.laws)}"
        click.secho(printable(heading), bold=True, fg="red")


def _print_known(entry: Entry, *, is_roomy: bool) -> None:
    assert entry.known
    defect = entry.known
    click.secho(f"{entry.label.capitalize()} ({defect.severity}): {defect.title}", bold=True)
    laws = listing(law.removeprefix(f"{defect.component}.") for law in entry.laws)
    click.echo(f"  {defect.id}, in {defect.function}; {defect.fix_status}", nl=is_roomy)
    click.echo(printable(f"{'  ' if is_roomy else '; '}breaks {laws}: {entry.first.path}"))


def _totals(entries: Sequence[Entry], verbose: bool) -> str:
    new = sum(entry.label == "new" for entry in entries)
    known = sum(entry.known is not None for entry in entries)
    traces = sum(len(entry.sightings) for entry in entries)
    hint = "" if verbose or traces == 1 else f"; --verbose tells all {count(traces, 'trace')}"
    unstable = sum(entry.label == "unstable" for entry in entries)
    return f"Defects: {new} new, {known} known{f', {unstable} unstable' if unstable else ''}{hint}"
