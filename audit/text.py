"""An audit in words, for a terminal."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from schedref.audit import causes
from schedref.audit.findings import Occurrence, Remark, Series
from schedref.audit.outcome import Audit
from schedref.conformance.views.terminal import columns, duration, paragraph
from schedref.invariants.text import count, printable

STATUS_HEADER = ("Status", "Stays", "Mean", "Longest", "Total", "There at the end")


def where(found: Occurrence) -> str:
    start, end = found.start, found.end
    if start.line == end.line:
        return start.place
    times = f", {start.time}" if start.time else ""
    if start.time and end.time and end.time != start.time:
        times += f" to {end.time.removeprefix(start.time[:11])}"
    return f"lines {start.line} to {end.line}{times}"


def extent(series: Series) -> str:
    if series.count == 1:
        return "once"
    return f"{series.count:,} times, from {series.first.place} to {series.last.place}"


def shown(series: Series) -> list[Occurrence]:
    """Repeats of the same words say nothing new."""
    return list({found.what: found for found, _ in reversed(series.kept)}.values())[::-1]


def first_seen(remark: Remark) -> str:
    example = f": {remark.example}" if remark.example else ""
    times = "At" if remark.count == 1 else f"{count(remark.count, 'time')}, first at"
    return f"{times} {remark.first.place}{example}"


def status_rows(audit: Audit) -> list[Sequence[object]]:
    return [
        (
            one.status.value,
            one.stays,
            *(
                duration(time_ms) if one.stays else "-"
                for time_ms in (one.mean_ms, one.longest_ms, one.total_ms)
            ),
            f"{one.at_end:,}, for up to {duration(one.at_end_longest_ms)}" if one.at_end else "-",
        )
        for one in audit.statuses
    ]


def tell(audit: Audit, out: Path) -> str:
    return "\n".join(map(printable, _lines(audit, out)))


def _lines(audit: Audit, out: Path) -> Iterator[str]:
    for answer in audit.answers:
        yield from paragraph(answer.what, "", "  ")
        for label, words in answer.rows():
            yield from paragraph(words, f"  {label + ':':<14}", " " * 16)
        yield ""
    for result in audit.report.results:
        kinds = audit.findings.series.get(result.law.name, {}).values()
        for series, path in zip(kinds, result.trace_paths(out), strict=True):
            yield f"{result.law.name} is broken {extent(series)}"
            for found in shown(series):
                yield from paragraph(f"{where(found)}: {found.what}", rest="    ")
            breach = series.kept[0][1]
            yield from paragraph(breach.expected, "  Expected:     ", " " * 16)
            yield f"  Trace:        {shlex.join(['schedref', 'show', str(path)])}"
            yield ""
    if audit.findings.remarks:
        yield "Worth knowing"
        for topic, remark in audit.findings.remarks.items():
            yield from paragraph(causes.REMARKS[topic], "  - ", "    ")
            yield from paragraph(first_seen(remark), "    ", "    ")
        yield ""
    if audit.statuses and audit.first_ms:
        yield "Time that workers spent in each status"
        yield from columns(STATUS_HEADER, status_rows(audit))
        yield ""
