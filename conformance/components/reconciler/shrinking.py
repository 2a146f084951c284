"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterable

from attrs import evolve

from schedref.conformance.case import Case
from schedref.invariants.fields import renamed


def simpler(case: Case) -> Iterable[Case]:
    """Lets one group stand for the others."""
    for group in case.config.groups if len(case.config.groups) > 1 else ():
        alone = evolve(case.config, groups=(group,))
        yield Case(*renamed((alone, case.commands), lambda kind, name: "a"))
