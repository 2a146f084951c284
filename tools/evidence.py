"""Runs `prove`, `explore` and `check` on the models and the engine, and notes what each law passed.

It rewrites the table under Evidence in each spec, and the summary of those tables in the README.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing

import click

from schedref.conformance import registry
from schedref.conformance.checking.every_edge import explore_target
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.component import Component
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.exploring.prove import BOUNDED, PROVED, SEARCHED, prove, prove_engine
from schedref.conformance.formats import files
from schedref.conformance.formats.report import Result, Section, Status
from schedref.conformance.running.open import TargetSpec, open_target
from tools._pages import ROOT, fill
from tools.specs import table

SUBJECTS = "model", "engine"
# Strongest first. The last is for a law that needs a feature which the subject lacks.
TESTED, NOT_JUDGED = "tested", "not judged"
WORDS = PROVED, BOUNDED, SEARCHED, TESTED, NOT_JUDGED
# In the model's column, for a law that only the engine has.
NO_MODEL = "no model"
# What each set of laws is about in the engine, in the order of the README.
CLASSES = {
    "delay": "`ScalingDelay`",
    "queue": "`PolicyQueue`, `Dispatcher`",
    "capacity": "`CapacityQueue`",
    "coordinator": "`Coordinator`",
    "scheduler": "`DemandScheduler`",
    "reconciler": "`Reconciler`",
    "probe": "`Router`",
    "pool": "`Pool`",
    "policy": "The reader of policy files",
    "workqueue": "`PolicyQueue`, as any queue",
    "balancer": "`CapacityQueue`, as any balancer",
    "scaler": "`DemandScheduler`, as any autoscaler",
}
CASES = 300
COUNT = re.compile(r"(\d+) ((?:node type|[a-z])+)")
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
                earned.setdefault(result.law.name, []).append(word or with_size(result))
    return {
        law: words or [TESTED if law in component.timed_laws else NOT_JUDGED]
        for law, words in earned.items()
    }


def recorded(name: str) -> dict[str, Earned]:
    """What a spec's table says, for each subject."""
    section = files.read_text(ROOT / "specs" / name / "README.md").partition("generated: evidence")[
        2
    ]
    rows = ROW.findall(section.partition("<!-- end -->")[0])
    return {
        subject: {row[0]: row[column].split(", ") for row in rows if row[column] != NO_MODEL}
        for column, subject in enumerate(SUBJECTS, 1)
    }


def _cell(word: str, laws: Iterable[list[str]]) -> str:
    """How many laws have no stronger word, and the least and the most of each count."""
    strongest = [words[0] for words in laws if words[0].startswith(word)]
    counts = defaultdict(set)
    for number, kind in COUNT.findall(" ".join(strongest)):
        counts[kind.removesuffix("es" if "class" in kind else "s")].add((int(number), kind))
    size = ", ".join(
        f"{min(each)[0]} to " * (len(each) > 1) + "{} {}".format(*max(each))
        for each in counts.values()
    )
    return f"{len(strongest)} ({size})" if size else str(len(strongest) or "")


def summary() -> str:
    laws: dict[tuple[str, str], list[list[str]]] = defaultdict(list)
    links = {}
    for name in registry.component_names():
        for subject, earned in recorded(name).items():
            for law, words in earned.items():
                laws[subject, book := law.partition(".")[0]].append(words)
                links[book] = f"[`{book}`](specs/{name}/README.md#evidence)"

    def cells(subject: str, book: str) -> list[str]:
        return [_cell(word, laws[subject, book]) for word in WORDS]

    header = [word.capitalize() for word in WORDS]
    engine = ((title, links[book], *cells("engine", book)) for book, title in CLASSES.items())
    models = ((links[book], *cells("model", book)) for book in CLASSES if laws["model", book])
    return table(("Engine", "Laws", *header), engine) + "\n" + table(("Model", *header), models)


@click.command(help=__doc__)
@click.argument("names", metavar="[COMPONENT]...", nargs=-1)
def main(names: tuple[str, ...]) -> None:
    for component in registry.components(names):
        columns = [_earned(component, subject) for subject in SUBJECTS]
        rows = (
            (f"`{law}`", *(", ".join(column.get(law, [NO_MODEL])) for column in columns))
            for law in columns[-1]
        )
        fill(
            f"../specs/{component.name}/README.md",
            {"evidence": table(("Law", "Model", "Engine"), rows)},
        )
    fill("../README.md", {"evidence": summary()})


if __name__ == "__main__":
    main()
