"""A run that a person steers, one command at a time, and can take back."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from attrs import evolve, frozen

from schedref.conformance.case import Case, Choices
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.formats.trace import Finding, Trace
from schedref.conformance.picture import picture_of
from schedref.conformance.running.run import Run
from schedref.conformance.target import Target
from schedref.invariants.law import Law, Level
from schedref.invariants.scope import Scope
from schedref.invariants.text import count, listing
from schedref.model.machine import NO_OPINION

OPTIONS_MAX = 40
SAMPLES = 12


@frozen
class Standing:
    """A law so far: its first breach if it has one, and how often it was put to the test."""

    law: Law
    breach: Finding | None
    exercised: int
    missing_features: frozenset[str]


class Stepper:
    """Any target will do, since going back resets it and repeats the commands that remain."""

    def __init__(
        self, component: Component, target: Target, script: Case, scope: Scope | None
    ) -> None:
        """`script` gives the config, and the commands of a trace if there is one to follow."""
        self.component = component
        self._target = target
        self._script = script
        self._scope = scope
        self._model = component.model()
        self._facts = picture_of(component).facts
        self._restart(())

    def _restart(self, commands: Sequence[Any]) -> None:
        self._check_features(commands)
        self.run = Run(self.component, self._target, self._script.config)
        self.model_state = self._model.start(self._script.config)
        # The model's reply to the last command, if the target's is none that it allows.
        self.expected: Any = None
        for command in commands:
            self._advance(command)

    def apply(self, command: Any) -> None:
        if not self.run.alive:
            raise InputError("the target has hung or crashed; undo that step first")
        self._check_features((*self.run.case.commands, command))
        self._advance(command)

    def _advance(self, command: Any) -> None:
        self.run.apply(command)
        self.expected = None
        if self.run.alive:
            reply = self.run.steps[-1].reply
            self.model_state, own = self._model.follow(self.model_state, command, reply)
            self.expected = None if own is NO_OPINION or self._model.agrees(own, reply) else own

    def _check_features(self, commands: Sequence[Any]) -> None:
        if missing := self._missing_features(commands):
            raise CannotJudge(f"{self._target.name} cannot do that: it needs {listing(missing)}")

    def _missing_features(self, commands: Sequence[Any]) -> list[str]:
        needs = self.component.needs(Case(self._script.config, tuple(commands)))
        return sorted(needs - self._target.features)

    def undo(self, steps: int = 1) -> None:
        taken = self.run.case.commands
        if steps > len(taken):
            raise InputError(f"cannot go back {count(steps, 'step')} from step {len(taken)}")
        self._restart(taken[: len(taken) - steps])

    def go_to(self, step: int) -> None:
        """To a step of the trace, whatever has been tried since."""
        if step > len(self._script.commands):
            raise InputError(f"no step {step}: the trace has {len(self._script.commands)}")
        self._restart(self._script.commands[:step])

    @property
    def scripted(self) -> Any:
        """The trace's next command, so that its rest can be run after a change; else None."""
        left = self._script.commands
        position = 0
        for step in self.run.steps:
            position += position < len(left) and step.command == left[position]
        return left[position] if position < len(left) else None

    def options(self) -> list[Any]:
        """The trace's next command, what the scope would try, and the trace's other commands."""
        if not self.run.alive:
            return []
        tried = _at_best(self._from_scope()) or _at_best(self._from_generator())
        first = [] if self.scripted is None else [self.scripted]
        offers = dict.fromkeys([*first, *tried, *self._script.commands])
        possible = (one for one in offers if not self._missing_features([one]))
        return list(islice(possible, OPTIONS_MAX))

    def _from_scope(self) -> Iterator[Any]:
        if self._scope:
            yield from self._scope.commands(self.model_state, self.run.ledger)

    def _from_generator(self) -> Iterator[Any]:
        choose = Choices(random.Random(len(self.run.steps)).randint)
        generator = self.component.generator(choose, self._target.features)
        generator.config()
        generator.ledger = self.run.ledger
        for _ in range(SAMPLES):
            yield generator.command()

    def facts(self) -> Mapping[str, str]:
        return self._facts(self.run.ledger)

    def standings(self) -> list[Standing]:
        findings = self.run.findings.values()
        return [
            Standing(
                law,
                next((found for found in findings if found.law == law.name), None),
                self.run.exercised[law.name],
                law.needs - self._target.features,
            )
            for law in self.component.laws
        ]

    def trace(self) -> Trace:
        """Every step so far. Its verdict is the first broken `must` or, failing that, `should`."""
        breaches = [
            (one.law.level is not Level.MUST, one.breach) for one in self.standings() if one.breach
        ]
        first = min(breaches, key=lambda pair: (pair[0], pair[1].step), default=(False, None))
        return evolve(self.run.trace(), verdict=first[1])


def _at_best(commands: Iterator[Any]) -> list[Any]:
    """Scopes and generators are written for their own configs, and a trace may bring any."""
    offers = []
    with suppress(Exception):
        for command in islice(commands, OPTIONS_MAX):
            offers.append(command)
    return offers
