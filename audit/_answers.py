"""What an audit begins with: what is waiting, since when, why, and what to do."""

from collections.abc import Iterator
from typing import Any

from attrs import frozen

from schedref.audit import _known
from schedref.audit._demand import Demand
from schedref.audit._waits import LONG_WAIT_MS, Wait
from schedref.audit.auditor import Auditor
from schedref.audit.entries import Entry
from schedref.audit.findings import ROUNDS, STUCK, TRANSITIONS, Findings, Series
from schedref.audit.roster import PENDING
from schedref.conformance import catalogue
from schedref.conformance.catalogue import Defect
from schedref.conformance.views import ray_releases
from schedref.conformance.views.ray_releases import Release
from schedref.conformance.views.terminal import duration
from schedref.invariants.text import count, listing, resources
from schedref.model.reconciler.lifecycle import Status

# By status: what is long in it, what it is doing, why, and what to do.
_WAITS = {
    Status.QUEUED: (
        "node",
        "queued",
        "The launch throttle holds the launches back.",
        "Raise AUTOSCALER_MAX_CONCURRENT_LAUNCHES (10 by default), or the upscaling speed.",
    ),
    Status.REQUESTED: (
        "node",
        "requested without an answer",
        "Ray asked for the machines, but none was created.",
        "Look at quotas, at admission errors, and at the log of the operator or the cloud.",
    ),
    Status.ALLOCATED: (
        "pod",
        "pending",
        "The machines exist, but Ray has not started on them. Ray counts on them, so it launches "
        "no others.",
        "Look for a lack of nodes, a slow image pull or a failing `ray start`, for example with "
        "`kubectl describe pod`.",
    ),
    Status.RAY_INSTALLING: (
        "machine",
        "installing Ray",
        "The setup commands have not finished.",
        "Look at their output.",
    ),
}


@frozen
class Answer:
    what: str
    since: Entry | None = None
    why: str = ""
    remedy: str = ""
    # The broken law, if any.
    law: str = ""
    frame: str = ""
    defect: Defect | None = None
    is_guess: bool = False
    # The release in use, if it is one that the catalogue says is free of the defect.
    free_release: Release | None = None

    def rows(self) -> list[tuple[str, str]]:
        rows = {"Since": self.since.place if self.since else "", "Why": self.why}
        rows["Raised in"] = self.frame
        remedy = self.remedy
        if self.defect:
            text = ray_releases.describe(self.defect)
            if self.free_release:
                text += f" It was not seen on {self.free_release}: check the release, or report it."
            elif self.defect.mended_in:
                remedy += f" Or upgrade to Ray {self.defect.mended_in} or later."
            rows["Resembles" if self.is_guess or self.free_release else "Known defect"] = text
        return [row for row in (*rows.items(), ("What to do", remedy)) if row[1]]

    def plain(self) -> dict[str, Any]:
        known = self.defect and ray_releases.plain(self.defect)
        return {
            "what": self.what,
            "line": self.since and self.since.line,
            "time": self.since and self.since.time,
            "why": self.why,
            "remedy": self.remedy,
            "law": self.law or None,
            "frame": self.frame or None,
            "defect": known and {**known, "sure": not (self.is_guess or self.free_release)},
        }


def answers(auditor: Auditor, release: Release | None) -> tuple[Answer, ...]:
    """Broken laws come first, then the waits that have not ended, the longest first."""
    waits = sorted(auditor.waits.long.values(), key=lambda one: (not one.is_open, -one.length_ms))
    found = (
        *_of_findings(auditor, release),
        *_of_demand(auditor.demand, is_all=auditor.is_version_one),
        *(_of_wait(one, release) for one in waits if not _is_explained(one, auditor.findings)),
    )
    return found or (_all_clear(auditor),)


def _of_findings(auditor: Auditor, release: Release | None) -> Iterator[Answer]:
    series = auditor.findings.series
    aborts = {one.kept[0][0].cause for one in series.get(ROUNDS, {}).values()}
    for law in sorted(series, key=lambda law: law != ROUNDS):
        for one in series[law].values():
            found = one.kept[0][0]
            is_told = found.cause in aborts if law == TRANSITIONS else law == STUCK and bool(aborts)
            if is_told and not found.defect:
                continue
            advice = _known.advise(law, found)
            defect = catalogue.defect(advice.defect) if advice.defect else None
            free = release if defect and release and not release.has(defect) else None
            is_abort = law == ROUNDS and not found.defect
            yield Answer(
                _of_aborts(one, auditor) if is_abort else _sentence(found.what, one.count),
                one.first,
                found.cause,
                advice.remedy,
                law,
                found.frame,
                None if free and advice.is_guess else defect,
                advice.is_guess,
                free,
            )


