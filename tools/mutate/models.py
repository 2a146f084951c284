"""Tries the proofs on mutants of the models or the engine. A sample is taken of each kind.

Each mutant is put to seeded cases, the scenarios and exhaustive search. It escapes if one of those
breaks a law that `prove` still calls proved or bounded. The exit status is 1 if any escapes.

The engine also gets mutants that are wrong for one rare value, or only after many calls. No test
finds those, so each is taken to break the laws that it would break if it were wrong always.
"""

import json
import random
import signal
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import click

from schedref import engine
from schedref.conformance import registry
from schedref.conformance.component import Component
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.exploring.prove import prove, prove_engine, strength
from schedref.conformance.formats import files
from schedref.conformance.formats.report import Status
from schedref.conformance.formats.trace import read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import Run, run_case, walk
from schedref.invariants.law import Breach, Event
from tools._pages import ROOT
from tools.mutate.changes import Mutant, edited, late_mutants_of, mutants_of, rare_mutants_of
from tools.mutate.suite import Modules
from tools.mutate.trial import Tallies, common_options, each_alone, sampled
from tools.specs import table

MODELS = ROOT / "model"
# Always tried. Each breaks a law by how the rules are put together, and by no rule alone.
EDITS = {
    "delay": (
        "delay/machine.py",
        "evolve(state, direction=direction, waited_ms=0)",
        "evolve(state, direction=direction, waited_ms=10**9)",
    ),
    "coordinator": (
        "coordinator/allocator.py",
        "self.place(request, nodes, free)",
        "self.place(request, nodes, dict(free))",
    ),
    "queue": ("queue/bare.py", "[each.quantum for each in classes]", "[1 for each in classes]"),
}
# The files of each class that is proved. The reconciler's is `DemandScheduler`.
ENGINES = {
    "delay": ("delay.py",),
    "queue": ("queue/core.py", "queue/_lanes.py"),
    "capacity": ("capacity/_queue.py",),
    "coordinator": ("coordinator/_*.py",),
    "reconciler": tuple(
        f"scheduler/_{name}.py" for name in ("scheduler", "cluster", "packing", "auction", "bins")
    ),
}
KINDS: dict[str, Callable[[Path], Iterable[Mutant]]] = {
    "": partial(mutants_of, is_model=True),
    ", rare value": rare_mutants_of,
    ", late": partial(late_mutants_of, public=dir(engine)),
}
FATES = "refuted", "escaped", "breaks no proved law", "undecided", "does not run"
REFUTED, ESCAPED, HARMLESS, UNDECIDED, BROKEN = FATES
CASE_CPU_SECONDS_MAX = 4
SEARCH_CPU_SECONDS_MAX = 60
PROOF_CPU_SECONDS_MAX = 600


def _mutants(name: str, subject: str, kind: str) -> Iterator[Mutant]:
    """Messages are left alone: they say what a case is, and not what the model does."""
    proved = (path for own in ENGINES.get(name, ()) for path in ROOT.glob(f"engine/{own}"))
    for path in sorted(proved if subject == "engine" else MODELS.glob(f"{name}/*.py")):
        if path.name != "messages.py":
            yield from (each for each in KINDS[kind](path) if not each.is_interface)


def _unless_endless(runs: Iterator[Run]) -> Iterator[Run]:
    """The timer's signal ends the process."""
    signal.setitimer(signal.ITIMER_VIRTUAL, CASE_CPU_SECONDS_MAX)
    for run in runs:
        yield run
        signal.setitimer(signal.ITIMER_VIRTUAL, CASE_CPU_SECONDS_MAX)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class _SmallNumbers(random.Random):
    """Draws in place of a proof's path."""

    def integer(self, name: str, low: int, high: int | None) -> int:
        return low + self.randrange(8)

    def choice(self, name: str, options: Iterable[Any]) -> Any:  # type: ignore[override]
        return super().choice(list(options))

    def assume(self, condition: bool) -> None:
        self.is_possible: bool = self.is_possible and condition


def _broken_by_the_scheduler(cases: int) -> set[str]:
    """With its real scores, and on more tasks, types and workers than any proof has."""
    proofs = import_module("schedref.conformance.components.reconciler.engine_proofs")
    amounts = proofs.CPUS.set("GPU", proofs.WHOLE)
    shapes = (
        proofs.contract("", 2, 3, 2, 2, minimum=1),
        proofs.contract("", 2, 2, 3, 1, amounts=amounts),
    )
    draw, broken = _SmallNumbers(0), set()
    for shape in shapes * 10 * cases:
        draw.is_possible, cluster = True, shape.config(draw)
        if sum(one.minimum for one in cluster.types) > cluster.maximum:
            continue
        command = shape.commands(draw, state := proofs.PLANNER.start(cluster), cluster)
        if draw.is_possible:
            event = Event(cluster, command, proofs.PLANNER.step(state, command)[1], cluster)
            broken |= {law.name for law in proofs.LAWS if isinstance(law.judge(event), Breach)}
    return broken


