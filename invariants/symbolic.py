"""Runs ordinary Python on unknown integers, once for each path that it can take.

A comparison gives a `Truth`. Asking for its value (`if`, `min`, `sorted`, `and`) forks the path;
`every`, `some`, `implies` and `either` do not, which keeps assumptions and goals cheap.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, TypeVar, cast

from schedref.invariants import _formulas as formulas
from schedref.invariants._facts import Facts
from schedref.invariants._formulas import SOLVER_TIMEOUT_MS as SOLVER_TIMEOUT_MS
from schedref.invariants._formulas import Node
from schedref.invariants._formulas import Undecided as Undecided
from schedref.invariants.text import Unknown

Item = TypeVar("Item")

# An unknown can be a key, an index or a count of repeats if it has at most this many values.
_VALUES_MAX = 32
# Past these, a loop is taken to have no end.
_FORKS_MAX = 300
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
        is_fork = isinstance(decisions, Facts)
        self._facts = cast(Facts, decisions) if is_fork else Facts()
        self._first_decisions = [] if is_fork else list(cast(Sequence[bool], decisions))
        self._unknowns: list[str] = []
        self._choices: dict[str, int] = {}
        self._prefix = ""
        self._decisions = 0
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
        return cast(int, Number(self, unknown))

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
    def _plainly(self) -> Iterator[None]:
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

    def _apart(self, name: str, checks: Sequence[Item]) -> Iterator[Item]:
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
        if len(self.forks) > _FORKS_MAX:
            raise Undecided("a loop runs as often as an unknown says")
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


class Truth:
    __slots__ = ("_node", "path")

    def __init__(self, path: Path, term: Any) -> None:
        self.path = path
        self._node: Node = term if type(term) is Node else formulas.foreign(term)

    @property
    def term(self) -> Any:
        return self._node.z3

    def __bool__(self) -> bool:
        return self.path.decide(self)

    def __and__(self, other: Any) -> "Truth":
        return Truth(self.path, formulas.conjunction(self._node, _formula(other)))

    def __or__(self, other: Any) -> "Truth":
        return Truth(self.path, formulas.disjunction(self._node, _formula(other)))

    def __invert__(self) -> "Truth":
        return Truth(self.path, formulas.negation(self._node))

    def __eq__(self, other: Any) -> Any:
        # By identity, `!=` would be true of any two, and prove whatever it was asked.
        if not isinstance(other, Truth | bool):
            return bool(self) == other
        return (self & other) | (~self & Truth(self.path, formulas.negation(_formula(other))))

    def __ne__(self, other: Any) -> Any:
        return implies(self == other, False)

    def __index__(self) -> int:
        return int(bool(self))

    def __add__(self, other: Any) -> Any:
        return bool(self) + other

    def __mul__(self, other: Any) -> Any:
        return bool(self) * other

    def __rsub__(self, other: Any) -> Any:
        return other - bool(self)

    def __lt__(self, other: Any) -> Any:
        return bool(self) < other

    def __gt__(self, other: Any) -> Any:
        return bool(self) > other

    __hash__ = __index__
    __rand__ = __and__
    __ror__ = __or__
    __radd__ = __add__
    __rmul__ = __mul__


def _term(value: Any) -> Node:
    if type(value) is Number:
        return value._node
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return formulas.constant(operator.index(value))


def _is_within(term: Node, size: int) -> Node:
    low, high = formulas.constant(-size), formulas.constant(size)
    return formulas.conjunction(formulas.at_most(low, term), formulas.at_most(term, high))


def _formula(value: Any) -> Node:
    if type(value) is Truth:
        return value._node
    if hasattr(value, "sexpr"):
        return formulas.foreign(value)
    return formulas.TRUE if value else formulas.FALSE


def _arithmetic(operation: Callable[[Node, Node], Node]) -> Callable[["Number", Any], "Number"]:
    def apply(self: "Number", other: Any) -> Any:
        if not isinstance(other, Number | int | float | Truth):
            return NotImplemented
        return Number(self.path, operation(self._node, _term(other)))

    return apply


def _comparison(
    plain: Callable[[Any, Any], bool], formula: Callable[[Node, Node], Node]
) -> Callable[["Number", Any], Any]:
    def compare(self: "Number", other: Any) -> Any:
        if isinstance(other, Number | int | Truth):
            truth = Truth(self.path, formula(self._node, _term(other)))
            return self.path.decide(truth) if self.path._is_plain else truth
        if not isinstance(other, float):
            return NotImplemented
        if not math.isfinite(other):
            return plain(0, other)
        numerator, denominator = other.as_integer_ratio()
        return compare(self * denominator, numerator)

    return compare


class Number(Unknown):
    __slots__ = ("_node", "path")

    def __init__(self, path: Path, term: Any) -> None:
        self.path = path
        self._node: Node = term if type(term) is Node else formulas.foreign(term)

    @property
    def term(self) -> Any:
        return self._node.z3

    __add__ = __radd__ = _arithmetic(formulas.plus)
    __mul__ = __rmul__ = _arithmetic(formulas.times)
    __sub__ = _arithmetic(formulas.minus)
    __rsub__ = _arithmetic(lambda own, other: formulas.minus(other, own))
    __le__ = _comparison(operator.le, formulas.at_most)
    __ge__ = _comparison(operator.ge, lambda a, b: formulas.at_most(b, a))
    __lt__ = _comparison(operator.lt, lambda a, b: formulas.negation(formulas.at_most(b, a)))
    __gt__ = _comparison(operator.gt, lambda a, b: formulas.negation(formulas.at_most(a, b)))
    __eq__ = _comparison(operator.eq, formulas.equal)
    __ne__ = _comparison(operator.ne, lambda a, b: formulas.negation(formulas.equal(a, b)))

    def __index__(self) -> int:
        """Covers each value on its own path, if there are only a few."""
        if self._node.value is not None:
            return self._node.value
        if self.path._facts.truth(_is_within(self._node, _VALUES_MAX)):
            values = sorted(range(-_VALUES_MAX, _VALUES_MAX + 1), key=abs)
            return next(value for value in values if self == value)
        raise TypeError("an unbounded unknown cannot be a key, an index or a count of repeats")

    def __hash__(self) -> int:
        # Were equal unknowns to hash apart, a dictionary would silently skip that path.
        return hash(self.__index__())

    def __format__(self, specification: str) -> str:
        # Elsewhere the text might be a name, which would be the same for every value.
        if self.path._next_check is None:
            raise TypeError("only a law may put an unknown into words")
        return "an unknown number"

    def __str__(self) -> str:
        return format(self)

    def __deepcopy__(self, memo: Any) -> "Number":
        return self

    def __neg__(self) -> "Number":
        return self * -1

    def __abs__(self) -> "Number":
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __floordiv__(self, divisor: Any) -> "Number":
        # Z3 rounds down only when the divisor is positive.
        if divisor > 0:
            return Number(self.path, formulas.quotient(self._node, _term(divisor)))
        if divisor == 0:
            raise ZeroDivisionError
        return -self // -divisor  # type: ignore[no-any-return]

    def __rfloordiv__(self, dividend: int) -> "Number":
        return Number(self.path, _term(dividend)) // self

    def __mod__(self, divisor: Any) -> "Number":
        return self - (self // divisor) * divisor  # type: ignore[no-any-return]

    def __rmod__(self, dividend: int) -> "Number":
        return Number(self.path, _term(dividend)) % self

    def __divmod__(self, divisor: Any) -> tuple["Number", "Number"]:
        return self // divisor, self % divisor

    def __rdivmod__(self, dividend: int) -> tuple["Number", "Number"]:
        return dividend // self, dividend % self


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
    if not isinstance(truth, Truth):
        return then if condition else otherwise
    node = formulas.either(truth._node, _term(then), _term(otherwise))
    return cast(int, Number(truth.path, node))
