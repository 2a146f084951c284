"""Measures the referee on its own faults and lawful variants, and writes docs/score.md.

The exit status is 1 if search misses a fault on any seed, or if a variant breaks a `must`.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain
from statistics import median, median_high

import click
from attrs import frozen

from schedref.conformance import registry
from schedref.conformance.checking.plan import DEFAULT_BUDGET_SECONDS, Plan, outcome_of, walks
from schedref.conformance.component import Component
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.running.shrink import shrink
from schedref.conformance.target import Target
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level
from tools._pages import fill
from tools.specs import table

SEEDS = 20
SEEDS_SHRUNK = 1
VARIANT_STEPS = 100_000
HEADER = ("Component", "Planted bugs caught", "Median s", "Worst s", "Median steps")
VARIANT_HEADER = ("Variants", "Their steps", "False alarms")


@frozen
class Catch:
    """How search fares on one fault: the time on each seed that caught it, and the trace's size."""

    fault: str
    seconds: list[float]
    shrunk_steps: list[int]


def _first_breach(
    component: Component, target: Target, law: str, seed: int
) -> tuple[float, Trace] | None:
    """The search of `check`, with every law judged, up to the first breach of this one."""
    timed = component.measurements if law in component.timed_laws else ()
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


def _catch(name: str, seeds: int, fault_name: str) -> Catch:
    component = registry.component(name)
    fault = registry.faults(component)[fault_name]
    law = fault.breaks[0]
    with closing(open_target(component, TargetSpec(f"fault:{fault_name}"))) as target:
        breaches = [_first_breach(component, target, law, seed) for seed in range(seeds)]
        found = [breach for breach in breaches if breach]
        shrunk = [
            trace if trace.case in component.measurements else shrink(component, target, trace)
            for _, trace in found[:SEEDS_SHRUNK]
        ]
    lengths = [len(trace.steps) for trace in shrunk if trace]
    return Catch(fault_name, [seconds for seconds, _ in found], lengths)


def _false_alarms(name: str, steps_min: int, variant: str) -> tuple[int, list[str]]:
    component = registry.component(name)
    musts = [law for law in component.laws if law.level is Level.MUST]
    steps = index = 0
    alarms = []
    with closing(open_target(component, TargetSpec(f"variant:{variant}"))) as target:
        while steps < steps_min:
            run = walk(component, target, 0, index, musts)
            alarms += [f"case {index}: {tell(run.trace(each))}" for each in run.findings.values()]
            steps, index = steps + len(run.steps), index + 1
    return steps, alarms


def _score(component: Component, seeds: int, steps: int) -> tuple[list[str], list[str]]:
    """The component's row, and what went wrong. The crash that every component has is left out."""
    name = component.name
    with ProcessPoolExecutor() as pool:
        catching = pool.map(partial(_catch, name, seeds), [each.name for each in component.faults])
        variants = [each.name for each in component.variants]
        runs = list(pool.map(partial(_false_alarms, name, steps), variants))
        catches = list(catching)
    missed = [f"missed on some seed: {each.fault}" for each in catches if len(each.seconds) < seeds]
    seconds = [one for each in catches for one in each.seconds]
    row = [
        name,
        f"{len(catches) - len(missed)} of {len(catches)}",
        *(f"{pick(seconds):.2f}" for pick in (median, max)),
        str(median_high(one for each in catches for one in each.shrunk_steps)),
        str(len(variants)),
        f"{sum(taken for taken, _ in runs):,}",
        str(sum(len(alarms) for _, alarms in runs)),
    ]
    click.echo(" | ".join(row))
    return row, missed + [alarms[0] for _, alarms in runs if alarms]


@click.command(help=__doc__)
@click.argument("names", metavar="[COMPONENT]...", nargs=-1)
@click.option("--seeds", default=SEEDS, show_default=True, help="For each planted bug.")
@click.option("--steps", default=VARIANT_STEPS, show_default=True, help="For each variant.")
def main(names: tuple[str, ...], seeds: int, steps: int) -> None:
    scores = [_score(component, seeds, steps) for component in registry.components(names)]
    if not names:
        rows = table((*HEADER, *VARIANT_HEADER), (row for row, _ in scores))
        fill("score.md", {"faults": f"A bug counts if all {seeds} seeds catch it.\n\n{rows}"})
    if problems := [problem for _, found in scores for problem in found]:
        raise click.ClickException("\n\n".join(problems))


if __name__ == "__main__":
    main()
