"""Runs the engine's own code on unknown amounts, through the same target that `check` drives."""

import math
import sys
from functools import partial
from types import SimpleNamespace
from typing import Any

from attrs import evolve

from schedref.conformance.component import Component
from schedref.conformance.target import Target
from schedref.invariants.law import HELD, Breach, Law, Verdict
from schedref.invariants.proving._outline import Outliner
from schedref.invariants.proving.proof import AnyProof, Refinement, Subject
from schedref.invariants.proving.surroundings import Surroundings
from schedref.invariants.proving.symbolic import Path
from schedref.model.machine import NO_OPINION, Machine

_ENGINE = "schedref.engine."
# The targets and worlds that call the engine.
_CALLERS = ("schedref.conformance.components.", "schedref.conformance.harness.")
# An adapter's replies go through no JSON text, and the virtual loop's time has no end.
_STUBS = {
    "schedref.conformance.wire.bridge.json": SimpleNamespace(loads=lambda x: x, dumps=lambda x: x),
    "schedref.conformance.harness.virtual_loop._microseconds": lambda seconds: (
        seconds if seconds == math.inf else round(seconds * 1e6)
    ),
}


class Beside(Machine[Any, Any, Any, Any]):
    """Its state is the model's, and its replies are the engine's.

    Every path sets the engine up afresh, so it need not be copied.
    """

    def __init__(self, component: Component, engine: Target) -> None:
        self._component = component
        self._model = component.model()
        self._engine = engine
        # Whether the model allows the last reply.
        self._verdict: Verdict = None

    def start(self, config: Any) -> Any:
        self._engine.reset(config)
        return self._model.start(config)

    def step(self, state: Any, command: Any) -> tuple[Any, Any]:
        observed = self._engine.step(command)
        state, expected = self._model.follow(state, command, observed)
        if expected is NO_OPINION:
            self._verdict = None
        elif self._model.agrees(expected, observed):
            self._verdict = HELD
        else:
            self._verdict = Breach("a reply that the model allows", "another")
        return state, observed

    def laws(self) -> list[Law]:
        matches = evolve(self._component.matches_reference, judge=lambda event: self._verdict)
        return [*self._component.own_laws, matches]

    def subject(self) -> Subject:
        modules = list(sys.modules.items())
        own = (vars(module) for name, module in modules if name.startswith(_ENGINE))
        code = [one for names in own for one in names.values() if isinstance(one, type)]
        callers = [module for name, module in modules if name.startswith(_CALLERS)]
        features = self._engine.features
        return Subject(
            self,
            lambda config: self._component.ledger.open(config, features),
            features,
            Surroundings([self._model, *code], callers, _STUBS),
            Outliner(_is_a_callers),
        )

    def bound(self, proof: AnyProof) -> AnyProof:
        """The proof, about this engine."""
        if not isinstance(proof, Refinement):
            return proof
        observe = partial(proof.correspondence.observe, self._engine)

        def states(path: Path, config: Any) -> tuple[Any, Any]:
            state, ledger = proof.states(path, config)
            proof.correspondence.draw(path, self._engine, state)
            # Makes unreadable here whatever is left out of the state after the step.
            observe()
            return state, ledger

        return evolve(proof, states=states, mutable_part=observe)


def _is_a_callers(kind: type) -> bool:
    return kind.__module__.startswith(_CALLERS)
