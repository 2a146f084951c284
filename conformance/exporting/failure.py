"""A trace as an exporter reads it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from attrs import frozen

from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.exporting import source
from schedref.conformance.formats.trace import Trace
from schedref.invariants.law import Breach, Event
from schedref.model.machine import NO_OPINION


@frozen(slots=False)
class Failure:
    """The trace ends at its breach. `law` is empty if there is none."""

    component: Component
    trace: Trace
    # Of the test function.
    name: str

    @property
    def law(self) -> str:
        """Its name without the component's."""
        return self.trace.verdict.law.partition(".")[2] if self.trace.verdict else ""

    @property
    def kind(self) -> str:
        return self.trace.verdict.kind if self.trace.verdict else ""

    @cached_property
    def events(self) -> list[Event[Any, Any, Any]]:
        """Each step as the laws saw it. One that was never answered leaves the ledger as it was."""
        ledger = self.component.ledger.open(self.trace.config, self.trace.features or frozenset())
        events = []
        for step in self.trace.steps:
            after = ledger if step.reply is None else ledger.record(step.command, step.reply)
            events.append(Event(ledger, step.command, step.reply, after))
            ledger = after
        return events

    @property
    def last(self) -> Event[Any, Any, Any]:
        return self.events[-1]

    @cached_property
    def subjects(self) -> Mapping[str, Any]:
        """Those of the breach. A stored trace has only words, so the law judges again."""
        law = self.component.law(f"{self.component.name}.{self.law}")
        verdict = law and law.judge(self.last)
        return verdict.subjects if isinstance(verdict, Breach) else {}

    def model_reply(self) -> Any:
        """The reference model's last reply, having followed the target's choices where it can."""
        model = self.component.model()
        state, reply = model.start(self.trace.config), None
        for step in self.trace.steps:
            state, reply = model.follow(state, step.command, step.reply)
        if reply is NO_OPINION:
            raise InputError("the reference model has no reply to this trace for a test to assert")
        return reply

    def function(self, *body: str, fixtures: str = "") -> str:
        """The test, with the law as its docstring."""
        law = self.component.law(f"{self.component.name}.{self.law}")
        meaning = law.meaning if law else "It ends as the reference model does."
        return source.block(f"def {self.name}({fixtures}):", source.docstring(meaning), *body)
