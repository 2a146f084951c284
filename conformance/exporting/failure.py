"""A trace as an exporter reads it."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

from attrs import frozen

from schedref.conformance.component import Component
from schedref.conformance.exporting import source
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.moments import Moment, history
from schedref.invariants.law import Event


def law_of(trace: Trace) -> str:
    """The name of the broken law, without the component's."""
    return trace.verdict.law.partition(".")[2] if trace.verdict else ""


@frozen(slots=False)
class Failure:
    """The trace ends at its breach. `law` is empty if there is none."""

    component: Component
    trace: Trace
    # Of the test function.
    name: str

    @property
    def law(self) -> str:
        return law_of(self.trace)

    @property
    def kind(self) -> str:
        return self.trace.verdict.kind if self.trace.verdict else ""

    @cached_property
    def moments(self) -> list[Moment]:
        return history(self.trace)

    @cached_property
    def events(self) -> list[Event[Any, Any, Any]]:
        pairs = pairwise(self.moments)
        return [Event(was.ledger, now.command, now.reply, now.ledger) for was, now in pairs]

    @property
    def last(self) -> Event[Any, Any, Any]:
        return self.events[-1]

    @property
    def subjects(self) -> Mapping[str, Any]:
        """Those of the breach. A stored trace has only words, so its steps are judged again."""
        breach = self.moments[-1].breaches.get(f"{self.component.name}.{self.law}")
        return breach.subjects if breach else {}

    def function(self, *body: str, fixtures: str = "") -> str:
        """The test, with the law as its docstring."""
        law = self.component.law(f"{self.component.name}.{self.law}")
        meaning = law.meaning if law else "It ends as the reference model does."
        return source.block(f"def {self.name}({fixtures}):", source.docstring(meaning), *body)
