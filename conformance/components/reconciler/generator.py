"""Cases for the reconciler."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from attrs import evolve

from schedref.conformance.case import Case, Generator
from schedref.conformance.components.reconciler.contests import ContestGenerator
from schedref.conformance.components.reconciler.mishaps import MishapGenerator
from schedref.conformance.components.reconciler.squeezes import SqueezeGenerator
from schedref.invariants.reconciler.ledger import ReconcilerLedger
from schedref.model.reconciler.flaws import FLAWS
from schedref.model.reconciler.messages import Config
from schedref.model.reconciler.world import (
    Cap,
    Command,
    Hold,
    Limit,
    Remove,
    Rounds,
    Spoil,
    Submit,
)

KINDS: tuple[type[Generator[ReconcilerLedger]], ...] = (
    *[MishapGenerator] * 5,
    *[ContestGenerator] * 2,
    SqueezeGenerator,
)


class ReconcilerGenerator(Generator[ReconcilerLedger]):
    """Each case is of one kind, and most are about mishaps."""

    steps_max = 24

    def config(self) -> Config:
        kind = self.choose.pick(KINDS)
        self._chosen: Generator[ReconcilerLedger] = kind(self.choose, self.features)
        config: Config = self._chosen.config()
        return config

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


def needs(case: Case) -> frozenset[str]:
    features = set() if case.config.max_workers is None else {"cluster-maximum"}
    if any(group.labels for group in case.config.groups):
        features.add("labels")
    for command in case.commands:
        match command:
            case Submit(work):
                features |= {"labels"} if work.selector else set()
                features |= {"mixed-gangs"} if work.others else set()
            case Hold(held) if any(work.selector for work in held):
                features.add("labels")
            case Cap():
                features.add("cluster-maximum")
            case Spoil(flaw):
                features |= {"refusals", flaw.feature or "refusals"}
            case Rounds(timed=True):
                features.add("timing")
    return frozenset(features)


def simpler(case: Case) -> Iterable[Case]:
    """Joins runs of rounds, and lets one group stand for the others."""
    commands = case.commands
    for position, (first, second) in enumerate(pairwise(commands)):
        if isinstance(first, Rounds) and isinstance(second, Rounds):
            times = min(first.times + second.times, 1000)
            for kept in (second, first):
                joined = evolve(kept, times=times)
                yield Case(case.config, (*commands[:position], joined, *commands[position + 2 :]))
    for group in case.config.groups:
        if group.name != "a":
            renamed = tuple(
                evolve(one, group="a") if isinstance(one, Limit | Remove) else one
                for one in commands
            )
            yield Case(evolve(case.config, groups=(evolve(group, name="a"),)), renamed)
