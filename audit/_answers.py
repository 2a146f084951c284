"""Words what the auditor has found as the answers that an audit begins with."""

from collections.abc import Iterator

from schedref.audit import _known, _setbacks, causes
from schedref.audit._demand import Demand
from schedref.audit._waits import CAPPED_LAUNCH, LONG_WAIT_MS, Wait
from schedref.audit.answer import Answer
from schedref.audit.auditor import Auditor
from schedref.audit.entries import Sign
from schedref.audit.findings import ROUNDS, STUCK, TRANSITIONS, Findings, Series
from schedref.audit.roster import PENDING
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
        _setbacks.UNANSWERED.why,
        _setbacks.UNANSWERED.remedy,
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
    Status.RAY_STOPPING: (
        "node",
        "draining",
        "The drain was accepted, but the node has not stopped.",
        "Look for work or objects that keep it alive.",
    ),
}
_NO_LAWS = (
    "This is the log of autoscaler v1, or the output of `ray status`. It shows what waits, but "
    "nothing that the laws could judge."
)


def answers(auditor: Auditor, release: Release | None) -> tuple[Answer, ...]:
    """What goes on at the end of the log comes first. Broken laws lead, and waits go by length."""
    waits = sorted(auditor.waits.long.values(), key=lambda one: -one.length_ms)
    found = [
        *_of_findings(auditor, release),
        *_of_setbacks(auditor),
        *_of_errors(auditor, release),
        *_of_demand(auditor.demand),
        *(_of_wait(one, release) for one in waits if not _is_explained(one, auditor.findings)),
    ]
    found = found or [*_of_warnings(auditor)] or [_all_clear(auditor)]
    found.sort(key=lambda answer: not answer.is_open)
    return (*found, Answer(_NO_LAWS)) if auditor.is_version_one else tuple(found)


def _of_findings(auditor: Auditor, release: Release | None) -> Iterator[Answer]:
    series = auditor.findings.series
    aborts = {one.worst.cause for one in series.get(ROUNDS, {}).values()}
    for law in sorted(series, key=lambda law: law != ROUNDS):
        for one in series[law].values():
            found = one.worst
            # The answer about aborted rounds covers what caused them, and what they left stuck.
            is_covered = (law == TRANSITIONS and found.cause in aborts) or (law == STUCK and aborts)
            if is_covered and not found.defect:
                continue
            is_open = one.last.line >= auditor.last_whole_round_line
            is_abort = law == ROUNDS and not found.defect
            what = _of_aborts(one, auditor) if is_abort else _sentence(found.what, one.count)
            answer = Answer(what, one.first, found.cause, "", law, found.frame, is_open)
            yield answer.blaming(_known.of_finding(law, found), release)


def _sentence(what: str, times: int) -> str:
    what = f"the autoscaler was {what}" if what.startswith("silent") else what
    return what[0].upper() + what[1:] + (f" ({times:,} times in all)." if times > 1 else ".")


def _of_aborts(series: Series, auditor: Auditor) -> str:
    error, rounds = series.worst.what, count(series.count, "round")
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
        and not one.worst.defect
        for law, kinds in findings.series.items()
        for kind, one in kinds.items()
    )


def _of_setbacks(auditor: Auditor) -> Iterator[Answer]:
    waited_for = {one.group for one in auditor.waits.long.values()} | auditor.waits.capped_groups
    for run in sorted(auditor.setbacks.runs, key=lambda run: -run.length_ms):
        kind, is_long = run.kind, run.length_ms >= LONG_WAIT_MS
        # A node that has just found work refuses its drain, as it should.
        matters = is_long and run.count > 1 if kind is _setbacks.KEPT else is_long or run.is_open
        if not matters or (kind is _setbacks.UNANSWERED and run.group in waited_for):
            continue
        subject = kind.noun + (f" of {run.group}" if run.group else "")
        length = duration(run.length_ms) if run.start.time_ms else "an unknown time"
        if run.count == 1:
            what = f"A {subject} {kind.verb}"
        elif run.is_open and not run.successes:
            what = f"Every {subject} {kind.verb} for {length}, {run.count:,} in all"
        else:
            what = f"{run.count:,} times in {length}, a {subject} {kind.verb}"
        reason = f": {run.end.text.rstrip('.')}" if run.end.text else ""
        done = "left" if kind.is_departure else "arrived and stayed"
        outcome = f"Not all have {done} since." if run.successes else f"None has {done} since."
        what = f"{what}{reason}. {outcome if run.is_open else 'That ended later.'}"
        yield Answer(what, run.start, kind.why, kind.remedy, is_open=run.is_open)


def _of_errors(auditor: Auditor, release: Release | None) -> Iterator[Answer]:
    """Ray's own errors, other than those that a broken law tells of."""
    for one in auditor.findings.complaints.values():
        mark = one.first
        if mark.sign is Sign.WARNING or (mark.sign is Sign.ABORT and auditor.findings.series):
            continue
        is_open = one.last_line >= auditor.last_progress_line
        if not is_open:
            opening = "Ray logged an error"
        elif "ray/autoscaler/" in mark.frame or mark.sign is Sign.ABORT:
            opening = "Nothing scales: the log ends with an error"
        else:
            opening = "The log ends with an error"
        times = f" that came {one.count:,} times" if one.count > 1 else ""
        what, why = f"{opening}{times}, {mark.text.rstrip('.')}.", causes.of_error(mark.text)[0]
        answer = Answer(what, mark, why, frame=mark.frame, is_open=is_open)
        yield answer.blaming(_known.of_error(mark.text, mark.frame), release)


