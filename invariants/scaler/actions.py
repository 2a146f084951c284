"""What may happen to an autoscaler next."""

from schedref.invariants.actions import Actions, action
from schedref.invariants.bounds import Span
from schedref.invariants.scaler.ledger import ScalerLedger
from schedref.model.scaler.messages import Crash, Demand


class ScalerActions(Actions[ScalerLedger]):
    @action(weight=6, always=True)
    def demand(self) -> Demand:
        return self.fill(Demand)

    @action()
    def crash(self) -> Crash:
        return self.fill(Crash, position=Span(0, min(len(self.ledger.idle), 10) - 1))
