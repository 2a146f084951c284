"""Measures how many of Ray's branches the search reaches, and writes docs/score.md."""

import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

import click

from schedref.conformance.checking.campaign import Campaign
from schedref.conformance.checking.plan import Plan
from schedref.conformance.formats import files
from schedref.conformance.running.open import TargetSpec
from schedref.conformance.specs import table
from tools._pages import ROOT, fill

PYTHON = ROOT / ".environments" / "ray-2.61.0" / "bin" / "python"
UNREACHABLE = ROOT / "tools" / "unreachable-branches.toml"
CASES = 1000
LARGEST_GAPS = 3
HEADER = ("Component", "Branches", "Ruled out", "Reached", "Share of the rest", "Largest gaps")


def row(
    name: str, coverage: Mapping[str, Any], ruled_out: Sequence[Mapping[str, Any]]
) -> list[str]:
    missed = [(one["function"], arc) for one in coverage["unreached"] for arc in one["missed"]]
    for one in ruled_out:
        start, end = one["branch"]
        if (one["function"], [start, end or None]) not in missed:
            raise click.ClickException(f"{one['function']}, line {start}: no such unreached branch")
    reachable = coverage["branches"] - len(ruled_out)
    gaps = sorted(coverage["unreached"], key=lambda one: -len(one["missed"]))[:LARGEST_GAPS]
    return [
        name,
        *map(str, (coverage["branches"], len(ruled_out), coverage["reached"])),
        f"{100 * coverage['reached'] // reachable}%",
        ", ".join(f"`{one['function'].rpartition('.')[2]}`" for one in gaps if one["missed"]),
    ]


@click.command(help=__doc__)
def main() -> None:
    unreachable = tomllib.loads(files.read_text(UNREACHABLE))
    # With no other law, no time goes into shrinking the known defects.
    plan = Plan(cases=CASES, laws=("responds",), coverage=())
    campaign = Campaign(TargetSpec("ray", str(PYTHON)), (), plan)
    report = campaign.run()
    if campaign.ending:
        raise click.ClickException(repr(campaign.ending))
    rows = [
        row(one.component, one.facts["coverage"], unreachable.get(one.component, ()))
        for one in report.sections
    ]
    reasons = [
        [f"`{one['function']}`", str(one["branch"][0]), one["reason"]]
        for entries in unreachable.values()
        for one in entries
    ]
    parts = {
        "coverage": table(HEADER, rows),
        "unreachable": table(("Function", "Line", "Why"), reasons),
    }
    fill("score.md", parts)
    click.echo(parts["coverage"])


if __name__ == "__main__":
    main()
