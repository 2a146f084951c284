"""What may happen to a load balancer next."""

from itertools import count
from typing import Any, get_args

from schedref.invariants.actions import Actions, action
from schedref.invariants.balancer.ledger import BalancerLedger
from schedref.model.balancer.messages import (
    Burst,
    End,
    Load,
    MarkAlive,
    MarkDead,
    Member,
    Members,
    Send,
)


class BalancerActions(Actions[BalancerLedger]):
    counted = "requests"

    @action(weight=6, always=True)
    def send(self) -> Send:
        flights = self.ledger.flights
        self.draw.assume(self.has_room(len(flights)) and bool(self.ledger.live))
        return Send(next(name for number in count(1) if (name := f"r{number}") not in flights))

    @action(weight=4, always=True)
    def end(self) -> End:
        return End(self.draw.choice("request", sorted(self.ledger.flights)))

    @action(weight=3, topic="members")
    def change_members(self) -> Members:
        """One leaves or joins. It is one of those at the start, or the next."""
        known = get_args(Member)[: len(self.ledger.config.members) + 1]
        names: Any = sorted(self.ledger.members ^ {self.draw.choice("member", known)})
        self.draw.assume(bool(names))
        return self.fill(Members, names=tuple(names))

    @action(topic="deaths")
    def mark_dead(self) -> MarkDead:
        self.draw.assume(len(self.ledger.live) > 1)
        return self.fill(MarkDead, member=self.draw.choice("member", self.ledger.live))

    @action(topic="deaths")
    def mark_alive(self) -> MarkAlive:
        marked = sorted(self.ledger.members & self.ledger.marked)
        return self.fill(MarkAlive, member=self.draw.choice("member", marked))

    @action()
    def load(self) -> Load:
        return self.fill(Load, member=self.draw.choice("member", sorted(self.ledger.members)))

    @action(topic="bursts")
    def burst(self) -> Burst:
        self.draw.assume(not self.ledger.flights and bool(self.ledger.live))
        return self.fill(Burst)
