"""What an exported test asks of a `BlockingPool`. The test carries the scheduler of threads."""

from collections.abc import Iterator
from typing import Any

from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.harness import HarnessExporter
from schedref.conformance.exporting.replay import Replay


class PoolReplay(Replay):
    def events(self, *kinds: str) -> list[Any]:
        """Those of the last step."""
        return [each for each in self.replies[-1].get("events", ()) if each["what"] in kinds]

    def held(self) -> list[list[Any]]:
        """What the holders had at each moment, with None for a plain slot."""
        held: dict[str, Any] = {}
        moments: list[list[Any]] = [[]]
        for event in (each for reply in self.replies for each in reply.get("events", ())):
            if event["what"] == "granted":
                held[event["caller"]] = event.get("resource")
            elif event["what"] != "dropped":
                held.pop(event["caller"], None)
            moments.append(list(held.values()))
        return moments

    def admitted(self) -> Any:
        return (self.field("admitted") or 0) + (self.field("admitted_late") or 0)

    def lent(self) -> list[Any]:
        """In the last step."""
        granted = [each.get("resource") for each in self.events("granted")]
        return granted + (self.field("resources") or [])


def _served(failure: Failure) -> Iterator[str]:
    """Whoever was passed over, or is past the deadline, no longer waits."""
    ledger = failure.last.after
    for name, seen in ledger.callers.items():
        if seen.passed_by if failure.law == "first-come" else ledger.is_overdue(seen):
            yield f'{name!r} not in reply.get("waiting", ())'


CONDITIONS = {
    "within-limit": (
        "max(map(len, run.held())) <= {after.highest_limit}",
        "run.admitted() <= {after.limit}",
    ),
    "no-idle-wait": (
        'not reply.get("waiting") or len(run.held()[-1]) >= {after.limit}',
        'not any(each.get("at_ms") for each in run.events("timed_out", "failed"))',
    ),
    "no-lost-slot": "run.admitted() >= {after.limit}",
    "release-returns": 'not reply.get("places")',
    "timeout-ends": _served,
    "first-come": _served,
    "fails-for-a-reason": {"": 'not run.events("failed")', "early": 'not run.events("timed_out")'},
    "closing-ends-waits": 'not reply.get("waiting")',
    "no-task-left": 'not reply.get("tasks")',
    "true-free-count": 'max(0, reply["free"]) == max(0, {after.limit} - len(run.held()[-1]))',
    "never-shared": (
        'all(len(set(one)) == len(one) for one in [*run.held(), reply.get("resources", ())])'
    ),
    "discarded-stays-out": "{resource} not in run.lent()",
    "interrupted-stays-out": "{resource} not in run.lent()",
    "dropped-stays-out": "{resource} not in run.lent()",
    "never-lends-closed": 'not reply.get("lent_closed")',
    "open-while-held": 'not reply.get("closed_in_use")',
    "connection-limit": 'reply.get("most_open", 0) <= {after.limit}',
    "no-lost-connection": 'not reply.get("unclosed")',
}

export = HarnessExporter(CONDITIONS, PoolReplay)
