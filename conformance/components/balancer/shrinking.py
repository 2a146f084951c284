"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterator
from itertools import product

from attrs import evolve

from schedref.conformance.case import Case
from schedref.model.balancer.messages import Burst, Members

SEEDS = 4
STEPS_MAX = 12


def simpler(case: Case) -> Iterator[Case]:
    config, commands = case.config, case.commands
    for at, command in enumerate(commands):
        if isinstance(command, Members):
            yield Case(evolve(config, members=command.names), commands[:at] + commands[at + 1 :])
    # Where picks are random, a shorter case may fail only with another seed.
    if len(commands) <= STEPS_MAX and not any(isinstance(one, Burst) for one in commands):
        for at, seed in product(range(len(commands)), range(SEEDS)):
            yield Case(evolve(config, seed=seed), commands[:at] + commands[at + 1 :])
