"""The waiting demand that a log mentions: in a status report, or as a request that fits no node."""

import re

from schedref.audit.entries import Entry
from schedref.conformance.formats.ray_status import RayStatus, Shape, shape_of

SHAPES_MAX = 5
NO_NODE_TYPE = re.compile(r"could not find a node type to satisfy|No available node types can fulf")
_OPENINGS = (
    "Autoscaler status",
    "node type",
    "pending",
    "request_resources",
    "Active:",
    "Pending:",
)
_SHAPE = re.compile(r"\{[^{}]{1,1000}\}")


class Demand:
    def __init__(self) -> None:
        self.status = RayStatus()
        # The first of the unbroken run of status reports that show demand.
        self.since: Entry | None = None
        self.status_line = 0
        self._has_begun = False
        # Each shape that Ray found no node type for: where it first said so, and last.
        self.unfit: dict[Shape, tuple[Entry, Entry]] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(+self.status.tasks or self.status.gangs)

    def may_concern(self, line: str) -> bool:
        """A quick test, since most lines without a prefix are configuration or tracebacks."""
        return self._has_begun or any(word in line for word in _OPENINGS)

    def read(self, line: str, here: Entry) -> None:
        self._has_begun = True
        if "Autoscaler status:" in line and not self.is_waiting:
            self.since = here
        if found := NO_NODE_TYPE.search(line):
            for shape in filter(None, map(shape_of, _SHAPE.findall(line, found.end()))):
                if shape in self.unfit or len(self.unfit) < SHAPES_MAX:
                    self.unfit[shape] = self.unfit.get(shape, (here,))[0], here
        elif self.status.read(" ".join(line.split())):
            self.since, self.status_line = self.since or here, here.line
