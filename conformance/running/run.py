"""Puts one case to a target, and judges every step."""

import random
from collections.abc import Iterable
from typing import Any

from schedref.conformance.case import Case, Choices, Generator
from schedref.conformance.component import Component
from schedref.conformance.errors import HANG, CannotJudge, TargetFailed
from schedref.conformance.formats.trace import Finding, Step, Trace
from schedref.conformance.running.referee import Referee
from schedref.conformance.running.tracebacks import excerpt
from schedref.conformance.target import Target
from schedref.invariants.law import Breach, Law
from schedref.invariants.text import listing


class Run:
    """A case in progress. It goes on past a broken law, so that one never hides another."""

    def __init__(
        self, component: Component, target: Target, config: Any, laws: Iterable[Law] | None = None
    ) -> None:
        self.component = component
        self.target = target
        self.config = config
        chosen = component.laws if laws is None else laws
        self._referee = Referee(component, config, target.features, chosen)
        self.ledger = self._referee.ledger
        self.steps: list[Step] = []
        self.exercised = self._referee.exercised
        # The first finding for each law and kind.
        self.findings: dict[tuple[str, str], Finding] = {}
        self.alive = True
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
        """Does nothing once the target has hung or crashed, or its time is up."""
        if not self.alive or self.target.timeouts.is_expired:
            self.alive = False
            return
        responds = self.component.responds.name
        self.exercised[responds] += 1
        try:
            reply = self.target.step(command)
        except TargetFailed as failure:
            self.alive = False
            self.steps.append(Step(command))
            self._note(responds, Breach("a reply", failure.message, failure.kind))
            return
        self.steps.append(Step(command, reply))
        for law, breach in self._referee.judge(command, reply).items():
            self._note(law, breach)
        self.ledger = self._referee.ledger

    def _note(self, law: str, breach: Breach) -> None:
        if (law, breach.kind) not in self.findings:
            log = excerpt(self.target.read_log(), has_crashed=not self.alive)
            self.findings[law, breach.kind] = Finding(
                law, len(self.steps), breach.expected, breach.actual, breach.kind, log
            )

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
        self.generator: Generator[Any] = component.generator(choose, target.features)
        config = self.generator.config()
        if missing := sorted(component.needs(Case(config, ())) - target.features):
            raise CannotJudge(
                f"{target.name} declares too few features for a case of {component.name}, such "
                f"as {listing(missing)}; there are: {listing(component.features)}"
            )
        super().__init__(component, target, config, laws)
        self.generator.ledger = self.ledger

    def apply(self, command: Any) -> None:
        super().apply(command)
        self.generator.ledger = self.ledger

    def advance(self) -> None:
        if self.steps and (last := self.steps[-1]).reply is not None:
            self.apply(self.generator.command_after(last.command, last.reply))
        else:
            self.apply(self.generator.command())

    def calm_down(self) -> None:
        for command in self.generator.calm():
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
    for _ in range(run.generator.length()):
        if not run.alive:
            break
        run.advance()
    run.calm_down()
    return run
