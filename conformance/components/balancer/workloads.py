"""Seeded cases for a load balancer."""

from collections.abc import Iterator
from typing import Any, get_args

from schedref.conformance.case import ActionGenerator
from schedref.invariants.balancer.actions import BalancerActions
from schedref.invariants.balancer.ledger import BalancerLedger
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.model.balancer.messages import ROOMY, Burst, Config, End, Load, MarkAlive, Member
from schedref.model.values import Map

NAMES = get_args(Member)


class BalancerGenerator(ActionGenerator[BalancerLedger]):
    actions = BalancerActions

    def bounds(self) -> Bounds:
        members = NAMES[: self.choose.pick((1, 2, 2, 3, 3, 5))]
        # Even a lottery must reach each member, so none may be due less than a tenth.
        is_weighted = self.may_use("weighted", 50) and len(members) < 4
        self._is_measured = is_weighted and self.choose.chance(25)
        is_limited = self.may_use("has-limit", 50) and not self._is_measured
        config = Like(
            Config,
            members=members,
            weights=Map(dict.fromkeys(members, OneOf(1, 3)) if is_weighted else {}),
            limit=Span(1, 3) if is_limited else ROOMY,
            seed=Span(0, 999),
        )
        burst = Like(Burst, one_at_a_time=OneOf(False, True))
        return Bounds(config, (burst,), None, self.choose.pick((2, 4, None)))

    def calm(self) -> Iterator[Any]:
        yield from map(End, sorted(self.ledger.flights))
        members: list[Any] = sorted(self.ledger.members)
        if "load" in self.features:
            yield from map(Load, members)
        if self._is_measured:
            yield from (MarkAlive(member) for member in members if member in self.ledger.marked)
        yield Burst(1200, is_measured=True) if self._is_measured else Burst()
        if "spreads-ties" in self.features:
            yield Burst(one_at_a_time=True)
