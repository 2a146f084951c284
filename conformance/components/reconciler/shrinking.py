"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterable
from itertools import pairwise

from attrs import evolve

from schedref.conformance.case import Case
from schedref.invariants.fields import renamed
from schedref.model.reconciler.commands import Rounds


def simpler(case: Case) -> Iterable[Case]:
    """Joins runs of rounds, and lets one group stand for the others."""
    commands = case.commands
    for position, (first, second) in enumerate(pairwise(commands)):
        if isinstance(first, Rounds) and isinstance(second, Rounds):
            times = min(first.times + second.times, 1000)
            for kept in (second, first):
                joined = evolve(kept, times=times)
                yield Case(case.config, (*commands[:position], joined, *commands[position + 2 :]))
    for group in case.config.groups if len(case.config.groups) > 1 else ():
        alone = evolve(case.config, groups=(group,))
        yield Case(*renamed((alone, commands), lambda kind, name: "a"))
