"""Symmetry merges just the points that differ only in names, and counts no more than there are."""

from itertools import pairwise, permutations, product

import pytest
from attrs import evolve, frozen

from schedref.conformance import registry
from schedref.conformance.exploring.exhaustive import explore
from schedref.invariants.coordinator.scope import CoordinatorScope, _ageless_point
from schedref.invariants.search import symmetry
from schedref.invariants.search._keys import Keys
from schedref.model.values import Map

NAMES = "abc"


@frozen
class Line:
    waiting: tuple
    loads: Map
    marked: frozenset


LINES = [
    Line(waiting, Map(zip(NAMES, loads, strict=True)), frozenset(marked))
    for waiting in ((), *product(NAMES), *product(NAMES, NAMES))
    for loads in product((1, 2), repeat=3)
    for marked in ("", *NAMES)
]


def test_the_patterns_stand_for_all_values_and_no_more():
    patterns = {symmetry.standardised(line, NAMES) for line in LINES}
    assert patterns < set(LINES)
    renamings = [tuple(zip(NAMES, order, strict=True)) for order in permutations(NAMES)]
    renamed = [
        {symmetry._renamed(pattern, pairs, frozenset(NAMES)) for pairs in renamings}
        for pattern in patterns
    ]
    assert set().union(*renamed) == set(LINES)
    assert sum(map(len, renamed)) == len(LINES)


def test_packed_keys_are_equal_only_for_equal_keys():
    keys, values = Keys(), [*LINES, *pairwise(LINES), (LINES[0],), (), 0, 1]
    packed = list(map(keys.packed, values))
    assert len(set(packed)) == len(values)
    assert keys.packed(evolve(LINES[5])) == packed[5]


def test_symmetry_between_two_names_saves_at_most_half_of_the_states():
    class Plain(CoordinatorScope):
        def key(self, state, ledger):
            return _ageless_point(state, ledger)

    component, sizes = registry.component("coordinator"), {"jobs": 1, "failing_sends": 0}
    reduced = explore(component, scope=CoordinatorScope(twins=1, **sizes)).facts
    whole = explore(component, scope=Plain(twins=1, **sizes)).facts
    assert whole["states"] / 2 <= reduced["states"] < whole["states"]


@pytest.mark.parametrize("name", sorted(set(registry.component_names()) - {"policy"}))
def test_every_stateful_component_has_a_deep_preset(schedref, name):
    done = schedref("explore", name, "--size", "deep", "--states", 200)
    sizes = registry.component(name).scope.deep
    assert sizes
    assert all(f"{size}={number}" in done.output for size, number in sizes.items())
    assert "out of budget" in done.output
