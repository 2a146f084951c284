import click

from schedref.cli import _options
from schedref.conformance.checking.handshake import NOTE, OK, PROBLEM, handshake
from schedref.conformance.errors import CannotJudge
from schedref.invariants.text import count, printable

COLOURS = {OK: "green", NOTE: "yellow", PROBLEM: "red"}


@click.command("handshake", cls=_options.WithProgram)
@_options.components
@_options.target
@_options.python
def command(
    names: tuple[str, ...], target: str | None, python: str | None, program: tuple[str, ...]
) -> None:
    """Try an adapter out, before any law is judged."""
    problems = 0
    for remark in handshake(_options.target_spec(target, python, program), names):
        level = click.style(f"{remark.level:<8}", fg=COLOURS[remark.level])
        click.echo(level + printable(remark.text))
        problems += remark.level == PROBLEM
    if problems:
        raise CannotJudge(f"the adapter has {count(problems, 'problem')}")
