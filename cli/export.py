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
@click.argument("paths", metavar="TRACE...", type=_options.FILE, nargs=-1, required=True)
@_options.target
@_options.python
@click.option("--to", type=_options.FILE, required=True, help="The pytest file to write.")
def command(paths: tuple[Path, ...], target: str | None, python: str | None, to: Path) -> None:
    """Write traces as tests that need only the target and pytest."""
    spec = _options.target_spec(target, python)
    if to.suffix != ".py":
        raise InputError(f"--to {to}: pytest needs a name that ends in .py")
    files.check_writable(to)
    tests = export([read_trace(path) for path in paths], spec)
    files.write_text(to, tests.text)
    run = shlex.join([python or sys.executable, "-m", "pytest", str(to)])
    click.echo(printable(f"Wrote {to}. Run it with: {run}"))
    outcomes = []
    for name, is_broken in tests.is_broken.items():
        tried, it = run_test(to, name, spec), name if len(paths) > 1 else "it"
        due = f"{it} should {'fail' if is_broken else 'pass'} on {tests.target}"
        if tried is None:
            outcomes.append(f"{due}, which has no pytest to try it with")
        elif tried.has_passed in (None, is_broken):
            click.echo(printable_lines(tried.output))
            _output.finish(3, f"{due}, and does not")
        elif is_broken:
            outcomes.append(f"{it} fails on {tests.target}, as the trace does")
        else:
            outcomes.append(f"{it} passes on {tests.target}, where the trace breaks no law")
    _output.finish(0, "; ".join(outcomes))
