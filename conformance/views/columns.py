"""Lays a trace out with a column for each caller, for stories and pages."""

from attrs import frozen

from schedref.conformance.component import Component
from schedref.conformance.formats.trace import Trace

COLUMNS_MAX = 8


@frozen
class Columns:
    callers: list[str]
    # For each step, its rows: the number of a column, or None for them all, and the words.
    steps: list[list[tuple[int | None, str]]]


def columns_of(component: Component, trace: Trace) -> Columns | None:
    """None if a plain list reads better."""
    if (cells := component.narrator.cells) is None:
        return None
    steps = [list(cells(step.command, step.reply)) for step in trace.steps]
    callers = list(dict.fromkeys(caller for step in steps for caller, _ in step if caller))
    if not 0 < len(callers) <= COLUMNS_MAX:
        return None
    rows = [[(callers.index(who) if who else None, words) for who, words in one] for one in steps]
    return Columns(callers, rows)
