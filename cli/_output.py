"""Reports and progress on a terminal."""

import shlex
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import click

from schedref.conformance.formats.report import Report, Result, Section, Status, unavailable
from schedref.conformance.views.story import with_replay
from schedref.conformance.views.terminal import paragraph
from schedref.invariants.text import count, listing, printable

COLOURS = {
    Status.PASSED: "green",
    Status.FAILED: "red",
    Status.SKIPPED: "yellow",
    Status.INCONCLUSIVE: "yellow",
}
REFRESH_SECONDS = 0.1


class Progress:
    """One line on a terminal, which each update replaces."""

    def __init__(self) -> None:
        self._due = 0.0

    def update(self, status: str) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + REFRESH_SECONDS
            self.show(printable(status)[: shutil.get_terminal_size().columns - 1])

    def close(self) -> None:
        self._due = 0.0
        self.show("")

    def show(self, text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{text}\x1b[K", err=True, nl=False)


@contextmanager
def progress(label: str) -> Iterator[Callable[[str], None]]:
    line = Progress()
    line.show(printable(label))
    try:
        yield lambda status: line.update(f"{label}: {status}")
    finally:
        line.close()


def publish(
    report: Report,
    out: Path,
    json_file: Path | None,
    replay_command: Callable[[Path], str],
    *,
    strict: bool = True,
) -> None:
    """Writes the traces and the JSON report, then prints the stories and the verdicts."""
    report.write_traces(out)
    if json_file:
        report.write_json(json_file, out)
    broken = [result for result in report.results if result.traces]
    # The stories that fail the run must not scroll away behind those that do not.
    told = [result for result in broken if result.fails_the_run(strict=strict)] or broken
    for result in told:
        for path, trace in zip(result.trace_paths(out), result.traces, strict=True):
            click.echo(with_replay(trace, replay_command(path)))
    untold = (path for one in broken if one not in told for path in one.trace_paths(out))
    print_list("Also broken, without failing the run:", list(map(show_command, untold)))
    print_verdicts(report)


def show_command(trace: Path) -> str:
    return shlex.join(["schedref", "show", str(trace)])


def print_list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        click.echo("\n  ".join(map(printable, (heading, *lines))) + "\n")


def print_verdicts(report: Report, *, briefly: bool = False) -> None:
    """`briefly` gives a line only to the laws that need attention and have no story."""
    for section in report.sections:
        _print_section(section, briefly)
    for line in unavailable(report.facts.get("not_offered", {})):
        click.secho(printable(line[0].upper() + line[1:]), fg="yellow")
    totals = Counter(result.status for result in report.results)
    click.echo("Laws: " + ", ".join(f"{totals[status]} {status}" for status in Status))


def write_pages(report: Report, out: Path, replay_command: Callable[[Path], str]) -> None:
    """A clean run makes no folder, but replaces the index of an earlier run."""
    if out.is_dir():
        from schedref.conformance.pages.index import write_index

        click.echo(f"Pages: {printable(str(write_index(report, out, replay_command)))}")


def finish(status: int, why: str) -> NoReturn:
    """The last line of a run. `Report.conclusion` gives both arguments."""
    click.secho(printable(f"Exit status {status}: {why}."), bold=True)
    raise SystemExit(status)


def _print_section(section: Section, briefly: bool) -> None:
    click.secho(printable(f"{section.component}, {section.summary}"), bold=True)
    width = max((len(result.law.name) for result in section.results), default=0)
    unjudged: dict[str, list[str]] = {}
    for result in section.results:
        if not briefly or result.is_stale:
            _print_result(result, width)
        elif result.status is Status.INCONCLUSIVE:
            names = unjudged.setdefault(f"inconclusive ({result.reason})", [])
            names.append(result.law.name.partition(".")[2])
    skipped = [one.law for one in section.results if briefly and one.status is Status.SKIPPED]
    if needs := {need for law in skipped for need in law.needs} - {
        *section.facts.get("features", ())
    }:
        unjudged[f"{count(len(skipped), 'law')} skipped, for lack of"] = sorted(needs)
    for why, names in unjudged.items():
        click.secho("\n".join(paragraph(f"{why}: {listing(names)}", rest="    ")), fg="yellow")
    if not briefly:
        click.echo()


def _print_result(result: Result, width: int) -> None:
    status = click.style(f"{result.status:<12}", fg=COLOURS[result.status])
    remark = printable(result.reason) or f"exercised {result.exercised:,}"
    if result.is_unstable:
        remark += "; unstable"
    if result.is_stale:
        remark += click.style(f"; {result.staleness}: take it off the list", fg="red")
    elif result.remark:
        remark += f"; {result.remark}"
    click.echo(f"  {status} {result.law.level:<6} {result.law.name:<{width}}  {remark}")
