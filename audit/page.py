"""An audit as one page, with its timeline."""

from collections.abc import Iterator
from itertools import zip_longest

from markupsafe import Markup

from schedref.audit import causes, text
from schedref.audit.entries import moment
from schedref.audit.outcome import Audit
from schedref.audit.timeline import LANES_MAX, Lane
from schedref.conformance.formats.report import Status as Verdict
from schedref.conformance.pages import charts, shell
from schedref.conformance.pages.markup import Tone
from schedref.conformance.views.terminal import duration
from schedref.model.reconciler.lifecycle import FINAL, Status

VERDICT_TONES: dict[Verdict, Tone] = {Verdict.PASSED: "good", Verdict.FAILED: "bad"}
PHASES: dict[str, tuple[Tone, tuple[Status, ...]]] = {
    "queued": ("blue", (Status.QUEUED,)),
    "requested": ("orange", (Status.REQUESTED,)),
    "booting": ("teal", (Status.ALLOCATED, Status.RAY_INSTALLING)),
    "running": ("purple", (Status.RAY_RUNNING,)),
    "stopping": (
        "pink",
        (Status.RAY_STOP_REQUESTED, Status.RAY_STOPPING, Status.RAY_STOPPED, Status.TERMINATING),
    ),
    "failed": (
        "olive",
        (Status.RAY_INSTALL_FAILED, Status.ALLOCATION_TIMEOUT, Status.TERMINATION_FAILED),
    ),
}
TONES = {status: tone for tone, statuses in PHASES.values() for status in statuses}


def render(audit: Audit) -> str:
    verdicts = [
        (
            result.law.name,
            shell.badge(result.status.value, VERDICT_TONES.get(result.status, "warn")),
            result.reason or result.law.meaning,
        )
        for result in audit.report.results
    ]
    remarks = [
        (causes.REMARKS[topic], text.first_seen(remark))
        for topic, remark in audit.findings.remarks.items()
    ]
    blocks = [
        shell.section(
            one.what, *(shell.paragraph(f"{label}: {words}") for label, words in one.rows())
        )
        for one in audit.answers
    ]
    blocks += [shell.table(("Law", "Verdict", "Meaning"), verdicts), *_findings(audit)]
    if remarks:
        blocks.append(shell.section("Worth knowing", shell.table(("What", "Where"), remarks)))
    if audit.first_ms:
        statuses = shell.table(text.STATUS_HEADER, text.status_rows(audit))
        blocks.append(shell.section("Time that workers spent in each status", statuses))
        title = f"Timeline, from {moment(audit.first_ms)}"
        blocks.append(shell.section(title, _workers(audit), _lanes(audit)))
    return shell.page(f"Audit of {audit.log}", *blocks, subtitle=audit.summary)


def _findings(audit: Audit) -> Iterator[Markup]:
    for law, kinds in audit.findings.series.items():
        for series in kinds.values():
            rows = [(text.where(found), found.what) for found in text.shown(series)]
            yield shell.section(
                law,
                shell.paragraph(f"Broken {text.extent(series)}."),
                shell.table(("Where", "What"), rows),
            )


def _second(audit: Audit, time_ms: int) -> float:
    return max(0, time_ms - audit.first_ms) / 1000


def _elapsed(second: float) -> str:
    return duration(second * 1000)


def _workers(audit: Audit) -> Markup:
    points = sorted(audit.timeline.points.values(), key=lambda point: point[0])
    points += [(audit.last_ms, census) for _, census in points[-1:]]
    series = {
        phase: [
            (_second(audit, time_ms), sum(census.get(status, 0) for status in statuses))
            for time_ms, census in points
        ]
        for phase, (_, statuses) in PHASES.items()
    }
    title = "Workers that the log has shown"
    return charts.lines(title, series, steps=True, x_format=_elapsed, whole=True)


def _lanes(audit: Audit) -> Markup:
    rows: dict[str, list[charts.Span]] = {}
    for law, kinds in audit.findings.series.items():
        spans = rows.setdefault(law.partition(".")[2], [])
        for series in kinds.values():
            for found, _ in series.kept:
                start, end = (_second(audit, one.time_ms) for one in (found.start, found.end))
                spans.append(charts.Span(start, end if end > start else None, "bad", found.what))
            spans.append(charts.Span(_second(audit, series.last.time_ms), None, "bad", "the last"))
    for name, lane in audit.timeline.lanes.items():
        rows[f"{name[:13]} {lane.changes[0].group}"] = list(_spans(audit, lane))
    is_full = len(audit.timeline.lanes) == LANES_MAX
    title = f"Findings, and {f'the first {LANES_MAX}' if is_full else 'the'} instances"
    key: dict[str, Tone] = {phase: tone for phase, (tone, _) in PHASES.items()}
    return charts.timeline(title, rows, key={**key, "finding": "bad"}, x_format=_elapsed)


def _spans(audit: Audit, lane: Lane) -> Iterator[charts.Span]:
    for change, following in zip_longest(lane.changes, lane.changes[1:]):
        start, label = _second(audit, change.time_ms), f"{change.new.value}, line {change.line}"
        if change.new in FINAL:
            yield charts.Span(start, None, "quiet", label)
        else:
            end_ms = following.time_ms if following else lane.until_ms or audit.last_ms
            yield charts.Span(start, _second(audit, end_ms), TONES[change.new], label)
