"""The wishes that may come next."""

from schedref.invariants.actions import Actions, action
from schedref.invariants.bounds import Span
from schedref.invariants.delay.ledger import DelayLedger
from schedref.model.delay.messages import Wish


class DelayActions(Actions[DelayLedger]):
    counted = "replicas"

    @action(weight=2, always=True)
    def wish_for_fewer(self) -> Wish:
        return self.fill(Wish, replicas=Span(0, self.ledger.replicas - 1))

    @action(always=True)
    def wish_for_the_same(self) -> Wish:
        return self.fill(Wish, replicas=self.ledger.replicas)

    @action(weight=2, always=True)
    def wish_for_more(self) -> Wish:
        return self.fill(Wish, replicas=Span(self.ledger.replicas + 1, self.bounds.at_once))
