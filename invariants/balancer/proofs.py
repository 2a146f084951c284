"""The proofs of a load balancer's laws."""

from collections.abc import Mapping

from schedref.invariants.balancer.actions import BalancerActions
from schedref.invariants.balancer.ledger import BalancerLedger
from schedref.invariants.balancer.scope import BURSTS
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.proving.proof import ProofsOf
from schedref.invariants.proving.symbolic import Path
from schedref.model.balancer.machine import State
from schedref.model.balancer.messages import Config
from schedref.model.values import Map

_OF = ProofsOf("balancer", BalancerActions)
REQUESTS = 3
ANY_WEIGHTS = Like(Config, members=("a",), weights=Map(a=Span(1), b=Span(1)), limit=Span(1))
COME_AND_GO = Bounds(ANY_WEIGHTS, topics=("members",), at_once=REQUESTS)
DEATHS = Bounds(Like(Config, members=("a", "b", "c"), limit=Span(1)), topics=("deaths",))
BURSTING = Bounds(
    Like(Config, weights=Map(a=OneOf(1, 3), b=OneOf(1, 3))), BURSTS, ("bursts",), at_once=0
)


def _states(path: Path, config: Config) -> tuple[State, BalancerLedger]:
    members = tuple(path.choice("members", ("a", "b", "ab", "ba")))
    on_a = path.choice("on a", range(REQUESTS + 1))
    hosts = "a" * on_a + "b" * path.choice("on b", range(REQUESTS + 1 - on_a))
    flights = Map({f"r{number}": host for number, host in enumerate(hosts, 1)})
    forgettable = path.subset("forgettable", sorted(set(hosts)))
    ledger = BalancerLedger(config, frozenset(members), flights, forgettable)
    return State(config, members, flights), ledger


def _by_member(state: State, ledger: BalancerLedger) -> Mapping[str, str]:
    requests = sorted(ledger.flights, key=ledger.flights.__getitem__)
    return {request: f"r{number}" for number, request in enumerate(requests, 1)}


PROOFS = (
    _OF.induction(
        "members-come-and-go",
        "only-to-members always-picks least-loaded better-of-two within-limit load-returns-to-zero",
        COME_AND_GO,
        invariant="The model and the observer know the same members and the same requests.",
        states=_states,
        rename=_by_member,
        counts=lambda state: {"member": len(state.members)},
    ),
    _OF.bounded("members-die", "dead-stay-out", DEATHS, length=3),
    _OF.bounded("a-burst", "no-starved-member spreads-ties weighted-shares", BURSTING),
)
