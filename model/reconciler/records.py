"""An autoscaler's records of its instances, and the table in which one round changes them."""

from schedref.model.immutable import evolve, frozen
from schedref.model.reconciler.calls import Calls
from schedref.model.reconciler.lifecycle import FINAL, Status
from schedref.model.reconciler.messages import Drain, Listed, Round, Transition
from schedref.model.values import EMPTY, Map


@frozen
class Record:
    """`requests` counts how often the instance has been asked of the cloud."""

    number: int
    group: str
    status: Status
    since_ms: int
    machine: str | None = None
    requests: int = 0


@frozen
class Records:
    """`listing` is the last that could be read, and `named` those in it that were to be deleted.

    `failed_ms` is when each failing group last failed to launch. `ordered` is a group's size with
    its requests that have timed out, until the cloud has been told anew.
    """

    unfinished: tuple[Record, ...] = ()
    made: int = 0
    listing: tuple[Listed, ...] = ()
    named: frozenset[str] = frozenset()
    failed_ms: Map[str, int] = EMPTY
    ordered: Map[str, int] = EMPTY


class InstanceTable:
    """Lives for one round, so that the round as a whole stays a pure function."""

    def __init__(self, records: Records, view: Round) -> None:
        self.view = view
        self.calls = Calls(view.trouble)
        self.listing, self.named = records.listing, records.named
        self.failed_ms, self.ordered = records.failed_ms, records.ordered
        # A machine's present node comes after its former ones.
        self.nodes = {node.machine: node for node in view.nodes}
        self.transitions: list[Transition] = []
        self.drains: list[Drain] = []
        self._records = {record.number: record for record in records.unfinished}
        self._made = records.made

    def having(self, *statuses: Status, group: str | None = None) -> list[Record]:
        """In the order of their making. With no status given, all."""
        return [
            record
            for record in self._records.values()
            if (not statuses or record.status in statuses) and group in (None, record.group)
        ]

    def replicas(self) -> dict[str | None, str]:
        """The replica of each machine that has one."""
        listed = [(one.name, one.replica) for one in self.view.listing]
        joined = [(one.machine, one.replica) for one in self.view.nodes]
        return {machine: replica for machine, replica in listed + joined if replica}

    def open(self, group: str, status: Status, machine: str | None = None) -> None:
        self._records[self._made] = Record(self._made, group, status, self.view.now_ms, machine)
        self.transitions.append(Transition(self._made, group, status))
        self._made += 1

    def move(self, record: Record, *path: Status, machine: str | None = None) -> None:
        for status in path:
            self.transitions.append(Transition(record.number, record.group, status, record.status))
            self._records[record.number] = record = evolve(
                record,
                status=status,
                since_ms=self.view.now_ms,
                machine=machine or record.machine,
                requests=record.requests + (status is Status.REQUESTED),
            )
        if record.status in FINAL:
            del self._records[record.number]

    def close(self) -> Records:
        records = tuple(self._records.values())
        return Records(records, self._made, self.listing, self.named, self.failed_ms, self.ordered)
