"""An audit from start to end: reads a log, and gives the common report."""

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, frozen

from schedref.audit import causes
from schedref.audit._answers import answers
from schedref.audit.answer import Answer
from schedref.audit.auditor import Auditor
from schedref.audit.entries import moment
from schedref.audit.findings import PACE, STUCK, UNTESTED, Findings, Limits, Series
from schedref.audit.roster import TimeInStatus
from schedref.audit.timeline import Timeline
from schedref.audit.traces import trace_of
from schedref.conformance.errors import reading
from schedref.conformance.formats.report import Report, Result, Section, conclude
from schedref.conformance.views.ray_releases import Release
from schedref.invariants.law import Law
from schedref.invariants.reconciler.laws import LAWS
from schedref.invariants.text import count
from schedref.model.reconciler.lifecycle import Status
from schedref.model.values import EMPTY


@frozen
class Audit:
    log: str
    summary: str
    report: Report
    findings: Findings
    statuses: list[TimeInStatus]
    timeline: Timeline
    first_ms: int
    last_ms: int
    answers: tuple[Answer, ...] = ()


def audit(
    lines: Iterable[str],
    log: str,
    limits: Limits | None = None,
    timeouts_ms: Mapping[Status, int] = EMPTY,
    release: Release | None = None,
) -> Audit:
    """`log` names the lines in messages. `release` counts where the log states none."""
    auditor = Auditor(limits or Limits(), timeouts_ms)
    with reading(log):
        auditor.read(lines)
    findings, first_ms, last_ms = auditor.findings, auditor.first_ms, auditor.last_ms
    if auditor.release:
        if release not in (None, auditor.release[0]):
            findings.remark("other-release", auditor.release[1], auditor.release[1].text)
        release = auditor.release[0]
    told = answers(auditor, release)
    _note_inconclusive(auditor)
    statuses = auditor.roster.times(auditor.last.time_ms)
    span = f"{moment(first_ms)} to {moment(last_ms)}" if first_ms else "no timestamps"
    summary = f"{count(auditor.lines, 'line')}, {count(auditor.transitions, 'transition')}, {span}"
    facts = {
        "answers": [answer.plain() for answer in told],
        "ray_version": release and str(release),
        "lines": auditor.lines,
        "transitions": auditor.transitions,
        "from": moment(first_ms) if first_ms else None,
        "to": moment(last_ms) if first_ms else None,
        "time_in_status": {one.status.value: _plain_status(one) for one in statuses},
        "remarks": _plain_remarks(findings),
    }
    laws = {law.name: law for law in LAWS}
    results = [_result(laws[name], findings, log) for name in {**UNTESTED, **findings.series}]
    report = Report("audit", [Section("reconciler", summary, results, facts)], {"log": log})
    return Audit(
        log, summary, report, findings, statuses, auditor.timeline, first_ms, last_ms, told
    )


def _note_inconclusive(auditor: Auditor) -> None:
    """A law has not passed if this log could not have broken it."""
    findings = auditor.findings
    for law in (PACE, STUCK):
        deadline_ms = findings.deadlines_ms.get(law)
        if findings.exercised[law] and deadline_ms is None:
            reason = "this log would not show a stall, since rounds leave no line"
            findings.inconclusive[law] = reason
        elif deadline_ms and auditor.last_ms <= deadline_ms:
            findings.inconclusive[law] = "the log ends before a time limit could have run out"
    if not auditor.transitions:
        reason = "the log has no transition of autoscaler v2"
        findings.inconclusive = dict.fromkeys(UNTESTED, reason) | findings.inconclusive


def _result(law: Law, findings: Findings, log: str) -> Result:
    kinds = list(findings.series.get(law.name, {}).values())
    traces = [trace_of(law.name, one.kept[0][1], one.worst, log) for one in kinds]
    exercised = findings.exercised[law.name]
    reason = findings.inconclusive.get(law.name, "" if exercised else UNTESTED[law.name])
    result = conclude(law, law.needs, exercised, traces, reason)
    return evolve(result, details={"findings": list(map(_plain_series, kinds))})


def _plain_series(series: Series) -> dict[str, Any]:
    return {
        "count": series.count,
        "first_line": series.first.line,
        "last_line": series.last.line,
        "cause": series.worst.cause,
        "occurrences": [
            {
                "line": found.start.line,
                "time": found.start.time,
                "end_line": found.end.line,
                "end_time": found.end.time,
                "what": found.what,
                **({"frame": found.frame} if found.frame else {}),
            }
            for found, _ in series.kept
        ],
    }


def _plain_status(time: TimeInStatus) -> dict[str, float]:
    return {
        "stays": time.stays,
        "total_s": time.total_ms / 1000,
        "mean_s": time.mean_ms / 1000,
        "longest_s": time.longest_ms / 1000,
        "at_end": time.at_end,
        "at_end_longest_s": time.at_end_longest_ms / 1000,
    }


def _plain_remarks(findings: Findings) -> list[dict[str, Any]]:
    return [
        {
            "topic": topic,
            "meaning": causes.REMARKS[topic],
            "count": remark.count,
            "line": remark.first.line,
            "time": remark.first.time,
            "example": remark.example,
        }
        for topic, remark in findings.remarks.items()
    ]
