"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterator
from itertools import product

from schedref.conformance.case import Case
from schedref.model.balancer.messages import Burst, Members

SEEDS = 4
STEPS_MAX = 12


def simpler(case: Case) -> Iterator[Case]:
    commands = case.commands
    for at, command in enumerate(commands):
        if isinstance(command, Members):
            yield case.spliced(at).given(members=command.names)
    # Where picks are random, a shorter case may fail only with another seed.
    if len(commands) <= STEPS_MAX and not any(isinstance(one, Burst) for one in commands):
        for at, seed in product(range(len(commands)), range(SEEDS)):
            yield case.spliced(at).given(seed=seed)
