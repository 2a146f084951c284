from pathlib import Path

import click

from schedref.cli import _options, _output
from schedref.cli._simulate_queue import queue
from schedref.conformance.formats import files
from schedref.conformance.views.ray_releases import Release
from schedref.simulation.cluster import text
from schedref.simulation.cluster._load import read_load
from schedref.simulation.cluster.demand import with_resources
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
    metavar="COUNT:CPU=1,GPU=0.5",
    help="Tasks that arrive at time zero. May be repeated.",
)
@click.option(
    "--placement-group",
    multiple=True,
    metavar="STRATEGY:COUNT:GPU=1[+...]",
    help="One placement group, with bundles of each shape. May be repeated.",
)
@click.option(
    "--request-resources",
    multiple=True,
    metavar="COUNT:CPU=1",
    help="Capacity that the cluster must have, used or not. May be repeated.",
)
@click.option(
    "--status",
    metavar="FILE",
    help="Take the demand and the nodes from the output of `ray status`; - is standard input.",
)
@click.option(
    "--ray-version", metavar="RELEASE", help="The release of Ray, whatever the file says."
)
@click.option(
    "--resources",
    multiple=True,
    metavar="GROUP:CPU=4,GPU=1",
    help="What a group's nodes have, where the file leaves it to the cloud. May be repeated.",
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
    placement_group: tuple[str, ...],
    request_resources: tuple[str, ...],
    status: str | None,
    ray_version: str | None,
    resources: tuple[str, ...],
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
    release = None if ray_version is None else Release.parse(ray_version)
    described = with_resources(read_manifest(manifest, name, release), resources)
    boot_ms = round(boot_time * 1000)
    load = read_load(described, boot_ms, demand, placement_group, request_resources, status)
    with _output.progress(described.name) as update:
        result = forecast(load, beside, budget, update)
    if json_file:
        files.write_json(json_file, result.plain())
    if html_file:
        from schedref.simulation.cluster.page import render

        files.write_text(html_file, render(result))
    click.echo(text.tell(result))


command.add_command(queue)
