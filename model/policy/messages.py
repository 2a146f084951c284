"""What is said to a reader of policy files, and what it answers."""

from typing import Annotated, Literal

from schedref.model.immutable import frozen
from schedref.model.values import Range

# A file may hold larger numbers than JSON carries safely. They are reported as this one.
COUNT_MAX = 2**53 - 1
Count = Annotated[int, Range(0, COUNT_MAX)]
QueuePolicy = Literal["fcfs", "lcfs", "wspt"]
Encoding = Literal["utf-8", "utf-8-sig", "utf-16", "latin-1"]
LineEnd = Literal["lf", "crlf", "cr"]
LINE_ENDS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}


@frozen
class Config:
    """The settings of the one class that serves a model without a profile."""

    fallback_policy: QueuePolicy = "fcfs"
    fallback_busy_millionths: Annotated[int, Range(0, 10**9, unit=10**6)] | None = None


@frozen
class Load:
    """Saves a file and reads it. Without lines, there is no file at the path."""

    lines: tuple[str, ...] | None
    line_end: LineEnd = "lf"
    encoding: Encoding = "utf-8"
    trailing_spaces: Annotated[int, Range(0, 2**25)] = 0

    def content(self) -> bytes:
        text = "".join(line + LINE_ENDS[self.line_end] for line in self.lines or ())
        return (text + " " * self.trailing_spaces).encode(self.encoding, "replace")


@frozen
class Describe:
    """Asks for the classes that serve a model."""

    model: str | None = None


@frozen
class Classify:
    """Asks for the class of a request, which may name a family or a class."""

    model: str | None = None
    requested: str | None = None
    uncached_tokens: Count = 1


@frozen
class Limits:
    """What may wait in a class, for each worker."""

    requests: Count | None = None
    raw_tokens: Count | None = None
    cached_tokens: Count | None = None


@frozen
class PolicyClass:
    """`limits` is null from a target that cannot show them."""

    name: str
    quantum: Count = 1
    policy: QueuePolicy = "fcfs"
    busy_tokens: Count | None = None
    busy_millionths: Count | None = None
    limits: Limits | None = None


@frozen
class Accepted:
    """The file is in force."""


@frozen
class Refused:
    """`lines` are those that the error names, counted from 1."""

    lines: tuple[Count, ...] = ()


@frozen
class Classes:
    """In the order of the file."""

    classes: tuple[PolicyClass, ...]


@frozen
class Chosen:
    """The class that the request joins."""

    name: str


Command = Load | Describe | Classify
Reply = Accepted | Refused | Classes | Chosen
