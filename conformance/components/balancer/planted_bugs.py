"""Balancers with one planted bug each, and correct ones that choose otherwise than the model."""

from collections.abc import Mapping

from schedref.conformance.planting import FaultBook
from schedref.model.balancer.machine import Balancer, State
from schedref.model.immutable import evolve
from schedref.model.values import Map

BOOK = FaultBook("balancer")


@BOOK.plant("keeps-who-left", "only-to-members", rule=Balancer.update)
def _(self: Balancer, state: State, names: tuple[str, ...]) -> State:
    """Adds members, but drops none."""
    return Balancer.update(self, state, tuple(dict.fromkeys((*names, *state.members))))


@BOOK.plant(
    "most-loaded", "least-loaded", "better-of-two", "no-starved-member", rule=Balancer.choose
)
def _(self: Balancer, state: State, loads: Mapping[str, int]) -> str:
    """Picks the member with the most requests."""
    return max(loads, key=loads.__getitem__)


@BOOK.plant("ties-to-the-first", "spreads-ties", "matches-reference", rule=Balancer.choose)
def _(self: Balancer, state: State, loads: Mapping[str, int]) -> str:
    """Gives every tie to the first name."""
    return Balancer.choose(self, state, dict(sorted(loads.items())))


@BOOK.plant("ignores-weights", "weighted-shares", rule=Balancer.weight)
def _(self: Balancer, state: State, member: str) -> int:
    """Gives every member the same load."""
    return 1


@BOOK.plant("one-too-many", "within-limit", rule=Balancer.is_usable)
def _(self: Balancer, state: State, member: str, load: int) -> bool:
    """Sends a member one request past its limit."""
    return Balancer.is_usable(self, state, member, load - 1)


@BOOK.plant("picks-the-dead", "dead-stay-out", rule=Balancer.is_usable)
def _(self: Balancer, state: State, member: str, load: int) -> bool:
    """Goes on picking a member that was marked dead."""
    return load < state.config.limit


@BOOK.plant("misses-late-ends", "load-returns-to-zero", "always-picks", rule=Balancer.end)
def _(self: Balancer, state: State, request: str) -> State:
    """Goes on counting a request that ended after its member had left."""
    flights, after = state.flights, Balancer.end(self, state, request)
    if request not in flights or flights[request] in state.members:
        return after
    return evolve(after, flights=after.flights.set(f"lost {len(flights)}", flights[request]))


@BOOK.variant("looks-ahead", rule=Balancer.choose)
def _(self: Balancer, state: State, loads: Mapping[str, int]) -> str:
    """Goes by the load that a member would have with this request."""
    return Balancer.choose(self, state, {member: load + 1 for member, load in loads.items()})


@BOOK.variant("newcomers-first", rule=Balancer.update)
def _(self: Balancer, state: State, names: tuple[str, ...]) -> State:
    """Turns the order of its members round at each change."""
    return Balancer.update(self, state, names[::-1])


@BOOK.variant("forgets-who-left", rule=Balancer.update)
def _(self: Balancer, state: State, names: tuple[str, ...]) -> State:
    """Forgets the load of a member that has left."""
    flights = {one: member if member in names else "" for one, member in state.flights.items()}
    return Balancer.update(self, evolve(state, flights=Map(flights)), names)
