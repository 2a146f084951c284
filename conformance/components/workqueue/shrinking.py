"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterator
from typing import Any

from attrs import evolve

from schedref.conformance.case import Case
from schedref.model.workqueue.messages import Flood, Pop, Push

PLAIN: tuple[dict[str, Any], ...] = ({"flow": "a"}, {"priority": 0}, {"cost": 1})


def simpler(case: Case) -> Iterator[Case]:
    if case.commands and isinstance(case.commands[-1], Flood):
        pushes = Push("A"), Push("B", "b"), Push("C"), Push("D", "b")
        yield Case(case.config, (*case.commands[:-1], *pushes, *[Pop()] * 5))
    # All items lose a field at once, so that equals stay equal.
    for change in PLAIN:
        plain = (evolve(one, **change) if isinstance(one, Push) else one for one in case.commands)
        yield Case(case.config, tuple(plain))
