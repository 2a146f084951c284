"""Shrinking moves beyond deleting steps and lowering numbers."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from attrs import evolve

from schedref.conformance.case import Case
from schedref.model.workqueue.messages import Flood, Pop, Push

PLAIN: tuple[dict[str, Any], ...] = ({"flow": "a"}, {"priority": 0}, {"cost": 1})


def simpler(case: Case) -> Iterator[Case]:
    if case.commands and isinstance(case.commands[-1], Flood):
        pushes = Push("A"), Push("B", "b"), Push("C"), Push("D", "b")
        yield case.spliced(len(case.commands) - 1, *pushes, *[Pop()] * 5)
    # All items lose a field at once, so that equals stay equal.
    yield from (case.changed(Push, partial(evolve, **change)) for change in PLAIN)
