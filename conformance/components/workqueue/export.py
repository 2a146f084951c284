"""What an exported test of a queue asserts."""

from collections.abc import Iterator

from schedref.conformance.exporting.calls import CallReplay
from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.harness import HarnessExporter
from schedref.conformance.harness.workqueue import QueueWorld
from schedref.model.workqueue.messages import Peek


class QueueReplay(CallReplay):
    world_class = QueueWorld


def _order(failure: Failure) -> Iterator[str]:
    yield '(out := run.before.waiting[reply["item"]])'
    yield '(peers := [one for one in run.before.waiting.values() if one["flow"] == out["flow"]])'
    if failure.law == "priority-first":
        yield 'out["priority"] == max(one["priority"] for one in peers)'
    else:
        equal = 'one["priority"] == out["priority"] and one["timeout_ms"] == out["timeout_ms"]'
        yield f"out == next(one for one in peers if {equal})"


def _as_peeked(failure: Failure) -> Iterator[str]:
    peeks = [at for at, one in enumerate(failure.events[:-1]) if isinstance(one.command, Peek)]
    yield f'reply["item"] == run.replies[{peeks[-1]}]["item"]'


_INSIDE = "len(run.before.waiting) + len(run.before.late)"

CONDITIONS = {
    "leaves-once": 'reply.get("item") in (None, *run.before.waiting, *run.before.late)',
    "work-conserving": 'reply.get("item") or not (run.before.waiting or reply.get("is_cut_short"))',
    "peek-is-pop": _as_peeked,
    "true-size": '0 <= reply["size"] - len(run.before.waiting) <= len(run.before.late)',
    "priority-first": _order,
    "first-come": _order,
    "no-starved-flow": 'all(reply["served"].values())',
    "backlog-holds-up-no-other": 'all(reply["served"].values())',
    "weighted-shares": 'abs(reply["served"][{name}] - {due}) <= {slack}',
    "within-capacity": {
        "": 'not reply["refused"] or ' + _INSIDE + " >= {config.capacity}",
        "overfills": 'reply["refused"] or len(run.before.waiting) < {config.capacity}',
    },
    "never-late": 'reply["item"] not in run.before.late',
}

export = HarnessExporter(CONDITIONS, QueueReplay)
