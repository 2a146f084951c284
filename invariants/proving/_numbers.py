"""Surrogates for `bool`, `int` and `float` whose values are unknown."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any, ClassVar, Self, cast

from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._branching import Branching, Unfollowable, refusal
from schedref.invariants.proving._formulas import Node
from schedref.invariants.text import Unknown

# An unknown can be a key, an index or a count of repeats if it is no larger than this.
_VALUES_MAX = 32
# A quotient of two unknowns that is no larger than this takes each value on a path of its own.
_QUOTIENT_MAX = 4


class SymbolicBool:
    __slots__ = ("_node", "path")

    def __init__(self, path: Branching, node: Node) -> None:
        self.path = path
        self._node = node

    def __bool__(self) -> bool:
        return self.path.decide(self._node)

    def __and__(self, other: Any) -> "SymbolicBool":
        return SymbolicBool(self.path, formulas.conjunction(self._node, formula_of(other)))

    def __or__(self, other: Any) -> "SymbolicBool":
        return SymbolicBool(self.path, formulas.disjunction(self._node, formula_of(other)))

    def __invert__(self) -> "SymbolicBool":
        return SymbolicBool(self.path, formulas.negation(self._node))

    def __eq__(self, other: Any) -> Any:
        # By identity, `!=` would be true of any two, and prove whatever it was asked.
        if not isinstance(other, SymbolicBool | bool):
            return bool(self) == other
        return (self & other) | (
            ~self & SymbolicBool(self.path, formulas.negation(formula_of(other)))
        )

    def __ne__(self, other: Any) -> Any:
        return ~same if isinstance(same := self == other, SymbolicBool) else not same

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


def term_of(value: Any) -> Node:
    if type(value) is SymbolicInt:
        return value._node
    return formulas.constant(operator.index(value))


@cache
def is_within(term: Node, size: int) -> Node:
    low, high = formulas.constant(-size), formulas.constant(size)
    return formulas.conjunction(formulas.at_most(low, term), formulas.at_most(term, high))


@cache
def _is_always_small(term: Node) -> bool:
    is_large = formulas.negation(is_within(term, _QUOTIENT_MAX))
    is_linear = term.value is None and not term.divides_by_unknown
    return is_linear and not formulas.is_possible(frozenset({is_large}))


def formula_of(value: Any) -> Node:
    if type(value) is SymbolicBool:
        return value._node
    return formulas.TRUE if value else formulas.FALSE


def _arithmetic(
    plain: Callable[[Any, Any], Any], term: Callable[[Node, Node], Node]
) -> Callable[["SymbolicInt", Any], "SymbolicInt"]:
    def apply(self: "SymbolicInt", other: Any) -> Any:
        if type(other) is int:
            return SymbolicInt(self.path, term(self._node, formulas.constant(other)))
        if isinstance(other, _INTEGERS):
            return SymbolicInt(self.path, term(self._node, term_of(other)))
        return plain(Ratio(self), other) if type(other) is float else NotImplemented

    return apply


def _comparison(
    plain: Callable[[Any, Any], Any], formula: Callable[[Node, Node], Node]
) -> Callable[["SymbolicInt", Any], Any]:
    def compare(self: "SymbolicInt", other: Any) -> Any:
        if type(other) is SymbolicInt:
            if other.path is not self.path:
                raise Unfollowable("an unknown was kept from an earlier run, as by a cache")
            if self._node.divides_by_unknown or other._node.divides_by_unknown:
                self, other = self._simplest(), other._simplest()
        if isinstance(other, _INTEGERS):
            node = formula(self._node, term_of(other))
            return self.path.decide(node) if self.path.is_eager else SymbolicBool(self.path, node)
        return plain(Ratio(self), other) if type(other) is float else NotImplemented

    return compare


class _Number(Unknown):
    """Passes for its `plain` type, and refuses whatever of that type it cannot do faithfully."""

    __slots__ = ()
    plain: ClassVar[type]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.plain

    def __getattr__(self, name: str) -> Any:
        if hasattr(self.plain, name):
            raise Unfollowable(f"an unknown has no `{name}`")
        raise AttributeError(name)

    def __repr__(self) -> str:
        return format(self)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    __pow__: Any = refusal("an unknown lacks that operator")
    __rpow__ = __rtruediv__ = __invert__ = __pow__
    __lshift__ = __rshift__ = __and__ = __or__ = __xor__ = __floordiv__ = __divmod__ = __pow__
    __rlshift__ = __rrshift__ = __rand__ = __ror__ = __rxor__ = __rfloordiv__ = __rmod__ = __pow__
    __reduce_ex__ = __sizeof__ = __dir__ = refusal("an unknown cannot be looked into")


class SymbolicInt(_Number):
    __slots__ = ("_node", "path")
    plain = int

    def __init__(self, path: Branching, node: Node) -> None:
        self.path = path
        self._node = node

    __add__ = __radd__ = _arithmetic(operator.add, formulas.plus)
    _times = _arithmetic(operator.mul, formulas.times)
    __sub__ = _arithmetic(operator.sub, formulas.minus)
    __rsub__ = _arithmetic(lambda a, b: b - a, lambda a, b: formulas.minus(b, a))
    __le__ = _comparison(operator.le, formulas.at_most)
    __ge__ = _comparison(operator.ge, lambda a, b: formulas.at_most(b, a))
    __lt__ = _comparison(operator.lt, lambda a, b: formulas.negation(formulas.at_most(b, a)))
    __gt__ = _comparison(operator.gt, lambda a, b: formulas.negation(formulas.at_most(a, b)))
    __eq__ = _comparison(operator.eq, formulas.equal)
    __ne__ = _comparison(operator.ne, lambda a, b: formulas.negation(formulas.equal(a, b)))

    def __mul__(self, other: Any) -> "SymbolicInt":
        if isinstance(other, SymbolicInt):
            return self._simplest()._times(other._simplest())
        return self._times(other)

    __rmul__ = __mul__

    def _simplest(self) -> "SymbolicInt":
        """Z3 is slow on products of unknowns, and a small quotient need not be an unknown."""
        is_worth_it = self.path.is_eager and self._node.divides_by_unknown
        if is_worth_it and (value := self._one_of_few(_QUOTIENT_MAX)) is not None:
            return SymbolicInt(self.path, formulas.constant(value))
        return self

    def _one_of_few(self, size: int) -> int | None:
        """Covers each value on its own path, if none can be larger than `size`."""
        if self._node.value is not None:
            return self._node.value
        if self.path.facts.allows(formulas.negation(is_within(self._node, size))):
            return None
        return next(value for value in sorted(range(-size, size + 1), key=abs) if self == value)

    def __index__(self) -> int:
        if (value := self._one_of_few(_VALUES_MAX)) is None:
            raise Unfollowable(
                "an unbounded unknown cannot be a key, an index or a count of repeats"
            )
        return value

    def __hash__(self) -> int:
        # Were equal unknowns to hash apart, a dictionary would silently skip that path.
        return 0 if self.path.keys_are_unknown else hash(self.__index__())

    def __format__(self, specification: str) -> str:
        return self.path.text(self._node)

    def __neg__(self) -> "SymbolicInt":
        return self * -1

    def __abs__(self) -> "SymbolicInt":
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __floordiv__(self, divisor: Any) -> "SymbolicInt":
        # Z3 rounds down only when the divisor is positive.
        if divisor > 0:
            node = formulas.quotient(self._node, term_of(divisor))
            if self.path.keys_are_unknown and self.path.is_eager and _is_always_small(node):
                # Such as a seat at a table, which as a key may meet constant ones.
                return cast(SymbolicInt, SymbolicInt(self.path, node).__index__())
            return SymbolicInt(self.path, node)._simplest()
        if divisor == 0:
            raise ZeroDivisionError
        return -self // -divisor  # type: ignore[no-any-return]

    def __rfloordiv__(self, dividend: int) -> "SymbolicInt":
        return SymbolicInt(self.path, term_of(dividend)) // self

    def __mod__(self, divisor: Any) -> "SymbolicInt":
        return self - (self // divisor) * divisor  # type: ignore[no-any-return]

    def __rmod__(self, dividend: int) -> "SymbolicInt":
        return SymbolicInt(self.path, term_of(dividend)) % self

    def __divmod__(self, divisor: Any) -> tuple["SymbolicInt", "SymbolicInt"]:
        return self // divisor, self % divisor

    def __rdivmod__(self, dividend: int) -> tuple["SymbolicInt", "SymbolicInt"]:
        return dividend // self, dividend % self

    def __truediv__(self, divisor: Any) -> "Ratio":
        return Ratio(self).__truediv__(divisor)

    def __floor__(self) -> "SymbolicInt":
        return self

    __ceil__ = __trunc__ = __round__ = __pos__ = __floor__


_INTEGERS = SymbolicInt, int, SymbolicBool


def _exactly(value: Any) -> tuple[Any, int]:
    if type(value) is Ratio:
        return value.numerator, value.denominator
    return (value, 1) if isinstance(value, _INTEGERS) else _as_printed(value)


@cache
def _as_printed(number: float) -> tuple[int, int]:
    """A float counts as the decimal that it prints as."""
    return Fraction(str(number)).as_integer_ratio()


def _on_ratios(operation: Callable[[Any, Any], Any], *, compares: bool = False) -> Any:
    def apply(self: "Ratio", other: Any) -> Any:
        if not isinstance(other, (Ratio, SymbolicInt, int, float)):
            return NotImplemented
        if type(other) is float and not math.isfinite(other):
            return operation(0.0, other)
        numerator, denominator = _exactly(other)
        common = math.lcm(self.denominator, denominator)
        own = self.numerator * (common // self.denominator)
        result = operation(own, numerator * (common // denominator))
        return result if compares else Ratio(result, common)

    return apply


class Ratio(_Number):
    """A float that is never rounded: an unknown integer over a known one."""

    __slots__ = ("denominator", "numerator")
    plain = float

    def __init__(self, numerator: SymbolicInt, denominator: int = 1) -> None:
        common = math.gcd(denominator, *(weight for _, weight in numerator._node.parts))
        self.numerator = numerator if common == 1 else numerator // common
        self.denominator = denominator // common

    __add__ = __radd__ = _on_ratios(operator.add)
    __sub__ = _on_ratios(operator.sub)
    __rsub__ = _on_ratios(lambda own, other: other - own)
    __mod__ = _on_ratios(operator.mod)
    __le__ = _on_ratios(operator.le, compares=True)
    __ge__ = _on_ratios(operator.ge, compares=True)
    __lt__ = _on_ratios(operator.lt, compares=True)
    __gt__ = _on_ratios(operator.gt, compares=True)
    __eq__ = _on_ratios(operator.eq, compares=True)
    __ne__ = _on_ratios(operator.ne, compares=True)

    def __mul__(self, other: Any) -> "Ratio":
        numerator, denominator = _exactly(other)
        return Ratio(self.numerator * numerator, self.denominator * denominator)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "Ratio":
        above, below = _exactly(divisor)
        if type(above) is not int or above <= 0:
            raise Unfollowable("an unknown float is divided only by a known positive number")
        return Ratio(self.numerator * below, self.denominator * above)

    def __neg__(self) -> "Ratio":
        return self * -1

    def __abs__(self) -> "Ratio":
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return bool(self.numerator)

    def __floor__(self) -> SymbolicInt:
        return self.numerator // self.denominator

    def __ceil__(self) -> SymbolicInt:
        return -(-self).__floor__()

    def __trunc__(self) -> SymbolicInt:
        return self.__floor__() if self.denominator == 1 or self >= 0 else self.__ceil__()

    def __round__(self) -> SymbolicInt:
        nearest: SymbolicInt = (self + 0.5).__floor__()
        return nearest - 1 if nearest - self == 0.5 and nearest % 2 else nearest

    def __hash__(self) -> int:
        if not self.numerator.path.keys_are_unknown:
            raise Unfollowable("an unknown float cannot be a key")
        return 0

    def __format__(self, specification: str) -> str:
        return format(self.numerator)

    __float__ = __int__ = refusal("an unknown float has no digits")
