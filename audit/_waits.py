"""How long work waited for its nodes, and the two loops that no single status gives away."""

from attrs import define

from schedref.audit import causes
from schedref.audit.entries import Change, Entry, Stretch
from schedref.audit.findings import Findings, Occurrence
from schedref.audit.roster import PENDING, Instance, Roster
from schedref.conformance import catalogue
from schedref.conformance.views.terminal import duration
from schedref.invariants.law import Breach
from schedref.invariants.reconciler import rules
from schedref.model.reconciler.lifecycle import ROUND_INTERVAL_MS, Status
from schedref.model.reconciler.messages import HEAD_GROUP

LONG_WAIT_MS = 120_000
WAITS_MAX = 20
_WAITED_IN = (*PENDING, Status.RAY_STOPPING)
CAPPED_LAUNCH = "reconciler/capped-launch-dropped"
HEAD_LOOP = "reconciler/head-restart-loops"


@define
class Wait(Stretch):
    """Instances of one group that were long in one status. The times are those of the longest."""

    group: str
    status: Status
    is_open: bool
    count: int = 0
    # Ray warned of maxReplicas when it made one of these launches.
    was_capped: bool = False


@define
class _Request:
    """A launch that has no machine yet. Being queued again after a timeout does not end it."""

    start: Entry
    group: str
    # Ray's warning that it had cut the launch down to maxReplicas.
    cap: Entry | None = None
    # From when on it is sure that the launch would have been answered, had it been sent.
    due_ms: int | None = None
    # A scale request followed the warning, so the launch may have gone out all the same.
    may_be_sent: bool = False


class Waits:
    def __init__(self, findings: Findings, roster: Roster) -> None:
        self._findings, self._roster = findings, roster
        self._requests: dict[str, _Request] = {}
        # By group, those of the requests that have a `cap`.
        self._capped: dict[str, dict[str, _Request]] = {}
        self.capped_groups: set[str] = set()
        # The end of the last launch that was dropped, which needs no other answer.
        self.dropped: Entry | None = None
        self.long: dict[tuple[str, Status, bool], Wait] = {}

    def capped(self, warning: Entry) -> None:
        group = warning.text.rpartition(" of type ")[2].removesuffix(".")
        for name, request in reversed(self._requests.items()):
            if warning.time_ms - request.start.time_ms >= ROUND_INTERVAL_MS:
                break
            if request.group == group and warning.time_ms:
                request.cap = warning
                self._capped.setdefault(group, {})[name] = request

    def submitted(self, mark: Entry) -> None:
        for request in reversed(self._requests.values()):
            if mark.time_ms - request.start.time_ms >= ROUND_INTERVAL_MS:
                break
            request.may_be_sent = True

    def moves(self, before: Instance | None, change: Change) -> None:
        """Call it before the roster has the change."""
        name = change.instance
        if change.group == HEAD_GROUP:
            self._head_moves(before.since if before else change, change)
        elif request := self._requests.get(name):
            if change.new not in (Status.QUEUED, Status.REQUESTED):
                self._answered(name, change)
            elif request.due_ms is None:
                request.due_ms = request.start.time_ms
        else:
            if before and before.status in _WAITED_IN:
                self._note(change.group, before.status, before.since, change, is_open=False)
            if change.new is Status.REQUESTED:
                self._requests[name] = _Request(change, change.group)
            elif change.new is Status.TERMINATED:
                for request in self._capped.get(change.group, {}).values():
                    request.due_ms = request.due_ms or change.time_ms

    def close(self, last: Entry, *, is_end: bool) -> None:
        """The log ends here, or loses sight of its instances."""
        for name, instance in self._roster.instances.items():
            if request := self._requests.get(name):
                self._end_request(name, request, last, is_open=is_end)
            elif instance.status in _WAITED_IN and not instance.is_head:
                group = instance.history[-1].group if instance.history else ""
                self._note(group, instance.status, instance.since, last, is_open=is_end)
        self._requests.clear()
        self._capped.clear()

    def _answered(self, name: str, change: Change) -> None:
        request = self._requests.pop(name)
        self._capped.get(request.group, {}).pop(name, None)
        if change.new is Status.ALLOCATION_FAILED and request.cap and not request.due_ms:
            # This release reports a capped launch as failed, so it has dropped none.
            for other in self._capped.pop(request.group, {}).values():
                other.cap = None
        self._end_request(name, request, change, is_open=False)

    def _end_request(self, name: str, request: _Request, end: Entry, *, is_open: bool) -> None:
        is_overdue = request.due_ms and end.time_ms - request.due_ms > rules.SILENCE_MS_MAX
        if not (request.cap and is_overdue) or request.may_be_sent:
            self._note(request.group, Status.REQUESTED, request.start, end, is_open=is_open)
            if request.cap and (wait := self.long.get((request.group, Status.REQUESTED, is_open))):
                wait.was_capped = True
            return
        self.capped_groups.add(request.group)
        self.dropped = end
        waited_ms = end.time_ms - request.start.time_ms
        length = f"{'has waited' if is_open else 'waited'} {duration(waited_ms)}"
        what = f"work {length} for a node of {request.group} (instance {name[:8]})"
        cause = causes.of_capped_launch(request.cap)
        found = Occurrence(request.start, end, what, cause, waited_ms, defect=CAPPED_LAUNCH)
        self._add(found, "a launch is either sent to the cloud or reported as failed")

    def _head_moves(self, since: Entry, change: Change) -> None:
        if (change.old, change.new) == (Status.TERMINATING, Status.TERMINATION_FAILED):
            record = change.instance[:8]
            what = f"the head restarted, and deleting its old record {record} timed out"
            found = Occurrence(since, change, what, causes.HEAD_LOOP, defect=HEAD_LOOP)
            self._add(found, "the record of a node that has died comes to an end")

    def _add(self, found: Occurrence, expected: str) -> None:
        """The law is the one that the defect breaks when Ray is run."""
        law = catalogue.defect(found.defect).laws[0]
        self._findings.exercised[law] += 1
        self._findings.add(law, found.defect, Breach(expected, found.what), found)

    def _note(self, group: str, status: Status, start: Entry, end: Entry, *, is_open: bool) -> None:
        length_ms, key = end.time_ms - start.time_ms, (group, status, is_open)
        if not start.time_ms or length_ms < LONG_WAIT_MS:
            return
        wait = self.long.setdefault(key, Wait(start, end, *key))
        wait.count += 1
        if length_ms > wait.length_ms:
            wait.start, wait.end = start, end
        if len(self.long) > WAITS_MAX:
            del self.long[min(self.long, key=lambda each: self.long[each].length_ms)]
