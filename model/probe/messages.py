"""What a case says to a router and its replicas, and what is seen to happen."""

from typing import Annotated, Literal

from attrs import field

from schedref.model.immutable import frozen
from schedref.model.values import EMPTY, Map, Name, Needs, Range, Says, omit_if_default

FEATURES = {
    "view": "Replies give `members`, `cached` and `tasks`.",
    "logs": "Replies tell of logged stragglers and errors, and give `unretrieved`.",
    "races": "Commands may have `turns`.",
    "counts": "The router takes the reports `sent` and `finished`.",
    "models": "Replicas may hold models, and requests may name one.",
    "locality": "Takes `locality`, and replicas that share the router's node or zone.",
    "creeping-clock": "Takes `clock_creeps`, by which time passes between readings of the clock.",
    "interruptions": "A probe may end `interrupted`, by an error that `except Exception` misses.",
    "slow-probes": "Takes `slow_deadline_ms`, the time that a late replica gets beside the line.",
    "recalls": "Takes back a replica that is lost before its caller wakes.",
    "bad-input": "Makes the calls that `bad_input` stands for.",
    "unordered": "It has a policy that keeps no order among requests.",
    "capacity-fallback": "It has a capacity router that falls back to probing.",
}
DAY_MS = 86_400_000
# A busy router acts for as long as time passes. A wait ends early once its reply is this long.
HAPPENINGS_MAX = 10_000

ReplicaName = Annotated[str, Name("replica")]
RequestName = Annotated[str, Name("request")]
Duration = Annotated[int, Range(0, 1000 * DAY_MS, unit=100)]
Setting = Annotated[int, Range(1, DAY_MS, unit=100)]
Length = Annotated[int, Range(0, 1_000_000)]
Limit = Annotated[int, Range(1, 1_000_000)]
Turns = Annotated[int, Range(0, 100)]

Result = Literal["answer", "dead", "unavailable", "error", "interrupted"]
Cleanup = Literal["stopped", "cleanup_error", "late_answer"]
ProbeEnding = Literal[Result, Cleanup]


@frozen
class Config:
    """`cache_ms` is how long a known queue length is trusted; null turns the cache off.

    By `locality`, nearby replicas are tried first, or only win the ties among those drawn.
    With a `slow_deadline_ms` above the longest deadline, a late replica is probed once more, alone.
    """

    policy: Annotated[
        Literal["fifo", "unordered", "capacity-fallback"],
        Needs("unordered", when="unordered".__eq__),
        Needs("capacity-fallback", when="capacity-fallback".__eq__),
    ] = "fifo"
    cache_ms: Setting | None = 10_000
    deadline_ms: Setting = 100
    deadline_max_ms: Setting = 1000
    backoff_ms: Setting = 25
    backoff_max_ms: Setting = 500
    clock_creeps: Annotated[bool, Needs("creeping-clock")] = omit_if_default(False)
    locality: Annotated[Literal["first", "ties"] | None, Needs("locality")] = omit_if_default(None)
    slow_deadline_ms: Annotated[Setting | None, Needs("slow-probes")] = omit_if_default(None)

    @property
    def longest_deadline_ms(self) -> int:
        return max(self.deadline_ms, self.deadline_max_ms)

    @property
    def longest_probe_ms(self) -> int:
        """The deadline of a slow probe, or the longest deadline if there are no slow probes."""
        if self.slow_deadline_ms is None:
            return self.longest_deadline_ms
        return max(self.longest_deadline_ms, self.slow_deadline_ms)

    def is_slow(self, deadline_ms: int) -> bool:
        return self.slow_deadline_ms is not None and deadline_ms > self.longest_deadline_ms


@frozen
class Behaviour:
    """How a replica treats the probes sent from now on. A time of null means never."""

    result: Annotated[Result, Needs("interruptions", when="interrupted".__eq__)] = "answer"
    queue_length: Length = 0
    answer_ms: Duration | None = 0
    cleanup: Cleanup = "stopped"
    cleanup_ms: Duration | None = 0


HEALTHY = Behaviour()


@frozen
class Timed:
    """With `turns`, the next command comes after that many turns of the loop, not once it rests."""

    turns: Annotated[Turns | None, Needs("races")] = field(default=None, kw_only=True)


