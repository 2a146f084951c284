"""The commands that a router may get next."""

from itertools import count
from typing import Any, get_args

from schedref.invariants.actions import Actions, action
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.probe.ledger import ProbeLedger
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Command


def only(config: Any, *values: Like, at_once: int | None = None) -> Bounds:
    """Bounds with just the kinds of command that are among these values."""
    return Bounds(config, values, tuple(like.kind.__name__ for like in values), at_once)


class ProbeActions(Actions[ProbeLedger]):
    counted = "requests that wait"

    @property
    def waiting(self) -> list[str]:
        return [caller.request for caller in self.ledger.scene.callers]

    @property
    def known(self) -> OneOf:
        return OneOf(*sorted(self.ledger.scene.replicas))

    @action(weight=8, topic="Request", always=True)
    def request(self) -> Command:
        self.draw.assume(self.has_room(len(self.waiting)))
        unused = next(name for at in count(1) if (name := f"r{at}") not in self.waiting)
        return self.fill(say.Request, request=unused)

    @action(weight=4, topic="Cancel")
    def cancel(self) -> Command:
        return self.fill(say.Cancel, request=OneOf(*self.waiting))

    @action(weight=7, topic="Wait", always=True)
    def wait(self) -> Command:
        return self.fill(say.Wait)

    @action(weight=3, topic="Join", always=True)
    def join(self) -> Command:
        return self.fill(say.Join)

    @action(weight=2, topic="Leave")
    def leave(self) -> Command:
        return self.fill(say.Leave, replica=self.known)

    @action(weight=3, topic="Become")
    def become(self) -> Command:
        return self.fill(say.Become, replica=self.known)

    @action(weight=3, topic="Report")
    def report(self) -> Command:
        return self.fill(say.Report, replica=self.known)

    @action(weight=2, topic="deaths")
    def die(self) -> Command:
        """The router is told, or is left to find out."""
        scene = self.ledger.scene
        name = self.draw.choice("replica", sorted(scene.listed))
        if scene.replicas[name].behaviour.result == "dead" or self.draw.choice("told", (0, 1)):
            return say.Report(name, "dead")
        return say.Become(name, say.Behaviour("dead", 0, self.draw.choice("answer", (0, 10, 50))))

    @action(weight=6, topic="BadInput")
    def bad_input(self) -> Command:
        return self.fill(say.BadInput, flaw=OneOf(*get_args(say.BadRouterCall)))
