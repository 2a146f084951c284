from pathlib import Path

import click

from schedref.cli import _options
from schedref.conformance import registry
from schedref.conformance.formats import files


@click.command("laws")
@_options.components
@_options.json_file
def command(names: tuple[str, ...], json_file: Path | None) -> None:
    """List the laws, with their meaning and ground."""
    entries = []
    for component in registry.components(names):
        for law in component.laws:
            click.secho(f"{law.name} ({law.level})", bold=True)
            click.echo(f"  {law.meaning}\n  Ground: {law.ground}")
            entries.append(
                {
                    "law": law.name,
                    "component": component.name,
                    "level": law.level,
                    "meaning": law.meaning,
                    "ground": law.ground,
                    "needs": sorted(law.needs),
                }
            )
    if json_file:
        files.write_json(json_file, {"format": 1, "laws": entries})
