"""Runs ordinary Python on unknown integers, once for each path that it can take.

A comparison gives a `SymbolicBool`. Using it (`if`, `min`, `sorted`, `and`) forks the path;
`every`, `some`, `implies` and `either` do not, which keeps assumptions and goals cheap.
"""

import operator
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from itertools import permutations
from typing import Any, TypeVar, cast

from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._branching import Branching, CheckEnded
from schedref.invariants.proving._facts import Facts
from schedref.invariants.proving._formulas import Node
from schedref.invariants.proving._numbers import (
    SymbolicBool,
    SymbolicInt,
    formula_of,
    is_within,
    term_of,
)

Item = TypeVar("Item")

# A counterexample keeps its values below the first of these that it can.
_SIZES = (3, 10, 1000, 10**5, 10**6, 10**9, 10**12)


class Impossible(Exception):
    """The assumptions rule this path out."""


class Path(Branching):
    """One run of a proof. It starts afresh, or from one of the `forks` of an earlier run."""

    def __init__(self, facts: Facts | None = None) -> None:
        super().__init__(facts)
        # Those that the ledger was opened with, for an invariant to put into the one it draws.
        self.features: frozenset[str] = frozenset()
        # The upper bound of an unknown that is given none.
        self.largest: int | None = None
        # The bounds that each unknown was drawn within.
        self._unknowns: dict[str, tuple[int | None, int | None]] = {}
        # The unknowns that something was assumed of.
        self.restricted: frozenset[str] = frozenset()
        self._choices: dict[str, int] = {}
        self._prefix = ""

    def integer(self, name: str, low: int | None = 0, high: int | None = None) -> int:
        """An unknown integer. It is typed as `int` so that models accept it."""
        name = self._named(name)
        high = self.largest if high is None else high
        self._unknowns[name] = low, high
        unknown = formulas.unknown(name)
        if low is not None:
            self._assume(formulas.at_most(term_of(low), unknown))
        if high is not None:
            self._assume(formulas.at_most(unknown, term_of(high)))
        return cast(int, SymbolicInt(self, unknown))

    def choice(self, name: str, options: Iterable[Item]) -> Item:
        """Covers every option, each on its own path."""
        name, options = self._named(name), list(options)
        if not options:
            raise Impossible
        if name not in self.facts.chosen:
            for place in range(1, len(options)):
                self._fork().chosen[name] = place
            self.facts.chosen[name] = 0
        self._choices[name] = place = self.facts.chosen[name]
        return options[place]

    def flag(self, name: str) -> bool:
        return self.choice(name, (False, True))

    def optional(self, name: str, low: int | None = 0, high: int | None = None) -> int | None:
        return self.integer(name, low, high) if self.flag(f"has_{name}") else None

    def subset(self, name: str, items: Iterable[Item]) -> frozenset[Item]:
        """Give the items in a fixed order."""
        return frozenset(each for at, each in enumerate(items) if self.flag(f"{name}_{at}"))

    def heap(self, name: str, items: Iterable[Any]) -> list[Any]:
        """Any list of these items that `heapq` takes for a heap."""
        ordered = sorted(items)
        places = range(len(ordered))
        heaps = (
            ranks
            for ranks in permutations(places)
            if all(ranks[(place - 1) // 2] < ranks[place] for place in places[1:])
        )
        return [ordered[rank] for rank in self.choice(name, heaps)]

    def assume(self, condition: bool) -> None:
        formula = formula_of(condition)
        self.restricted = self.restricted | formula.unknowns
        self._assume(formula)

    def extent(self, number: Any) -> str:
        """In words, the values that a number was drawn from."""
        term = term_of(number)
        name = next(iter(term.unknowns), "")
        if term.value is not None:
            return str(term.value)
        unit = term.parts[0][1]
        if name in self.restricted or term is not formulas.times(
            formulas.constant(unit), formulas.unknown(name)
        ):
            return "some"
        low, high = (end if end is None else term_of(end).value for end in self._unknowns[name])
        if (low, high).count(None) > sum(end is None for end in self._unknowns[name]):
            return "some"
        text = "any" if low is high is None else f"{low}..{high}".replace("None", "")
        return text if unit == 1 else f"{unit} * ({text})"

    def values(self) -> dict[str, int]:
        """Values of the unknowns, and the choices, that lead down this path."""
        facts, names = self.facts.formulas, self._unknowns
        # Floats that are made of large numbers would be rounded.
        small = [is_within(formulas.unknown(name), 10**7) for name in names]
        found = formulas.example(facts + small, names) or formulas.example(facts, names)
        return self.facts.chosen | (found or {})

    def refute(self, goal: bool) -> dict[str, int] | None:
        """Values on this path for which the goal is false, if there are any."""
        for part in formulas.conjuncts(formula_of(goal)):
            if self.facts.allows(failure := formulas.negation(part)):
                return self._example([*self.facts.formulas, failure]) | self._choices
        return None

    @contextmanager
    def within(self, prefix: str) -> Iterator[None]:
        """Keeps the names of one command apart from those of the state and of other commands."""
        self._prefix = prefix
        yield
        self._prefix = ""

    def _named(self, name: str) -> str:
        name = self._prefix + name
        # Two parts of a command that shared an unknown by mistake would leave cases out.
        if self._prefix and (name in self._choices or name in self._unknowns):
            raise ValueError(f"{name} is drawn twice")
        return name

    def _assume(self, formula: Node) -> None:
        if not self.facts.known.get(formula):
            if not self.facts.allows(formula):
                raise Impossible
            self.facts.add(formula)

    def _example(self, facts: list[Node]) -> dict[str, int]:
        """Each value is as small as those before it allow, so that the run reads well."""
        values = formulas.example(facts, self._unknowns) or {}
        for name in self._unknowns:
            for size in _SIZES:
                small = is_within(formulas.unknown(name), size)
                is_small = abs(values[name]) <= size
                if found := values if is_small else formulas.example([*facts, small], values):
                    facts, values = [*facts, small], found
                    break
        return values


class Replay(Path):
    """Draws plain integers: those of a counterexample."""

    def __init__(self, values: Mapping[str, int]) -> None:
        super().__init__(Facts(chosen=dict(values)))

    def integer(self, name: str, low: int | None = 0, high: int | None = None) -> int:
        if self._prefix + name not in self.facts.chosen:
            raise Impossible
        return self.facts.chosen[self._prefix + name]


def paths(run: Callable[[Path], object], starts: Iterable[Facts] = ()) -> Iterator[Path]:
    """Runs every path, and yields each that is possible.

    The order is shuffled, so that a refutation does not wait behind one corner of the shape.
    """
    pending, pick = list(starts) or [Facts()], random.Random(0).randrange
    while pending:
        path = Path(pending.pop(pick(len(pending))))
        try:
            run(path)
        except Impossible:
            continue
        except CheckEnded:
            pass
        finally:
            pending += path.forks
        yield path


def every(conditions: Iterable[bool]) -> bool:
    """`all`, without forking."""
    return reduce(operator.and_, conditions, True)


def some(conditions: Iterable[bool]) -> bool:
    """`any`, without forking."""
    return reduce(operator.or_, conditions, False)


def implies(premise: bool, conclusion: bool) -> bool:
    if isinstance(premise, bool):
        return conclusion if premise else True
    return ~premise | conclusion


def either(condition: bool, then: int, otherwise: int) -> int:
    """`then if condition else otherwise`, without forking."""
    truth: Any = condition
    if not isinstance(truth, SymbolicBool):
        return then if condition else otherwise
    node = formulas.either(truth._node, term_of(then), term_of(otherwise))
    return cast(int, SymbolicInt(truth.path, node))
