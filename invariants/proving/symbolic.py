"""Runs ordinary Python on unknown integers, once for each path that it can take.

A comparison gives a `SymbolicBool`. Using it (`if`, `min`, `sorted`, `and`) forks the path;
`every`, `some`, `implies` and `either` do not, which keeps assumptions and goals cheap.
"""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, TypeVar, cast

from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._facts import Facts
from schedref.invariants.proving._formulas import SOLVER_TIMEOUT_MS as SOLVER_TIMEOUT_MS
from schedref.invariants.proving._formulas import Node
from schedref.invariants.proving._formulas import Undecided as Undecided
from schedref.invariants.proving._numbers import SymbolicBool as SymbolicBool
from schedref.invariants.proving._numbers import SymbolicInt as SymbolicInt
from schedref.invariants.proving._numbers import _formula, _is_within, _term

Item = TypeVar("Item")

# Past these, a loop is taken to have no end.
_FORKS_MAX = 100
_DECISIONS_MAX = 100_000
# A counterexample keeps its values below the first of these that it can.
_SIZES = (3, 10, 1000, 10**5, 10**6, 10**9, 10**12)


class Impossible(Exception):
    """The assumptions rule this path out."""


class _Ended(Exception):
    """The path was narrowed for one check, which is done."""


class Path:
    """One run of a claim. It starts from one of the `forks` of an earlier run, or from `[]`."""

    def __init__(self, decisions: Facts | Sequence[bool]) -> None:
        self.forks: list[Facts] = []
        # Those that the ledger was opened with, for an invariant to put into the one it draws.
        self.features: frozenset[str] = frozenset()
        # A claim that sets this assumes that keys with unknowns meet no key with known numbers.
        self.keys_are_unknown = False
        # One that sets this assumes that only messages for people have numbers in them.
        self.allow_formatting = False
        is_fork = isinstance(decisions, Facts)
        self._facts = cast(Facts, decisions) if is_fork else Facts()
        self._first_decisions = [] if is_fork else list(cast(Sequence[bool], decisions))
        self._unknowns: list[str] = []
        self._choices: dict[str, int] = {}
        self._prefix = ""
        self._decisions = self._open_decisions = 0
        self._is_plain = False
        # While one of several checks runs: their name, and the place of the next.
        self._next_check: tuple[str, int] | None = None

    def integer(self, name: str, low: int | None = 0, high: int | None = None) -> int:
        """An unknown integer. It is typed as `int` so that models accept it."""
        self._unknowns.append(name := self._named(name))
        unknown = formulas.unknown(name)
        if low is not None:
            self._assume(formulas.at_most(_term(low), unknown))
        if high is not None:
            self._assume(formulas.at_most(unknown, _term(high)))
        return cast(int, SymbolicInt(self, unknown))

    def choice(self, name: str, options: Iterable[Item]) -> Item:
        """Covers every option, each on its own path."""
        name, options = self._named(name), list(options)
        if not options:
            raise Impossible
        if name not in self._facts.chosen:
            for place in range(1, len(options)):
                self._fork().chosen[name] = place
            self._facts.chosen[name] = 0
        self._choices[name] = place = self._facts.chosen[name]
        return options[place]

    def flag(self, name: str) -> bool:
        return self.choice(name, (False, True))

    def optional(self, name: str, low: int | None = 0, high: int | None = None) -> int | None:
        return self.integer(name, low, high) if self.flag(f"has_{name}") else None

    def subset(self, name: str, items: Iterable[Item]) -> frozenset[Item]:
        """Give the items in a fixed order."""
        return frozenset(each for at, each in enumerate(items) if self.flag(f"{name}_{at}"))

    def assume(self, condition: bool) -> None:
        self._assume(_formula(condition))

    def decide(self, condition: Any) -> bool:
        formula = _formula(condition)
        self._decisions += 1
        if self._decisions > _DECISIONS_MAX:
            raise Undecided("a loop does not end")
        truth = self._facts.known.get(formula)
        if truth is None and (truth := self._facts.truth(formula)) is None:
            if self._first_decisions:
                truth = self._first_decisions.pop(0)
            else:
                truth = True
                self._open_decisions += 1
                if self._open_decisions > _FORKS_MAX:
                    raise Undecided("a loop runs as often as an unknown says")
                self._fork().add(formulas.negation(formula))
            self._facts.add(formula if truth else formulas.negation(formula))
        return truth

    def refute(self, goal: bool) -> dict[str, int] | None:
        """Values on this path for which the goal is false, if there are any."""
        for part in formulas.conjuncts(_formula(goal)):
            if self._facts.allows(doubt := formulas.negation(part)):
                return self._example([*self._facts.formulas, doubt]) | self._choices
        return None

    @contextmanager
    def _within(self, prefix: str) -> Iterator[None]:
        """Keeps the names of one command apart from those of the state and of other commands."""
        self._prefix = prefix
        yield
        self._prefix = ""

    @contextmanager
    def eager_branching(self) -> Iterator[None]:
        """Comparisons fork at once and give a `bool`, so that even `is` means what it says."""
        self._is_plain = True
        yield
        self._is_plain = False

    def _named(self, name: str) -> str:
        name = self._prefix + name
        # Two parts of a command that shared an unknown by mistake would leave cases out.
        if self._prefix and (name in self._choices or name in self._unknowns):
            raise ValueError(f"{name} is drawn twice")
        return name

    def independent_checks(self, name: str, checks: Sequence[Item]) -> Iterator[Item]:
        """The forks of one check do not multiply those of the next, which starts a fresh run."""
        for place in range(self._facts.chosen.get(name, 0), len(checks)):
            self._facts.chosen[name] = place
            self._next_check = name, place + 1
            yield checks[place]
            self._next_check = None
            if self._facts.is_aside:
                raise _Ended
        self._facts.chosen[name] = len(checks)

    def _fork(self) -> Facts:
        if self._next_check and not self._facts.is_aside:
            name, place = self._next_check
            self.forks.append(self._facts.copy())
            self.forks[-1].chosen[name] = place
            self._facts.is_aside = True
        self.forks.append(self._facts.copy())
        return self.forks[-1]

    def _assume(self, formula: Node) -> None:
        if not self._facts.known.get(formula):
            if not self._facts.allows(formula):
                raise Impossible
            self._facts.add(formula)

    def _example(self, facts: list[Node]) -> dict[str, int]:
        """Each value is as small as those before it allow, so that the run reads well."""
        values = formulas.example(facts, self._unknowns) or {}
        for name in self._unknowns:
            for size in _SIZES:
                small = _is_within(formulas.unknown(name), size)
                is_small = abs(values[name]) <= size
                if found := values if is_small else formulas.example([*facts, small], values):
                    facts, values = [*facts, small], found
                    break
        return values


class _Replay(Path):
    """Draws plain integers: those of a counterexample."""

    def __init__(self, values: Mapping[str, int]) -> None:
        super().__init__(Facts(chosen=dict(values)))

    def integer(self, name: str, low: int | None = 0, high: int | None = None) -> int:
        if self._prefix + name not in self._facts.chosen:
            raise Impossible
        return self._facts.chosen[self._prefix + name]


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
    node = formulas.either(truth._node, _term(then), _term(otherwise))
    return cast(int, SymbolicInt(truth.path, node))
