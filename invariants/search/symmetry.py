"""Gives interchangeable names a standard order, so that search takes each pattern only once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import attrs

from schedref.model.immutable import evolve
from schedref.model.values import Map

_REMEMBERED = 50_000

# A hash of a value with its names blanked out, and for each name a hash of where it stands.
_Outline = tuple[int, dict[str, int]]


def standardised(value: Hashable, names: Sequence[str]) -> Hashable:
    """The value with its `names` exchanged. Two that differ only in those nearly always meet."""
    roles = _outline(value, frozenset(names))[1]
    in_order = sorted(names, key=lambda name: (name not in roles, roles.get(name)))
    pairs = tuple(pair for pair in zip(in_order, names, strict=True) if pair[0] != pair[1])
    renamed: Hashable = _renamed(value, pairs, frozenset(names))
    return renamed


@cache
def compared_fields(kind: Any) -> tuple[str, ...]:
    return tuple(one.name for one in attrs.fields(kind) if one.eq) if attrs.has(kind) else ()


@lru_cache(_REMEMBERED, typed=True)
def _outline(value: Any, names: frozenset[str]) -> _Outline:
    if isinstance(value, str) and value in names:
        return 0, {value: 0}
    if isinstance(value, Map | frozenset):
        items = value.items() if isinstance(value, Map) else value
        outlines = [_outline(item, names) for item in items]
        return _joined(((blank, roles) for blank, roles in outlines))
    fields = compared_fields(value.__class__)
    if not (fields or isinstance(value, tuple)):
        return hash(value), {}
    parts = [getattr(value, field) for field in fields] if fields else value
    outlines = [_outline(part, names) for part in parts]
    return _joined((hash((at, blank)), roles) for at, (blank, roles) in enumerate(outlines))


def _joined(outlines: Iterable[_Outline]) -> _Outline:
    """By sums, in which the order of the parts plays no role."""
    whole, roles = 0, defaultdict[str, int](int)
    for blank, own in outlines:
        whole += hash((blank,))
        for name, role in own.items():
            roles[name] += hash((blank, role))
    return whole, roles


@lru_cache(_REMEMBERED, typed=True)
def _renamed(value: Any, pairs: tuple[tuple[str, str], ...], names: frozenset[str]) -> Any:
    roles = _outline(value, names)[1]
    pairs = tuple(pair for pair in pairs if pair[0] in roles)
    if not pairs:
        return value
    if isinstance(value, str):
        return pairs[0][1]
    if isinstance(value, Map):
        return Map(_renamed(item, pairs, names) for item in value.items())
    if isinstance(value, tuple | frozenset):
        return type(value)(_renamed(item, pairs, names) for item in value)
    fields = compared_fields(value.__class__)
    return evolve(value, **{one: _renamed(getattr(value, one), pairs, names) for one in fields})
