import math
from collections.abc import Sequence
from pathlib import Path

import click

from schedref.cli import _options, _output
from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.exploring.exhaustive import DEFAULT_BUDGET_SECONDS, explore, scope_of
from schedref.conformance.exploring.scope_sizes import resize, sizes_of
from schedref.conformance.exploring.state_graph import diagram, to_dot, to_mermaid
from schedref.conformance.formats import files
from schedref.conformance.formats.report import Report
from schedref.conformance.running.open import TargetSpec, components_for
from schedref.invariants.scope import Scope
from schedref.invariants.search import STATES_MAX
from schedref.invariants.text import listing


@click.command("explore")
@_options.components
@_options.fault
@click.option("--size", "sizes", metavar="NAME=N", multiple=True, help="Adjust the scope.")
@click.option(
    "--budget",
    type=_options.SECONDS,
    default=DEFAULT_BUDGET_SECONDS,
    show_default=True,
    help="Search time per component.",
)
@click.option(
    "--states",
    type=click.IntRange(1, 2**31 - 1),
    default=STATES_MAX,
    show_default=True,
    help="Stop at this many states, which bounds the memory.",
)
@click.option("--strict", is_flag=True, help="Fail on a broken `should` too.")
@_options.out
@_options.json_file
@click.option("--dot", type=_options.FILE, help="Also draw a small state graph for Graphviz.")
@click.option("--mermaid", type=_options.FILE, help="Also draw it for Mermaid.")
@click.option("--graph-depth", type=click.IntRange(min=0), help="Draw only this many steps deep.")
def command(
    names: tuple[str, ...],
    fault: str | None,
    sizes: tuple[str, ...],
    budget: float,
    states: int,
    strict: bool,
    out: Path,
    json_file: Path | None,
    dot: Path | None,
    mermaid: Path | None,
    graph_depth: int | None,
) -> None:
    """Search every state of a small scope, for its shortest counterexample."""
    spec = TargetSpec(f"fault:{fault}" if fault else "model")
    components = [one for one in components_for(spec, names) if one.scope or names or fault]
    scopes = {one.name: scope_of(one) for one in components} | resize(components, sizes)
    paths = [path.resolve() for path in (out, json_file, dot, mermaid) if path]
    if len(set(paths)) < len(paths):
        raise InputError("--out, --json, --dot and --mermaid each need their own path")
    _options.check_outputs(out, json_file, dot, mermaid)
    if dot or mermaid:
        _draw(components, scopes, fault, graph_depth, dot, mermaid)
    elif graph_depth is not None:
        raise InputError("--graph-depth goes with --dot or --mermaid")
    report = Report("explore")
    for component in components:
        scope = scopes[component.name]
        _introduce(component, scope)
        with _output.progress(component.name) as update:
            section = explore(component, fault, budget, update, scope=scope, states_max=states)
        report.sections.append(section)
    _output.publish(report, out, json_file, spec.replay_command)
    _output.write_pages(report, out, spec.replay_command)
    _output.finish(*report.conclusion(strict=strict))


def _introduce(component: Component, scope: Scope) -> None:
    sizes = listing(f"{name}={size}" for name, size in sizes_of(scope).items())
    click.echo(f"{click.style(component.name, bold=True)} (sizes: {sizes})")
    click.echo(f"  Scope: {scope.describe()}")
    if scope.progress:
        click.echo(f"  Fairness: {scope.fairness}")
    click.echo()


def _draw(
    components: Sequence[Component],
    scopes: dict[str, Scope],
    fault: str | None,
    depth: int | None,
    dot: Path | None,
    mermaid: Path | None,
) -> None:
    if len(components) != 1:
        raise InputError(f"a graph shows one component; name one of: {listing(scopes)}")
    (component,) = components
    drawn = diagram(component, scopes[component.name], fault, math.inf if depth is None else depth)
    texts = {path: write(drawn) for path, write in ((dot, to_dot), (mermaid, to_mermaid)) if path}
    for path, text in texts.items():
        files.write_text(path, text)
