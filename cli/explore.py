import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from schedref.cli import _options, _output
from schedref.conformance.checking.every_edge import explore_target
from schedref.conformance.component import Component
from schedref.conformance.errors import InputError, NotOffered
from schedref.conformance.exploring._workers import search_all
from schedref.conformance.exploring.exhaustive import (
    DEFAULT_BUDGET_SECONDS,
    explore,
    scope_of,
    section_of,
)
from schedref.conformance.exploring.scope_sizes import is_deep, resize, sizes_of
from schedref.conformance.exploring.state_graph import diagram, to_dot, to_mermaid
from schedref.conformance.formats import files
from schedref.conformance.formats.report import Report
from schedref.conformance.running.open import TargetSpec, components_for, open_target
from schedref.conformance.wire.server import FAILED_TO_LOAD
from schedref.invariants.scope import Scope
from schedref.invariants.search.breadth_first import STATES_MAX
from schedref.invariants.text import listing

DEEP_BUDGET_SECONDS = 600.0


@click.command("explore", cls=_options.WithProgram)
@_options.components
@_options.fault
@click.option(
    "--target", metavar="T", help="Put every edge to this running target, named as for check."
)
@_options.python
@click.option("--size", "sizes", metavar="NAME=N|deep", multiple=True, help="Adjust the scope.")
@click.option("--workers", type=_options.WORKERS, default=1, help="Processes that search.")
@click.option(
    "--budget",
    type=_options.SECONDS,
    help="Search time per component.  [default: 60; 600 if deep or with a target]",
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
    target: str | None,
    python: str | None,
    program: tuple[str, ...],
    sizes: tuple[str, ...],
    workers: int,
    budget: float | None,
    states: int,
    strict: bool,
    out: Path,
    json_file: Path | None,
    dot: Path | None,
    mermaid: Path | None,
    graph_depth: int | None,
) -> None:
    """Search every state of a small scope, for its shortest counterexample."""
    is_running = bool(target or program)
    if is_running and (fault or dot or mermaid or workers > 1):
        raise InputError("--fault, --workers, --dot and --mermaid go with a model, not a target")
    spec = _options.target_spec(target, python, program)
    if not is_running:
        spec = TargetSpec(f"fault:{fault}" if fault else "model")
    if budget is None:
        is_long = is_running or any(map(is_deep, sizes))
        budget = DEEP_BUDGET_SECONDS if is_long else DEFAULT_BUDGET_SECONDS
    components = [one for one in components_for(spec, names) if one.scope or names or fault]
    scopes = {one.name: scope_of(one) for one in components} | resize(components, sizes)
    _options.check_outputs(out, json_file, dot, mermaid)
    if dot or mermaid:
        _draw(components, scopes, fault, graph_depth, dot, mermaid)
    elif graph_depth is not None:
        raise InputError("--graph-depth goes with --dot or --mermaid")
    report = Report("explore")
    found = search_all(scopes, fault, budget, states, workers) if workers > 1 else {}
    for component in components:
        scope = scopes[component.name]
        with _output.progress(component.name) as update:
            if component.name in found:
                section = section_of(component, fault, scope, found[component.name])
            elif not is_running:
                section = explore(component, fault, budget, update, scope=scope, states_max=states)
            else:
                try:
                    with closing(open_target(component, spec)) as opened:
                        section = explore_target(component, opened, scope, budget, update, states)
                except NotOffered as refusal:
                    if names or FAILED_TO_LOAD in str(refusal):
                        raise
                    report.facts.setdefault("not_offered", {})[component.name] = str(refusal)
                    continue
        _introduce(component, scope, has_cycles=not is_running)
        report.sections.append(section)
    _output.publish(report, out, json_file, spec.replay_command)
    _output.write_pages(report, out, spec.replay_command)
    _output.finish(*report.conclusion(strict=strict))


def _introduce(component: Component, scope: Scope, *, has_cycles: bool) -> None:
    sizes = listing(f"{name}={size}" for name, size in sizes_of(scope).items())
    click.echo(f"{click.style(component.name, bold=True)} (sizes: {sizes})")
    click.echo(f"  Scope: {scope.describe()}")
    if scope.progress and has_cycles:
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
