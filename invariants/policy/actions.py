"""The commands that a reader of policy files may get next."""

from schedref.invariants.actions import Actions, action
from schedref.invariants.policy.ledger import PolicyLedger
from schedref.model.policy.messages import Classify, Command, Describe, Load


class PolicyActions(Actions[PolicyLedger]):
    @action(weight=7, always=True)
    def load(self) -> Command:
        return self.fill(Load)

    @action(weight=4, always=True)
    def describe_classes(self) -> Command:
        return self.fill(Describe)

    @action(weight=8, always=True)
    def classify(self) -> Command:
        return self.fill(Classify)
