"""The scope in which the coordinator is searched exhaustively."""

from collections.abc import Hashable, Iterable
from functools import cache, lru_cache
from typing import Annotated

from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.invariants.scope import Scope
from schedref.invariants.search import symmetry
from schedref.model.coordinator.machine import State
from schedref.model.coordinator.messages import (
    SUBCLUSTER_KEY,
    Bundle,
    Cancel,
    Command,
    Config,
    Node,
    NodeDies,
    Priority,
    Request,
    SendsFail,
    SendsRecover,
    Strategy,
    Tick,
    Wait,
)
from schedref.model.immutable import evolve, frozen
from schedref.model.values import EMPTY, UNIT, Map, Range

EXPIRY_MS = 1000
CPU = frozenset({"CPU"})
ONE_CPU = Map({"CPU": UNIT})


@cache
def _requests(job: str, number: int) -> list[Request]:
    """Jobs differ in what they try, so that the pairs cover every law."""
    sharer = Request(job, shares=CPU)
    if number % 2 == 0:
        fractions = (Bundle(Map({"CPU": 6 * UNIT // 10, "GPU": 0}), 5),)
        spread = Request(job, (Bundle(ONE_CPU, 2),), strategy=Strategy.STRICT_SPREAD)
        return [sharer, Request(job, fractions, expire_after_ms=EXPIRY_MS), spread]
    pinned = (Bundle(ONE_CPU, selector=Map({SUBCLUSTER_KEY: "t"})),)
    packed = Request(job, (Bundle(ONE_CPU, 3),), strategy=Strategy.STRICT_PACK)
    negative = Request(job, (Bundle(Map({"CPU": -UNIT})),))
    return [sharer, Request(job, pinned), evolve(packed, priority=Priority.HIGH), negative]


@frozen
class CoordinatorScope(Scope):
    jobs: int = 2
    nodes: int = 3
    # Further jobs with the first one's requests.
    twins: Annotated[int, Range(0, 26)] = 0
    failing_sends: Annotated[int, Range(0, 1)] = 1

    deep = Map(twins=3, failing_sends=0)

    @property
    def _alike(self) -> list[str]:
        return ["A", *(f"A{number + 2}" for number in range(self.twins))]

    def describe(self) -> str:
        twins = f", and {self.twins} more like the first" if self.twins else ""
        last = ", expiry and failing sends" if self.failing_sends else " and expiry"
        return (
            f"{self.jobs} jobs with three or four requests each (sharing, fractions, strategies, "
            f"priority, a selector, a bad amount){twins}; a 3-CPU node that may die, {self.nodes} "
            f"one-CPU nodes and one in a subcluster; cancels, ticks{last} in any order."
        )

    def configs(self) -> Iterable[Config]:
        small = (Node(f"n{number + 1}", ONE_CPU) for number in range(self.nodes))
        apart = Node("apart", ONE_CPU, Map({SUBCLUSTER_KEY: "t"}))
        yield Config((Node("big", Map({"CPU": 3 * UNIT})), *small, apart))

    def commands(self, state: State, ledger: CoordinatorLedger) -> Iterable[Command]:
        yield Tick()
        # One refusal is followed to its end before the next, which keeps the doubts few.
        undisturbed = not (ledger.refusals or ledger.doubts or ledger.world.sends_fail)
        others = {chr(ord("A") + number): number for number in range(1, self.jobs)}
        for job, number in (dict.fromkeys(self._alike, 0) | others).items():
            for request in _requests(job, number):
                if not ledger.may_refuse(request) or (undisturbed and not request.is_well_formed):
                    yield request
            if job in ledger.requests:
                yield Cancel(job)
        if any(each.expire_after_ms == EXPIRY_MS for each in ledger.requests.values()):
            yield Wait(EXPIRY_MS + 1)
        if not ledger.world.dead:
            yield NodeDies("big")
        if self.failing_sends:
            yield SendsRecover() if ledger.world.sends_fail else SendsFail()

    def key(self, state: State, ledger: CoordinatorLedger) -> Hashable:
        point = _ageless_point(state, ledger)
        return symmetry.standardised(point, self._alike) if self.twins else point


def _ageless_point(state: State, ledger: CoordinatorLedger) -> Hashable:
    """Only the short expiry is in scope, so how far a long one has run down is left out."""
    requests = Map({job: _ageless(request) for job, request in ledger.requests.items()})
    return (
        evolve(state, requests=tuple(map(_ageless, state.requests))),
        evolve(ledger, requests=requests, refusals=EMPTY, doubts=EMPTY),
        frozenset(ledger.refusals),
        frozenset(ledger.doubts),
    )


@lru_cache(maxsize=1000)
def _ageless(request: Request) -> Request:
    return evolve(request, expire_after_ms=min(request.expire_after_ms, EXPIRY_MS))
