from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import click

from schedref.cli import _options, _output
from schedref.conformance import catalogue, registry
from schedref.conformance.catalogue import Defect, Symptom
from schedref.conformance.checking.attribution import survey
from schedref.conformance.errors import InputError
from schedref.conformance.formats import files
from schedref.conformance.formats.report import FORMAT, NOT_JUDGED
from schedref.conformance.views.terminal import paragraph
from schedref.invariants.text import count, listing

PRESENT, ABSENT, UNJUDGED = "present", "absent", "not judged"
COLOURS = {PRESENT: "red", ABSENT: "green", UNJUDGED: "yellow"}


@click.command("findings")
@click.argument("names", metavar="[COMPONENT | DEFECT | WORD]...", nargs=-1)
@click.option("--python", metavar="PATH", help="Say which of them this interpreter has.")
@click.option("--verbose", is_flag=True, help="Add causes, production paths and traces.")
@_options.json_file
def command(
    names: tuple[str, ...], python: str | None, verbose: bool, json_file: Path | None
) -> None:
    """List the known defects of real systems, worst first.

    A WORD is sought in their exceptions, functions, reports and descriptions.
    """
    defects = _chosen(names)
    if json_file:
        files.check_writable(json_file)
    shown = survey(defects, python) if python else {}
    statuses = _statuses(defects, shown) if python else {}
    if json_file:
        plain = [_plain(defect, statuses.get(defect.id)) for defect in defects]
        files.write_json(json_file, {"format": FORMAT, "command": "findings", "defects": plain})
    order = list(COLOURS)
    for defect in sorted(defects, key=lambda one: order.index(statuses.get(one.id, PRESENT))):
        _print(defect, statuses.get(defect.id), verbose or defect.id in map(str.lower, names))
    if not python:
        kinds = Counter(defect.kind for defect in defects)
        totals = ", ".join(f"{kind}: {number}" for kind, number in kinds.items())
        click.echo(f"{count(len(defects), 'known defect')}{f' ({totals})' if defects else ''}")
        return
    found = Counter(statuses.values())
    for defect in (one for one in defects if statuses[one.id] == UNJUDGED):
        if any(symptom in shown for symptom in defect.symptoms):
            advice = f"`schedref check {defect.component} --target {defect.target}` shows why"
            _output.finish(NOT_JUDGED, f"the target failed on a trace of {defect.id}; {advice}")
        if defect.id in map(str.lower, names):
            _output.finish(NOT_JUDGED, f"{python} lacks the code that {defect.id} is in")
    if not found[PRESENT] + found[ABSENT]:
        _output.finish(NOT_JUDGED, f"{python} has none of the code that these defects are in")
    _output.finish(0, ", ".join(f"{found[status]} {status}" for status in COLOURS))


def _chosen(names: tuple[str, ...]) -> list[Defect]:
    """Those of any component or id that is named, and of them those that mention every word."""
    components = {name.lower() for name in names} & {*registry.component_names()}
    is_id = {name: name.lower().partition("/")[0] in registry.component_names() for name in names}
    ids = {catalogue.defect(name.lower()).id for name in names if is_id[name] and "/" in name}
    words = [name for name in names if not is_id[name]]
    chosen = [
        defect
        for defect in catalogue.defects()
        if not (ids or components)
        or defect.id in ids
        or components & {one.component for one in defect.symptoms}
        if all(map(defect.mentions, words))
    ]
    if words and not chosen:
        raise InputError(
            f"no component {listing(map(repr, words))}, and no defect mentions it; "
            f"the components are: {listing(registry.component_names())}"
        )
    return chosen


def _statuses(defects: list[Defect], shown: Mapping[Symptom, bool | None]) -> dict[str, str]:
    def status(defect: Defect) -> str:
        judged = [shown[symptom] for symptom in defect.symptoms if symptom in shown]
        return PRESENT if any(judged) else ABSENT if judged and None not in judged else UNJUDGED

    return {defect.id: status(defect) for defect in defects}


def _print(defect: Defect, status: str | None, verbose: bool) -> None:
    mark = click.style(f"{status}: ", fg=COLOURS[status]) if status else ""
    click.echo(mark + click.style(defect.title, bold=True))
    reach = "" if defect.reachable else ", out of production's reach"
    click.echo(
        f"  {defect.id}: {defect.kind} ({defect.severity}){reach}; "
        f"{defect.system} {defect.releases}, {defect.fix_status}"
    )
    if not verbose:
        return
    lines = [
        f"Function: {defect.function}",
        f"Cause: {defect.cause}",
        *([f"Raises {listing(defect.raises)}"] if defect.raises else []),
        f"In production: {defect.production_path}",
        *([f"Reported as {listing(defect.reports)}"] if defect.reports else []),
    ]
    for line in lines:
        click.echo("\n".join(paragraph(line, rest="    ")))
    for symptom in defect.symptoms:
        click.echo(f"  Breaks {symptom.law} on {symptom.releases}: {symptom.path}")
    click.echo()


def _plain(defect: Defect, status: str | None) -> dict[str, object]:
    fields = ("title", "system", "kind", "severity", "function", "cause", "production_path")
    return {
        "defect": defect.id,
        **{name: getattr(defect, name) for name in (*fields, "reachable", "releases", "laws")},
        "mended_in": defect.mended_in or None,
        "reports": defect.reports,
        "traces": [str(symptom.path) for symptom in defect.symptoms],
        **({"status": status} if status else {}),
    }
