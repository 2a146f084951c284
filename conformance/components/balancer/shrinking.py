"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterator

from attrs import evolve

from schedref.conformance.case import Case
from schedref.model.balancer.messages import Members

SEEDS = 4
STEPS_MAX = 12


def simpler(case: Case) -> Iterator[Case]:
    config, commands = case.config, case.commands
    for at, command in enumerate(commands):
        if isinstance(command, Members):
            yield Case(evolve(config, members=command.names), commands[:at] + commands[at + 1 :])
    # Where picks are random, a shorter case may fail only with another seed.
    for at in range(len(commands) if len(commands) <= STEPS_MAX else 0):
        for seed in range(SEEDS):
            yield Case(evolve(config, seed=seed), commands[:at] + commands[at + 1 :])
