"""A state fits an invariant only if it has the very structure of one that the invariant drew."""

from itertools import product

from attrs import frozen

from schedref.invariants.proving._invariant import Invariant
from schedref.invariants.proving.symbolic import Path


@frozen
class Box:
    item: object


@frozen
class Crate:
    item: object


STATES = [
    *((1,), 1, Box(1), Crate(1), Box(Box(1)), Box(None), Box("a"), Box(True)),
    *(((1,), (1, 1)), ((1, 1), (1,)), (1, (1,)), ((1, 1),), (1, 2), (2, 1)),
    *({"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": 1}, {"b": 1}, {1: 1}, {2: 1}),
    *({"a": {"b": None}, "c": None}, {"a": {"b": None, "c": None}}, ({}, "a"), {"a": None}),
    *(frozenset({Box(1), Crate(1)}), frozenset({Box(1)}), frozenset({1}), frozenset({2})),
]


def fits(drawn, state):
    invariant, path = Invariant(), Path()
    invariant.admit(path, drawn, {})
    return bool(invariant.holds(path, state, {}))


def test_no_state_passes_for_another():
    for (at, drawn), (other, state) in product(enumerate(STATES), repeat=2):
        assert fits(drawn, state) == (at == other), (drawn, state)


def test_the_order_of_a_mapping_does_not_matter():
    assert fits({"a": 1, "b": 2}, {"b": 2, "a": 1})
