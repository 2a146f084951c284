"""Runs the engine's own code on unknown amounts, through the same target that `check` drives."""

import math
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any, Self
from unittest.mock import patch

from attrs import evolve

from schedref.conformance.component import Component
from schedref.conformance.target import Target
from schedref.invariants.law import HELD, Breach, Event, Law, Verdict
from schedref.invariants.proving._numbers import Ratio, SymbolicInt
from schedref.invariants.proving.induction import Subject
from schedref.model.machine import NO_OPINION, Machine

# The engine, and the targets and worlds that call it.
_MODULES = ("schedref.engine.", "schedref.conformance.components.", "schedref.conformance.harness.")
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
        return state, HELD if is_allowed else Breach(repr(expected), repr(observed))


class _NoLedger:
    def record(self, command: Any, reply: Any) -> Self:
        return self


def beside_the_model(component: Component, engine: Target) -> tuple[Subject, Law]:
    def judge(event: Event[Any, Any, Verdict]) -> Verdict:
        return event.reply

    subject = Subject(_Beside(component, engine), lambda config: _NoLedger())
    return subject, evolve(component.matches_reference, judge=judge)


class _Surrogate(type):
    covers: tuple[type, type]

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.covers)


class _Int(int, metaclass=_Surrogate):
    covers = int, SymbolicInt

    def __new__(cls, value: Any = 0, *base: int) -> Any:
        return math.trunc(value) if isinstance(value, SymbolicInt | Ratio) else int(value, *base)


class _Float(float, metaclass=_Surrogate):
    covers = float, Ratio

    def __new__(cls, value: Any = 0) -> Any:
        if isinstance(value, SymbolicInt | Ratio):
            return value if isinstance(value, Ratio) else Ratio(value)
        return float(value)


_TYPES = {int: _Int, SymbolicInt: _Int, float: _Float, Ratio: _Float}


def _type(value: Any) -> Any:
    return _TYPES.get(type(value), type(value))


def _is_finite(value: Any) -> bool:
    return isinstance(value, SymbolicInt | Ratio) or math.isfinite(value)


@contextmanager
def taking_unknowns() -> Iterator[None]:
    """Makes `int`, `float` and `type` take an unknown for a plain number, in those modules.

    So the engine's checks and fast paths run as they do for a caller, and it needs no hook.
    """
    names = {"int": _Int, "float": _Float, "type": _type}
    lenient_math = SimpleNamespace(**vars(math) | {"isfinite": _is_finite})
    with ExitStack() as undo:
        for name, module in list(sys.modules.items()):
            if name.startswith(_MODULES):
                own = {"math": lenient_math} if hasattr(module, "math") else {}
                undo.enter_context(patch.dict(vars(module), names | own))
        as_it_is = SimpleNamespace(loads=lambda plain: plain, dumps=lambda plain: plain)
        undo.enter_context(patch(f"{_BRIDGE}.json", as_it_is))
        yield
