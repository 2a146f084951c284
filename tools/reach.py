"""Measures how many of Ray's branches the search reaches, and writes docs/score.md."""

import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import click

from schedref.conformance.checking.campaign import Campaign
from schedref.conformance.checking.plan import Plan
from schedref.conformance.formats import files
from schedref.conformance.running.open import TargetSpec
from tools._pages import ROOT, fill
from tools.specs import table

PYTHON = ROOT / ".environments" / "ray-2.61.0" / "bin" / "python"
UNREACHABLE = ROOT / "tools" / "unreachable-branches.toml"
CASES = 600
PERCENT_MIN = 90
LARGEST_GAPS = 3
HEADER = ("Component", "Branches", "Ruled out", "Reached", "Share of the rest", "Largest gaps")

Plain = Mapping[str, Any]
# A function, and the lines that the branch starts from and goes to.
Branch = tuple[str, int, int]


@dataclass(frozen=True)
class Reach:
    branches: int
    ruled_out: Counter[str]
    gaps: Counter[str]

    @property
    def reached(self) -> int:
        return self.branches - self.ruled_out.total() - self.gaps.total()

    @property
    def percent(self) -> int:
        return 100 * self.reached // (self.reached + self.gaps.total())

    def cells(self) -> list[str]:
        largest = self.gaps.most_common(LARGEST_GAPS)
        return [
            *map(str, (self.branches, self.ruled_out.total(), self.reached)),
            f"{self.percent}%",
            ", ".join(f"`{name.rpartition('.')[2]}` ({number})" for name, number in largest),
        ]


def reach(coverage: Plain, rulings: Sequence[Plain]) -> Reach:
    """A branch that ran cannot be ruled out, so a wrong or stale ruling is an error."""
    unreached = coverage["unreached"]
    missed = [(one["function"], a, b or 0) for one in unreached for a, b in one["missed"]]
    ruled_out: Counter[str] = Counter()
    for ruling in rulings:
        for branch in _named(ruling, unreached):
            if branch not in missed:
                raise click.ClickException(f"{branch[0]}, line {branch[1]}: no such missed branch")
            missed.remove(branch)
            ruled_out[ruling["reason"]] += 1
    return Reach(coverage["branches"], ruled_out, Counter(function for function, *_ in missed))


def _named(ruling: Plain, unreached: Sequence[Plain]) -> Iterator[Branch]:
    uncalled = {one["function"]: one["missed"] for one in unreached if not one["is_called"]}
    for function, named in ruling["branches"].items():
        if named == "all" and function not in uncalled:
            raise click.ClickException(f"{function}: no such uncalled function")
        for start, end in uncalled[function] if named == "all" else named:
            yield function, start, end or 0


@click.command(help=__doc__)
def main() -> None:
    rulings = tomllib.loads(files.read_text(UNREACHABLE))
    # With no other law, no time goes into shrinking the known defects.
    plan = Plan(cases=CASES, laws=("responds",), coverage=())
    campaign = Campaign(TargetSpec("ray", str(PYTHON)), (), plan)
    report = campaign.run()
    if campaign.ending:
        raise click.ClickException(repr(campaign.ending))
    reaches = {
        one.component: reach(one.facts["coverage"], rulings.get(one.component, ()))
        for one in report.sections
    }
    reasons = [
        [name, str(number), reason]
        for name, one in reaches.items()
        for reason, number in one.ruled_out.items()
    ]
    parts = {
        "coverage": table(HEADER, [[name, *one.cells()] for name, one in reaches.items()]),
        "unreachable": table(("Component", "Branches", "Why"), reasons),
    }
    fill("score.md", parts)
    click.echo(parts["coverage"])
    if short := [name for name, one in reaches.items() if one.percent < PERCENT_MIN]:
        raise click.ClickException(f"below {PERCENT_MIN}%: {', '.join(short)}")


if __name__ == "__main__":
    main()
