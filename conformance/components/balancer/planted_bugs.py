"""Balancers with one planted bug each, and correct ones that choose otherwise than the model."""

from collections.abc import Mapping

from schedref.conformance.planting import FaultBook
from schedref.model.balancer.machine import Balancer, State
from schedref.model.immutable import evolve
from schedref.model.values import Map

BOOK = FaultBook("balancer")


@BOOK.plant("keeps-who-left", "only-to-members")
class KeepsWhoLeft(Balancer):
    """Adds members, but drops none."""

    def update(self, state: State, names: tuple[str, ...]) -> State:
        return super().update(state, tuple(dict.fromkeys((*names, *state.members))))


@BOOK.plant("most-loaded", "least-loaded", "better-of-two", "no-starved-member")
class MostLoaded(Balancer):
    """Picks the member with the most requests."""

    def choose(self, state: State, loads: Mapping[str, int]) -> str:
        return max(loads, key=loads.__getitem__)


@BOOK.plant("ties-to-the-first", "spreads-ties", "matches-reference")
class TiesToTheFirst(Balancer):
    """Gives every tie to the first name."""

    def choose(self, state: State, loads: Mapping[str, int]) -> str:
        return super().choose(state, dict(sorted(loads.items())))


@BOOK.plant("ignores-weights", "weighted-shares")
class IgnoresWeights(Balancer):
    """Gives every member the same load."""

    def weight(self, state: State, member: str) -> int:
        return 1


@BOOK.plant("one-too-many", "within-limit")
class OneTooMany(Balancer):
    """Sends a member one request past its limit."""

    def is_usable(self, state: State, member: str, load: int) -> bool:
        return super().is_usable(state, member, load - 1)


@BOOK.plant("picks-the-dead", "dead-stay-out")
class PicksTheDead(Balancer):
    """Goes on picking a member that was marked dead."""

    def is_usable(self, state: State, member: str, load: int) -> bool:
        return load < state.config.limit


@BOOK.plant("misses-late-ends", "load-returns-to-zero", "always-picks")
class MissesLateEnds(Balancer):
    """Goes on counting a request that ended after its member had left."""

    def end(self, state: State, request: str) -> State:
        flights, after = state.flights, super().end(state, request)
        if request not in flights or flights[request] in state.members:
            return after
        return evolve(after, flights=after.flights.set(f"lost {len(flights)}", flights[request]))


@BOOK.variant("looks-ahead")
class LooksAhead(Balancer):
    """Goes by the load that a member would have with this request."""

    def choose(self, state: State, loads: Mapping[str, int]) -> str:
        return super().choose(state, {member: load + 1 for member, load in loads.items()})


@BOOK.variant("newcomers-first")
class NewcomersFirst(Balancer):
    """Turns the order of its members round at each change."""

    def update(self, state: State, names: tuple[str, ...]) -> State:
        return super().update(state, names[::-1])


@BOOK.variant("forgets-who-left")
class ForgetsWhoLeft(Balancer):
    """Forgets the load of a member that has left."""

    def update(self, state: State, names: tuple[str, ...]) -> State:
        flights = {one: member if member in names else "" for one, member in state.flights.items()}
        return super().update(evolve(state, flights=Map(flights)), names)
