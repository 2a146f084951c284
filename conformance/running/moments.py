"""A trace step by step: what an observer knew, what the model replied, and which laws broke."""

from collections.abc import Mapping
from typing import Any

from attrs import Factory, frozen

from schedref.conformance import registry
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.referee import Referee
from schedref.invariants.law import Breach
from schedref.model.machine import NO_OPINION


@frozen
class Moment:
    """The time after step `number`. Moment 0 is the start, and has no command.

    `expected` is the model's reply to the same commands. A step that was written without a reply
    borrows it; one that the target never answered keeps None.
    """

    number: int
    ledger: Any
    model_state: Any
    command: Any = None
    reply: Any = None
    expected: Any = None
    agrees: bool = True
    is_borrowed: bool = False
    breaches: Mapping[str, Breach] = Factory(dict)
    # If not, the laws alone say what is right, and `expected` is the reply itself.
    has_opinion: bool = True


def history(trace: Trace) -> list[Moment]:
    component = registry.component(trace.component)
    features = component.features_of(
        component.features if trace.features is None else trace.features
    )
    verdict = trace.verdict
    silent_at = verdict.step if verdict and verdict.law == component.responds.name else None
    referee = Referee(component, trace.config, features, component.own_laws)
    moments = [Moment(0, referee.ledger, referee.model_state)]
    for number, step in enumerate(trace.steps, 1):
        expected = referee.follow(step.command, step.reply)
        has_opinion = expected is not NO_OPINION
        expected = expected if has_opinion else step.reply
        is_borrowed = step.reply is None and number != silent_at
        reply = expected if is_borrowed else step.reply
        breaches = {} if reply is None else referee.judge(step.command, reply)
        agrees = reply is not None and referee.model.agrees(expected, reply)
        now = number, referee.ledger, referee.model_state
        seen = step.command, reply, expected, agrees, is_borrowed, breaches, has_opinion
        moments.append(Moment(*now, *seen))
    return moments
