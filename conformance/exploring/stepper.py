"""A run that a person steers, one command at a time, and can take back."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from attrs import evolve

from schedref.conformance.case import Case, Choices
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.formats.trace import Trace
from schedref.conformance.picture import picture_of
from schedref.conformance.running.moments import Moment, history
from schedref.conformance.running.run import run_case
from schedref.conformance.target import Target
from schedref.invariants.law import Level
from schedref.invariants.scope import Scope
from schedref.invariants.text import count, listing

OPTIONS_MAX = 40
SAMPLES = 12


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
        self._facts = picture_of(component).facts
        self._restart(())

    def _restart(self, commands: Sequence[Any]) -> None:
        self._check_features(commands)
        self.run = run_case(self.component, self._target, Case(self._script.config, (*commands,)))

    def apply(self, command: Any) -> None:
        if not self.run.alive:
            raise InputError("the target has hung or crashed; undo that step first")
        self._check_features((*self.run.case.commands, command))
        self.run.apply(command)

    @property
    def now(self) -> Moment:
        return history(self.run.trace())[-1]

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
            yield from self._scope.commands(self.now.model_state, self.run.ledger)

    def _from_generator(self) -> Iterator[Any]:
        choose = Choices(random.Random(len(self.run.steps)).randint)
        generator = self.component.generator(choose, self._target.features)
        generator.config()
        generator.ledger = self.run.ledger
        for _ in range(SAMPLES):
            yield generator.command()

    def facts(self) -> Mapping[str, str]:
        return self._facts(self.run.ledger)

    def trace(self) -> Trace:
        """Every step so far. Its verdict is the first broken `must` or, failing that, `should`."""
        found = self.run.findings.values()
        musts = {law.name for law in self.component.laws if law.level is Level.MUST}
        first = min(found, key=lambda one: (one.law not in musts, one.step), default=None)
        return evolve(self.run.trace(), verdict=first)


def _at_best(commands: Iterator[Any]) -> list[Any]:
    """Scopes and generators are written for their own configs, and a trace may bring any."""
    offers = []
    with suppress(Exception):
        for command in islice(commands, OPTIONS_MAX):
            offers.append(command)
    return offers
