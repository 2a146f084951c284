"""How a component looks: its state in words, and a drawing of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any

import attrs
from attrs import frozen
from markupsafe import Markup

from schedref.conformance import registry
from schedref.conformance.component import Component
from schedref.conformance.running.moments import Moment
from schedref.invariants.text import listing

Draw = Callable[[Sequence[Moment]], Iterable[Markup]]


def fields_of(value: Any) -> dict[str, str]:
    """Every part of a value under its path, for a component that has no words of its own."""
    return dict(_leaves(value, ""))


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    parts: Iterable[tuple[Any, Any]]
    if attrs.has(type(value)):
        parts = attrs.asdict(value, recurse=False).items()
    elif isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, tuple):
        parts = enumerate(value)
    else:
        yield path or "state", _plain(value)
        return
    for name, part in parts:
        yield from _leaves(part, f"{path}.{_plain(name)}" if path else _plain(name))


def _plain(value: Any) -> str:
    if isinstance(value, frozenset):
        return listing(sorted(map(_plain, value)))
    return str(value.value if isinstance(value, Enum) else value)


def from_ledgers(drawing: Callable[[Any], Markup]) -> Draw:
    """For a drawing that needs only the ledger of its own moment."""
    return lambda moments: (drawing(moment.ledger) for moment in moments)


@frozen
class Picture:
    """`facts` puts a ledger into named phrases. `draw` yields one drawing for each moment."""

    facts: Callable[[Any], Mapping[str, str]] = fields_of
    draw: Draw = lambda moments: (Markup() for _ in moments)


def picture_of(component: Component) -> Picture:
    location = component.picture_at
    return registry.load(location, Picture, "the picture") if location else Picture()


@frozen
class Change:
    """A fact that came has nothing before, and one that went has nothing after."""

    name: str
    before: str | None
    after: str | None


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[Change]:
    return [
        Change(name, before.get(name), after.get(name))
        for name in {**after, **before}
        if before.get(name) != after.get(name)
    ]
