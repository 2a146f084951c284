"""A trace step by step: what an onlooker knew, what the model replied, and which laws broke."""

from collections.abc import Mapping
from typing import Any

from attrs import Factory, frozen

from schedref.conformance import registry
from schedref.conformance.formats.trace import Trace
from schedref.invariants.law import Breach, Event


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


def history(trace: Trace) -> list[Moment]:
    component = registry.component(trace.component)
    features = frozenset(component.features) if trace.features is None else trace.features
    laws = [law for law in component.own_laws if law.needs <= features]
    verdict = trace.verdict
    silent_at = verdict.step if verdict and verdict.law == component.responds.name else None
    model = component.model()
    state = model.start(trace.config)
    moments = [Moment(0, component.ledger.open(trace.config, features), state)]
    for number, step in enumerate(trace.steps, 1):
        before, command = moments[-1].ledger, step.command
        if step.reply is None:
            state, expected = model.step(state, command)
        else:
            state, expected = model.follow(state, command, step.reply)
        if step.reply is None and number == silent_at:
            moments.append(Moment(number, before, state, command, None, expected, agrees=False))
            continue
        reply = expected if step.reply is None else step.reply
        event = Event(before, command, reply, before.record(command, reply))
        verdicts = ((law.name, law.judge(event)) for law in laws)
        breaches = {name: found for name, found in verdicts if isinstance(found, Breach)}
        agrees, is_borrowed = model.agrees(expected, reply), step.reply is None
        moments.append(
            Moment(
                number, event.after, state, command, reply, expected, agrees, is_borrowed, breaches
            )
        )
    return moments
