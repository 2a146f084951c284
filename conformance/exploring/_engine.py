"""Runs the engine's own code on unknown amounts, through the same target that `check` drives."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Self
from unittest.mock import patch

from attrs import evolve

from schedref.conformance.component import Component
from schedref.conformance.target import Target
from schedref.invariants.law import HELD, Breach, Event, Law, Verdict
from schedref.invariants.proving.induction import Subject
from schedref.invariants.proving.surroundings import Surroundings
from schedref.model.machine import NO_OPINION, Machine

# The targets and worlds that call the engine.
_CALLERS = ("schedref.conformance.components.", "schedref.conformance.harness.")
_BRIDGE = "schedref.conformance.wire.bridge"


class _Beside(Machine[Any, Any, Any, Verdict]):
    """Its state is the model's, and its reply says whether the model allows the engine's.

    Every path starts afresh, so the engine need not be copied.
    """

    def __init__(self, component: Component, engine: Target) -> None:
        self._model = component.model()
        self._engine = engine

    def start(self, config: Any) -> Any:
        self._engine.reset(config)
        return self._model.start(config)

    def step(self, state: Any, command: Any) -> tuple[Any, Verdict]:
        observed = self._engine.step(command)
        state, expected = self._model.follow(state, command, observed)
        if expected is NO_OPINION:
            return state, None
        is_allowed = self._model.agrees(expected, observed)
        return state, HELD if is_allowed else Breach("a reply that the model allows", "another")


class _NoLedger:
    def record(self, command: Any, reply: Any) -> Self:
        return self


def beside_the_model(component: Component, engine: Target) -> tuple[Subject, Law]:
    def judge(event: Event[Any, Any, Verdict]) -> Verdict:
        return event.reply

    modules = list(sys.modules.items())
    own = [module for name, module in modules if name.startswith("schedref.engine.")]
    code = [one for module in own for one in vars(module).values() if callable(one)]
    callers = [module for name, module in modules if name.startswith(_CALLERS)]
    surroundings = Surroundings([component.model(), *code], callers)
    subject = Subject(
        _Beside(component, engine), lambda config: _NoLedger(), surroundings=surroundings
    )
    return subject, evolve(component.matches_reference, judge=judge)


@contextmanager
def passing_unknowns() -> Iterator[None]:
    """An adapter's replies go through no JSON text."""
    as_it_is = SimpleNamespace(loads=lambda plain: plain, dumps=lambda plain: plain)
    with patch(f"{_BRIDGE}.json", as_it_is):
        yield
