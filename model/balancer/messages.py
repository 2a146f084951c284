"""The config, commands and reply of any load balancer."""

from typing import Annotated, Literal

from schedref.model import described
from schedref.model.immutable import frozen
from schedref.model.values import EMPTY, Map, Name, Needs, Range, Says

FEATURES = {
    "least-loaded": "Picks a member with the fewest requests in flight.",
    "better-of-two": "Picks the less loaded of two different members.",
    "spreads-ties": "Does not give every tie to the same members.",
    "weighted": "Gives members load in proportion to their weights.",
    "has-limit": "Keeps each member within a limit, and picks none when all are full.",
    "mark-dead": "Leaves out a member that is marked dead, until it is marked alive.",
    "load": "Tells its own count of a member's requests.",
    **described.FEATURES,
}
ROOMY = 10_000
# A burst that is not measured ends once each live member has had this many requests.
TURNS = 3

Member = Literal["a", "b", "c", "d", "e", "f"]
Request = Annotated[str, Name("request")]


@frozen
class Config:
    members: tuple[Member, ...] = ("a", "b")
    weights: described.Weights = EMPTY
    limit: Annotated[
        int, Range(1, ROOMY), Needs("has-limit"), Says("{phrase}, each with a limit of {}")
    ] = ROOMY
    seed: described.Seed = 0

    phrase = "the members {members}"


@frozen
class Members:
    names: tuple[Member, ...]

    phrase = "the members become {names}"


@frozen
class Send:
    request: Request

    phrase = "pick a member for {request}"


@frozen
class End:
    request: Request

    phrase = "{request} ends"


@frozen
class MarkDead:
    member: Member

    feature, phrase = "mark-dead", "{member} is marked dead"


@frozen
class MarkAlive:
    member: Member

    feature, phrase = "mark-dead", "{member} is marked alive"


@frozen
class Load:
    member: Member

    feature, phrase = "load", "ask for the load of {member}"


@frozen
class Burst:
    """With nothing in flight, many requests come. All have ended afterwards."""

    requests: Annotated[int, Range(200, ROOMY, unit=200)] = 200
    one_at_a_time: Annotated[bool, Says("{phrase}, each after the last has ended")] = False
    is_measured: Annotated[bool, Needs("weighted")] = False

    phrase = "up to {requests} requests come"

    @property
    def effort(self) -> int:
        return self.requests // 8


@frozen
class Reply:
    member: Annotated[str | None, Says("{}")] = None
    load: Annotated[int | None, Says("{}")] = None
    picks: Annotated[Map[str, int], Says("they went to {}")] = EMPTY

    phrase = ""


@frozen
class Ended:
    """What a program is sent for an `End`."""

    request: str
    member: str


Command = Members | Send | End | MarkDead | MarkAlive | Load | Burst
Call = Command | Ended
