"""Cases for the reconciler."""

from collections.abc import Iterator
from typing import get_args

from attrs import evolve

from schedref.conformance.case import Generator
from schedref.conformance.components.reconciler.churn_workload import TurnoverGenerator
from schedref.conformance.components.reconciler.failure_workload import MishapGenerator
from schedref.conformance.components.reconciler.packing_workload import ContestGenerator
from schedref.conformance.components.reconciler.scale_down_workload import SqueezeGenerator
from schedref.invariants.reconciler.ledger import ReconcilerLedger
from schedref.model.reconciler.flaws import FLAWS
from schedref.model.reconciler.messages import Config, Option
from schedref.model.reconciler.world import (
    Command,
    Rounds,
    Spoil,
)

KINDS: tuple[type[Generator[ReconcilerLedger]], ...] = (
    *[MishapGenerator] * 5,
    *[ContestGenerator] * 2,
    SqueezeGenerator,
    *[TurnoverGenerator] * 2,
)


class ReconcilerGenerator(Generator[ReconcilerLedger]):
    """Each case is of one kind, and most are about mishaps."""

    steps_max = 24

    def config(self) -> Config:
        kind = self.choose.pick(KINDS)
        self._chosen: Generator[ReconcilerLedger] = kind(self.choose, self.features)
        config: Config = self._chosen.config()
        if "options" in self.features and self.choose.enabled("options", 20):
            return evolve(config, options=frozenset(self.choose.subset(get_args(Option))))
        return config

    def has_failed(self, command: Command, reply: object) -> bool:
        return isinstance(command, Rounds) and command.is_faulty

    def command(self) -> Command:
        choose = self.choose
        if "refusals" in self.features and choose.enabled("bad input", 15) and choose.chance(25):
            flaws = [one for one in FLAWS if one.feature in (None, *self.features)]
            return Spoil(choose.pick(flaws))
        self._chosen.ledger = self.ledger
        command: Command = self._chosen.command()
        return command

    def calm(self) -> Iterator[Command]:
        self._chosen.ledger = self.ledger
        for command in self._chosen.calm():
            yield command
            self._chosen.ledger = self.ledger
