"""Puts one case to a target, and judges every step."""

import random
from collections import Counter
from collections.abc import Iterable
from typing import Any

from schedref.conformance.case import Case, Choices, Generator
from schedref.conformance.component import Component
from schedref.conformance.errors import HANG, CannotJudge, TargetFailed
from schedref.conformance.formats.trace import Finding, Step, Trace
from schedref.conformance.target import Target
from schedref.invariants.law import HELD, Breach, Event, Law, Verdict
from schedref.invariants.text import listing


class Run:
    """A case in progress. It goes on past a broken law, so that one never hides another."""

    def __init__(
        self, component: Component, target: Target, config: Any, laws: Iterable[Law] | None = None
    ) -> None:
        self.component = component
        self.target = target
        self.config = config
        self.ledger = component.ledger.open(config, target.features)
        self.steps: list[Step] = []
        self.exercised: Counter[str] = Counter()
        # The first finding for each law and kind.
        self.findings: dict[tuple[str, str], Finding] = {}
        self.alive = True
        chosen = component.laws if laws is None else laws
        self._laws = [law for law in chosen if law.needs <= target.features]
        follows = any(law is component.matches_reference for law in self._laws)
        self._model = component.model() if follows else None
        self._model_state = self._model.start(config) if self._model else None
        try:
            target.reset(config)
        except TargetFailed as failure:
            raise CannotJudge(f"{target.name} failed to reset: {failure.message}") from failure

    @property
    def case(self) -> Case:
        return Case(self.config, tuple(step.command for step in self.steps))

    @property
    def has_hung(self) -> bool:
        return (self.component.responds.name, HANG) in self.findings

    def apply(self, command: Any) -> None:
        """Does nothing once the target has hung or crashed."""
        if not self.alive:
            return
        try:
            reply = self.target.step(command)
        except TargetFailed as failure:
            self.alive = False
            self.steps.append(Step(command))
            self._note(self.component.responds, Breach("a reply", failure.message, failure.kind))
            return
        self.steps.append(Step(command, reply))
        exercised = self.exercised
        exercised[self.component.responds.name] += 1
        event = Event(self.ledger, command, reply, self.ledger.record(command, reply))
        self.ledger = event.after
        for law in self._laws:
            verdict = law.judge(event)
            if verdict is HELD:
                exercised[law.name] += 1
            elif verdict is not None:
                self._note(law, verdict)
        self._note(self.component.matches_reference, self._compare_with_model(command, reply))

    def _compare_with_model(self, command: Any, reply: Any) -> Verdict:
        if self._model is None:
            return None
        self._model_state, expected = self._model.follow(self._model_state, command, reply)
        if self._model.agrees(expected, reply):
            return HELD
        # From here on the model's state says nothing about the target's.
        self._model = None
        narrate = self.component.narrator.reply
        return Breach(narrate(expected) or "nothing", narrate(reply) or "nothing")

    def _note(self, law: Law, verdict: Verdict) -> None:
        if verdict is not None:
            self.exercised[law.name] += 1
        if isinstance(verdict, Breach):
            finding = Finding(
                law.name, len(self.steps), verdict.expected, verdict.actual, verdict.kind
            )
            self.findings.setdefault((law.name, verdict.kind), finding)

    def trace(self, finding: Finding | None = None) -> Trace:
        """The whole run or, with a finding, the steps up to it."""
        return Trace(
            component=self.component.name,
            target=self.target.name,
            features=self.target.features,
            verdict=finding,
            config=self.config,
            steps=tuple(self.steps[: finding.step] if finding else self.steps),
        )


def run_case(
    component: Component, target: Target, case: Case, laws: Iterable[Law] | None = None
) -> Run:
    run = Run(component, target, case.config, laws)
    for command in case.commands:
        run.apply(command)
    return run


class GeneratedRun(Run):
    """A run whose commands come from the component's generator."""

    def __init__(
        self,
        component: Component,
        target: Target,
        choose: Choices,
        laws: Iterable[Law] | None = None,
    ) -> None:
        self._generator: Generator[Any] = component.generator(choose, target.features)
        config = self._generator.config()
        if missing := sorted(component.needs(Case(config, ())) - target.features):
            raise CannotJudge(
                f"{target.name} declares too few features for a case of {component.name}, such "
                f"as {listing(missing)}; there are: {listing(component.features)}"
            )
        super().__init__(component, target, config, laws)
        self._generator.ledger = self.ledger

    def apply(self, command: Any) -> None:
        super().apply(command)
        self._generator.ledger = self.ledger

    def advance(self) -> None:
        self.apply(self._generator.command())

    def calm_down(self) -> None:
        for command in self._generator.calm():
            if not self.alive:
                break
            self.apply(command)


def walk(
    component: Component, target: Target, seed: int, index: int, laws: Iterable[Law] | None = None
) -> Run:
    """One case of the swarm walk. It depends on no other case, so any process may run it."""
    fraction = random.Random(f"{seed}:{component.name}:{index}").random
    choose = Choices(lambda low, high: low + int(fraction() * (high - low + 1)))
    run = GeneratedRun(component, target, choose, laws)
    for _ in range(choose.integer(1, component.generator.steps_max)):
        if not run.alive:
            break
        run.advance()
    run.calm_down()
    return run
