"""The scope in which a load balancer is searched exhaustively."""

from typing import get_args

from schedref.invariants.actions import BoundedScope
from schedref.invariants.balancer.actions import BalancerActions
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.model.balancer.messages import Burst, Config, Member
from schedref.model.immutable import frozen
from schedref.model.values import Map

BURSTS = (Like(Burst, one_at_a_time=OneOf(False, True)), Like(Burst, is_measured=True))


@frozen
class BalancerScope(BoundedScope):
    members: int = 2
    requests: int = 3

    actions = BalancerActions
    deep = Map(members=3, requests=3)

    def worlds(self) -> list[Bounds]:
        members = get_args(Member)[: self.members]
        return [
            Bounds(Config(members, limit=2), topics=("members",), at_once=self.requests),
            Bounds(Config(("a",), limit=1), topics=("members", "deaths"), at_once=2),
            Bounds(Like(Config, weights=OneOf(Map(), Map(b=3))), BURSTS, ("bursts",), at_once=3),
        ]
