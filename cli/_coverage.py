"""What `check --coverage` found, on a terminal."""

from itertools import groupby
from typing import Any

import click

from schedref.conformance.formats.report import Report
from schedref.conformance.running.tracebacks import short_path
from schedref.invariants.text import printable


def print_coverage(report: Report) -> None:
    for section in report.sections:
        if coverage := section.facts.get("coverage"):
            click.secho(f"Coverage of {section.component}: {_share(coverage)}", bold=True)
            for pattern in coverage["unmatched"]:
                click.echo(printable(f"  no code that ran fits {pattern}"))
            for file, functions in groupby(coverage["unreached"], lambda one: one["file"]):
                click.echo(printable(f"  {short_path(file)}"))
                for one in functions:
                    click.echo(printable(f"    {one['function']}: {_missed(one)}"))
            click.echo()


def _share(coverage: dict[str, Any]) -> str:
    reached, branches = coverage["reached"], coverage["branches"]
    if not coverage["files"]:
        return "nothing was measured; name the code with --coverage-of"
    if not branches:
        return "its code has no branches"
    return f"{reached:,} of {branches:,} branches reached ({100 * reached // branches}%)"


def _missed(function: dict[str, Any]) -> str:
    if not function["is_called"]:
        return "never called"
    return ", ".join(f"{start}->{end or 'exit'}" for start, end in function["missed"])
