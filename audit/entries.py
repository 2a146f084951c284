"""What a log's lines say, once they are rid of prefixes, colours and repeats."""

from datetime import datetime, timedelta
from enum import Enum, auto

from attrs import define

from schedref.model.reconciler.lifecycle import Status

# Log times carry no zone, so they are counted from here as they stand. Zero means unknown.
ORIGIN = datetime.min
# Lines closer together than this belong to one round.
ROUND_GAP_MS = 1000


class Sign(Enum):
    OTHER = auto()
    # A line that every round on KubeRay writes.
    HEARTBEAT = auto()
    START = auto()
    # Whoever pasted the log left something out here.
    CUT = auto()
    ABORT = auto()
    # An error that ended no round, and a warning that something is stuck or has failed.
    ERROR = auto()
    WARNING = auto()
    # A scale request went to Kubernetes.
    SUBMITTED = auto()
    SPEED = auto()
    AT_MAXIMUM = auto()
    UNKNOWN_STATUS = auto()
    VERSION_ONE = auto()
    UTF_16 = auto()
    RELEASE = auto()


@define
class Entry:
    line: int
    time_ms: int
    text: str

    @property
    def time(self) -> str | None:
        return moment(self.time_ms) if self.time_ms else None

    @property
    def place(self) -> str:
        return f"line {self.line}" + (f", {self.time}" if self.time_ms else "")


@define
class Mark(Entry):
    sign: Sign
    # Where the exception that aborted a round was raised.
    frame: str = ""


@define
class Lingers(Entry):
    """Ray's own warning that an instance has long been in one status."""

    instance: str
    status: Status


@define
class Change(Entry):
    """A transition that Ray attempted; `text` is its reason. A new instance has no `old`."""

    instance: str
    group: str
    old: Status | None
    new: Status

    @property
    def edge(self) -> str:
        return f"{self.old.value}->{self.new.value}" if self.old else f"new {self.new.value}"

    @property
    def subject(self) -> str:
        return f"instance {self.instance[:8]}" + (f" of {self.group}" if self.group else "")

    @property
    def is_adoption(self) -> bool:
        return self.old is None and self.new is Status.ALLOCATED


@define
class Stretch:
    """From one line of a log to a later one."""

    start: Entry
    end: Entry

    @property
    def length_ms(self) -> int:
        return self.end.time_ms - self.start.time_ms


def moment(time_ms: int) -> str:
    return (ORIGIN + timedelta(milliseconds=time_ms)).isoformat(" ", "seconds")
