"""An invariant, given as the function that draws every state which satisfies it.

Each path through that function leaves a template: a structure with terms for its integers, and
what was assumed about them. A state satisfies the invariant if it fits some template. So the states
that a proof starts from are just those that it must end in, and none can be forgotten.
"""

from collections.abc import Hashable, Mapping
from functools import cache
from typing import Any, cast

import attrs

from schedref.invariants import _formulas as formulas
from schedref.invariants._formulas import Node
from schedref.invariants._numbers import Number, Truth, _term
from schedref.invariants.symbolic import Path


@cache
def _compared_fields(kind: Any) -> tuple[str, ...] | None:
    return tuple(f.name for f in attrs.fields(kind) if f.eq) if attrs.has(kind) else None


def _outline(value: Any, terms: list[Node], names: Mapping[str, str]) -> Hashable:
    """The value with its integers left out. Those are added to `terms`."""
    kind: Any = type(value)
    if kind is Number or kind is int:
        terms.append(_term(value))
        return int
    if kind is str:
        return names.get(value, value)
    if value is None or kind is bool or kind is Truth:
        return None if value is None else bool(value)
    if (fields := _compared_fields(kind)) is not None:
        return kind, *[_outline(getattr(value, name), terms, names) for name in fields]
    if isinstance(value, tuple | list):
        return tuple([_outline(each, terms, names) for each in value])
    if isinstance(value, dict):
        items = sorted(((_key(key, names), each) for key, each in value.items()), key=_by_key)
        return dict, *[(key, _outline(each, terms, names)) for key, each in items]
    if isinstance(value, frozenset | set) and any(attrs.has(type(each)) for each in value):
        # Any order is sound: sets whose members fit in pairs are equal.
        in_order = sorted(value, key=lambda each: repr(_outline(each, [], names)))
        return frozenset, _outline(in_order, terms, names)
    if isinstance(value, frozenset | set):
        return frozenset([_key(each, names) for each in value])
    return cast(Hashable, value)


def _key(value: Any, names: Mapping[str, str]) -> Hashable:
    terms: list[Node] = []
    outline = _outline(value, terms, names)
    if any(term.value is None for term in terms):
        raise TypeError("a key in a state must not hold an unknown")
    return outline, *[term.value for term in terms]


def _by_key(item: tuple[Hashable, Any]) -> str:
    return repr(item[0])


def _one_to_one(names: Mapping[str, str]) -> Mapping[str, str]:
    """Two names that became one would make a state pass for another."""
    if len(set(names.values())) < len(names):
        raise ValueError(f"two names are renamed alike: {dict(names)}")
    return {**{new: f"the other {new}" for new in names.values()}, **names}


class _Template:
    def __init__(self, terms: list[Node], assumed: list[Node]) -> None:
        self._terms = terms
        self._assumed = assumed
        # For each unknown, the place that tells its value, its sign, and the rest of that term.
        self._sources: dict[str, tuple[int, Node, Node]] = {}
        unknowns = frozenset().union(*(node.unknowns for node in (*terms, *assumed)))
        while missing := sorted(unknowns - self._sources.keys()):
            if not [place for place in range(len(terms)) if self._learns_from(place)]:
                raise TypeError(f"the state does not show the value of {', '.join(missing)}")

    def _learns_from(self, place: int) -> bool:
        term = self._terms[place]
        if len(new := term.unknowns - self._sources.keys()) == 1:
            [name] = new
            for sign in map(formulas.constant, (1, -1)):
                rest = formulas.minus(term, formulas.times(sign, formulas.unknown(name)))
                if name not in rest.unknowns:
                    self._sources[name] = place, sign, rest
                    return True
        return False

    def fit(self, terms: list[Node]) -> Node:
        pairs = [pair for pair in zip(self._terms, terms, strict=True) if pair[0].value is not None]
        if any(formulas.equal(*pair) is formulas.FALSE for pair in pairs):
            return formulas.FALSE
        values: dict[str, Node] = {}
        for name, (place, sign, rest) in self._sources.items():
            rest = formulas.substitute(rest, values)
            values[name] = formulas.times(sign, formulas.minus(terms[place], rest))
        own = [formulas.substitute(term, values) for term in self._terms]
        assumed = [formulas.substitute(formula, values) for formula in self._assumed]
        return formulas.conjunction(*map(formulas.equal, own, terms), *assumed)


class Invariant:
    def __init__(self) -> None:
        self._templates: dict[Hashable, list[_Template]] = {}

    def admit(self, path: Path, value: Any, names: Mapping[str, str]) -> None:
        """`value` was just drawn on `path`."""
        terms: list[Node] = []
        outline = _outline(value, terms, _one_to_one(names))
        self._templates.setdefault(outline, []).append(_Template(terms, path._facts.formulas))

    def holds(self, path: Path, value: Any, names: Mapping[str, str]) -> bool:
        terms: list[Node] = []
        outline = _outline(value, terms, _one_to_one(names))
        fits = [each.fit(terms) for each in self._templates.get(outline, ())]
        return cast(bool, Truth(path, formulas.disjunction(*fits)))
