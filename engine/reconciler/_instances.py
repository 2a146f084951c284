"""The reconciler's records, indexed by node type and status."""

from collections import defaultdict
from typing import Literal

from attrs import define, frozen

Status = Literal[
    "QUEUED",
    "REQUESTED",
    "ALLOCATED",
    "RAY_RUNNING",
    "RAY_STOP_REQUESTED",
    "RAY_STOPPING",
    "RAY_STOPPED",
    "ALLOCATION_TIMEOUT",
    "TERMINATING",
    "TERMINATION_FAILED",
    "TERMINATED",
    "ALLOCATION_FAILED",
]


@frozen
class Transition:
    """A change to the record of one instance. A new record has no `old`."""

    instance: int
    type: str
    old: Status | None
    new: Status
    machine: str | None


@define(eq=False)
class Instance:
    number: int
    type: str
    status: Status
    since: float
    machine: str | None
    attempts: int = 0
    # Since when its node, which had joined, has been named in no round.
    missing_since: float | None = None


class Instances:
    """Holds unfinished records only, and notes every change until `changes` is replaced."""

    def __init__(self) -> None:
        self.now = 0.0
        self.changes: list[Transition] = []
        self._made = 0
        self._all: dict[int, Instance] = {}
        self._index: defaultdict[tuple[str, Status], set[int]] = defaultdict(set)

    def all(self) -> list[Instance]:
        """Oldest first."""
        return list(self._all.values())

    def of(self, node_type: str, status: Status) -> list[Instance]:
        """Oldest first."""
        return [self._all[number] for number in sorted(self._index.get((node_type, status), ()))]

    def count(self, node_type: str, *statuses: Status) -> int:
        return sum(len(self._index.get((node_type, status), ())) for status in statuses)

    def add(self, node_type: str, status: Status, machine: str | None = None) -> None:
        self._made += 1
        self._all[self._made] = Instance(self._made, node_type, status, self.now, machine)
        self._index[node_type, status].add(self._made)
        self.changes.append(Transition(self._made, node_type, None, status, machine))

    def move(self, instance: Instance, status: Status) -> None:
        number, node_type, old = instance.number, instance.type, instance.status
        self.changes.append(Transition(number, node_type, old, status, instance.machine))
        self._index[node_type, old].remove(number)
        if not self._index[node_type, old]:
            del self._index[node_type, old]
        instance.status, instance.since = status, self.now
        if status in ("TERMINATED", "ALLOCATION_FAILED"):
            del self._all[number]
        else:
            self._index[node_type, status].add(number)
