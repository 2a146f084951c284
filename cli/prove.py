import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from schedref.cli import _options, _output
from schedref.conformance.checking.every_edge import search_engine
from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.exploring._workers import side_by_side
from schedref.conformance.formats.report import NOT_JUDGED, Report, Section, Status
from schedref.conformance.running.open import TargetSpec, components_for
from schedref.invariants.text import count, listing, printable


@click.command("prove")
@_options.components
@click.option(
    "--target",
    type=click.Choice(["model", "engine"]),
    default="model",
    show_default=True,
    help="With engine, prove the laws of the engine's own code, and search what has no proof.",
)
@click.option("--deep", "is_deep", is_flag=True, help="Add larger shapes. It takes much longer.")
@_options.fault
@click.option(
    "--workers",
    type=_options.WORKERS,
    help="Components that are proved at once.  [default: one for each CPU]",
)
@_options.out
@_options.json_file
def command(
    names: tuple[str, ...],
    fault: str | None,
    out: Path,
    json_file: Path | None,
    target: str = "model",
    workers: int | None = None,
    is_deep: bool = False,
) -> None:
    """Prove the models' laws with Z3, for runs of any length and amounts of any size."""
    from schedref.conformance.exploring.prove import tally

    if fault and target == "engine":
        raise InputError("a fault takes the place of the model; give either --fault or --target")
    spec = TargetSpec(f"fault:{fault}" if fault else target)
    _options.check_outputs(out, json_file)
    report, tasks = Report("prove"), []
    for component in components_for(spec, names):
        own = list(_tasks(component, target, fault, is_deep))
        tasks += [(component.name, task) for task in own]
        if not own and (names or fault):
            raise InputError(f"the {target} of {component.name} has no proofs")
        if not own:
            reason = f"the {target} has no proofs"
            report.facts.setdefault("not_offered", {})[component.name] = reason
    workers = 1 if fault else min(workers or os.cpu_count() or 1, len(tasks))
    if workers > 1:
        # Searches go first: the last of them is long, and would leave the other workers idle.
        due = sorted((task for _, task in tasks), key=lambda task: task.func is not search_engine)
        done = {}
        with _output.progress("prove") as update:
            for task, section in zip(due, side_by_side(due, workers), strict=True):
                done[task] = section
                update(f"{len(done)} of {len(tasks)} components")
        report.sections.extend(done[task] for _, task in tasks)
    else:
        for name, task in tasks:
            with _output.progress(name) as update:
                report.sections.append(task(on_progress=update))
    proofs = [proof for section in report.sections for proof in _print_proofs(section)]
    _output.publish(report, out, json_file, spec.replay_command)
    proved, bounded, searched, rest = tally(report.results).values()
    also = f", {len(searched)} searched" if searched else ""
    click.echo(f"{count(len(proved), 'law')} proved, {len(bounded)} bounded{also}.")
    if rest:
        click.echo(printable(f"Neither: {listing(rest)}"))
    _output.write_pages(report, out, spec.replay_command)
    _output.finish(*_conclusion(report, proofs))


def _tasks(
    component: Component, target: str, fault: str | None, is_deep: bool
) -> Iterator[partial[Section]]:
    from schedref.conformance.exploring.prove import prove, prove_engine

    if target == "model" and component.proofs_at:
        yield partial(prove, component, fault, is_deep=is_deep)
    elif target == "engine" and component.engine:
        if component.engine_proofs_at:
            yield partial(prove_engine, component, is_deep=is_deep)
        if component.scope and component.scope.instead_of_proofs:
            yield partial(search_engine, component)


def _conclusion(report: Report, proofs: list[dict[str, Any]]) -> tuple[int, str]:
    if report.is_broken(strict=True):
        return report.conclusion(strict=True)
    if refuted := sum("refuted_by" in proof for proof in proofs):
        return 1, f"{count(refuted, 'proof')} refuted"
    if any(result.status is Status.INCONCLUSIVE for result in report.results):
        return NOT_JUDGED, "a proof was left undecided"
    return report.conclusion(strict=True)


def _print_proofs(section: Section) -> list[dict[str, Any]]:
    """Each proof once, with the worst that it came to for any of its laws."""
    if scope := section.facts.get("scope"):
        click.secho(printable(f"{section.component}: search, and no proof"), bold=True)
        click.echo(printable(f"  scope:     {scope}") + "\n")
    by_name: dict[str, list[tuple[str, dict[str, Any]]]] = {}
    for result in section.results:
        for proof in result.details.get("proofs", ()):
            by_name.setdefault(proof["name"], []).append((result.law.name, proof))
    worst = []
    for name, parts in by_name.items():
        proof = max((part for _, part in parts), key=lambda p: ("refuted_by" in p, "reason" in p))
        worst.append(proof)
        click.secho(printable(f"{section.component}/{name}: {proof['outcome']}"), bold=True)
        values = (f"{name} = {value}" for name, value in proof.get("refuted_by", {}).items())
        lines = {
            "invariant" if proof["kind"] == "induction" else "claim": proof["statement"],
            "size": proof["size"],
            "shape": proof["shape"],
            "assumes": "; ".join(proof["assumptions"]),
            "laws": listing(law.partition(".")[2] for law, _ in parts),
            "because": proof.get("reason", ""),
            "false for": ", ".join(values),
        }
        for label, text in lines.items():
            if text:
                click.echo(printable(f"  {label + ':':<11}{text}"))
        click.echo()
    return worst
