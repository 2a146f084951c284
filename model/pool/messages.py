"""What can happen to a pool, and what its callers see."""

from enum import Enum
from typing import Annotated

from attrs import field

from schedref.model.immutable import frozen
from schedref.model.values import (
    OMIT_IF_DEFAULT,
    Milliseconds,
    Name,
    Needs,
    Range,
    Says,
    omit_if_default,
)

FEATURES = {
    "many": "Takes a limit above one.",
    "first-come": "Serves waiters in the order in which they came.",
    "timeout": "Lets a caller give up after a set time.",
    "connections": "Opens its connections with the fake `connect`.",
    "lent-connections": "What a holder holds is one of those connections.",
    "resources": "Hands out things that can be told apart.",
    "discard": "Lets a holder give up a broken resource.",
    "raising": "Has a block of its own, in which a holder can raise.",
    "drops-interrupted": "Never lends again what was held by a block that ended by an exception.",
    "resize": "Lets the limit be changed.",
    "close": "Can be closed.",
    "close-in-use": "Can be closed while callers wait, connect and hold.",
    "drops": "Replaces a connection that the server has dropped, instead of lending it.",
    "cancel": "Can withdraw a caller. Every target has this, unless it declares `no-cancel`.",
    "repeated-cancel": "Takes `repeats`, by which a caller is cancelled again at every `await`.",
    "time": "Takes `wait_ms`, by which time passes while nothing is owed.",
    "free": "Reports how many slots are free.",
    "creeping-clock": "Takes `clock_creeps`, by which time passes between readings of the clock.",
    "threads": "Its callers are threads. It takes `switch`, and pauses at switch `points`.",
}
TURNS_MAX = 2000

Caller = Annotated[str, Name("caller")]
Limit = Annotated[int, Range(1, 64)]
Count = Annotated[int, Range(0, 1_000_000)]
Timeout = Annotated[int, Range(100_000, 100_000_000, unit=1000)]
Wait = Annotated[int, Range(0, 100_000_000, unit=1000)]
Small = Annotated[int, Range(0, 1000)]


@frozen
class Config:
    """A slow connect lasts until it is answered. Any other takes one turn of the loop."""

    limit: Annotated[Limit, Needs("many")] = 1
    timeout_ms: Annotated[Timeout | None, Needs("timeout"), Says("{phrase}, a timeout of {}")] = (
        None
    )
    is_slow: Annotated[bool, Needs("connections"), Says("{phrase}, a slow server")] = False
    clock_creeps: Annotated[
        bool, Needs("creeping-clock"), Says("{phrase}, a clock that creeps on between readings")
    ] = omit_if_default(False)
    switches_at_lines: Annotated[
        bool, Needs("threads"), Says("{phrase}, a switch point at each line of the pool")
    ] = omit_if_default(False)

    phrase = "a limit of {limit}"


@frozen
class Pause:
    """Stops the loop after so many whole turns, and so many callbacks of the next.

    Threads stop after so many switch `points` instead.
    """

    turns: Annotated[int, Range(0, TURNS_MAX)] = 0
    callbacks: Small = 0
    points: Annotated[Count, Needs("threads")] = omit_if_default(0)


# After a move the loop runs until it is idle or, with `then`, until that pause.


@frozen
class Ask:
    """A new task asks for a slot, and will hold it until it is told to release."""

    caller: Caller
    after_ms: Annotated[Milliseconds, Says("{} later, {phrase}")] = 0
    then: Pause | None = None

    phrase = "{caller} asks"


@frozen
class Release:
    """A holder is told to release, to discard a broken resource, or to raise in its block."""

    caller: Caller
    is_broken: Annotated[bool, Needs("discard")] = False
    then: Pause | None = None
    raises: Annotated[bool, Needs("raising")] = omit_if_default(False)


@frozen
class Cancel:
    """`task.cancel()`, whatever the caller is doing. If it `repeats`, then at every turn."""

    caller: Caller
    then: Pause | None = None
    repeats: Annotated[
        bool, Needs("repeated-cancel"), Says("{phrase}, and again at every await")
    ] = omit_if_default(False)

    feature = "cancel"
    phrase = "{caller} is cancelled"


@frozen
class Expire:
    """The clock moves to the deadline of a caller that is still asking."""

    caller: Caller
    then: Pause | None = None

    phrase = "{caller}'s time runs out"


@frozen
class Answer:
    """A slow connect ends. Position 0 is the oldest of those under way."""

    fails: bool = False
    position: Small = 0
    then: Pause | None = None


@frozen
class Resize:
    """A task changes the limit."""

    limit: Limit
    then: Pause | None = None

    feature = "resize"
    phrase = "the limit is set to {limit}"


