from pathlib import Path

import click

from schedref.cli import _options, _output
from schedref.cli._simulate_queue import queue
from schedref.conformance.formats import files
from schedref.simulation.cluster import text
from schedref.simulation.cluster.demand import read_demand
from schedref.simulation.cluster.forecast import BUDGET_SECONDS, forecast
from schedref.simulation.cluster.manifest import read_manifest

BOOT_SECONDS_MAX = 3000


@click.group("simulate")
def command() -> None:
    """Show what a configuration will do, on virtual time."""


@command.command("cluster")
@click.argument("manifest", metavar="MANIFEST")
@click.option(
    "--demand",
    multiple=True,
    required=True,
    metavar="COUNT:CPU=1,GPU=0.5",
    help="Tasks that arrive at time zero. May be repeated.",
)
@click.option(
    "--boot-time",
    type=_options.SECONDS,
    default=60,
    show_default=True,
    help="From asking for a node until it has joined.",
)
@click.option("--name", metavar="NAME", help="Which cluster, if the file has several.")
@click.option("--target", metavar="T", help="Run this autoscaler beside ours, such as ray.")
@_options.python
@click.option(
    "--budget",
    type=_options.SECONDS,
    default=BUDGET_SECONDS,
    show_default=True,
    help="Real time for each autoscaler.",
)
@_options.json_file
@click.option("--html", "html_file", type=_options.FILE, help="Also plot the ramp as a page.")
def cluster(
    manifest: str,
    demand: tuple[str, ...],
    boot_time: float,
    name: str | None,
    target: str | None,
    python: str | None,
    budget: float,
    json_file: Path | None,
    html_file: Path | None,
) -> None:
    """Scale a cluster for some demand.

    MANIFEST is a RayCluster, RayJob or RayService, or the YAML of Ray's cluster launcher.
    """
    if boot_time > BOOT_SECONDS_MAX:
        raise click.BadParameter(f"at most {BOOT_SECONDS_MAX} seconds", param_hint="--boot-time")
    beside = _options.target_spec(target, python)
    for path in filter(None, (json_file, html_file)):
        files.check_writable(path)
    described = read_manifest(manifest, name)
    tasks = read_demand(demand, described)
    with _output.progress(described.name) as update:
        result = forecast(described, tasks, round(boot_time * 1000), beside, budget, update)
    if json_file:
        files.write_json(json_file, result.plain())
    if html_file:
        from schedref.simulation.cluster.page import render

        files.write_text(html_file, render(result))
    click.echo(text.tell(result))


command.add_command(queue)
