"""Ray's own errors and warnings. Those that differ only in numbers or ids count as one."""

import re

from attrs import define

from schedref.audit.entries import Entry, Mark, Sign

COMPLAINTS_MAX = 20
_NUMBERS = re.compile(r"\w*\d\w*")


@define
class Complaint:
    first: Mark
    last_line: int = 0
    count: int = 0


class Complaints(dict[tuple[str, str], Complaint]):
    """By their words, and the frame that raised."""

    def add(self, mark: Mark) -> None:
        key = _NUMBERS.sub("", mark.text), mark.frame
        if key not in self and len(self) >= COMPLAINTS_MAX:
            # The latest matter most.
            del self[min(self, key=lambda old: self[old].last_line)]
        complaint = self.setdefault(key, Complaint(mark))
        complaint.last_line, complaint.count = mark.line, complaint.count + 1

    def warn(self, entry: Entry, text: str) -> None:
        self.add(Mark(entry.line, entry.time_ms, text, Sign.WARNING))
