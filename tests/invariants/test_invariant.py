"""A state fits an invariant only if it has the very structure of one that the invariant drew."""

from itertools import count, product

import pytest
from attrs import field, frozen

from schedref.invariants.proving._invariant import Invariant
from schedref.invariants.proving._outline import Outliner
from schedref.invariants.proving.symbolic import Path
from schedref.model.values import Map


@frozen
class Box:
    item: object


@frozen
class Crate:
    item: object


@frozen
class Noted:
    note: object = field(eq=False)


class Plain:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Text(str):
    pass


SHARED = []
STATES = [
    *(Noted(1), Noted(2), Plain(a=1), Plain(a=2), Plain(b=1), Plain(a=1, b=1), 1.0, 1.5, [1]),
    *((SHARED, SHARED), ([], []), {"b": 2, "a": 1}, Map(a=1), count(1), count(2), 1 + 1e-9),
    *((1,), 1, Box(1), Crate(1), Box(Box(1)), Box(None), Box("a"), Box(True)),
    *(((1,), (1, 1)), ((1, 1), (1,)), (1, (1,)), ((1, 1),), (1, 2), (2, 1)),
    *({"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": 1}, {"b": 1}, {1: 1}, {2: 1}),
    *({"a": {"b": None}, "c": None}, {"a": {"b": None, "c": None}}, ({}, "a"), {"a": None}),
    *(frozenset({Box(1), Crate(1)}), frozenset({Box(1)}), frozenset({1}), frozenset({2})),
]


def outlined(state):
    terms = []
    return Outliner().outline(state, terms, {}), terms


def fits(drawn, state):
    invariant, path = Invariant(), Path()
    invariant.admit(path, *outlined(drawn))
    return bool(invariant.holds(path, *outlined(state)))


def test_no_state_passes_for_another():
    for (at, drawn), (other, state) in product(enumerate(STATES), repeat=2):
        assert fits(drawn, state) == (at == other), (drawn, state)


def test_the_order_of_a_map_does_not_matter():
    assert fits(Map(a=1, b=2), Map(b=2, a=1))


@pytest.mark.parametrize("hidden", [iter([1]), (n for n in [1]), Text("a"), count(0, 2), object()])
def test_what_cannot_be_looked_into_is_refused(hidden):
    with pytest.raises((TypeError, ValueError)):
        outlined(Box(hidden))
