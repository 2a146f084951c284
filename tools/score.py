"""Measures the referee on its own faults and lawful variants, and writes docs/score.md.

The exit status is 1 if search misses a fault on any seed, or if a variant breaks a `must`.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from itertools import chain
from statistics import median, median_high

import click
from attrs import frozen

from schedref.conformance import registry
from schedref.conformance.checking.plan import DEFAULT_BUDGET_SECONDS, Plan, outcome_of, walks
from schedref.conformance.component import Component, Fault
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.running.shrink import shrink
from schedref.conformance.specs import table
from schedref.conformance.target import Target
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level
from schedref.invariants.search import Exploration, Search
from tools._pages import fill

SEEDS = 20
SEEDS_SHRUNK = 5
VARIANT_STEPS = 100_000
EXPLORE_SECONDS = 60


@frozen
class Catch:
    """How search fares on one fault."""

    component: str
    fault: str
    seconds: list[float]
    shrunk_steps: int | None
    shortest_steps: int | None

    def row(self) -> list[str]:
        times = [f"{pick(self.seconds or [0]):.2f}" for pick in (median, max)]
        steps = [str(each or "-") for each in (self.shrunk_steps, self.shortest_steps)]
        return [self.component, f"`{self.fault}`", str(len(self.seconds)), *times, *steps]


def _first_breach(
    component: Component, target: Target, law: str, seed: int
) -> tuple[float, Trace] | None:
    """The search of `check`, with every law judged, up to the first breach of this one."""
    needs = next(each.needs for each in component.laws if each.name == law)
    timed = [case for case in component.measurements if needs & component.needs(case)]
    plan = Plan(seed=seed)
    outcomes = chain(
        (outcome_of(run_case(component, target, case)) for case in timed),
        () if timed else walks(component, target, plan, plan.indices),
    )
    started = time.process_time()
    for outcome in outcomes:
        seconds = time.process_time() - started
        for trace in outcome.failures:
            if trace.verdict and trace.verdict.law == law:
                return seconds, trace
        if seconds > DEFAULT_BUDGET_SECONDS:
            break
    return None


class _Found(Exception):
    """Breadth-first search may stop at its first counterexample."""


def _shortest_steps(component: Component, fault: Fault, law: str) -> int | None:
    laws = [each for each in component.own_laws if each.name == law]
    if not (laws and component.scope):
        return None
    lengths: list[int] = []

    def watch(so_far: Exploration) -> None:
        lengths.extend(len(each.steps) for each in so_far.counterexamples.values())
        if lengths:
            raise _Found

    features = frozenset(component.features)
    search = Search(fault.machine(), laws, component.scope)
    with suppress(_Found):
        search.run(lambda config: component.ledger.open(config, features), EXPLORE_SECONDS, watch)
    return min(lengths, default=None)


def _catch(name: str, fault_name: str) -> Catch:
    component = registry.component(name)
    fault = registry.faults(component)[fault_name]
    law = fault.breaks[0]
    with closing(open_target(component, TargetSpec(f"fault:{fault_name}"))) as target:
        breaches = [_first_breach(component, target, law, seed) for seed in range(SEEDS)]
        found = [breach for breach in breaches if breach]
        shrunk = [
            trace if trace.case in component.measurements else shrink(component, target, trace)
            for _, trace in found[:SEEDS_SHRUNK]
        ]
    lengths = [len(trace.steps) for trace in shrunk if trace]
    return Catch(
        name,
        fault_name,
        [seconds for seconds, _ in found],
        median_high(lengths) if lengths else None,
        _shortest_steps(component, fault, law),
    )


def _false_alarms(name: str, variant: str) -> tuple[int, list[str]]:
    component = registry.component(name)
    musts = [law for law in component.laws if law.level is Level.MUST]
    steps = index = 0
    alarms = []
    with closing(open_target(component, TargetSpec(f"variant:{variant}"))) as target:
        while steps < VARIANT_STEPS:
            run = walk(component, target, 0, index, musts)
            alarms += [f"case {index}: {tell(run.trace(each))}" for each in run.findings.values()]
            steps, index = steps + len(run.steps), index + 1
    return steps, alarms


def _score_faults(components: list[Component]) -> tuple[str, list[str]]:
    pairs = [(one.name, fault) for one in components for fault in registry.faults(one)]
    with ProcessPoolExecutor() as pool:
        catches = list(pool.map(_catch, *zip(*pairs, strict=True)))
    missed = [f"missed on some seed: {each.fault}" for each in catches if len(each.seconds) < SEEDS]
    header = ("Component", "Fault", "Seeds", "Median s", "Worst s", "Shrunk", "Shortest")
    headline = (
        f"{len(catches) - len(missed)} of {len(catches)} faults are caught on every seed.\n\n"
    )
    return headline + table(header, (each.row() for each in catches)), missed


def _score_variants(components: list[Component]) -> tuple[str, list[str]]:
    pairs = [(one.name, variant.name) for one in components for variant in one.variants]
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(_false_alarms, *zip(*pairs, strict=True)))
    rows = [
        (name, f"`{variant}`", f"{steps:,}", str(len(alarms)))
        for (name, variant), (steps, alarms) in zip(pairs, results, strict=True)
    ]
    header = ("Component", "Variant", "Steps", "False alarms")
    return table(header, rows), [alarms[0] for _, alarms in results if alarms]


@click.command(help=__doc__)
@click.argument("names", metavar="[COMPONENT]...", nargs=-1)
def main(names: tuple[str, ...]) -> None:
    components = registry.components(names)
    faults, missed = _score_faults(components)
    variants, alarms = _score_variants(components)
    click.echo(f"{faults}\n{variants}")
    if not names:
        fill("score.md", {"faults": faults, "variants": variants})
    if missed or alarms:
        raise click.ClickException("\n\n".join(missed + alarms))


if __name__ == "__main__":
    main()
