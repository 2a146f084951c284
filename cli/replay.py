from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NoReturn

import click

from schedref.cli import _options, _output
from schedref.conformance import registry
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats.trace import Trace, read_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.replay import replay
from schedref.conformance.target import Target
from schedref.conformance.views.story import tell, with_replay
from schedref.conformance.views.terminal import columns
from schedref.invariants.text import count, listing, printable

PASSED, FAILED, NOT_JUDGED = "passed", "failed", "not judged"
OTHER_LAW = "other law"


@click.command("replay", cls=_options.WithProgram)
@click.argument("paths", metavar="TRACE...", nargs=-1, required=True, type=_options.FILE)
@_options.target
@click.option(
    "--python",
    "pythons",
    metavar="PATH",
    multiple=True,
    help="The interpreter that has the target. With several, a table shows which ones fail.",
)
@click.option("--strict", is_flag=True, help="Fail on any broken `should` too.")
def command(
    paths: tuple[Path, ...],
    target: str | None,
    pythons: tuple[str, ...],
    program: tuple[str, ...],
    strict: bool,
) -> None:
    """Run traces on a target and judge them afresh."""
    specs = [_options.target_spec(target, python, program) for python in pythons or [None]]
    traces = [read_trace(path) for path in paths]
    if len(specs) > 1:
        _compare(paths, traces, specs, strict)
    verdicts = []
    for path, (_, outcomes) in zip(paths, list(_replays(traces, specs[0], strict)), strict=True):
        if isinstance(outcomes, CannotJudge):
            if len(paths) == 1:
                raise outcomes
            verdicts.append((NOT_JUDGED, f"{path}: {outcomes}"))
            continue
        for outcome in outcomes:
            if outcome.verdict:
                click.echo(with_replay(outcome, specs[0].replay_command(path)))
            else:
                click.echo(f"{tell(outcome)}\n  No law is broken by {printable(str(path))}.\n")
        laws = _broken(outcomes)
        verdicts.append((FAILED, f"{path}: {listing(laws)}") if laws else (PASSED, str(path)))
    for verdict, text in verdicts:
        click.echo(printable(f"{verdict:<11}{text}"))
    _finish([verdict for verdict, _ in verdicts], "trace")


def _replays(
    traces: Sequence[Trace], spec: TargetSpec, strict: bool
) -> Iterator[tuple[str, list[Trace] | CannotJudge]]:
    """For each trace, the target's name if it has one, and the outcomes or why there are none."""
    targets: dict[str, Target | CannotJudge] = {}
    with ExitStack() as stack:
        for trace in traces:
            component = registry.component(trace.component)
            if component.name not in targets:
                try:
                    targets[component.name] = stack.enter_context(
                        closing(open_target(component, spec))
                    )
                except CannotJudge as error:
                    targets[component.name] = error
            if isinstance(target := targets[component.name], CannotJudge):
                yield "", target
                continue
            try:
                yield target.name, replay(component, target, trace, strict=strict)
            except CannotJudge as error:
                yield target.name, error


def _broken(outcomes: list[Trace]) -> list[str]:
    return list(dict.fromkeys(each.verdict.law for each in outcomes if each.verdict))


def _compare(
    paths: Sequence[Path], traces: Sequence[Trace], specs: Sequence[TargetSpec], strict: bool
) -> NoReturn:
    """A row for each environment and a column for each trace, which counts by its own law."""
    for number, (path, trace) in enumerate(zip(paths, traces, strict=True), 1):
        click.echo(
            printable(f"{number}: {path}{f' ({trace.verdict.law})' if trace.verdict else ''}")
        )
    rows, notes = [["", *map(str, range(1, len(paths) + 1)), "--python"]], []
    for spec in specs:
        names, cells = [], []
        replays = zip(traces, _replays(traces, spec, strict), strict=True)
        for number, (trace, (name, outcomes)) in enumerate(replays, 1):
            names.append(name)
            if isinstance(outcomes, CannotJudge):
                cells.append(NOT_JUDGED)
                notes.append(str(outcomes).splitlines()[0])
            elif (laws := _broken(outcomes)) and trace.verdict and trace.verdict.law not in laws:
                cells.append(OTHER_LAW)
                notes.append(f"{name} breaks {listing(laws)} on trace {number}")
            else:
                cells.append(FAILED if laws else PASSED)
        rows.append([next(filter(None, names), "?"), *cells, spec.python or ""])
    cleaned = [list(map(printable, row)) for row in rows]
    lines = (line[2:] for line in columns(cleaned[0], cleaned[1:]))
    click.echo("\n".join(["", *lines, "", *map(printable, dict.fromkeys(notes))]))
    cells = [FAILED if cell == OTHER_LAW else cell for row in rows[1:] for cell in row[1:-1]]
    _finish(cells, "replay")


def _finish(verdicts: list[str], noun: str) -> NoReturn:
    totals = Counter(verdicts)
    parts = listing(f"{totals[each]} {each}" for each in (PASSED, FAILED, NOT_JUDGED))
    status = 3 if totals[NOT_JUDGED] else 1 if totals[FAILED] else 0
    _output.finish(status, f"of {count(len(verdicts), noun)}, {parts}")
