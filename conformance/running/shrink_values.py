"""Simpler neighbours of any typed value, and the traits that make it less than simplest."""

from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from typing import Any, get_args

import attrs

from schedref.conformance.formats import declared as shapes
from schedref.conformance.formats.trace import Trace
from schedref.model.values import Map, Range


def simpler(value: Any, declared: Any) -> Iterator[Any]:
    """Values that differ in one place, boldest first. Following them always comes to an end."""
    if value is None:
        return
    declared = shapes.bare(declared)
    if shapes.is_optional(declared):
        declared = shapes.members(declared)[0]
    if attrs.has(type(value)):
        yield from _simpler_fields(value)
    elif isinstance(value, Map):
        yield from (value.without(key) for key in value)
        for key, entry in value.items():
            yield from (value.set(key, other) for other in simpler(entry, get_args(declared)[1]))
    elif isinstance(value, tuple):
        yield from without_chunks(value)
        yield from _simpler_items(value, get_args(declared)[0])
    elif isinstance(value, frozenset):
        yield from (value - {member} for member in sorted(value))
    elif allowed := shapes.range_of(declared):
        yield from _smaller(value, allowed)


def without_chunks(items: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    size = len(items)
    while size:
        yield from (items[:start] + items[start + size :] for start in range(0, len(items), size))
        size //= 2


def _simpler_items(items: tuple[Any, ...], declared: Any) -> Iterator[tuple[Any, ...]]:
    # Equal items change together, so that "five of these" stays five of one thing.
    for item in dict.fromkeys(items):
        for other in simpler(item, declared):
            yield tuple(other if each == item else each for each in items)


def _simpler_fields(value: Any) -> Iterator[Any]:
    cls: Any = type(value)
    for field in attrs.fields(cls):
        current, default = getattr(value, field.name), shapes.default_of(field)
        if current == default:
            continue
        others = list(simpler(current, shapes.field_types(cls)[field.name]))
        for other in others if default is attrs.NOTHING else [default, *others]:
            # A class refuses a combination of fields that makes no sense.
            with suppress(ValueError):
                yield attrs.evolve(value, **{field.alias: other})


def _smaller(number: int, allowed: Range) -> Iterator[int]:
    unit, size, sign = allowed.unit, abs(number), -1 if number < 0 else 1
    leading = 10 ** (len(str(size)) - 1)
    sizes = {0, unit, 2 * unit, size // leading * leading}
    sizes |= {near // unit * unit for near in (size // 10, size // 2, size * 3 // 4, size - 1)}
    # Or else a large number would creep down to its threshold one unit at a time.
    cuts = (size // 10**digits for digits in range(1, len(str(size // unit)) - 1))
    sizes |= {(size - cut) // unit * unit for cut in cuts}
    for other in sorted(sizes):
        if 0 <= other < size and allowed.low <= sign * other <= allowed.high:
            yield sign * other


def traits(value: Any) -> set[str]:
    """The classes in a value, and its fields that are not at their default."""
    found: set[str] = set()
    _collect_traits(value, found)
    return found


def traits_of(trace: Trace) -> frozenset[str]:
    return frozenset(traits((trace.config, *trace.case.commands)))


def _collect_traits(value: Any, found: set[str]) -> None:
    if isinstance(value, (Map, tuple)):
        for item in value.values() if isinstance(value, Map) else value:
            _collect_traits(item, found)
    elif (defaults := _defaults(value.__class__)) is not None:
        owner = type(value).__name__
        found.add(owner)
        for name, default in defaults:
            current = getattr(value, name)
            if default is not attrs.NOTHING and current != default:
                choice = f"={current.name}" if isinstance(current, Enum) else ""
                found.add(f"{owner}.{name}{choice}")
            _collect_traits(current, found)


@cache
def _defaults(cls: Any) -> tuple[tuple[str, Any], ...] | None:
    if not attrs.has(cls):
        return None
    return tuple((field.name, shapes.default_of(field)) for field in attrs.fields(cls))
