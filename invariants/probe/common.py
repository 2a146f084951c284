"""How the laws of routing read a step."""

from collections.abc import Callable
from functools import wraps
from itertools import starmap
from typing import TypeVar

from schedref.invariants.law import Event, Judge, Verdict, first_breach
from schedref.invariants.probe.ledger import ProbeLedger, Scene
from schedref.model.probe.messages import Command, Reply

ProbeEvent = Event[ProbeLedger, Command, Reply]
Kind = TypeVar("Kind")


def at_every(kind: type[Kind]) -> Callable[[Callable[[Scene, Kind], Verdict]], Judge]:
    """Turns the judge of one kind of moment into a judge of whole steps."""

    def widen(judge_moment: Callable[[Scene, Kind], Verdict]) -> Judge:
        @wraps(judge_moment)
        def judge(event: ProbeEvent) -> Verdict:
            return first_breach(starmap(judge_moment, event.after.moments(kind)))

        return judge

    return widen


def is_at_rest(event: ProbeEvent) -> bool:
    """Whether the reply shows a router that has finished with this instant."""
    return event.command.turns is None and not event.after.is_frozen
