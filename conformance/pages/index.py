"""The index over a report's results, with a page for each of its traces."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from schedref.conformance.formats import files, out_folder
from schedref.conformance.formats.report import SHARED, Report, Result, Section, Status
from schedref.conformance.formats.trace import Trace
from schedref.conformance.pages import shell
from schedref.conformance.pages.markup import Tone, element, join
from schedref.conformance.pages.trace import STEPS_MAX, trace_page
from schedref.conformance.views import defects
from schedref.invariants.text import count

GENERATOR = b'<meta name="generator" content="schedref">'
TONES: dict[Status, Tone] = {
    Status.FAILED: "bad",
    Status.INCONCLUSIVE: "warn",
    Status.SKIPPED: "quiet",
    Status.PASSED: "good",
}


def write_index(report: Report, out: Path, replay_command: Callable[[Path], str]) -> Path:
    """Writes the pages into `out`, and returns the index."""
    for result in report.results:
        for path, trace in _traces(result, out):
            if len(trace.steps) <= STEPS_MAX:
                out_folder.write(path.with_suffix(".html"), trace_page(trace, replay_command(path)))
    totals = Counter(result.status for result in report.results)
    page = shell.page(
        f"schedref {report.command}",
        shell.facts({status.capitalize(): totals[status] for status in TONES}),
        _defects(report, out) if report.command == "check" else _counterexamples(report, out),
        _beside_the_baseline(report, out),
        *map(_section, report.sections),
        *(
            shell.section(name, shell.paragraph(f"Not offered: {reason}"))
            for name, reason in report.facts.get("not_offered", {}).items()
        ),
    )
    path = _index_path(out)
    files.write_text(path, page)
    return path


def _index_path(out: Path) -> Path:
    """Somebody else's `index.html` is left alone."""
    path = out / "index.html"
    if path.exists() and not (path.is_file() and GENERATOR in files.read_bytes(path)):
        return out / "schedref-index.html"
    return path


def _traces(result: Result, out: Path) -> Iterator[tuple[Path, Trace]]:
    return zip(result.trace_paths(out), result.traces, strict=True)


def _link(words: str, path: Path, trace: Trace) -> Markup:
    page = path.with_suffix(".html") if len(trace.steps) <= STEPS_MAX else path
    return element("a", words, href=quote(page.name))


def _counterexamples(report: Report, out: Path) -> Markup:
    failures = [
        _failure(result, path, trace)
        for result in sorted(report.results, key=lambda result: result.law.level)
        for path, trace in _traces(result, out)
    ]
    return shell.section("Counterexamples", *failures) if failures else Markup()


def _defects(report: Report, out: Path) -> Markup:
    entries = defects.entries(report, out)
    return shell.section("Defects", *map(_defect, entries)) if entries else Markup()


def _beside_the_baseline(report: Report, out: Path) -> Markup:
    fixed = [shell.paragraph(line) for line in defects.fixes(report)]
    shared = [
        _failure(result, path, trace)
        for result in report.results
        for path, trace in (_traces(result, out) if result.is_shared else ())
    ]
    parts = {"Fixed since the baseline": fixed, SHARED.capitalize(): shared}
    return join([shell.section(title, *items) for title, items in parts.items() if items])


def _defect(entry: defects.Entry) -> Markup:
    first, known = entry.first, entry.known
    tone: Tone = "warn" if known else "quiet" if first.is_difference else "bad"
    title = known.title if known else first.result.law.meaning
    lines = _found(first.trace)
    if known:
        lines = [
            f"{known.id}, in {known.function}; {known.severity}; {known.fix_status}",
            known.cause,
            f"In production: {known.production_path}",
        ]
    traces = [
        _link(f"{each.result.law.name} ({each.result.law.level})", each.path, each.trace)
        for each in entry.sightings
    ]
    return shell.paragraph(
        shell.badge(entry.label, tone),
        " ",
        _link(title, first.path, first.trace),
        *(element("span", line, class_="quiet line") for line in lines),
        element("span", "Breaks ", Markup(", ").join(traces), class_="quiet line"),
    )


def _found(trace: Trace) -> list[str]:
    found = trace.verdict
    return [f"Expected: {found.expected}", f"Happened: {found.actual}"] if found else []


def _failure(result: Result, path: Path, trace: Trace) -> Markup:
    about = f"{result.law.name} ({result.law.level}), {count(len(trace.steps), 'step')}"
    remarks = (element("span", line, class_="quiet line") for line in (about, *_found(trace)))
    return shell.paragraph(_link(trace.title or result.law.meaning, path, trace), *remarks)


def _section(section: Section) -> Markup:
    order = list(TONES)
    rows = (
        (
            shell.badge(result.status, TONES[result.status]),
            result.law.level,
            join([element("code", result.law.name, class_="line"), result.law.meaning]),
            result.exercised,
            result.remark or result.reason,
        )
        for result in sorted(section.results, key=lambda result: order.index(result.status))
    )
    return shell.section(
        section.component,
        element("p", section.summary, class_="quiet"),
        shell.table(("Status", "Level", "Law", "Exercised", "Remark"), rows),
    )
