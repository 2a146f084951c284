"""What is said to a policy queue, and what it answers.

Times are whole seconds and fractions are quarters, so that an implementation in floating point
computes exactly what the model does.
"""

from enum import Enum
from typing import Annotated, Literal

from schedref.model.immutable import frozen
from schedref.model.values import Range, omit_if_default

Tokens = Annotated[int, Range(0, 100_000)]
SomeTokens = Annotated[int, Range(1, 100_000)]
Count = Annotated[int, Range(0, 1_000_000)]
Seconds = Annotated[int, Range(0, 1_000_000)]
Worker = Annotated[int, Range(1, 1000)]
LimitKind = Literal["requests", "raw_tokens", "cached_tokens"]


@frozen
class PolicyClass:
    """Limits are per worker. A worker is busy above `busy_tokens` or that part of a batch."""

    name: str
    quantum: SomeTokens = 1
    policy: Literal["fcfs", "lcfs", "wspt"] = "fcfs"
    busy_tokens: Tokens | None = None
    busy_quarters: Count | None = None
    request_limit: Count | None = None
    raw_token_limit: Count | None = None
    cached_token_limit: Count | None = None

    @property
    def limits(self) -> dict[LimitKind, int | None]:
        """In the order in which they are checked."""
        return {
            "requests": self.request_limit,
            "raw_tokens": self.raw_token_limit,
            "cached_tokens": self.cached_token_limit,
        }


@frozen
class Config:
    """Workers 1 to `workers` are there at the start. A `bare` queue is popped by its caller.

    In an `awaited` host each request is a call that waits, so a view has only the totals.
    """

    classes: tuple[PolicyClass, ...]
    workers: Annotated[int, Range(0, 1000)] = 1
    batch_tokens: SomeTokens = 100
    bare: bool = False
    awaited: bool = False

    def __attrs_post_init__(self) -> None:
        if not self.classes or len({each.name for each in self.classes}) < len(self.classes):
            raise ValueError("there must be at least one class, and no two of one name")
        if self.bare and self.awaited:
            raise ValueError("only a host can be awaited")

    def named(self, name: str) -> PolicyClass | None:
        return next((each for each in self.classes if each.name == name), None)


@frozen
class Submit:
    """A request arrives. It may be pinned to a worker, or allowed on some, but not both."""

    request: str
    policy_class: str
    tokens: SomeTokens = 1
    cached_tokens: Tokens = 0
    pinned: Worker | None = None
    allowed: frozenset[Worker] | None = None
    strict_priority: Annotated[int, Range(0, 2**32 - 1)] = 0
    jump_s: Annotated[int, Range(-1_000_000, 1_000_000, unit=1000)] = 0
    timeout_s: Seconds | None = None

    def __attrs_post_init__(self) -> None:
        if self.allowed is not None and (self.pinned is not None or not self.allowed):
            raise ValueError("allowed must name a worker, and cannot go with pinned")


@frozen
class Cancel:
    """A waiting request is withdrawn."""

    request: str


@frozen
class Advance:
    """Time passes, and what is due expires. The first `early_readings` fall just short of it."""

    seconds: Seconds
    early_readings: Annotated[int, Range(0, 10)] = omit_if_default(0)


@frozen
class Inspect:
    """Reads the counters, and changes nothing."""


@frozen
class Finish:
    """A running request ends: by default, the one that has run longest."""

    request: str | None = None


@frozen
class Join:
    worker: Worker
    batch_tokens: SomeTokens = 100


@frozen
class Leave:
    worker: Worker


@frozen
class Crash(Leave):
    """A leave in a hurry. The worker's requests end, or it joins, and it leaves in that instant.

    No caller has heard of what it was given in between, so it must all come to a plain leave.
    """


@frozen
class BreakCallback:
    """From now on the host's callback calls back in and then raises. That changes nothing.

    If it `is_interrupted`, it raises what `except Exception` misses, such as `CancelledError`.
    """

    is_interrupted: bool = omit_if_default(False)


@frozen
class Pop:
    """One pop, whose dispatch test fails for just these requests."""

    rejects: frozenset[str] = frozenset()


@frozen
class RecheckWorker:
    worker: Worker


@frozen
class RecheckAllWorkers:
    pass


@frozen
class TakeIf:
    """Removes and hands back these requests, from one class or from all."""

    requests: frozenset[str]
    policy_class: str | None = None


@frozen
class Retain:
    """Discards all but these requests."""

    requests: frozenset[str]


@frozen
class Drain:
    """Removes and hands back everything."""


class Misuse(Enum):
    """What is wrong with a call."""

    NEGATIVE_TOKENS = "negative_tokens"
    FRACTIONAL_TOKENS = "fractional_tokens"
    TOO_MANY_TOKENS = "too_many_tokens"
    NEGATIVE_CACHED_TOKENS = "negative_cached_tokens"
    FRACTIONAL_COUNTS = "fractional_counts"
    FRACTIONAL_PRIORITY = "fractional_priority"
    NEGATIVE_PRIORITY = "negative_priority"
    TRUE_AS_JUMP = "true_as_jump"
    INFINITE_JUMP = "infinite_jump"
    NEGATIVE_TIMEOUT = "negative_timeout"
    HUGE_TIMEOUT = "huge_timeout"
    UNKNOWN_CLASS = "unknown_class"
    PINNED_AND_ALLOWED = "pinned_and_allowed"
    NO_ALLOWED_WORKER = "no_allowed_worker"
    FOREIGN_HANDLE = "foreign_handle"
    NAME_AS_HANDLE = "name_as_handle"
    NULL_WORKER = "null_worker"
    NAME_AS_TICKET = "name_as_ticket"
    NO_BATCH = "no_batch"
    NAME_AS_CLASS = "name_as_class"
    NO_CLASSES = "no_classes"
    REPEATED_CLASS = "repeated_class"
    NUMBER_AS_NAME = "number_as_name"
    ZERO_QUANTUM = "zero_quantum"
    UNKNOWN_POLICY = "unknown_policy"
    NEGATIVE_FRACTION = "negative_fraction"
    NEGATIVE_LIMIT = "negative_limit"


@frozen
class BadInput:
    """A call that the other messages rule out. The adapter makes it up."""

    flaw: Misuse


HostCommand = Finish | Join | Leave | Crash | BreakCallback
Removal = Cancel | TakeIf | Retain | Drain
BareCommand = Pop | RecheckWorker | RecheckAllWorkers | TakeIf | Retain | Drain
Command = Submit | Cancel | Advance | Inspect | BadInput | HostCommand | BareCommand


@frozen
class Served:
    """A bare queue names no worker."""

    request: str
    worker: int | None = None


@frozen
class Refusal:
    limit_kind: LimitKind
    current: int
    limit: int


@frozen
class Waiting:
    request: str
    due_s: int | None = None
    pinned: int | None = None


@frozen
class ClassView:
    """`waiting` is in the class's own order, best first, whatever the lanes."""

    name: str
    requests: int = 0
    raw_tokens: int = 0
    cached_tokens: int = 0
    credit: int = 0
    waiting: tuple[Waiting, ...] = ()


@frozen
class View:
    """`kept` counts the requests that have left, but are still in the queue's memory."""

    requests: int = 0
    raw_tokens: int = 0
    classes: tuple[ClassView, ...] = ()
    kept: int = 0


@frozen
class Reply:
    """Only `served` is in order. A request has `failed` if no worker that it may use exists."""

    served: tuple[Served, ...] = ()
    failed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    expired: tuple[str, ...] = ()
    refusal: Refusal | None = None
    view: View | None = None
    invalid: bool = False


NOTHING = Reply()
