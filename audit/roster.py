"""The live instances of a log, and how long instances stay in each status."""

from collections import Counter, defaultdict

from attrs import Factory, define

from schedref.audit.entries import Change, Entry
from schedref.conformance.errors import InputError
from schedref.model.reconciler.lifecycle import FINAL, Status

INSTANCES_MAX = 200_000
HISTORY_MAX = 8
# An instance in one of these stands for work that still lacks its node.
PENDING = (Status.QUEUED, Status.REQUESTED, Status.ALLOCATED, Status.RAY_INSTALLING)


@define
class Instance:
    """`since` is the line that put it into its status or, failing that, first showed it there."""

    status: Status
    since: Entry
    is_head: bool
    history: tuple[Change, ...] = ()
    # The machine and the node that it was last said to hold.
    holds: tuple[str, ...] = ()

    @property
    def entry_was_seen(self) -> bool:
        return bool(self.history) and self.history[-1] is self.since


@define
class TimeInStatus:
    """Completed stays, and the workers that are still there when the log ends."""

    status: Status
    stays: int = 0
    total_ms: int = 0
    longest_ms: int = 0
    at_end: int = 0
    at_end_longest_ms: int = 0

    @property
    def mean_ms(self) -> int:
        return self.total_ms // max(1, self.stays)


def is_head(change: Change) -> bool:
    if change.old is Status.QUEUED or change.new is Status.QUEUED:
        return False
    return "(HEAD)" in change.text or (
        "head" in change.group.lower() and change.old is not Status.REQUESTED
    )


def identity(change: Change) -> str | None:
    """The id of the machine or node that a change's reason ties to its instance."""
    words = change.text.split()
    if change.new is Status.RAY_RUNNING and words[:2] == ["ray", "node"]:
        return words[2] if len(words) > 2 else None
    if change.new is not Status.ALLOCATED or len(words) < 5:
        return None
    return words[4].lstrip(":") if words[2] == "cloud" else words[-1]


@define
class Roster:
    instances: dict[str, Instance] = Factory(dict)
    # Workers only, in the order in which they entered the status.
    by_status: dict[Status, dict[str, Instance]] = Factory(lambda: defaultdict(dict))
    held: Counter[str] = Factory(Counter)
    _times: dict[Status, TimeInStatus] = Factory(lambda: {s: TimeInStatus(s) for s in Status})

    def count(self, *statuses: Status) -> int:
        return sum(len(self.by_status[status]) for status in statuses)

    def census(self) -> dict[Status, int]:
        return {status: len(members) for status, members in self.by_status.items() if members}

    def times(self, end_ms: int) -> list[TimeInStatus]:
        for status, time in self._times.items():
            entered_ms = [one.since.time_ms for one in self.by_status[status].values()]
            time.at_end, time.at_end_longest_ms = (
                len(entered_ms),
                end_ms - min([end_ms, *entered_ms]),
            )
        return [time for time in self._times.values() if time.stays or time.at_end]

    def put(self, name: str, instance: Instance) -> None:
        self._remove(name)
        if instance.status in FINAL:
            return
        if len(self.instances) >= INSTANCES_MAX:
            raise too_many(instance.since)
        self.instances[name] = instance
        for thing in instance.holds:
            self.held[thing] += 1
        if not instance.is_head:
            self.by_status[instance.status][name] = instance

    def apply(self, change: Change) -> None:
        before = self.instances.get(change.instance)
        after = Instance(change.new, change, is_head(change), (change,))
        if before:
            after.is_head = before.is_head and change.old is not Status.QUEUED
            after.history, after.holds = (*before.history, change)[-HISTORY_MAX:], before.holds
            if before.entry_was_seen and change.time_ms and not after.is_head:
                time, stayed_ms = self._times[before.status], change.time_ms - before.since.time_ms
                time.stays, time.total_ms = time.stays + 1, time.total_ms + max(0, stayed_ms)
                time.longest_ms = max(time.longest_ms, stayed_ms)
        if thing := identity(change):
            after.holds = (*after.holds[:1], thing)
        self.put(change.instance, after)

    def clear(self) -> None:
        self.instances.clear()
        self.by_status.clear()
        self.held.clear()

    def _remove(self, name: str) -> None:
        if instance := self.instances.pop(name, None):
            self.by_status[instance.status].pop(name, None)
            for thing in instance.holds:
                self.held[thing] -= 1
                if not self.held[thing]:
                    del self.held[thing]


def too_many(entry: Entry) -> InputError:
    return InputError(f"line {entry.line}: more than the limit of {INSTANCES_MAX:,} live instances")
