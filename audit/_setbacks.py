"""Whether the nodes that were asked for arrived and stayed, and those that should go left.

It is judged for each group, since every retry of a launch is a new instance.
"""

from attrs import Factory, define, frozen

from schedref.audit import causes
from schedref.audit.entries import Change, Entry, Stretch
from schedref.audit.roster import Instance
from schedref.model.reconciler.lifecycle import Status

# A node that is lost sooner than this after it has joined did not stay.
STAY_MS = 600_000
GROUPS_MAX = 1000
_BOOTING = (Status.ALLOCATED, Status.RAY_INSTALLING)
_LOST = (Status.RAY_STOPPING, Status.RAY_STOPPED, Status.TERMINATING, Status.TERMINATED)


@frozen
class Kind:
    noun: str
    # What happened to one, and what it means.
    verb: str
    why: str
    remedy: str
    is_departure: bool = False


FAILED = Kind(
    "launch",
    "failed",
    "The cloud or Kubernetes did not create the machines.",
    "Look at capacity and quotas, or add a group with other machines.",
)
UNANSWERED = Kind(
    "launch",
    "timed out",
    "Ray asked for the machines, but none was created.",
    "Look at quotas, at admission errors, and at the log of the operator or the cloud.",
)
VANISHED = Kind(
    "new machine",
    "ended before Ray ran on it",
    "The machines were created, but were deleted or given up before they joined.",
    "Look for evictions, preemptions, a slow image pull or a failing `ray start`.",
)
LOST = Kind(
    "new node",
    "was lost soon after it joined",
    "The autoscaler did not ask for that.",
    "Look for evictions, preemptions, failing probes or a lack of memory.",
)
KEPT = Kind(
    "drain",
    "was refused",
    "The autoscaler takes the nodes for surplus, but they do not stop.",
    "Look for actors, objects or placement groups on them, and at the health of the GCS.",
    is_departure=True,
)
UNDELETED = Kind(
    "deletion",
    "failed",
    "The machines are still there, and still cost money.",
    "Look at the autoscaler's right to delete them, and at the log of the operator or the cloud.",
    is_departure=True,
)


@define
class Run(Stretch):
    """Setbacks of one kind in one group, up to a success that lasts."""

    group: str
    kind: Kind
    count: int = 0
    # Nodes that have arrived, or left, since the first.
    successes: int = 0
    # The instances that should have left and have not.
    remaining: set[str] = Factory(set)
    is_open: bool = True


def _kind_of(before: Instance | None, change: Change) -> Kind | None:
    old, new = change.old, change.new
    if change.text.startswith(causes.SCHEDULER_REASONS):
        return None
    if old is Status.REQUESTED:
        return {Status.ALLOCATION_FAILED: FAILED, Status.QUEUED: UNANSWERED}.get(new)
    if old in _BOOTING and new in (*_LOST, Status.ALLOCATION_TIMEOUT, Status.RAY_INSTALL_FAILED):
        return VANISHED
    if old is Status.RAY_RUNNING and new in _LOST:
        story = before.history if before else ()
        # A node that the autoscaler found running has not just joined.
        has_just_joined = bool(story) and story[-1].old in _BOOTING and not story[0].is_adoption
        return LOST if has_just_joined and change.time_ms - story[-1].time_ms < STAY_MS else None
    if (old, new) == (Status.RAY_STOP_REQUESTED, Status.RAY_RUNNING):
        return KEPT
    return UNDELETED if new is Status.TERMINATION_FAILED else None


class Setbacks:
    def __init__(self) -> None:
        # For each group and kind: the latest run, and the longest of those before it.
        self._latest: dict[str, dict[Kind, Run]] = {}
        self._earlier: dict[tuple[str, Kind], Run] = {}

    @property
    def runs(self) -> list[Run]:
        latest = (run for runs in self._latest.values() for run in runs.values())
        return [*latest, *self._earlier.values()]

    def moves(self, before: Instance | None, change: Change) -> None:
        if before and before.is_head:
            return
        has_joined = change.new is Status.RAY_RUNNING and change.old in _BOOTING
        for run in self._latest.get(change.group, {}).values():
            if run.kind.is_departure and change.new is Status.TERMINATED:
                run.remaining.discard(change.instance)
                run.successes, run.is_open = run.successes + 1, bool(run.remaining)
            elif has_joined and not run.kind.is_departure:
                run.successes, run.is_open = run.successes + 1, False
        is_followed = change.group in self._latest or len(self._latest) < GROUPS_MAX
        if is_followed and (kind := _kind_of(before, change)):
            self._add(kind, before.since if before else change, change)

    def _add(self, kind: Kind, start: Entry, change: Change) -> None:
        runs = self._latest.setdefault(change.group, {})
        run = runs.get(kind)
        if run and not run.is_open and change.time_ms - run.end.time_ms > STAY_MS:
            earlier = self._earlier.setdefault((run.group, kind), run)
            self._earlier[run.group, kind] = max(earlier, run, key=lambda one: one.length_ms)
            run = None
        run = runs[kind] = run or Run(start, change, change.group, kind)
        run.end, run.count, run.is_open = change, run.count + 1, True
        if kind.is_departure:
            run.remaining.add(change.instance)
        elif kind is LOST:
            # Its arrival was no success after all.
            for other in (one for one in runs.values() if not one.kind.is_departure):
                other.successes = max(0, other.successes - 1)
