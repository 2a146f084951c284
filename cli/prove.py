import os
from pathlib import Path
from typing import Any

import click

from schedref.cli import _options, _output
from schedref.conformance.errors import InputError
from schedref.conformance.exploring._workers import prove_all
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
    help="With engine, prove the laws of the engine's own code.",
)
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
) -> None:
    """Prove the models' laws with Z3, for runs of any length and amounts of any size."""
    from schedref.conformance.exploring.prove import prove, prove_engine, tally

    if fault and target == "engine":
        raise InputError("a fault takes the place of the model; give either --fault or --target")
    spec = TargetSpec(f"fault:{fault}" if fault else target)
    _options.check_outputs(out, json_file)
    report = Report("prove")
    is_engine, components = target == "engine", []
    for component in components_for(spec, names):
        if (component.engine_proofs_at if is_engine else component.proofs_at) or names or fault:
            components.append(component)
        else:
            reason = f"the {target} has no proofs"
            report.facts.setdefault("not_offered", {})[component.name] = reason
    workers = 1 if fault else min(workers or os.cpu_count() or 1, len(components))
    if workers > 1:
        with _output.progress("prove") as update:
            for section in prove_all([one.name for one in components], is_engine, workers):
                report.sections.append(section)
                update(f"{len(report.sections)} of {len(components)} components")
    else:
        for one in components:
            with _output.progress(one.name) as update:
                section = prove_engine(one, update) if is_engine else prove(one, fault, update)
                report.sections.append(section)
    proofs = [proof for section in report.sections for proof in _print_proofs(section)]
    _output.publish(report, out, json_file, spec.replay_command)
    proved, bounded, rest = tally(report.results).values()
    click.echo(f"{count(len(proved), 'law')} proved, {len(bounded)} bounded.")
    if rest:
        click.echo(printable(f"Neither: {listing(rest)}"))
    _output.write_pages(report, out, spec.replay_command)
    _output.finish(*_conclusion(report, proofs))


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
