"""The config, commands and reply of any queue."""

from typing import Annotated, Literal

from schedref.model import described
from schedref.model.immutable import evolve, frozen
from schedref.model.values import EMPTY, Map, Milliseconds, Name, Needs, Range, Says

FEATURES = {
    "peek": "Tells which item is next.",
    "remove": "Takes a waiting item out.",
    "size": "Tells how many items wait.",
    "by-priority": "Within a flow, the higher priority goes first.",
    "first-come": "Among a flow's equals, the older item goes first.",
    "fair": "No waiting flow starves.",
    "weighted": "Flows with a backlog are served in proportion to their weights.",
    "by-cost": "Shares are counted in cost, not in items.",
    "has-capacity": "Refuses an item when it is full.",
    "has-deadlines": "Drops an item whose deadline has passed.",
    **described.FEATURES,
}
ROOMY = 1000
FLOOD_COST = 100
COSTLY_FACTOR = 3

Flow = Literal["a", "b", "c"]
Item = Annotated[str, Name("item")]
Priority = Annotated[int, Range(0, 1000), Says("{phrase}, priority {}")]


@frozen
class Config:
    weights: described.Weights = EMPTY
    capacity: Annotated[
        int, Range(1, ROOMY), Needs("has-capacity"), Says("{phrase}, with room for {:item}")
    ] = ROOMY
    seed: described.Seed = 0

    phrase = "an empty queue"


@frozen
class Push:
    """In a state or a ledger, `timeout_ms` is the time that is left."""

    item: Item
    flow: Annotated[Flow, Says("{phrase} in flow {}")] = "a"
    priority: Priority = 0
    cost: Annotated[int, Range(1, 10_000), Says("{phrase}, cost {}")] = 1
    timeout_ms: Annotated[
        Milliseconds | None, Needs("has-deadlines"), Says("{phrase}, with a deadline in {}")
    ] = None

    phrase = "push {item}"

    @property
    def is_live(self) -> bool:
        return self.timeout_ms is None or self.timeout_ms > 0

    def later(self, by_ms: int) -> "Push":
        if self.timeout_ms is None:
            return self
        return evolve(self, timeout_ms=max(0, self.timeout_ms - by_ms))


@frozen
class Pop:
    phrase = "pop"


@frozen
class Peek:
    feature = phrase = "peek"


@frozen
class Remove:
    item: Item

    feature, phrase = "remove", "remove {item}"


@frozen
class Size:
    feature = phrase = "size"


@frozen
class Wait:
    ms: Milliseconds = 1000

    feature, phrase = "has-deadlines", "wait {ms}"


@frozen
class Stream:
    """A flow in a flood."""

    flow: Flow
    backlog: Annotated[int, Range(1, ROOMY)] = 1
    priority: Annotated[int, Range(0, 1000), Says("{phrase} (priority {})")] = 0
    is_costly: Annotated[bool, Says("{phrase} (triple cost)")] = False

    phrase = "{backlog:item} of flow {flow}"

    @property
    def cost(self) -> int:
        return FLOOD_COST * (COSTLY_FACTOR if self.is_costly else 1)


@frozen
class Flood:
    """Fills an empty queue, replaces each item that is popped, and empties it again.

    The first quarter of the pops is not counted.
    """

    streams: tuple[Stream, ...]
    pops: Annotated[int, Range(400, 10_000, unit=400)] = 400

    phrase = "pop {pops} times, and keep waiting: {streams}"

    @property
    def effort(self) -> int:
        return self.pops // 4

    @property
    def flows(self) -> dict[str, Stream]:
        return {stream.flow: stream for stream in self.streams}


@frozen
class Reply:
    """A flood is cut short by a pop that gives nothing, or an `item` that does not wait."""

    item: Annotated[str | None, Says("{}")] = None
    size: Annotated[int | None, Says("{}")] = None
    refused: Annotated[bool, Says("refused")] = False
    served: Annotated[Map[str, int], Says("the last three quarters went to {}")] = EMPTY
    is_cut_short: Annotated[bool, Says("cut short {phrase}")] = False

    phrase = ""


Command = Push | Pop | Peek | Remove | Size | Wait | Flood
