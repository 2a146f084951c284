"""An invariant, given as the function that draws every state which satisfies it.

Each path through that function leaves a template: a structure with terms for its integers, and
what was assumed about them. A state satisfies the invariant if it fits some template. So the states
that a proof starts from are just those that it must end in, and none can be forgotten.
"""

from collections.abc import Hashable
from typing import cast

from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._formulas import Node
from schedref.invariants.proving._numbers import SymbolicBool
from schedref.invariants.proving.symbolic import Path


class _Template:
    def __init__(self, terms: list[Node], assumed: list[Node]) -> None:
        self._terms = terms
        self._assumed = assumed
        self._fits: dict[tuple[Node, ...], Node] = {}
        # For each unknown: the place that tells its value, its weight there, and the rest.
        self._sources: dict[str, tuple[int, int, Node]] = {}
        unknowns = frozenset().union(*(node.unknowns for node in (*terms, *assumed)))
        while missing := sorted(unknowns - self._sources.keys()):
            if not [place for place in range(len(terms)) if self._learns_from(place)]:
                raise TypeError(f"the state does not show the value of {', '.join(missing)}")

    def _learns_from(self, place: int) -> bool:
        term = self._terms[place]
        if len(new := term.unknowns - self._sources.keys()) == 1:
            [name] = new
            unknown = formulas.unknown(name)
            weight = dict(term.parts).get(unknown.parts[0][0], 0)
            rest = formulas.minus(term, formulas.times(formulas.constant(weight), unknown))
            if name not in rest.unknowns:
                self._sources[name] = place, weight, rest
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
        for name, (place, weight, rest) in self._sources.items():
            rest = formulas.substitute(rest, values)
            multiple = formulas.minus(*(terms[place], rest)[:: 1 if weight > 0 else -1])
            values[name] = formulas.quotient(multiple, formulas.constant(abs(weight)))
        own = [formulas.substitute(term, values) for term in self._terms]
        assumed = [formulas.substitute(formula, values) for formula in self._assumed]
        return formulas.conjunction(*map(formulas.equal, own, terms), *assumed)


class Invariant:
    def __init__(self) -> None:
        self._templates: dict[Hashable, list[_Template]] = {}

    def admit(self, path: Path, outline: Hashable, terms: list[Node]) -> None:
        """The state with this outline and these terms was just drawn on `path`."""
        shown = frozenset().union(*(term.unknowns for term in terms))
        # The other groups can be satisfied, whatever the state holds.
        groups = (group for names, group in path.facts.groups.items() if names & shown)
        assumed = [formula for group in groups for formula in group]
        self._templates.setdefault(outline, []).append(_Template(terms, assumed))

    def holds(self, path: Path, outline: Hashable, terms: list[Node]) -> bool:
        values = tuple(terms)
        fits = [each.fit(values) for each in self._templates.get(outline, ())]
        return cast(bool, SymbolicBool(path, formulas.disjunction(*fits)))
