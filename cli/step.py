import codecs
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import click

from schedref.cli import _options
from schedref.cli._dialogue import Dialogue, read_value
from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge, InputError, reading
from schedref.conformance.exploring.exhaustive import scope_of
from schedref.conformance.exploring.scope_sizes import resize
from schedref.conformance.exploring.stepper import Stepper
from schedref.conformance.formats.trace import Trace, read_trace
from schedref.conformance.running.open import open_target
from schedref.invariants.scope import Scope
from schedref.invariants.text import listing, printable


@click.command("step", cls=_options.WithProgram)
@click.argument("source", metavar="COMPONENT|TRACE")
@click.option(
    "--at", type=click.IntRange(min=0), help="Start after this step.  [default: the last]"
)
@click.option("--config", metavar="JSON", help="Start from this config instead.")
@click.option("--size", "sizes", metavar="NAME=N", multiple=True, help="Adjust what is offered.")
@click.option("--target", metavar="T", help="As for check. By default the trace's fault, or model.")
@_options.python
def command(
    source: str,
    at: int | None,
    config: str | None,
    sizes: tuple[str, ...],
    target: str | None,
    python: str | None,
    program: tuple[str, ...],
) -> None:
    """Ask "what if": apply commands one by one, undo them, and save the result."""
    trace = _trace(source)
    component = registry.component(trace.component if trace else source)
    scope = resize([component], sizes).get(component.name)
    script = _script(component, trace, scope, config)
    # Only our own machines are taken from a file, which must never choose code to run.
    faults = [f"fault:{name}" for name in registry.faults(component)]
    own = trace.target if trace and trace.target in faults else "model"
    spec = _options.target_spec(target or (None if program else own), python, program)
    with closing(open_target(component, spec)) as opened:
        stepper = Stepper(component, opened, script, scope)
        stepper.go_to(len(script.commands) if at is None else at)
        dialogue = Dialogue(stepper)
        if trace and trace.target not in ("", own) and not (target or program):
            _say([f"This trace came from {trace.target}; without --target, the model replies.", ""])
        _say([*dialogue.story(), "", *dialogue.state(), "Type a number, or help."])
        raise SystemExit(_converse(dialogue))


def _trace(source: str) -> Trace | None:
    if source.lower() in registry.component_names():
        return None
    if source.replace("-", "_").isidentifier() and not Path(source[:255]).exists():
        known = listing(registry.component_names())
        raise InputError(f"{source} is neither a file nor a component; there are: {known}")
    return read_trace(Path(source))


def _script(
    component: Component, trace: Trace | None, scope: Scope | None, config: str | None
) -> Case:
    commands = trace.case.commands if trace else ()
    if config is not None:
        with reading("--config"):
            return Case(read_value(config, component.messages.config), commands)
    return trace.case if trace else Case(next(iter((scope or scope_of(component)).configs())), ())


def _converse(dialogue: Dialogue) -> int:
    """A person may try again after a mistake. A script's mistake shows in the exit status."""
    status = 0
    for line in _lines():
        if line.strip().lower() in ("quit", "exit", "q"):
            break
        try:
            _say(dialogue.answer(line))
        except (InputError, CannotJudge) as error:
            click.secho(printable(f"Error: {error}"), fg="red", err=True)
            status = 0 if sys.stdin.isatty() else 2
    return status


def _lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        for line in codecs.iterdecode(sys.stdin.buffer, "utf-8-sig", "replace"):
            _say([f"> {line.strip()}"])
            yield line
        return
    # Importing it gives `input` line editing and a history.
    with suppress(ImportError):
        import readline  # noqa: F401
    with suppress(EOFError):
        while True:
            yield input("> ")


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        click.secho(printable(line), fg="red" if line.startswith("Breaks ") else None)
