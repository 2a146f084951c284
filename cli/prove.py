from pathlib import Path

import click

from schedref.cli import _options, _output
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats.report import Report, Status
from schedref.conformance.running.open import TargetSpec, components_for


@click.command("prove")
@_options.components
@_options.fault
@_options.out
@_options.json_file
def command(names: tuple[str, ...], fault: str | None, out: Path, json_file: Path | None) -> None:
    """Prove the models' arithmetic with Z3, for unbounded quantities."""
    from schedref.conformance.exploring.prove import prove

    spec = TargetSpec(f"fault:{fault}" if fault else "model")
    _options.check_outputs(out, json_file)
    report = Report("prove")
    for component in components_for(spec, names):
        if not (component.proofs_at or names or fault):
            continue
        with _output.progress(component.name) as update:
            report.sections.append(prove(component, fault, update))
    _output.publish(report, out, json_file, spec.replay_command)
    _output.write_pages(report, out, spec.replay_command)
    if report.is_broken(strict=True):
        raise SystemExit(1)
    if any(result.status is Status.INCONCLUSIVE for result in report.results):
        raise CannotJudge("a proof was left undecided")
