from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import click

from schedref.cli import _options, _output
from schedref.conformance import registry
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats.trace import read_trace
from schedref.conformance.running.open import open_target
from schedref.conformance.running.replay import replay
from schedref.conformance.target import Target
from schedref.conformance.views.story import tell
from schedref.invariants.text import count, listing, printable

PASSED, FAILED, NOT_JUDGED = "passed", "failed", "not judged"


@click.command("replay", cls=_options.WithProgram)
@click.argument("paths", metavar="TRACE...", nargs=-1, required=True, type=_options.FILE)
@_options.target
@_options.python
@click.option("--strict", is_flag=True, help="Fail on any broken `should` too.")
def command(
    paths: tuple[Path, ...],
    target: str | None,
    python: str | None,
    program: tuple[str, ...],
    strict: bool,
) -> None:
    """Run traces on a target and judge them afresh."""
    spec = _options.target_spec(target, python, program)
    traces = [read_trace(path) for path in paths]
    targets: dict[str, Target] = {}
    verdicts = []
    with ExitStack() as stack:
        for path, trace in zip(paths, traces, strict=True):
            component = registry.component(trace.component)
            try:
                if component.name not in targets:
                    targets[component.name] = open_target(component, spec)
                    stack.enter_context(closing(targets[component.name]))
                outcomes = replay(component, targets[component.name], trace, strict=strict)
            except CannotJudge as error:
                if len(paths) == 1:
                    raise
                verdicts.append((NOT_JUDGED, f"{path}: {error}"))
                continue
            for outcome in outcomes:
                closing_line = (
                    f"  Replay:   {spec.replay_command(path)}"
                    if outcome.verdict
                    else f"  No law is broken by {path}."
                )
                click.echo(f"{tell(outcome)}\n{printable(closing_line)}\n")
            laws = dict.fromkeys(each.verdict.law for each in outcomes if each.verdict)
            verdicts.append((FAILED, f"{path}: {listing(laws)}") if laws else (PASSED, str(path)))
    _sum_up(verdicts)


def _sum_up(verdicts: list[tuple[str, str]]) -> None:
    for verdict, text in verdicts:
        click.echo(printable(f"{verdict:<11}{text}"))
    totals = Counter(verdict for verdict, _ in verdicts)
    parts = listing(f"{totals[each]} {each}" for each in (PASSED, FAILED, NOT_JUDGED))
    status = 3 if totals[NOT_JUDGED] else 1 if totals[FAILED] else 0
    _output.finish(status, f"of {count(len(verdicts), 'trace')}, {parts}")
