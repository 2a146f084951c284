"""The commands that may come next."""

from typing import Any

from schedref.invariants.actions import Actions, action
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.reconciler.ledger import ReconcilerLedger
from schedref.model.reconciler import commands as say
from schedref.model.reconciler.invalid_inputs import INVALID_INPUTS


def bounds_of(config: Any, *commands: Like, one_job: bool = False) -> Bounds:
    """Bounds that allow only the kinds of command for which they have a pattern."""
    topics = tuple(like.kind.__name__ for like in commands)
    return Bounds(config, commands, topics, at_once=1 if one_job else None)


class ReconcilerActions(Actions[ReconcilerLedger]):
    """Each action's topic is the name of its command."""

    counted = "pieces of work"

    @action(weight=14, topic="Rounds", always=True)
    def run_rounds(self) -> say.Rounds:
        return self.fill(say.Rounds)

    @action(weight=3, topic="Submit", always=True)
    def submit(self) -> say.Submit:
        self.draw.assume(self.bounds.at_once is None or not self.ledger.world.has_work)
        return self.fill(say.Submit)

    @action(weight=5, topic="Finish", always=True)
    def finish(self) -> say.Finish:
        self.draw.assume(self.ledger.world.has_work)
        return self.fill(say.Finish, everything=OneOf(True, False))

    @action(weight=3, topic="Hold")
    def hold(self) -> say.Hold:
        return self.fill(say.Hold)

    @action(weight=3, topic="Limit")
    def set_limits(self) -> say.Limit:
        return self.fill(say.Limit, group=OneOf(*self.ledger.world.scales))

    @action(topic="Cap")
    def set_cluster_maximum(self) -> say.Cap:
        return self.fill(say.Cap)

    @action(topic="Add")
    def add_group(self) -> say.Add:
        return self.fill(say.Add)

    @action(topic="Remove")
    def remove_group(self) -> say.Remove:
        return self.fill(say.Remove, group=OneOf(*self.ledger.world.scales))

    @action(weight=5, topic="Stall")
    def stall(self) -> say.Stall:
        return self.fill(say.Stall)

    @action(weight=3, topic="Lose")
    def lose_machine(self) -> say.Lose:
        self.draw.assume(bool(self.ledger.world.hosts))
        return self.fill(say.Lose)

    @action(topic="Restart")
    def restart(self) -> say.Restart:
        return self.fill(say.Restart)

    @action(topic="RestartHead")
    def restart_head(self) -> say.RestartHead:
        return self.fill(say.RestartHead)

    @action(topic="Spoil")
    def send_invalid_input(self) -> say.Spoil:
        known = (one for one in INVALID_INPUTS if self.has(one.feature or ""))
        return self.fill(say.Spoil, flaw=OneOf(*known))