def _of_warnings(auditor: Auditor) -> Iterator[Answer]:
    remedy = "Give more of the log, or the output of `ray status`, to see what came of it."
    for one in auditor.findings.complaints.values():
        if one.first.sign is Sign.WARNING:
            times = f" {one.count:,} times" if one.count > 1 else ""
            yield Answer(f"Ray warned{times}: {one.first.text}", one.first, remedy=remedy)


def _of_wait(wait: Wait, release: Release | None) -> Answer:
    noun, doing, why, remedy = _WAITS[wait.status]
    singular, plural = ("has been", "have been") if wait.is_open else ("was", "were")
    which = count(wait.count, noun) + (f" of {wait.group}" if wait.group else "")
    state = f"{plural} {doing} for up to" if wait.count > 1 else f"{singular} {doing} for"
    what = f"{which} {state} {duration(wait.length_ms)}."
    why = f"{why} The wait breaks no law that a log can show."
    answer = Answer(what, wait.start, why, remedy, is_open=wait.is_open)
    if wait.status is not Status.REQUESTED:
        return answer
    defects = ["reconciler/large-replica-never-launches"]
    if wait.was_capped:
        defects.append(CAPPED_LAUNCH)
    return answer.blaming([_known.HELD_BACK, *map(_known.of_defect, defects)], release)


def _of_unfit(demand: Demand) -> Answer:
    unfit = demand.still_unfit
    shapes = listing(dict.fromkeys(resources(shape) for shape, _ in unfit))
    if labels := " or ".join(dict.fromkeys(selector for _, selector in unfit if selector)):
        wanted, lacking = f"{shapes} with the label {labels}", "labels"
        why = f"No group has the label {labels} with those resources, or none below its maximum."
    else:
        wanted, lacking = shapes, "resources"
        why = f"{shapes} fits no node type, or none that is below its maximum."
    remedy = (
        f"Add a node type that has these {lacking}, raise its maximum, or ask for less. "
        "`schedref simulate cluster` on your manifest tells which."
    )
    if demand.waiting:
        return _work_waits(demand, why, remedy)
    since = next(iter(unfit.values()))
    return Answer(f"Ray found no node for {wanted}.", since, why, remedy, is_open=True)


def _work_waits(demand: Demand, why: str, remedy: str) -> Answer:
    more = ", and more" if len(demand.waiting) > 5 else ""
    what = f"Work waits: at least {listing(demand.waiting[:5])}{more}."
    return Answer(what, demand.since, why, remedy, is_open=True)


def _of_demand(demand: Demand) -> Iterator[Answer]:
    status, waiting = demand.status, demand.waiting
    failures = listing(f"{group}: {cause}" for group, cause in status.failures.items())
    failed = f"Recent launches or nodes failed. {failures}."
    starting = listing(f"{number:,} of {group}" for group, number in status.launching.items())
    if demand.still_unfit:
        yield _of_unfit(demand)
    elif status.failures and waiting:
        also = f" Still starting: {starting}." if status.launching else ""
        yield _work_waits(demand, failed + also, _setbacks.FAILED.remedy)
    elif status.launching and waiting:
        remedy = "If they stay pending, look at their pods or machines."
        pending = count(status.launching.total(), "pod or machine is", "pods or machines are")
        yield _work_waits(demand, f"{pending} pending, and still starting: {starting}.", remedy)
    elif waiting:
        remedy = "Run `schedref simulate cluster MANIFEST --status FILE` on this output."
        yield _work_waits(demand, "No node is starting, and Ray does not say why.", remedy)
    elif status.failures:
        yield Answer(failed, remedy=_setbacks.FAILED.remedy)
    if in_groups := status.tasks_in_groups.total():
        yield Answer(
            f"Work waits: at least {count(in_groups, 'task')} in a placement group.",
            demand.since,
            "They run only in its bundles, which are full or not placed yet. No node is added.",
            "Make the placement group larger, or submit the tasks outside it.",
            is_open=True,
        )
    if status.held and status.idle and not status.unmet_request:
        yield Answer(
            f"request_resources() may be what holds {count(status.idle.total(), 'idle node')}.",
            why=f"It asks for {demand.requested}, whether or not work uses that.",
            remedy="Call request_resources() with less, or with nothing.",
        )


def _all_clear(auditor: Auditor) -> Answer:
    if auditor.is_version_one and auditor.demand.status.is_seen:
        return Answer("No work waits in the latest status.")
    if not auditor.transitions:
        return Answer(
            "This part of the log shows no change of any node, so it cannot tell whether work "
            "waits: a node that was asked for earlier leaves no line while it is pending.",
            remedy="Give the whole log, or the output of `ray status`.",
        )
    if not auditor.first_ms:
        return Answer("The log has no times, so it does not show how long anything waited.")
    pending = auditor.roster.count(*PENDING)
    starting = f" At its end, work waits for {count(pending, 'new node')}." if pending else ""
    unseen = "" if auditor.has_start else ", nor a node asked for before it begins"
    return Answer(
        f"The log shows no node that took {duration(LONG_WAIT_MS)} over a step of its start."
        f"{starting} Work that fits no node type leaves no line in it{unseen}: see `ray status`."
    )
