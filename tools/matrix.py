"""Checks every supported release of Ray and Dynamo, and writes docs/findings.md.

A defect is a trace under specs/, and its releases are those on which replaying it breaks its law.
The exit status is 1 if search breaks a `must` that no scenario explains, or if a reproduction
does not fail on upstream's code.
"""

import os
import subprocess
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import groupby
from pathlib import Path

import click
from attrs import frozen

from schedref.conformance import registry
from schedref.conformance.checking.one_component import Plan, check
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge, NotOffered
from schedref.conformance.formats import files
from schedref.conformance.formats.trace import Trace, read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.replay import replay
from schedref.conformance.specs import table
from schedref.conformance.target import Target
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level
from tools._pages import ROOT, fill

# The last patch of each release.
RELEASES = {
    "ray": [
        *("2.46.0", "2.47.1", "2.48.0", "2.49.2", "2.50.1", "2.51.2", "2.52.1", "2.53.0"),
        *("2.54.1", "2.55.1", "2.56.1", "2.57.1", "2.58.2", "2.59.0", "2.60.1", "2.61.0"),
    ],
    "dynamo": ["1.6.1"],
}
BARE = {"ray": "ray-{}", "dynamo": "ai-dynamo-runtime-{}"}
# A reproduction imports upstream's modules the ordinary way, which needs their extras.
WHOLE = {**BARE, "ray": "full-ray-{}"}
NAMESPACES = [
    *("unshare", "-n", "-p", "-f", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]


@frozen
class Verdicts:
    """One component on one release."""

    release: str
    steps: int
    shown: list[Path]
    unexplained: list[str]


def interpreter(environment: str) -> str:
    folder = f".environments/matrix/{environment}"
    subprocess.run(["make", "-s", f"{folder}/ready"], cwd=ROOT, check=True)
    return str(ROOT / folder / "bin" / "python")


def _trace_paths(component: Component) -> list[Path]:
    """Defects of cost are kept apart from the scenarios, since tests replay those."""
    timed = ROOT / "specs" / component.name / "timed"
    return [*scenario_paths(component), *sorted(timed.glob("*.json"))]


def _defects(component: Component) -> dict[Path, Trace]:
    traces = {path: read_trace(path) for path in _trace_paths(component)}
    return {path: trace for path, trace in traces.items() if trace.classification}


def _breaches(component: Component, target: Target, path: Path) -> set[tuple[str, str]]:
    """The laws that a scenario breaks on this target, each with its kind."""
    try:
        outcomes = replay(component, target, read_trace(path), strict=False)
    except CannotJudge:
        return set()
    return {(each.verdict.law, each.verdict.kind) for each in outcomes if each.verdict}


def _judge(name: str, spec: TargetSpec, release: str, seconds: float) -> Verdicts | None:
    component = registry.component(name)
    try:
        target = open_target(component, spec)
    except NotOffered:
        return None
    with closing(target):
        broken = {path: _breaches(component, target, path) for path in _trace_paths(component)}
        musts = tuple(law.name for law in component.laws if law.level is Level.MUST)
        plan = Plan(budget_seconds=seconds, scenarios=False, measurements=False, laws=musts)
        section = check(component, target, plan)
    shown = [
        path
        for path, trace in _defects(component).items()
        if trace.verdict and (trace.verdict.law, trace.verdict.kind) in broken[path]
    ]
    explained = {law for breaches in broken.values() for law, _ in breaches}
    unexplained = [
        tell(result.traces[0])
        for result in section.results
        if result.traces and result.law.name not in explained
    ]
    return Verdicts(release, section.facts["steps"], shown, unexplained)


def _spans(system: str, releases: list[str]) -> str:
    """Such as "2.46-2.48, 2.61"."""
    spans = []
    for is_among, group in groupby(RELEASES[system], releases.__contains__):
        run = [release.rpartition(".")[0] for release in group]
        if is_among:
            spans.append("-".join(dict.fromkeys((run[0], run[-1]))))
    return f"{system.title()} {', '.join(spans)}"


def _reproduces(script: Path, python: str) -> bool:
    done = subprocess.run(
        [*NAMESPACES, python, str(script)],
        env={**os.environ, "RAY_ENABLE_AUTO_CONNECT": "0", "RAY_USAGE_STATS_ENABLED": "0"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    return done.returncode != 0 and "AssertionError" in done.stderr


class Page:
    def __init__(self) -> None:
        self.coverage: list[list[str]] = []
        self.summary: list[list[str]] = []
        self.details: list[str] = []
        self.problems: list[str] = []

    def add(self, component: Component, system: str, verdicts: list[Verdicts]) -> None:
        judged = _spans(system, [each.release for each in verdicts])
        self.coverage.append([component.name, judged, f"{sum(v.steps for v in verdicts):,}"])
        self.problems += [story for each in verdicts for story in each.unexplained]
        for path, trace in _defects(component).items():
            if releases := [each.release for each in verdicts if path in each.shown]:
                self._add_defect(path, trace, system, releases)
            else:
                self.problems.append(f"{path} shows on no release")

    def _add_defect(self, path: Path, trace: Trace, system: str, releases: list[str]) -> None:
        script = path.with_suffix(".py")
        if not _reproduces(script, interpreter(WHOLE[system].format(releases[-1]))):
            self.problems.append(f"{script} does not fail its assertion on {releases[-1]}")
        law = f"`{trace.verdict.law}`" if trace.verdict else ""
        name, where = f"{trace.component}-{path.stem}", _spans(system, releases)
        self.summary.append([f"[{trace.title}](#{name})", law, where, trace.classification])
        link = path.resolve().relative_to(ROOT)
        self.details.append(
            f"### {name}\n\n**{trace.title}.** {trace.note}\n\n"
            f"A {trace.classification} in {where}; it breaks {law}. "
            f"[The trace](../{link}) has {len(trace.steps)} step{'s' * (len(trace.steps) > 1)}. "
            f"With {system.title()} {releases[-1]} alone:\n\n"
            f"```python\n{files.read_text(script)}```\n"
        )


@click.command(help=__doc__)
@click.option("--budget", default=10.0, show_default=True, help="Seconds of each search.")
def main(budget: float) -> None:
    page = Page()
    for system, releases in RELEASES.items():
        specs = [TargetSpec(system, interpreter(BARE[system].format(each))) for each in releases]
        for component in registry.components():
            if system in component.adapters:
                click.echo(f"{component.name} on {system}", err=True)
                names, budgets = [component.name] * len(specs), [budget] * len(specs)
                with ProcessPoolExecutor() as pool:
                    verdicts = list(filter(None, pool.map(_judge, names, specs, releases, budgets)))
                page.add(component, system, verdicts)
    sections = {
        "defects": table(("Defect", "Law", "Releases", "Kind"), page.summary),
        "coverage": table(("Component", "Releases judged", "Steps searched"), page.coverage),
        "details": "\n".join(page.details),
    }
    fill("findings.md", sections)
    if page.problems:
        raise click.ClickException("\n\n".join(page.problems))


if __name__ == "__main__":
    main()