def _broken_laws(component: Component, subject: str, cases: int, states: int) -> set[str]:
    signal.setitimer(signal.ITIMER_PROF, SEARCH_CPU_SECONDS_MAX)
    if (component.name, subject) == ("reconciler", "engine"):
        return _broken_by_the_scheduler(cases)
    proofs = component.engine_proofs() if subject == "engine" else component.proofs()
    laws = [law for law in component.laws if strength(proofs, law.name)]
    with closing(open_target(component, TargetSpec(subject))) as target:
        scenarios = (read_trace(path).case for path in scenario_paths(component))
        runs = chain(
            (run_case(component, target, case, laws) for case in scenarios),
            (walk(component, target, 0, index, laws) for index in range(cases)),
        )
        broken = {each.law for run in _unless_endless(runs) for each in run.findings.values()}
        broken.discard(component.responds.name)
    if states and component.scope and subject == "model":
        results = explore(component, states_max=states).results
        broken |= {each.law.name for each in results if each.traces and each.law in laws}
    return broken


def _fate(component: Component, subject: str, mutant: Mutant, broken: set[str]) -> str:
    signal.setitimer(signal.ITIMER_PROF, PROOF_CPU_SECONDS_MAX)
    # The proofs of the broken laws nearly always settle it, and take less time than all.
    for laws in (broken, None) if subject == "model" else (None,):
        if subject == "engine":
            results = prove_engine(component, is_quick=True).results
        else:
            results = prove(component, laws=laws, is_quick=True).results
        passed = broken & {each.law.name for each in results if each.status is Status.PASSED}
        if not passed:
            parts = (part for each in results for part in each.details["proofs"])
            is_refuted = any("refuted_by" in part for part in parts)
            return REFUTED if is_refuted or any(each.traces for each in results) else UNDECIDED
    place = f"{mutant.path.relative_to(ROOT)}:{mutant.lines[0]}"
    click.echo(f"{place}: escaped {', '.join(sorted(passed))}: {json.dumps(mutant.name)}")
    return ESCAPED


def _fates(
    name: str, subject: str, mutants: list[Mutant], cases: int, states: int, workers: int
) -> Iterator[str]:
    registry.component(name).proofs()
    registry.component(name).engine_proofs()
    layers = ("model", "invariants", "conformance.components")
    own = [f"schedref.{layer}.{name}" for layer in layers]
    modules = Modules((*own, *["schedref.engine"] * (subject == "engine")))

    def work(mutant: Mutant) -> str:
        with suppress(Exception):
            tested = replace(mutant, replacement=mutant.blatant or mutant.replacement)
            modules.reload({mutant.path: tested.code()})
            if not (broken := _broken_laws(registry.component(name), subject, cases, states)):
                return HARMLESS
            modules.reload({mutant.path: mutant.code()})
            return _fate(registry.component(name), subject, mutant, broken)
        return BROKEN

    return each_alone(work, mutants, workers, BROKEN)


@click.command(help=__doc__)
@click.argument("names", metavar="[COMPONENT]...", nargs=-1)
@click.option("--target", "subject", type=click.Choice(["model", "engine"]), default="model")
@click.option("--cases", type=click.IntRange(min=1), default=300, show_default=True)
@click.option("--states", type=click.IntRange(min=0), default=2000, show_default=True)
@common_options
def models(
    names: tuple[str, ...],
    subject: str,
    cases: int,
    states: int,
    sample: int | None,
    seed: int,
    workers: int,
    json_file: Path | None,
) -> None:
    tallies: Tallies = {}
    for name in (each.name for each in registry.components(names) if each.proofs_at):
        for kind in [""] if subject == "model" else KINDS if name in ENGINES else ():
            mutants = sampled(list(_mutants(name, subject, kind)), sample, seed)
            if name in EDITS and subject == "model":
                file, old, new = EDITS[name]
                mutants.append(edited(MODELS / file, old, new))
            tallies[name + kind] = Counter(_fates(name, subject, mutants, cases, states, workers))
    rows = ((name, *(str(tally[fate]) for fate in FATES)) for name, tally in tallies.items())
    click.echo(table((subject.capitalize(), *map(str.capitalize, FATES)), rows))
    if json_file:
        files.write_json(json_file, tallies)
    raise SystemExit(int(any(tally[ESCAPED] for tally in tallies.values())))
