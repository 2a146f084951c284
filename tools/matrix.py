"""Writes docs/findings.md from the catalogue, and holds the catalogue against every release.

The exit status is 1 if a trace breaks other releases than its entry says, a fix does not cure its
traces, a script does not fail on upstream's code, or search finds a new defect.
"""

import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import click

from schedref.conformance import catalogue, registry
from schedref.conformance.catalogue import Defect, Symptom
from schedref.conformance.checking.attribution import Attribution, entries_for, shows, survey
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.errors import NotOffered
from schedref.conformance.formats import files
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.views.story import tell
from tools import _findings
from tools._pages import ROOT

# The last patch of each release.
RELEASES = {
    "Ray": [
        *("2.46.0", "2.47.1", "2.48.0", "2.49.2", "2.50.1", "2.51.2", "2.52.1", "2.53.0"),
        *("2.54.1", "2.55.1", "2.56.1", "2.57.1", "2.58.2", "2.59.0", "2.60.1", "2.61.0"),
    ],
    "Dynamo": ["1.6.1"],
}
BARE = {"Ray": "ray-{}", "Dynamo": "ai-dynamo-runtime-{}"}
# A script imports upstream's modules the ordinary way, which needs their extras.
WHOLE = {**BARE, "Ray": "full-ray-{}"}
NAMESPACES = [
    *("unshare", "-n", "-p", "-f", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]
STEPS = ("page", "replay", "fixes", "scripts", "search")


def interpreter(environment: str) -> str:
    folder = ROOT / ".environments" / "matrix" / environment
    if not (folder / "ready").exists():
        subprocess.run(["make", "-s", f"{folder.relative_to(ROOT)}/ready"], cwd=ROOT, check=True)
    return str(folder / "bin" / "python")


def spans(releases: list[str], chosen: list[str]) -> str:
    """Such as "2.46-2.48, 2.61"."""
    runs = [
        [release.rpartition(".")[0] for release in group]
        for is_chosen, group in groupby(releases, chosen.__contains__)
        if is_chosen
    ]
    return ", ".join("-".join(dict.fromkeys((run[0], run[-1]))) for run in runs)


def disagreements(defect: Defect, seen: dict[str, dict[Symptom, bool | None]]) -> Iterator[str]:
    """`seen` has what replay showed on each release, oldest first."""
    for symptom in defect.symptoms:
        shown = [release for release in seen if seen[release].get(symptom)]
        if shown != list(filter(symptom.shows_on, seen)):
            found = spans(list(seen), shown) or "none"
            yield f"{symptom.trace}: the catalogue says {symptom.releases}; replay says {found}"
    affected = list(filter(defect.affects, seen))
    later = list(seen)[list(seen).index(affected[-1]) + 1 :] if affected else []
    if (mended_in := spans(later, later[:1])) != defect.mended_in:
        yield f"{defect.id}: its releases make mended_in {mended_in!r}"


def _specs(defects: list[Defect], python: str) -> Iterator[tuple[str, TargetSpec]]:
    pairs = {(one.component, defect.target) for defect in defects for one in defect.symptoms}
    return ((name, TargetSpec(target, python)) for name, target in sorted(pairs))


def _idle_fixes(defects: list[Defect], python: str) -> list[str]:
    problems = []
    for name, spec in _specs([defect for defect in defects if defect.fix], python):
        component = registry.component(name)
        with (
            suppress(NotOffered),
            closing(open_target(component, spec)) as target,
            closing(Attribution(component, spec, target)) as attribution,
        ):
            problems += [
                f"{symptom.trace}: {target.name} still breaks its law with the fix"
                for defect in filter(attribution.is_fixed, entries_for(component, spec))
                for symptom in defect.symptoms
                if symptom.component == name
                and attribution.fixed
                and shows(component, attribution.fixed, symptom)
            ]
    return problems


def _new_defects(defects: list[Defect], seconds: float, python: str) -> list[str]:
    stories = []
    for name, spec in _specs(defects, python):
        component = registry.component(name)
        laws = tuple(law.name for law in component.laws if law is not component.matches_reference)
        plan = Plan(budget_seconds=seconds, scenarios=False, measurements=False, laws=laws)
        with suppress(NotOffered), closing(open_target(component, spec)) as target:
            results = check(component, target, plan, spec=spec).results
            stories += [tell(one) for result in results for one in result.traces if not one.defect]
    return stories


def _passing_scripts(system: str, defects: list[Defect]) -> Iterator[str]:
    for symptom in (symptom for defect in defects for symptom in defect.symptoms):
        script = _findings.script_of(symptom)
        release = list(filter(symptom.shows_on, RELEASES[system]))[-1]
        if script.is_file() and not _fails(script, interpreter(WHOLE[system].format(release))):
            yield f"{script} does not fail its assertion on {release}"


def _fails(script: Path, python: str) -> bool:
    done = subprocess.run(
        [*NAMESPACES, python, str(script)],
        env={**os.environ, "RAY_ENABLE_AUTO_CONNECT": "0", "RAY_USAGE_STATS_ENABLED": "0"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    return done.returncode != 0 and "AssertionError" in done.stderr


def _problems(
    system: str, defects: list[Defect], steps: set[str], budget: float, workers: int
) -> Iterator[str]:
    pythons = [interpreter(BARE[system].format(release)) for release in RELEASES[system]]
    with ProcessPoolExecutor(workers) as pool:
        if "replay" in steps:
            surveys = pool.map(partial(survey, defects), pythons)
            seen = {}
            for release, shown in zip(RELEASES[system], surveys, strict=True):
                seen[release] = shown
                failing = sum(map(bool, shown.values()))
                click.echo(f"{system} {release}: {failing} of {len(shown)} traces fail")
            yield from (problem for defect in defects for problem in disagreements(defect, seen))
        jobs = {
            "fixes": partial(_idle_fixes, defects),
            "search": partial(_new_defects, defects, budget),
        }
        for step in filter(steps.__contains__, jobs):
            yield from (problem for found in pool.map(jobs[step], pythons) for problem in found)
    if "scripts" in steps:
        yield from _passing_scripts(system, defects)


@click.command(help=__doc__)
@click.argument("steps", type=click.Choice(STEPS), nargs=-1)
@click.option("--component", "names", multiple=True, help="Only this component's entries.")
@click.option("--budget", default=10.0, show_default=True, help="Seconds of each search.")
@click.option("--workers", default=os.cpu_count(), type=click.IntRange(min=1))
def main(steps: tuple[str, ...], names: tuple[str, ...], budget: float, workers: int) -> None:
    chosen, problems = set(steps or STEPS), 0
    components = [component.name for component in registry.components(names)]
    if "page" in chosen:
        for path, text in _findings.pages().items():
            files.write_text(path, text)
    for system in RELEASES if chosen - {"page"} else ():
        ours = [one for one in catalogue.defects() if one.component in components]
        if defects := [one for one in ours if one.system == system]:
            for problem in _problems(system, defects, chosen, budget, workers):
                click.echo(problem, err=True)
                problems += 1
    raise SystemExit(int(problems > 0))


if __name__ == "__main__":
    main()
