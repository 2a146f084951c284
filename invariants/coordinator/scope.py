"""The scope in which the coordinator is searched exhaustively."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Annotated

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like
from schedref.invariants.coordinator.actions import CoordinatorActions, asks
from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.invariants.search import symmetry
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.machine import State
from schedref.model.coordinator.messages import Command, Config
from schedref.model.immutable import evolve, frozen
from schedref.model.values import EMPTY, UNIT, Map, Range

EXPIRY_MS = 1000
CPU = frozenset({"CPU"})
ONE_CPU = Map({"CPU": UNIT})
PINNED = say.Bundle(ONE_CPU, selector=Map({say.SUBCLUSTER_KEY: "t"}))


def _requests(job: str, number: int) -> list[Like]:
    """Jobs differ in what they try, so that the pairs cover every law."""
    if number % 2 == 0:
        fractions = (say.Bundle(Map({"CPU": 6 * UNIT // 10, "GPU": 0}), 5),)
        return [
            asks(job, shares=CPU),
            asks(job, bundles=fractions, expire_after_ms=EXPIRY_MS),
            asks(job, bundles=(say.Bundle(ONE_CPU, 2),), strategy=say.Strategy.STRICT_SPREAD),
        ]
    packed = (say.Bundle(ONE_CPU, 3),)
    return [
        asks(job, shares=CPU),
        asks(job, bundles=(PINNED,)),
        asks(job, bundles=packed, strategy=say.Strategy.STRICT_PACK, priority=say.Priority.HIGH),
    ]


@frozen
class CoordinatorScope(BoundedScope):
    jobs: int = 2
    nodes: int = 3
    # Further jobs with the first one's requests.
    twins: Annotated[int, Range(0, 26)] = 0
    failing_sends: Annotated[int, Range(0, 1)] = 1

    actions = CoordinatorActions
    restrictions = "Only a job with a selector asks for a negative amount."
    deep = Map(twins=3, failing_sends=0)

    @property
    def _alike(self) -> list[str]:
        return ["A", *(f"A{number + 2}" for number in range(self.twins))]

    def worlds(self) -> list[Bounds]:
        small = (say.Node(f"n{number + 1}", ONE_CPU) for number in range(self.nodes))
        apart = say.Node("apart", ONE_CPU, PINNED.selector)
        others = {chr(ord("A") + number): number for number in range(1, self.jobs)}
        jobs = dict.fromkeys(self._alike, 0) | others
        values = (
            *(like for job, number in jobs.items() for like in _requests(job, number)),
            Like(say.Bundle, resources=Map({"CPU": -UNIT})),
            Like(say.Wait, ms=EXPIRY_MS + 1),
            Like(say.NodeDies, id="big"),
        )
        topics = ("time", "deaths", "bad bundles", *["sends"] * self.failing_sends)
        config = Config((say.Node("big", Map({"CPU": 3 * UNIT})), *small, apart))
        return [Bounds(config, values, topics, at_once=1)]

    def admits(self, state: State, ledger: CoordinatorLedger, command: Command) -> bool:
        match command:
            case say.Request(is_well_formed=False):
                # One refusal is followed to its end before the next, so few calls are unsure.
                return PINNED in command.bundles and not (ledger.unsure or ledger.world.sends_fail)
            case say.Cancel(job):
                return job in ledger.requests
            case say.Wait():
                return any(each.expire_after_ms == EXPIRY_MS for each in ledger.requests.values())
        return True

    def key(self, state: State, ledger: CoordinatorLedger) -> Hashable:
        point = _ageless_point(state, ledger)
        return symmetry.standardised(point, self._alike) if self.twins else point


def _ageless_point(state: State, ledger: CoordinatorLedger) -> Hashable:
    """Only the short expiry is in scope, so how far a long one has run down is left out."""
    requests = Map({job: _ageless(request) for job, request in ledger.requests.items()})
    return (
        evolve(state, requests=tuple(map(_ageless, state.requests))),
        evolve(ledger, requests=requests, refusals=EMPTY, unsure=EMPTY),
        frozenset(ledger.refusals),
        frozenset(ledger.unsure),
    )


@lru_cache(maxsize=1000)
def _ageless(request: say.Request) -> say.Request:
    return evolve(request, expire_after_ms=min(request.expire_after_ms, EXPIRY_MS))