@frozen
class Join(Timed):
    """The router is sent the list with this replica on it. It keeps its first limit and models.

    It also keeps what it `shares` with the router. To share a node is to share a zone.
    """

    replica: ReplicaName
    behaviour: Behaviour = HEALTHY
    limit: Limit = 1
    models: Annotated[frozenset[str], Needs("models")] = frozenset()
    shares: Annotated[Literal["node", "zone"] | None, Needs("locality")] = omit_if_default(None)


@frozen
class Leave(Timed):
    """The router is sent the list without this replica."""

    replica: ReplicaName

    phrase = "the router is sent the list of replicas, without {replica}"


@frozen
class Become(Timed):
    """A replica that has joined before behaves otherwise. The router is not told."""

    replica: ReplicaName
    behaviour: Behaviour = HEALTHY


@frozen
class Report(Timed):
    """The router hears of a replica from the code that sends the requests."""

    replica: ReplicaName
    news: Annotated[
        Literal["answer", "dead", "unavailable", "sent", "finished"],
        Needs("counts", when=lambda news: news in ("sent", "finished")),
    ] = "answer"
    queue_length: Length = 0


@frozen
class Request(Timed):
    """A caller asks for a replica. Ignored while a request of this name is waiting.

    Requests with one `parent` are calls made while serving one outer request.
    """

    request: RequestName
    is_retry: Annotated[bool, Says("{phrase} again, as a retry")] = False
    parent: Annotated[str, Says("{phrase}, made while serving {}")] = ""
    model: Annotated[str, Needs("models"), Says("{phrase}, for model {}")] = ""

    phrase = "request {request} arrives"


@frozen
class Cancel(Timed):
    request: RequestName

    phrase = "the caller of {request} cancels"


@frozen
class Wait(Timed):
    """With `turns`, only that many are run of the last instant."""

    ms: Duration

    phrase = "{ms} pass"


BadRouterCall = Literal[
    "zero_deadline", "zero_backoff", "zero_limit", "no_limits", "name_as_replica"
]


@frozen
class BadInput(Timed):
    """A call on the router that the other messages rule out. The adapter makes it up."""

    flaw: BadRouterCall

    feature = "bad-input"
    phrase = "a call with bad input: {flaw}"


Command = Join | Leave | Become | Report | Request | Cancel | Wait | BadInput


@frozen
class TimePassed:
    ms: Duration


@frozen
class Drew:
    """An attempt begins with these candidates, after `attempt` failed ones."""

    replicas: tuple[str, ...]
    attempt: int = 0


@frozen
class RoundStarted:
    """`round` is any number that no other round in progress has."""

    round: int
    replicas: tuple[str, ...]
    deadline_ms: Duration


@frozen
class RoundCancelled:
    """Whoever runs the round was told to stop."""

    round: int


@frozen
class RoundEnded:
    round: int
    is_cancelled: bool = False


@frozen
class ProbeSent:
    round: int
    replica: str


@frozen
class ProbeCancelled:
    """The probe was told to stop, and begins to clean up."""

    round: int
    replica: str


@frozen
class ProbeEnded:
    round: int
    replica: str
    outcome: ProbeEnding = "answer"
    queue_length: Length = 0


@frozen
class StragglerLogged:
    round: int
    replica: str


@frozen
class ErrorLogged:
    """The error that a probe raised while it cleaned up was logged."""

    round: int
    replica: str


@frozen
class Routed:
    request: str
    replica: str


@frozen
class RequestCancelled:
    request: str


@frozen
class RequestFailed:
    request: str
    error: str


Happening = (
    TimePassed
    | Drew
    | RoundStarted
    | RoundCancelled
    | RoundEnded
    | ProbeSent
    | ProbeCancelled
    | ProbeEnded
    | StragglerLogged
    | ErrorLogged
    | Routed
    | RequestCancelled
    | RequestFailed
)


@frozen
class Reply:
    """What happened during a command, in order, and how things stand after it."""

    happenings: tuple[Happening, ...] = ()
    # The replicas that the router would consider, and the queue lengths that it still trusts.
    members: frozenset[str] = frozenset()
    cached: Map[str, Length] = EMPTY
    # The router's own unfinished tasks: neither callers nor probes.
    tasks: Length = 0
    # Errors that nobody will ever look at, each reported once.
    unretrieved: tuple[str, ...] = ()
    # Time could not move on, which ends the case: a task never yielded, or tasks never slept.
    is_frozen: bool = False
    has_yielded: bool = False
    # The call of a `BadInput` was refused.
    invalid: bool = False
