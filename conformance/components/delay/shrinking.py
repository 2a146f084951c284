"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterable

from attrs import evolve

from schedref.conformance.case import Case


def simpler(case: Case) -> Iterable[Case]:
    """A wish that only sets the scene can go, if the case starts from that count."""
    for start, wish in enumerate(case.commands[:-1], 1):
        yield Case(evolve(case.config, replicas=wish.replicas), case.commands[start:])
