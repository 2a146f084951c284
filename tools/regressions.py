"""Measures `--baseline` and blame on changes planted in Ray 2.61, and fills docs/score.md."""

from contextlib import ExitStack, closing
from functools import cache
from itertools import takewhile
from pathlib import Path
from statistics import median_high
from tempfile import TemporaryDirectory

import click
from attrs import evolve, frozen

from schedref.conformance import catalogue, registry
from schedref.conformance.checking.baseline import Baseline, Comparison
from schedref.conformance.checking.blame import blame
from schedref.conformance.checking.plan import Plan, walks
from schedref.conformance.edits import edited_python
from schedref.conformance.formats.report import SHORTFALL
from schedref.conformance.formats.trace import Trace, write_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.target import Target
from tools._pages import fill
from tools._planted import BUGS, HARMLESS, Change
from tools.specs import table

RELEASE = "2.61.0"
HEADER = (
    "Component",
    "Bugs caught",
    "Of them, under a law that Ray already breaks",
    "Median cases",
    "Most cases",
    "Median steps",
    "Function among the 3 blamed",
    "Harmless changes",
    "False alarms",
)


@frozen
class Outcome:
    change: Change
    cases: int
    # The breach that failed the run, if one did.
    trace: Trace | None
    is_undecided: bool

    @property
    def is_under_a_red_law(self) -> bool:
        return bool(self.trace and self.trace.verdict and self.trace.verdict.law in _red_laws())

    @property
    def is_blamed(self) -> bool:
        blamed = (line.rpartition(" in ")[2] for line in self.trace.blame) if self.trace else ()
        planted = self.change.edit.function
        return any(f"{planted}.".startswith(f"{name.partition('.<')[0]}.") for name in blamed)

    def __str__(self) -> str:
        said = "undecided" if self.is_undecided else "passed"
        if self.trace and self.trace.verdict:
            red, blamed = " (red)" * self.is_under_a_red_law, ", blamed" * self.is_blamed
            said = f"{self.trace.verdict.law}{red} in {len(self.trace.steps)} steps{blamed}"
        return f"{self.change.name}: {said}; {self.cases} cases"


@cache
def _red_laws() -> set[str]:
    defects = (one for one in catalogue.defects() if one.target == "ray" and not one.mended_in)
    return {symptom.law for defect in defects for symptom in defect.symptoms}


def gate(change: Change, python: str, stock: Target, plan: Plan) -> Outcome:
    """As `check --baseline`, but it ends with the first new breach."""
    component = registry.component(change.component)
    with TemporaryDirectory() as folder, ExitStack() as stack:
        spec = TargetSpec("ray", str(edited_python(python, [change.edit], Path(folder))))
        target = stack.enter_context(closing(open_target(component, spec)))
        check = Comparison(component, target, Baseline(stock), plan, spec)
        stack.callback(check.close)
        check.run_fixed_cases()
        outcomes = walks(component, target, plan, plan.indices)
        check.search(takewhile(lambda outcome: not check.has_failed, outcomes))
        check.examine_regressions()
        section = check.section()
        failing = (one.traces[0] for one in section.results if one.fails_the_run(strict=False))
        if trace := next(failing, None):
            trace = evolve(trace, blame=blame(component, target, trace))
    return Outcome(change, section.facts["cases"], trace, not trace and SHORTFALL in section.facts)


def _row(name: str, outcomes: list[Outcome]) -> list[str]:
    bugs = [one for one in outcomes if one.change in BUGS]
    caught = [one for one in bugs if one.trace]
    harmless = [one for one in outcomes if one.change in HARMLESS]
    return [
        name,
        f"{len(caught)} of {len(bugs)}",
        str(sum(one.is_under_a_red_law for one in caught)),
        *(str(pick(one.cases for one in caught)) for pick in (median_high, max)),
        str(median_high(len(one.trace.steps) for one in caught if one.trace)),
        f"{sum(one.is_blamed for one in caught)} of {len(caught)}",
        str(len(harmless)),
        str(sum(bool(one.trace) or one.is_undecided for one in harmless)),
    ]


@click.command(help=__doc__)
@click.argument("names", metavar="[COMPONENT or CHANGE]...", nargs=-1)
@click.option("--python", default=f".environments/ray-{RELEASE}/bin/python", show_default=True)
@click.option("--cases", default=300, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="For the traces.")
def main(
    names: tuple[str, ...],
    python: str,
    cases: int,
    seed: int,
    out: Path | None,
) -> None:
    plan = Plan(seed=seed, cases=cases)
    changes = [c for c in BUGS + HARMLESS if not names or {c.name, c.component} & set(names)]
    if unknown := set(names) - {each for c in changes for each in (c.name, c.component)}:
        raise click.UsageError(f"no such component or change: {', '.join(sorted(unknown))}")
    outcomes: dict[str, list[Outcome]] = {}
    for name in sorted({change.component for change in changes}):
        with closing(open_target(registry.component(name), TargetSpec("ray", python))) as stock:
            for change in (one for one in changes if one.component == name):
                outcomes.setdefault(name, []).append(outcome := gate(change, python, stock, plan))
                click.echo(outcome)
                if out and outcome.trace:
                    write_trace(out / f"{change.name}.json", outcome.trace)
    everything = [one for some in outcomes.values() for one in some]
    if not names:
        rows = [_row(name, some) for name, some in {**outcomes, "all": everything}.items()]
        method = f"With `--cases {cases}` and seed {seed}."
        fill("score.md", {"regressions": f"{method}\n\n{table(HEADER, rows)}"})
    wrong = [
        one for one in everything if bool(one.trace) != (one.change in BUGS) or one.is_undecided
    ]
    if wrong:
        raise click.ClickException("\n".join(map(str, wrong)))


if __name__ == "__main__":
    main()
