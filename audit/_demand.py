"""The waiting demand that a log mentions: in a status report, or as a request that fits no node."""

import re

from schedref.audit.entries import Entry
from schedref.conformance.formats.ray_status import RayStatus, Shape, shape_of
from schedref.invariants.text import count, listing, resources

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
_REQUEST = re.compile(r"(\{[^{}]{1,1000}\})(?:\*\d+ with label selectors?:([^{]*))?")
_SELECTOR = re.compile(r"([^\s\[,]{1,320}) LABEL_OPERATOR_(NOT_)?IN \[([^\]]{0,1000})\]")


class Demand:
    def __init__(self) -> None:
        self.status = RayStatus()
        # The first of the unbroken run of status reports that show demand.
        self.since: Entry | None = None
        self.status_line = 0
        self._has_begun = False
        # Each shape, with its labels, that fits no node type: where it first said so, and last.
        self.unfit: dict[tuple[Shape, str], tuple[Entry, Entry]] = {}

    @property
    def waiting(self) -> list[str]:
        """What the latest status shows to wait for nodes, in words."""
        status = self.status
        parts = [
            f"{count(n, 'task')} of {resources(shape)}" for shape, n in (+status.tasks).items()
        ]
        parts += [count(n, f"{gang.strategy} placement group") for gang, n in status.gangs.items()]
        return parts + [f"{self.requested} from request_resources()"] * status.unmet_request

    @property
    def requested(self) -> str:
        return listing(f"{n:,} of {resources(shape)}" for shape, n in self.status.held.items())

    @property
    def still_unfit(self) -> dict[tuple[Shape, str], Entry]:
        """Those that the latest status no longer shows have found a node, or were given up."""
        shown = self.status.tasks + self.status.held
        return {
            key: first
            for key, (first, last) in self.unfit.items()
            if self.status.gangs or key[0] in shown or last.line > self.status_line
        }

    def may_concern(self, line: str) -> bool:
        """A quick test, since most lines without a prefix are configuration or tracebacks."""
        return self._has_begun or any(word in line for word in _OPENINGS)

    def read(self, line: str, here: Entry) -> None:
        self._has_begun = True
        if "Autoscaler status:" in line and not (self.waiting or +self.status.tasks_in_groups):
            self.since = here
        if found := NO_NODE_TYPE.search(line):
            for text, selectors in _REQUEST.findall(line, found.end()):
                labels = listing(map(_condition, _SELECTOR.findall(selectors))) if selectors else ""
                key = shape_of(text), labels
                if key[0] and (key in self.unfit or len(self.unfit) < SHAPES_MAX):
                    self.unfit[key] = self.unfit.get(key, (here,))[0], here
        elif self.status.read(" ".join(line.split())):
            self.since, self.status_line = self.since or here, here.line


def _condition(found: tuple[str, str, str]) -> str:
    key, is_negated, values = found
    return f"{key}{'!' * bool(is_negated)}={values.replace(',', ' or')}"
