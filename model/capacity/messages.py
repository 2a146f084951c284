"""What is said to a capacity queue, and what it answers."""

from collections.abc import Collection
from typing import Annotated, Literal

from schedref.model.immutable import frozen
from schedref.model.values import (
    EMPTY,
    Map,
    Milliseconds,
    Name,
    Needs,
    Range,
    Says,
    omit_if_default,
)

FEATURES = {
    "ttl": "Reclaims tokens that are older than `ttl_ms`.",
    "line-length": "Reports how many callers the queue has in line.",
    "router": "Has a router in front of the queue, with messages that take time.",
    "revocation": "Takes back a grant whose replica leaves before the caller wakes.",
    "reservations": "Routes a request again whose reservation a replica has turned away.",
    "unsent-reservations": "Takes back the token of a reservation that ends unsent.",
    "leases": "Takes back the tokens of a router that has died.",
    "call-endings": "Takes `calls`, by which calls to a dead queue hang or raise other errors.",
    "creeping-clock": "Takes `clock_creeps`, by which time passes between readings of the clock.",
    "bad-input": "Makes the calls that `bad_input` stands for.",
}

Caller = Annotated[str, Name("caller")]
Replica = Annotated[str, Name("replica")]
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
    lag_ms: Annotated[
        int, Range(0, 1000), Says("{phrase}; news of replicas reaches it {} late")
    ] = 0

    phrase = (
        "a router {latency_ms:millisecond} from the queue, "
        "whose asks time out after {acquire_timeout_ms}"
    )


@frozen
class Config:
    """`replicas` are registered at the start, each with its limit."""

    replicas: Map[Replica, Limit] = EMPTY
    ttl_ms: Annotated[Lifetime | None, Needs("ttl"), Says("a TTL of {}")] = None
    router: Annotated[Router | None, Needs("router"), Says("{phrase}; {}")] = None
    clock_creeps: Annotated[
        bool, Needs("creeping-clock"), Says("{phrase}; a clock that creeps on between readings")
    ] = omit_if_default(False)

    phrase = "no TTL"


@frozen
class Register:
    """A replica joins or, if it is known, changes its limit."""

    replica: Replica
    limit: Limit

    phrase = "{replica} is listed with limit {limit}"


@frozen
class Unregister:
    """A replica leaves, and its tokens are void."""

    replica: Replica

    phrase = "{replica} leaves"


@frozen
class Acquire:
    """A caller asks for a token. A router ignores `timeout_ms`, a bare queue the rest.

    If it `is_turned_away`, its first replica refuses a reservation, and it is routed again. The
    router is not told that the first attempt has ended. If it `is_never_sent`, it only reserves its
    replica, and its release ends the reservation, again without a word to the router.
    """

    caller: Caller
    timeout_ms: Annotated[Milliseconds | None, Says("{phrase}, for up to {}")] = None
    request_id: Annotated[str, Says("{phrase}, under id {}")] = ""
    is_turned_away: Annotated[
        bool, Needs("reservations"), Says("{phrase}, and its first reservation is turned away")
    ] = omit_if_default(False)
    is_never_sent: Annotated[
        bool, Needs("unsent-reservations"), Says("{phrase}, never to be sent")
    ] = omit_if_default(False)

    phrase = "{caller} asks"


@frozen
class Release:
    """A caller gives back the token that it was granted, however long ago."""

    caller: Caller

    phrase = "{caller} releases"


@frozen
class Cancel:
    """A caller stops waiting."""

    caller: Caller

    phrase = "{caller} is cancelled"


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
    is_unheard: Annotated[bool, Needs("revocation")] = omit_if_default(False)

    def __attrs_post_init__(self) -> None:
        if self.is_unheard and (self.turns or not isinstance(self.second, Unregister)):
            raise ValueError("an unheard race has no turns, and ends with an unregister")
        caller = getattr(self.first, "caller", None)
        gives_up = isinstance(self.first, Acquire) and isinstance(self.second, Cancel)
        if caller is not None and caller == getattr(self.second, "caller", None) and not gives_up:
            raise ValueError("a race may name one caller twice only to acquire and then cancel")

    @property
    def phrase(self) -> str:
        gap = "{turns:loop turn} later" if self.turns else "in the same loop turn"
        return f"{{first}} and, {'before any caller wakes' if self.is_unheard else gap}, {{second}}"


@frozen
class Wait:
    """Time passes. `racing` happens at the last instant, along with whatever falls due then."""

    ms: Milliseconds
    racing: Annotated[Action | None, Says("{phrase}, and just then {}")] = None

    phrase = "{ms} pass"


CallEnding = Literal["fail", "raise", "interrupt", "hang"]
_ENDINGS = {
    "raise": ", and calls to it raise an unexpected error",
    "interrupt": ", and the calls under way raise CancelledError",
    "hang": ", and calls to it get no answer",
}


@frozen
class QueueDies:
    """The queue behind a router is lost, with its tokens and waiters. `calls` says how they end."""

    calls: Annotated[CallEnding, Needs("call-endings")] = omit_if_default("fail")

    @property
    def phrase(self) -> str:
        return "the queue dies" + _ENDINGS.get(self.calls, "")


@frozen
class QueueRestarts:
    """A new queue takes the place of a dead one. It knows the replicas and nothing else."""

    phrase = "a new queue starts"


@frozen
class RouterDies:
    """The router is lost with all its callers, and says nothing more. A new one takes its place."""

    feature = "leases"
    phrase = "the router dies with its callers, and a new one starts"


BadQueueCall = Literal["zero_ttl", "negative_limit", "negative_timeout", "name_as_token"]


@frozen
class BadInput:
    """A call on the queue that the other messages rule out. The adapter makes it up."""

    flaw: BadQueueCall

    feature = "bad-input"
    phrase = "a call with bad input: {flaw}"


Command = Action | Race | Wait | QueueDies | QueueRestarts | RouterDies | BadInput


@frozen
class Answer:
    """A caller is granted a replica or, with none, times out, `at_ms` into the step."""

    caller: Caller
    replica: Annotated[Replica | None, Says("{phrase} gets {}")] = None
    at_ms: Annotated[Milliseconds, Says("{phrase} after {}")] = 0

    @property
    def phrase(self) -> str:
        return "{caller} times out" if self.replica is None else "{caller}"


@frozen
class Reply:
    """`in_flight` and `in_line` are the queue's own counts; `asked` counts a router's calls."""

    answers: tuple[Answer, ...] = ()
    in_flight: Map[str, Count] = EMPTY
    asked: Count = 0
    in_line: Count = 0
    invalid: bool = False


def possible_actions(
    command: Command, waiting: Collection[str], holding: Collection[str]
) -> list[Action]:
    """Decided by where the callers stand when the step begins. Other actions do nothing."""
    actions: tuple[Command | None, ...] = (
        command.racing if isinstance(command, Wait) else command,
    )
    if isinstance(command, Race):
        actions = command.first, command.second
    return [
        action
        for action in actions
        if isinstance(action, Action)
        and not (isinstance(action, Acquire) and action.caller in (*waiting, *holding))
        and not (isinstance(action, Release) and action.caller not in holding)
    ]
