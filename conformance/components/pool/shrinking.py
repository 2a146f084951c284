"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterator
from itertools import pairwise

from schedref.conformance.case import Case
from schedref.model.immutable import evolve
from schedref.model.pool.messages import TURNS_MAX, Ask, Pause


def simpler(case: Case) -> Iterator[Case]:
    yield from _without_a_caller(case)
    yield from _without_a_pause(case)
    yield from _in_whole_turns(case)


def _without_a_caller(case: Case) -> Iterator[Case]:
    """A caller may only be filling a slot, and then it goes together with that slot."""
    for name in dict.fromkeys(each.caller for each in case.commands if isinstance(each, Ask)):
        rest = tuple(each for each in case.commands if getattr(each, "caller", None) != name)
        yield Case(case.config, rest)
        if case.config.limit > 1:
            yield Case(evolve(case.config, limit=case.config.limit - 1), rest)


def _without_a_pause(case: Case) -> Iterator[Case]:
    """A move may only be letting turns pass, and then the one before it can wait that long."""
    for position, (first, second) in enumerate(pairwise(case.commands)):
        pauses = getattr(first, "then", None), getattr(second, "then", None)
        if pauses[0] and pauses[1]:
            turns = min(pauses[0].turns + pauses[1].turns, TURNS_MAX)
            longer = evolve(first, then=Pause(turns, points=pauses[0].points + pauses[1].points))
            yield case.spliced(position, longer, count=2)


def _in_whole_turns(case: Case) -> Iterator[Case]:
    for position, command in enumerate(case.commands):
        if (pause := getattr(command, "then", None)) and pause.callbacks:
            later = evolve(command, then=Pause(min(pause.turns + 1, TURNS_MAX)))
            yield case.spliced(position, later)
