"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterator
from itertools import pairwise

from attrs import evolve

from schedref.conformance.case import Case
from schedref.model.scaler.messages import Demand


def simpler(case: Case) -> Iterator[Case]:
    """Two demands in a row become one, as long as both."""
    for at, (first, second) in enumerate(pairwise(case.commands)):
        if isinstance(first, Demand) and isinstance(second, Demand):
            for kept in (first, second):
                both = evolve(kept, ticks=min(1000, first.ticks + second.ticks))
                yield Case(case.config, (*case.commands[:at], both, *case.commands[at + 2 :]))
