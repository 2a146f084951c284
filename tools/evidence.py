"""Runs `prove`, `explore` and `check` on the models and the engine, and notes what each law passed.

It rewrites the table under Evidence in each spec, and the summary of those tables in the README.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing

import click

from schedref.conformance import registry
from schedref.conformance.checking.every_edge import explore_target
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.component import Component
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.exploring.prove import BOUNDED, PROVED, prove, prove_engine
from schedref.conformance.formats import files
from schedref.conformance.formats.report import Result, Section, Status
from schedref.conformance.running.open import TargetSpec, open_target
from tools._pages import ROOT, fill
from tools.specs import table

SUBJECTS = "model", "engine"
# Strongest first. The last is for a law that needs a feature which the subject lacks.
WORDS = PROVED, BOUNDED, SEARCHED, TESTED, NOT_JUDGED = (
    PROVED,
    BOUNDED,
    "searched",
    "tested",
    "not judged",
)
CASES = 300
ROW = re.compile(r"^\| `([\w.-]+)` \| ([\w, ]+) \| ([\w, ]+) \|$", re.MULTILINE)

# For each law, the words that it has earned.
Earned = Mapping[str, list[str]]


def _runs(component: Component, subject: str) -> Iterable[tuple[str, Section]]:
    is_model = subject == "model"
    if component.proofs_at if is_model else component.engine_proofs_at:
        yield "", prove(component) if is_model else prove_engine(component)
    with closing(open_target(component, TargetSpec(subject))) as target:
        if component.scope and is_model:
            yield SEARCHED, explore(component, budget_seconds=math.inf)
        elif component.scope:
            yield SEARCHED, explore_target(component, target, component.scope)
        # Timing a target depends on the machine, and has tests of its own.
        yield TESTED, check(component, target, Plan(cases=CASES, measurements=False))


def with_size(result: Result) -> str:
    """Such as "proved for up to 2 jobs on 2 nodes"."""
    return " for ".join(filter(None, (result.details["strength"], result.details["size"])))


def _earned(component: Component, subject: str) -> Earned:
    earned: dict[str, list[str]] = {law.name: [] for law in component.laws}
    for word, section in _runs(component, subject):
        for result in section.results:
            if result.status is Status.FAILED:
                raise click.ClickException(f"the {subject} breaks {result.law.name}")
            if result.status is Status.PASSED and not (word == TESTED and earned[result.law.name]):
                earned[result.law.name].append(word or with_size(result))
    return {
        law.name: earned[law.name] or [TESTED if law.name in component.timed_laws else NOT_JUDGED]
        for law in component.laws
    }


def recorded(name: str) -> dict[str, Earned]:
    """What a spec's table says, for each subject."""
    section = files.read_text(ROOT / "specs" / name / "README.md").partition("generated: evidence")[
        2
    ]
    rows = ROW.findall(section.partition("<!-- end -->")[0])
    return {
        subject: {row[0]: row[column].split(", ") for row in rows}
        for column, subject in enumerate(SUBJECTS, 1)
    }


def _tally(earned: Earned) -> str:
    """Each law counts under the strongest word that it has earned, and its size."""
    strongest = Counter(words[0] for words in earned.values())
    in_order = (one for word in WORDS for one in strongest.most_common() if one[0].startswith(word))
    return "<br>".join(f"{laws} {words}" for words, laws in in_order)


def summary() -> str:
    rows = (
        (f"[`{name}`](specs/{name}/README.md#evidence)", *map(_tally, recorded(name).values()))
        for name in registry.component_names()
    )
    return table(("Laws of", "Model", "Engine"), rows)


@click.command(help=__doc__)
@click.argument("names", metavar="[COMPONENT]...", nargs=-1)
def main(names: tuple[str, ...]) -> None:
    for component in registry.components(names):
        columns = [_earned(component, subject) for subject in SUBJECTS]
        rows = (
            (f"`{law.name}`", *(", ".join(column[law.name]) for column in columns))
            for law in component.laws
        )
        fill(
            f"../specs/{component.name}/README.md",
            {"evidence": table(("Law", "Model", "Engine"), rows)},
        )
    fill("../README.md", {"evidence": summary()})


if __name__ == "__main__":
    main()
