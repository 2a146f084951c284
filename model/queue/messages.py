"""What is said to a policy queue, and what it answers.

Times are whole seconds and fractions are quarters, so that an implementation in floating point
computes exactly what the model does.
"""

import operator
from enum import Enum
from typing import Annotated, Literal

from schedref.model.immutable import frozen
from schedref.model.values import Name, Needs, Range, Says, omit_if_default

FEATURES = {
    "host": "Runs the queue inside a host that dispatches to workers (`bare` is false).",
    "bare": "Lets the caller pop, recheck and remove (`bare` is true).",
    "awaited": "Has a host in which each request is a call that waits (`awaited` is true).",
    "clock": "Runs on the case's clock: `advance`, deadlines, and jumps of any size.",
    "early-readings": "Takes `early_readings`, by which an `advance` ends inside a call.",
    "cached-tokens": "Takes a request's cached tokens as given.",
    "lcfs": "Has the last-come, first-served policy.",
    "class-view": "Shows each class's counters, credit and order in a view.",
    "by-load": "Chooses among workers by their load alone.",
    "memory": "Says in a view how many requests that have left are still in its memory.",
    "crashes": "Takes `crash`: a worker leaves between a hand-off and the caller's hearing of it.",
    "callbacks": "Takes `break_callback`: the function that tells callers raises.",
    "bad-input": "Makes the calls that `bad_input` stands for.",
}
# A jump of this many seconds dwarfs the real time between the arrivals of one case.
LONG_JUMP_S = 1000

Request = Annotated[str, Name("request")]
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
    policy: Annotated[Literal["fcfs", "lcfs", "wspt"], Needs("lcfs", when="lcfs".__eq__)] = "fcfs"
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
    bare: Annotated[bool, Needs("bare"), Needs("host", when=operator.not_)] = False
    awaited: Annotated[bool, Needs("awaited")] = False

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

    request: Request
    policy_class: str
    tokens: SomeTokens = 1
    cached_tokens: Annotated[Tokens, Needs("cached-tokens"), Says("{phrase}, {} cached")] = 0
    pinned: Annotated[Worker | None, Says("{phrase}, pinned to worker {}")] = None
    allowed: Annotated[frozenset[Worker] | None, Says("{phrase}, allowed on workers {}")] = None
    strict_priority: Annotated[int, Range(0, 2**32 - 1), Says("{phrase}, strict priority {}")] = 0
    jump_s: Annotated[
        int,
        Range(-1_000_000, 1_000_000, unit=1000),
        Needs("clock", when=lambda jump_s: jump_s % LONG_JUMP_S),
        Says("{phrase}, jump {} s"),
    ] = 0
    timeout_s: Annotated[Seconds | None, Needs("clock"), Says("{phrase}, due in {} s")] = None

    phrase = "{request} arrives in class {policy_class}: {tokens:token}"

    def __attrs_post_init__(self) -> None:
        if self.allowed is not None and (self.pinned is not None or not self.allowed):
            raise ValueError("allowed must name a worker, and cannot go with pinned")


@frozen
class Cancel:
    """A waiting request is withdrawn."""

    request: Request

    phrase = "{request} is cancelled"


@frozen
class Advance:
    """Time passes, and what is due expires. The first `early_readings` fall just short of it."""

    seconds: Seconds
    early_readings: Annotated[
        int,
        Range(0, 10),
        Needs("early-readings"),
        Says("{phrase}, the last microsecond only after {:reading}"),
    ] = omit_if_default(0)

    feature = "clock"
    phrase = "the clock moves on by {seconds} s"


@frozen
class Inspect:
    """Reads the counters, and changes nothing."""

    phrase = "look at the queue"


@frozen
class Finish:
    """A running request ends: by default, the one that has run longest."""

    request: Annotated[Request | None, Says("{} finishes")] = None

    phrase = "the oldest running request finishes"


@frozen
class Join:
    worker: Worker
    batch_tokens: SomeTokens = 100

    phrase = "worker {worker} joins, with a batch of {batch_tokens}"


@frozen
class Leave:
    worker: Worker

    phrase = "worker {worker} leaves"


@frozen
class Crash(Leave):
    """An abrupt leave. The worker's requests end, or it joins, and it leaves in that instant.

    No caller has heard of what it was given in between, so it must all come to a plain leave.
    """

    feature = "crashes"
    phrase = "worker {worker} has room for an instant, and leaves before any caller wakes"


@frozen
class BreakCallback:
    """From now on the host's callback calls back in and then raises. That changes nothing.

    If it `is_interrupted`, it raises what `except Exception` misses, such as `CancelledError`.
    """

    is_interrupted: bool = omit_if_default(False)

    feature = "callbacks"
    phrase = "the callback raises from now on"


@frozen
class Pop:
    """One pop, whose dispatch test fails for just these requests."""

    rejects: Annotated[frozenset[Request], Says("pop, with a test that rejects {}")] = frozenset()

    phrase = "pop"


@frozen
class RecheckWorker:
    worker: Worker

    phrase = "recheck worker {worker}"


@frozen
class RecheckAllWorkers:
    phrase = "recheck all workers"


@frozen
class TakeIf:
    """Removes and hands back these requests, from one class or from all."""

    requests: frozenset[Request]
    policy_class: Annotated[str | None, Says("{phrase} in class {}")] = None

    phrase = "take_if matches {requests}"


@frozen
class Retain:
    """Discards all but these requests."""

    requests: frozenset[Request]

    phrase = "retain keeps {requests}"


@frozen
class Drain:
    """Removes and hands back everything."""

    phrase = "drain"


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

    feature = "bad-input"
    phrase = "a call with bad input: {flaw}"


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