@frozen
class Drop:
    """The server drops a holder's connection or, with no caller, the oldest that nobody holds."""

    caller: Caller = ""
    then: Pause | None = None

    feature = "drops"


@frozen
class Shutdown:
    """A task closes the pool, whoever is using it. From then on nobody new asks."""

    then: Pause | None = None

    feature = "close-in-use"
    phrase = "the pool is told to close"


@frozen
class Switch:
    """A thread that is ready runs next. The model has no threads, and does nothing."""

    caller: Caller
    then: Pause | None = None

    feature = "threads"
    phrase = "{caller} runs"


@frozen
class Calm:
    """Every connect succeeds, and time passes for as long as the pool owes anybody anything.

    Then `wait_ms` more pass.
    """

    wait_ms: Annotated[Wait, Needs("time"), Says("{phrase}, and {} pass")] = omit_if_default(0)

    phrase = "all goes calm"


@frozen
class Drain:
    """As calm, and each holder releases in turn until nobody holds."""

    phrase = "every holder releases in turn"


@frozen
class Refill:
    """After a drain, one newcomer more than the limit asks. Then every caller goes away.

    `wait_ms` pass while the newcomers hold, and again once they have gone.
    """

    wait_ms: Annotated[
        Wait, Needs("time"), Says("{phrase}; {} pass while they hold, and again after they leave")
    ] = omit_if_default(0)

    phrase = "once nobody holds, newcomers ask until one has to wait"


@frozen
class Close:
    """Every caller goes away, and the pool is closed. Later commands do nothing."""

    feature = "close"
    phrase = "the pool is closed"


Move = Ask | Release | Cancel | Expire | Answer | Resize | Drop | Shutdown | Switch
Command = Move | Calm | Drain | Refill | Close


class What(Enum):
    GRANTED = "granted"
    # The caller has stopped using its slot, and calls the pool.
    RELEASING = "releasing"
    DISCARDING = "discarding"
    # How its task ended.
    DONE = "done"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"
    REFUSED = "refused"
    FAILED = "failed"
    # A change of the limit has returned.
    RESIZED = "resized"
    # The server has dropped this resource. The caller, if any, is its holder.
    DROPPED = "dropped"


ENDINGS = (What.DONE, What.CANCELLED, What.TIMED_OUT, What.REFUSED, What.FAILED)


@frozen
class Happening:
    """`at_ms` counts from the start of the step. With `releasing`, `error` is the block's."""

    caller: str
    what: What
    resource: Count | None = None
    error: str = ""
    limit: Limit | None = None
    at_ms: Milliseconds = 0


@frozen
class Place:
    """Where a caller stands, as in "aiohttp/connector.py:612 in connect"."""

    caller: str
    line: str
    is_connecting: bool = omit_if_default(False)


@frozen
class Reply:
    events: tuple[Happening, ...] = ()
    # Who is still asking, and how many slow connects are under way.
    waiting: tuple[str, ...] = ()
    connecting: Count = 0
    # How many callbacks ran in each turn after a move, and whether more are ready.
    turns: tuple[Count, ...] = ()
    is_idle: bool = True
    took_ms: Milliseconds = 0
    # After a move: how many connections it has opened.
    opened: Count = 0
    # After calm or a drain: the pool's own count of free slots.
    free: int | None = None
    # After a refill: how many held at once, what they held, and a newcomer's error.
    admitted: Count | None = None
    resources: tuple[Count, ...] = ()
    error: str = ""
    # Open connections: after a refill those that nothing refers to, after closing all of them.
    unclosed: Count = 0
    # After closing: the pool's tasks that still run.
    tasks: tuple[str, ...] = ()
    # After a refill: how many more came to hold while its time passed.
    admitted_late: Count = omit_if_default(0)
    # Who was lent a connection that the pool had closed, and whose was closed while it held it.
    lent_closed: tuple[str, ...] = omit_if_default(())
    closed_in_use: tuple[str, ...] = omit_if_default(())
    # The most connections that were open or opening while the loop was idle, but for those that
    # were being given back or had been discarded. And how many open ones nobody has at the end.
    most_open: Count = omit_if_default(0)
    spare: Count = omit_if_default(0)
    # After a move: the threads that can run, the next one first.
    ready: tuple[str, ...] = omit_if_default(())
    # For stories only: where the thread that ran last was stopped.
    preempted: Place | None = field(default=None, eq=False, metadata={OMIT_IF_DEFAULT: True})
    # For stories only: where a caller was interrupted, or is stuck.
    places: tuple[Place, ...] = field(default=(), eq=False, metadata={OMIT_IF_DEFAULT: True})
