"""Integer terms and formulas in a normal form, and the one question that Z3 is asked about them.

A proof runs the same code thousands of times. So equal terms are one object, each operation is
worked out once, and Z3 sees only the questions that are new.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property, reduce
from itertools import count
from math import gcd
from typing import Any

import z3

SOLVER_TIMEOUT_MS = 20_000
# In Z3's own count of work. A question that takes more goes to a slower, stronger solver.
QUICK_EFFORT = 30_000

_serials = count()


class Undecided(Exception):
    """The solver answered `unknown`."""


class Node:
    """A term or a formula. Build it with the functions below, which keep it normal.

    Every term is a `sum` of (factors, coefficient) pairs. A factor is an `unknown`, a `quotient`
    or an `either`. A formula is `at most`, `equal`, `not` or `and`.
    """

    def __init__(self, kind: str, parts: tuple[Any, ...]) -> None:
        self.kind = kind
        self.parts = parts
        self.serial = next(_serials)

    @cached_property
    def unknowns(self) -> frozenset[str]:
        if self.kind == "unknown":
            return frozenset(self.parts)
        inner = [f for factors, _ in self.parts for f in factors] if self.kind == "sum" else []
        nodes = inner or [part for part in self.parts if isinstance(part, Node)]
        return frozenset().union(*(node.unknowns for node in nodes))

    @cached_property
    def value(self) -> int | None:
        """Of a sum that has no unknown in it."""
        return None if self.unknowns else sum(weight for _, weight in self.parts)

    @cached_property
    def divides_by_unknown(self) -> bool:
        factors = (factor for factors, _ in self.parts for factor in factors)
        return any(each.kind == "quotient" and each.parts[1].unknowns for each in factors)

    @cached_property
    def z3(self) -> Any:
        if self.kind == "sum":
            products = (
                reduce(lambda so_far, factor: so_far * factor.z3, factors, z3.IntVal(weight))
                for factors, weight in self.parts
            )
            return z3.Sum(z3.IntVal(0), *products)
        return _IN_Z3[self.kind](*(getattr(part, "z3", part) for part in self.parts))


_IN_Z3: dict[str, Callable[..., Any]] = {
    "unknown": z3.Int,
    "quotient": lambda dividend, divisor: dividend / divisor,
    "either": z3.If,
    "at most": lambda term, limit: term <= limit,
    "equal": lambda term, value: term == value,
    "not": z3.Not,
    "and": z3.And,
}


@cache
def _node(kind: str, *parts: Any) -> Node:
    return Node(kind, parts)


def _sum(pairs: Iterable[tuple[tuple[Node, ...], int]]) -> Node:
    weights: dict[tuple[Node, ...], int] = {}
    for factors, weight in pairs:
        weights[factors] = weights.get(factors, 0) + weight
    in_order = sorted(weights, key=lambda factors: [factor.serial for factor in factors])
    return _node("sum", *((factors, weights[factors]) for factors in in_order if weights[factors]))


@cache
def _alone(factor: Node) -> Node:
    return _sum([((factor,), 1)])


@cache
def constant(value: int) -> Node:
    return _sum([((), int(value))])


@cache
def unknown(name: str) -> Node:
    return _alone(_node("unknown", name))


@cache
def plus(one: Node, other: Node) -> Node:
    return _sum((*one.parts, *other.parts))


@cache
def minus(one: Node, other: Node) -> Node:
    return plus(one, times(constant(-1), other))


@cache
def times(one: Node, other: Node) -> Node:
    return _sum(
        (tuple(sorted(left + right, key=lambda factor: factor.serial)), a * b)
        for left, a in one.parts
        for right, b in other.parts
    )


@cache
def quotient(dividend: Node, divisor: Node) -> Node:
    """Rounded down. The divisor must be positive."""
    if divisor.value:
        whole = [(f, weight // divisor.value) for f, weight in dividend.parts]
        if all(weight % divisor.value == 0 for factors, weight in dividend.parts if factors):
            return _sum(whole)
    return _alone(_node("quotient", dividend, divisor))


def either(condition: Node, then: Node, otherwise: Node) -> Node:
    if condition is TRUE or then is otherwise:
        return then
    return otherwise if condition is FALSE else _alone(_node("either", condition, then, otherwise))


TRUE = _node("and")
FALSE = _node("not", TRUE)


@cache
def negation(formula: Node) -> Node:
    return formula.parts[0] if formula.kind == "not" else _node("not", formula)


@cache
def conjunction(*formulas: Node) -> Node:
    parts = {part for each in formulas for part in conjuncts(each)}
    if FALSE in parts:
        return FALSE
    return parts.pop() if len(parts) == 1 else _node("and", *sorted(parts, key=lambda p: p.serial))


def disjunction(*formulas: Node) -> Node:
    return negation(conjunction(*map(negation, formulas)))


def conjuncts(formula: Node) -> tuple[Node, ...]:
    return formula.parts if formula.kind == "and" else (formula,)


def _scaled(difference: Node) -> tuple[Node, int, int]:
    """`difference` as scale * term + offset, where the term's first coefficient is positive."""
    pairs = [(factors, weight) for factors, weight in difference.parts if factors]
    scale = gcd(*(weight for _, weight in pairs)) * (1 if pairs[0][1] > 0 else -1)
    offset = dict(difference.parts).get((), 0)
    return _sum((factors, weight // scale) for factors, weight in pairs), scale, offset


@cache
def at_most(one: Node, other: Node) -> Node:
    difference = minus(one, other)
    if difference.value is not None:
        return TRUE if difference.value <= 0 else FALSE
    term, scale, offset = _scaled(difference)
    if scale > 0:
        return _at_most(term, -offset // scale)
    return negation(_at_most(term, (offset - 1) // -scale))


def _at_most(term: Node, limit: int) -> Node:
    if division := _as_division(term):
        dividend, divisor = division
        return negation(at_most(times(divisor, constant(limit + 1)), dividend))
    return _node("at most", term, limit)


def _as_division(term: Node) -> tuple[Node, ...]:
    """A quotient is compared by multiplying out, which leaves no product of unknowns."""
    factors = term.parts[0][0]
    is_alone = len(term.parts) == len(factors) == 1 and term.divides_by_unknown
    return factors[0].parts if is_alone else ()


@cache
def equal(one: Node, other: Node) -> Node:
    difference = minus(one, other)
    if difference.value is not None:
        return TRUE if difference.value == 0 else FALSE
    term, scale, offset = _scaled(difference)
    if _as_division(term):
        return conjunction(at_most(one, other), at_most(other, one))
    return FALSE if offset % scale else _node("equal", term, -offset // scale)


_REBUILD: dict[str, Callable[..., Node]] = {
    "quotient": quotient,
    "either": either,
    "at most": lambda term, limit: at_most(term, constant(limit)),
    "equal": lambda term, value: equal(term, constant(value)),
    "not": negation,
    "and": conjunction,
}


def substitute(node: Node, terms: Mapping[str, Node]) -> Node:
    """`terms` has one for each unknown."""
    return _substitute(node, *map(terms.__getitem__, node.unknowns))


@cache
def _substitute(node: Node, *given: Node) -> Node:
    terms = dict(zip(node.unknowns, given, strict=True))
    if node.kind == "unknown":
        return given[0]
    if node.kind == "sum":
        products = (
            reduce(times, (substitute(factor, terms) for factor in factors), constant(weight))
            for factors, weight in node.parts
        )
        return reduce(plus, products, constant(0))
    parts = (substitute(part, terms) if isinstance(part, Node) else part for part in node.parts)
    return _REBUILD[node.kind](*parts)


@cache
def _quick_solver() -> Any:
    solver = z3.SimpleSolver()
    solver.set(rlimit=QUICK_EFFORT)
    return solver


@cache
def is_possible(formulas: frozenset[Node]) -> bool:
    return example(formulas) is not None


def example(formulas: Iterable[Node], names: Collection[str] = ()) -> dict[str, int] | None:
    """Values of these unknowns that make every formula true, if there are any."""
    in_order, quick = sorted(formulas, key=lambda each: each.serial), _quick_solver()
    quick.push()
    try:
        return _solve(quick, in_order, names)
    except Undecided:
        strong = z3.Solver()
        strong.set(timeout=SOLVER_TIMEOUT_MS)
        return _solve(strong, in_order, names)
    finally:
        quick.pop()


def _solve(solver: Any, formulas: list[Node], names: Collection[str]) -> dict[str, int] | None:
    for formula in formulas:
        # `add` spends longer on checking its arguments than Z3 does on most questions.
        z3.Z3_solver_assert(solver.ctx.ref(), solver.solver, formula.z3.ast)
    answer = solver.check()
    if answer == z3.unknown:
        raise Undecided(solver.reason_unknown())
    if answer == z3.unsat:
        return None
    model: Any = names and solver.model()
    return {name: model.eval(_node("unknown", name).z3, True).as_long() for name in names}