def _sentence(what: str, times: int) -> str:
    what = f"the autoscaler was {what}" if what.startswith("silent") else what
    return what[0].upper() + what[1:] + (f" ({times:,} times in all)." if times > 1 else ".")


def _of_aborts(series: Series, auditor: Auditor) -> str:
    error, rounds = series.kept[0][0].what, count(series.count, "round")
    if series.last.line < auditor.last_whole_round_line:
        return f"Nothing scaled in {rounds}, aborted by {error}. Later rounds ran to their end."
    pending = auditor.roster.count(*PENDING)
    waiting = f", and work waits for {count(pending, 'node')}" if pending else ""
    return f"Nothing scales{waiting}: the log ends with {rounds} aborted by {error}."


def _is_explained(wait: Wait, findings: Findings) -> bool:
    """A broken law covers at least half of it."""
    return any(
        2 * (min(one.last.time_ms, wait.end.time_ms) - max(one.first.time_ms, wait.start.time_ms))
        >= wait.length_ms
        and (law == ROUNDS or one.count == 1 or kind == wait.status.value)
        and not one.kept[0][0].defect
        for law, kinds in findings.series.items()
        for kind, one in kinds.items()
    )


def _of_wait(wait: Wait, release: Release | None) -> Answer:
    noun, doing, why, remedy = _WAITS[wait.status]
    verbs = ("has been", "have been") if wait.is_open else ("was", "were")
    which = count(wait.count, noun) + (f" of {wait.group}" if wait.group else "")
    length = f"{'up to ' * (wait.count > 1)}{duration(wait.length_ms)}"
    what = f"{which} {verbs[wait.count > 1]} {doing} for {length}."
    sliced = catalogue.defect("reconciler/large-replica-never-launches")
    may_be_sliced = wait.status is Status.REQUESTED and (not release or release.has(sliced))
    if may_be_sliced:
        why += " If the group has numOfHosts above 1, Ray may never have sent the request."
    why = f"{why} The wait breaks no law that a log can show."
    return Answer(
        what, wait.start, why, remedy, defect=sliced if may_be_sliced else None, is_guess=True
    )


def _of_demand(demand: Demand, *, is_all: bool) -> Iterator[Answer]:
    """`is_all` if the log has nothing else to go by."""
    status = demand.status
    parts = [f"{count(n, 'task')} of {resources(shape)}" for shape, n in (+status.tasks).items()]
    parts += [count(n, f"{gang.strategy} placement group") for gang, n in status.gangs.items()]
    what = f"Work waits: at least {listing(parts[:5])}{', and more' * (len(parts) > 5)}."
    # Those that the latest status no longer shows have found a node, or were given up.
    unfit = {
        shape: first
        for shape, (first, last) in demand.unfit.items()
        if status.gangs or shape in status.tasks or last.line > demand.status_line
    }
    if unfit:
        shapes = listing(map(resources, unfit))
        yield Answer(
            what if parts else f"Ray found no node for {shapes}.",
            demand.since if parts else next(iter(unfit.values())),
            f"{shapes} fits no node type, or none that is below its maximum.",
            "Add a node type that has these resources, raise its maximum, or ask for less. "
            "`schedref simulate cluster` on your manifest tells which.",
        )
    elif parts and status.launching:
        nodes = listing(f"{number:,} of {group}" for group, number in status.launching.items())
        remedy = "If they stay pending, look at their pods or machines."
        yield Answer(what, demand.since, f"Nodes are still starting: {nodes}.", remedy)
    elif parts:
        remedy = "Run `schedref simulate cluster MANIFEST --status FILE` on this output."
        yield Answer(what, demand.since, "No node is starting, and Ray does not say why.", remedy)
    elif is_all:
        yield Answer("No work waits in the latest status.")


def _all_clear(auditor: Auditor) -> Answer:
    if not auditor.first_ms:
        return Answer("The log has no times, so it does not show how long anything waited.")
    pending = auditor.roster.count(*PENDING)
    starting = f" At its end, work waits for {count(pending, 'new node')}." if pending else ""
    return Answer(
        f"The log shows no node that took {duration(LONG_WAIT_MS)} over a step of its start."
        f"{starting} Work that fits no node type leaves no line in it: see `ray status`."
    )
