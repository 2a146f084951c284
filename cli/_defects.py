"""The result of a check on a terminal, led by its defects."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from schedref.cli import _output
from schedref.conformance.formats.report import NEW, Report
from schedref.conformance.views.defects import Entry, Sighting, fixes
from schedref.conformance.views.story import tell
from schedref.invariants.text import count, listing, printable

# With more known defects than this, each gets two lines instead of three.
ROOMY_ENTRIES_MAX = 8


def print_check(
    report: Report,
    entries: Sequence[Entry],
    replay_command: Callable[[Path], str],
    *,
    strict: bool,
    verbose: bool,
) -> None:
    known = [entry for entry in entries if entry.known]
    others = [entry for entry in entries if not entry.known]
    # The stories that fail the run must not scroll away behind those that do not.
    told = [entry for entry in others if verbose or entry.fails_the_run(strict=strict)] or [
        entry for entry in others if not (known and entry.first.is_difference)
    ]
    for entry in told:
        _print_heading(entry)
        _print_stories(entry, replay_command, verbose)
    for number, entry in enumerate(known):
        is_told = verbose or number == 0 or entry.first.result.is_new
        _print_known(entry, is_roomy=len(known) <= ROOMY_ENTRIES_MAX or is_told)
        if is_told:
            click.echo()
            _print_stories(entry, replay_command, verbose)
    if known[1:] and not verbose:
        click.echo()
    if untold := [entry for entry in others if entry not in told]:
        click.echo("Also broken, without failing the run:")
        for entry in untold:
            click.echo(printable(f"  {_show_command(entry.first)}"))
        click.echo()
    _print_beside_the_baseline(report)
    is_compared = any(NEW in result.details for result in report.results)
    _output.print_verdicts(report, briefly=(bool(known) or is_compared) and not verbose)
    if entries:
        click.echo(_totals(entries, verbose))


def _print_beside_the_baseline(report: Report) -> None:
    lists = {
        "Fixed since the baseline:": fixes(report),
        "Broken in the baseline too:": [one.law.name for one in report.results if one.is_shared],
    }
    for heading, lines in lists.items():
        if lines:
            click.echo("\n  ".join(map(printable, (heading, *lines))) + "\n")


def _print_heading(entry: Entry) -> None:
    """The story of an unstable breach says so itself."""
    if entry.label == "difference":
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


def _print_stories(entry: Entry, replay_command: Callable[[Path], str], verbose: bool) -> None:
    for sighting in entry.sightings if verbose else [entry.first]:
        click.echo(
            f"{tell(sighting.trace)}\n  Replay:   {printable(replay_command(sighting.path))}"
        )
        for other in [] if verbose or entry.known else entry.sightings[1:]:
            click.echo(printable(f"  Also:     {_show_command(other)}"))
        click.echo()


def _show_command(sighting: Sighting) -> str:
    return shlex.join(["schedref", "show", str(sighting.path)])


def _totals(entries: Sequence[Entry], verbose: bool) -> str:
    new = sum(entry.label == "new" for entry in entries)
    known = sum(entry.known is not None for entry in entries)
    traces = sum(len(entry.sightings) for entry in entries)
    hint = "" if verbose or traces == 1 else f"; --verbose tells all {count(traces, 'trace')}"
    unstable = sum(entry.label == "unstable" for entry in entries)
    return f"Defects: {new} new, {known} known{f', {unstable} unstable' if unstable else ''}{hint}"
