import shlex
import sys
from pathlib import Path

import click

from schedref.cli import _options, _output
from schedref.conformance.errors import InputError
from schedref.conformance.exporting.export import export, run_test
from schedref.conformance.formats import files
from schedref.conformance.formats.trace import read_trace
from schedref.invariants.text import printable, printable_lines


@click.command("export")
@click.argument("path", metavar="TRACE", type=_options.FILE)
@_options.target
@_options.python
@click.option("--to", type=_options.FILE, required=True, help="The pytest file to write.")
def command(path: Path, target: str | None, python: str | None, to: Path) -> None:
    """Write a trace as a test that needs only the target and pytest."""
    spec = _options.target_spec(target, python)
    if to.suffix != ".py":
        raise InputError(f"--to {to}: pytest needs a name that ends in .py")
    files.check_writable(to)
    test = export(read_trace(path), spec)
    files.write_text(to, test.text)
    run = shlex.join([python or sys.executable, "-m", "pytest", str(to)])
    click.echo(printable(f"Wrote {to}. Run it with: {run}"))
    outcome = run_test(to, spec)
    due = "fail" if test.is_broken else "pass"
    if outcome is None:
        _output.finish(0, f"it should {due} on {test.target}, which has no pytest to try it with")
    if outcome.has_passed in (None, test.is_broken):
        click.echo(printable_lines(outcome.output))
        _output.finish(3, f"it should {due} on {test.target}, and does not")
    why = "as the trace does" if test.is_broken else "where the trace breaks no law"
    _output.finish(0, f"it {due}{'s' if test.is_broken else 'es'} on {test.target}, {why}")
