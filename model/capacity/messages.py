"""What is said to a capacity queue, and what it answers."""

from collections.abc import Container
from typing import Annotated, Literal

from schedref.model.immutable import frozen
from schedref.model.values import EMPTY, Map, Milliseconds, Range, omit_if_default

Limit = Annotated[int, Range(1, 1_000_000)]
Count = Annotated[int, Range(0, 10**12)]
Lifetime = Annotated[int, Range(1, 10**12, unit=1000)]


@frozen
class Router:
    """Callers go through a router, whose messages to and from the queue take `latency_ms` each.

    It learns of a change of replicas `lag_ms` after the queue does.
    """

    latency_ms: Annotated[int, Range(1, 100)] = 10
    acquire_timeout_ms: Milliseconds = 500
    lag_ms: Annotated[int, Range(0, 1000)] = 0


@frozen
class Config:
    """`replicas` are registered at the start, each with its limit."""

    replicas: Map[str, Limit] = EMPTY
    ttl_ms: Lifetime | None = None
    router: Router | None = None
    clock_creeps: bool = omit_if_default(False)


@frozen
class Register:
    """A replica joins or, if it is known, changes its limit."""

    replica: str
    limit: Limit


@frozen
class Unregister:
    """A replica leaves, and its tokens are void."""

    replica: str


@frozen
class Acquire:
    """A caller asks for a token. A router ignores `timeout_ms`, a bare queue the rest.

    If it `is_turned_away`, its first replica refuses a reservation, and it is routed again. The
    router is not told that the first attempt has ended. If it `is_never_sent`, it only reserves its
    replica, and its release ends the reservation, again without a word to the router.
    """

    caller: str
    timeout_ms: Milliseconds | None = None
    request_id: str = ""
    is_turned_away: bool = omit_if_default(False)
    is_never_sent: bool = omit_if_default(False)


@frozen
class Release:
    """A caller gives back the token that it was granted, however long ago."""

    caller: str


@frozen
class Cancel:
    """A caller stops waiting."""

    caller: str


Action = Register | Unregister | Acquire | Release | Cancel


@frozen
class Race:
    """Two actions in one instant, `turns` passes of an event loop apart.

    If it `is_unheard`, a replica leaves before any caller can hear what came of the first action.
    So the replica's last grants must be taken back.
    """

    first: Action
    second: Action
    turns: Annotated[int, Range(0, 10)] = 0
    is_unheard: bool = omit_if_default(False)

    def __attrs_post_init__(self) -> None:
        if self.is_unheard and (self.turns or not isinstance(self.second, Unregister)):
            raise ValueError("an unheard race has no turns, and ends with an unregister")
        caller = getattr(self.first, "caller", None)
        gives_up = isinstance(self.first, Acquire) and isinstance(self.second, Cancel)
        if caller is not None and caller == getattr(self.second, "caller", None) and not gives_up:
            raise ValueError("a race may name one caller twice only to acquire and then cancel")


@frozen
class Wait:
    """Time passes. `racing` happens at the last instant, along with whatever falls due then."""

    ms: Milliseconds
    racing: Action | None = None


CallEnding = Literal["fail", "raise", "interrupt", "hang"]


@frozen
class QueueDies:
    """The queue behind a router is lost, with its tokens and waiters. `calls` says how they end."""

    calls: CallEnding = omit_if_default("fail")


@frozen
class QueueRestarts:
    """A new queue takes the place of a dead one. It knows the replicas and nothing else."""


@frozen
class RouterDies:
    """The router is lost with all its callers, and says nothing more. A new one takes its place."""


BadQueueCall = Literal["zero_ttl", "negative_limit", "negative_timeout", "name_as_token"]


@frozen
class BadInput:
    """A call on the queue that the other messages rule out. The adapter makes it up."""

    flaw: BadQueueCall


Command = Action | Race | Wait | QueueDies | QueueRestarts | RouterDies | BadInput


@frozen
class Answer:
    """A caller is granted a replica or, with none, times out, `at_ms` into the step."""

    caller: str
    replica: str | None = None
    at_ms: Milliseconds = 0


@frozen
class Reply:
    """`in_flight` and `in_line` are the queue's own counts; `asked` counts a router's calls."""

    answers: tuple[Answer, ...] = ()
    in_flight: Map[str, Count] = EMPTY
    asked: Count = 0
    in_line: Count = 0
    invalid: bool = False


def actions_of(command: Command) -> tuple[Action, ...]:
    match command:
        case Race(first, second):
            return first, second
        case Wait(racing=racing):
            return (racing,) if racing else ()
    return (command,) if isinstance(command, Action) else ()


def is_possible(action: Action, waiting: Container[str], holding: Container[str]) -> bool:
    """Decided by where the callers stand when the step begins. Other actions do nothing."""
    if isinstance(action, Acquire):
        return action.caller not in waiting and action.caller not in holding
    return not isinstance(action, Release) or action.caller in holding
