"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterable

from schedref.conformance.case import Case


def simpler(case: Case) -> Iterable[Case]:
    """A wish that only sets the scene can go, if the case starts from that count."""
    for start, wish in enumerate(case.commands[:-1], 1):
        yield case.spliced(0, count=start).given(replicas=wish.replicas)
