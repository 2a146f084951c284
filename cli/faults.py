from pathlib import Path

import click

from schedref.cli import _options
from schedref.conformance import registry
from schedref.conformance.formats import files


@click.command("faults")
@_options.components
@_options.json_file
def command(names: tuple[str, ...], json_file: Path | None) -> None:
    """List the planted bugs, and the laws that each breaks."""
    entries = []
    for component in registry.components(names):
        for fault in registry.faults(component).values():
            click.secho(f"{fault.name} ({component.name})", bold=True)
            click.echo(f"  {fault.meaning}\n  Breaks: {', '.join(fault.breaks)}")
            entries.append(
                {
                    "fault": fault.name,
                    "component": component.name,
                    "meaning": fault.meaning,
                    "breaks": fault.breaks,
                }
            )
    if json_file:
        files.write_json(json_file, {"format": 1, "faults": entries})
