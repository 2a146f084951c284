from contextlib import ExitStack, closing
from pathlib import Path

import click

from schedref.cli import _options
from schedref.conformance import registry
from schedref.conformance.formats.trace import read_trace
from schedref.conformance.running.open import open_target
from schedref.conformance.running.replay import replay
from schedref.conformance.target import Target
from schedref.conformance.views.story import tell
from schedref.invariants.text import printable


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
    broken = False
    with ExitStack() as stack:
        for path, trace in zip(paths, traces, strict=True):
            component = registry.component(trace.component)
            if component.name not in targets:
                targets[component.name] = stack.enter_context(closing(open_target(component, spec)))
            for outcome in replay(component, targets[component.name], trace, strict=strict):
                closing_line = (
                    f"  Replay:   {spec.replay_command(path)}"
                    if outcome.verdict
                    else f"  No law is broken by {path}."
                )
                click.echo(f"{tell(outcome)}\n{printable(closing_line)}\n")
                broken |= outcome.verdict is not None
    raise SystemExit(int(broken))
