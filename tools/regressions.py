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
from tools._planted import BUGS, HARMLESS, HELD_OUT_BUGS, HELD_OUT_HARMLESS, Change
from tools.specs import table

RELEASE = "2.61.0"
# By the name of its table.
SETS = {"regressions": BUGS + HARMLESS, "held-out": HELD_OUT_BUGS + HELD_OUT_HARMLESS}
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
    def is_bug(self) -> bool:
        return self.change in BUGS + HELD_OUT_BUGS

    @property
    def is_wrong(self) -> bool:
        return bool(self.trace) != self.is_bug or self.is_undecided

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


def _is_wrong_by_default(outcome: Outcome, python: str, plan: Plan) -> bool:
    """A bug that was missed gets as many cases as every default run has."""
    component = registry.component(outcome.change.component)
    if not outcome.is_bug or outcome.cases >= component.cases_min:
        return True
    with closing(open_target(component, TargetSpec("ray", python))) as stock:
        return gate(outcome.change, python, stock, evolve(plan, cases=component.cases_min)).is_wrong


def _row(name: str, outcomes: list[Outcome]) -> list[str]:
    bugs = [one for one in outcomes if one.is_bug]
    caught = [one for one in bugs if one.trace]
    harmless = [one for one in outcomes if not one.is_bug]
    return [
        name,
        f"{len(caught)} of {len(bugs)}",
        str(sum(one.is_under_a_red_law for one in caught)),
        *(str(pick([one.cases for one in caught] or [0])) for pick in (median_high, max)),
        str(median_high([len(one.trace.steps) for one in caught if one.trace] or [0])),
        f"{sum(one.is_blamed for one in caught)} of {len(caught)}",
        str(len(harmless)),
        str(sum(bool(one.trace) or one.is_undecided for one in harmless)),
    ]


def _scored(outcomes: list[Outcome]) -> str:
    names = sorted({one.change.component for one in outcomes})
    rows = [_row(name, [one for one in outcomes if one.change.component == name]) for name in names]
    wrong = ", ".join(f"`{one.change.name}`" for one in outcomes if one.is_wrong)
    return table(HEADER, [*rows, _row("all", outcomes)]) + f"\nMisjudged: {wrong or 'none'}.\n"


@click.command(help=__doc__)
@click.argument("names", metavar="[SET, COMPONENT or CHANGE]...", nargs=-1)
@click.option("--python", default=f".environments/ray-{RELEASE}/bin/python", show_default=True)
@click.option("--cases", default=100, show_default=True)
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
    labels = {
        change: {title, change.component, change.name} for title in SETS for change in SETS[title]
    }
    if unknown := set(names).difference(*labels.values()):
        raise click.UsageError(f"no such set, component or change: {', '.join(sorted(unknown))}")
    changes = [change for change in labels if not names or labels[change] & set(names)]
    outcomes: dict[Change, Outcome] = {}
    for name in sorted({change.component for change in changes}):
        with closing(open_target(registry.component(name), TargetSpec("ray", python))) as stock:
            for change in (one for one in changes if one.component == name):
                outcomes[change] = outcome = gate(change, python, stock, plan)
                click.echo(outcome)
                if out and outcome.trace:
                    write_trace(out / f"{change.name}.json", outcome.trace)
    for title, members in SETS.items():
        if all(change in outcomes for change in members):
            scored = _scored([outcomes[change] for change in members])
            fill("score.md", {title: f"With `--cases {cases}` and seed {seed}.\n\n{scored}"})
    # The held-out changes only measure. To require them would be to tune on them.
    wrong = [one for one in outcomes.values() if one.is_wrong and one.change in BUGS + HARMLESS]
    if wrong := [one for one in wrong if _is_wrong_by_default(one, python, plan)]:
        raise click.ClickException("\n".join(map(str, wrong)))


if __name__ == "__main__":
    main()
