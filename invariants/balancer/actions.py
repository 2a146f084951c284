"""What may happen to a load balancer next."""

from itertools import count
from typing import Any, get_args

from schedref.invariants.actions import Actions, action
from schedref.invariants.balancer.ledger import BalancerLedger
from schedref.model.balancer import messages as say
from schedref.model.balancer.messages import Member


class BalancerActions(Actions[BalancerLedger]):
    counted = "requests"

    @action(weight=6, always=True)
    def send(self) -> say.Send:
        flights = self.ledger.flights
        self.draw.assume(self.has_room(len(flights)) and bool(self.ledger.live))
        return say.Send(next(name for number in count(1) if (name := f"r{number}") not in flights))

    @action(weight=4, always=True)
    def end(self) -> say.End:
        return say.End(self.draw.choice("request", sorted(self.ledger.flights)))

    @action(weight=3, topic="members")
    def change_members(self) -> say.Members:
        """One leaves or joins. It is one of those at the start, or the next."""
        known = get_args(Member)[: len(self.ledger.config.members) + 1]
        names: Any = sorted(self.ledger.members ^ {self.draw.choice("member", known)})
        self.draw.assume(bool(names))
        return self.fill(say.Members, names=tuple(names))

    @action(topic="deaths")
    def mark_dead(self) -> say.MarkDead:
        self.draw.assume(len(self.ledger.live) > 1)
        return self.fill(say.MarkDead, member=self.draw.choice("member", self.ledger.live))

    @action(topic="deaths")
    def mark_alive(self) -> say.MarkAlive:
        marked = sorted(self.ledger.members & self.ledger.marked)
        return self.fill(say.MarkAlive, member=self.draw.choice("member", marked))

    @action()
    def load(self) -> say.Load:
        return self.fill(say.Load, member=self.draw.choice("member", sorted(self.ledger.members)))

    @action(topic="bursts")
    def burst(self) -> say.Burst:
        self.draw.assume(not self.ledger.flights and bool(self.ledger.live))
        return self.fill(say.Burst)
