"""An invariant, given as the function that draws every state which satisfies it.

Each path through that function leaves a template: a structure with terms for its integers, and
what was assumed about them. A state satisfies the invariant if it fits some template. So the states
that a proof starts from are just those that it must end in, and none can be forgotten.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, cast

import attrs

from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._formulas import Node
from schedref.invariants.proving._numbers import SymbolicBool, SymbolicInt, _term
from schedref.invariants.proving.symbolic import Path

_SEQUENCES, _SETS = (tuple, list), (frozenset, set)


@cache
def _compared_fields(kind: Any) -> Callable[[Any], Sequence[Any]] | None:
    if not attrs.has(kind):
        return None
    names = [field.name for field in attrs.fields(kind) if field.eq]
    return attrgetter(*names) if names[1:] else lambda value: [getattr(value, n) for n in names]


def _outline(value: Any, terms: list[Node], names: Mapping[str, str]) -> Hashable:
    """The value with its integers left out. Those are added to `terms`."""
    outline: list[Hashable] = []
    pending = [value]
    while pending:
        kind: Any = type(value := pending.pop())
        if kind is SymbolicInt or kind is int:
            terms.append(_term(value))
            outline.append(int)
        elif kind is str:
            outline.append(names.get(value, value))
        elif value is None or kind is bool:
            outline.append(value)
        elif (fields := _compared_fields(kind)) is not None:
            outline.append(kind)
            pending += fields(value)
        elif isinstance(value, _SEQUENCES):
            outline.append((tuple, len(value)))
            pending += value
        elif isinstance(value, dict):
            items = [(_key(key, names), each) for key, each in value.items()]
            outline.append((dict, len(items)))
            for key, each in sorted(items, key=_by_key) if len(items) > 1 else items:
                outline.append(key)
                pending.append(each)
        elif not isinstance(value, _SETS):
            outline.append(bool(value) if kind is SymbolicBool else value)
        elif any(attrs.has(type(each)) for each in value):
            # Any order is sound: sets whose members fit in pairs are equal.
            outline.append((frozenset, len(value)))
            pending += sorted(value, key=lambda each: repr(_outline(each, [], names)))
        else:
            outline.append(frozenset([_key(each, names) for each in value]))
    return tuple(outline)


def _key(value: Any, names: Mapping[str, str]) -> Hashable:
    if type(value) is str:
        return names.get(value, value)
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
        self._fits: dict[tuple[Node, ...], Node] = {}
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

    def fit(self, terms: tuple[Node, ...]) -> Node:
        if terms not in self._fits:
            self._fits[terms] = self._fit(terms)
        return self._fits[terms]

    def _fit(self, terms: tuple[Node, ...]) -> Node:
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
        self._templates.setdefault(outline, []).append(_Template(terms, path.facts.formulas))

    def holds(self, path: Path, value: Any, names: Mapping[str, str]) -> bool:
        terms: list[Node] = []
        outline = _outline(value, terms, _one_to_one(names))
        values = tuple(terms)
        fits = [each.fit(values) for each in self._templates.get(outline, ())]
        return cast(bool, SymbolicBool(path, formulas.disjunction(*fits)))
