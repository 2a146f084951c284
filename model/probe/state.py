"""The state of a router and of the replicas around it. Every time counts down."""

from typing import TypeVar

from schedref.model.immutable import evolve, frozen
from schedref.model.probe.messages import Behaviour, Config, Happening, Request, Routed
from schedref.model.probe.rounds import Round
from schedref.model.values import EMPTY, Map

Item = TypeVar("Item")


@frozen
class Replica:
    limit: int
    behaviour: Behaviour


@frozen
class Entry:
    """A known queue length. It is trusted up to and including its last instant."""

    queue_length: int
    left_ms: int


@frozen
class Search:
    """Looks for a replica with room: it sleeps, draws candidates, and probes them in a round."""

    attempt: int = 0
    sleep_ms: int = 0
    candidates: tuple[str, ...] = ()
    round: int | None = None


@frozen
class Refresh:
    """A round in the background that has yet to start."""

    replicas: tuple[str, ...]
    deadline_ms: int


@frozen
class State:
    config: Config
    replicas: Map[str, Replica] = EMPTY
    listed: frozenset[str] = frozenset()
    members: frozenset[str] = frozenset()
    cache: Map[str, Entry] = EMPTY
    # In the order in which they will be served.
    waiting: tuple[Request, ...] = ()
    # The one that drew last comes last.
    searches: tuple[Search, ...] = ()
    refreshes: tuple[Refresh, ...] = ()
    rounds: Map[int, Round] = EMPTY
    # Decided, but not yet seen from outside.
    notices: tuple[Happening, ...] = ()
    # The requests of the `Routed` notices.
    served: tuple[Request, ...] = ()
    unretrieved: tuple[str, ...] = ()
    has_raced: bool = False

    def with_round(self, round: Round) -> "State":
        if round.phase == "over" and all(probe.left_ms is None for probe in round.probes):
            return evolve(self, rounds=self.rounds.without(round.number))
        return evolve(self, rounds=self.rounds.set(round.number, round))

    def with_search(self, old: Search, *new: Search) -> "State":
        at = self.searches.index(old)
        return evolve(self, searches=(*self.searches[:at], *new, *self.searches[at + 1 :]))

    def slow_rounds(self) -> list[Round]:
        """The slow probes that are still waited for."""
        waiting = (one for one in self.rounds.values() if one.phase in ("probing", "draining"))
        return [
            one for one in waiting if one.is_background and self.config.is_slow(one.deadline_ms)
        ]

    def with_notice(self, notice: Happening) -> "State":
        return evolve(self, notices=(*self.notices, notice))

    def without_served(self, request: str) -> "State":
        notices = (n for n in self.notices if not (isinstance(n, Routed) and n.request == request))
        served = (one for one in self.served if one.request != request)
        return evolve(self, notices=tuple(notices), served=tuple(served))

    def due_ms(self) -> int | None:
        """How long until something happens by itself."""
        times = [one.sleep_ms for one in self.searches if not one.candidates and self.members]
        for round in self.rounds.values():
            left = (round.left_ms, *(probe.left_ms for probe in round.probes))
            times += [ms for ms in left if ms is not None]
        return min(times, default=None)

    def after(self, ms: int) -> "State":
        return evolve(
            self,
            cache=Map(
                (name, Entry(entry.queue_length, entry.left_ms - ms))
                for name, entry in self.cache.items()
                if entry.left_ms >= ms
            ),
            searches=tuple(
                Search(one.attempt, max(0, one.sleep_ms - ms)) if one.sleep_ms else one
                for one in self.searches
            ),
            rounds=Map((number, round.after(ms)) for number, round in self.rounds.items()),
        )


def without_first(items: tuple[Item, ...], item: Item) -> tuple[Item, ...]:
    at = items.index(item)
    return items[:at] + items[at + 1 :]
