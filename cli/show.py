import shlex
from pathlib import Path

import click

from schedref.cli import _options
from schedref.conformance.formats import files
from schedref.conformance.formats.trace import read_trace
from schedref.conformance.views.story import tell


@click.command("show")
@click.argument("path", metavar="TRACE", type=_options.FILE)
@click.option("--html", type=_options.FILE, help="Also write a page to step through.")
@click.option("--itf", type=_options.FILE, help="Also write it for Quint and Apalache.")
def command(path: Path, html: Path | None, itf: Path | None) -> None:
    """Tell a trace as a story."""
    _options.check_distinct(path, html, itf)
    trace = read_trace(path)
    for output in filter(None, (html, itf)):
        files.check_writable(output)
    if html:
        from schedref.conformance.pages.trace import trace_page

        files.write_text(
            html, trace_page(trace, f"schedref replay {shlex.quote(path.name)} --target T")
        )
    if itf:
        from schedref.conformance.views.itf import to_itf

        files.write_json(itf, to_itf(trace))
    click.echo(tell(trace))
