"""Lemmas about the allocator's two steps, for more nodes and sharers than the inductions have."""

from itertools import permutations

import pytest

from schedref.conformance import registry
from schedref.invariants.proving.symbolic import Path, every, some
from schedref.model.coordinator.allocator import Allocator, Amounts, Dealing
from schedref.model.coordinator.messages import Bundle, Node, Request
from schedref.model.values import UNIT, Map

RESOURCES = ("CPU", "GPU")

NODES = ("n1", "n2", "n3")

SHARER_COUNTS = (1, 2, 3, 4)


def _place_one(
    machine: Allocator, path: Path
) -> tuple[dict[str, Amounts], dict[str, Amounts], Amounts, list[str]]:
    """Free amounts before and after, the bundle, and the nodes that it was granted on."""
    before: dict[str, Amounts] = {
        node: {name: path.integer(f"{node} {name}") for name in RESOURCES} for node in NODES
    }
    wanted = Map({name: path.integer(f"wanted {name}") for name in RESOURCES})
    after = dict(before)
    nodes = [Node(node, Map(before[node])) for node in NODES]
    awards = machine.place(Request("A", (Bundle(wanted),)), nodes, after)
    return before, after, wanted, [node for _, node, _ in awards]


def _placing_conserves(machine: Allocator, path: Path) -> bool:
    before, after, wanted, chosen = _place_one(machine, path)
    return every(
        (after[node][name] >= 0)
        & (after[node][name] + wanted[name] * chosen.count(node) == before[node][name])
        for node in NODES
        for name in RESOURCES
    )


def _placing_loses_nothing(machine: Allocator, path: Path) -> bool:
    before, _, wanted, chosen = _place_one(machine, path)
    return len(chosen) == 1 or every(
        some(wanted[name] > before[node][name] for name in RESOURCES) for node in NODES
    )


def _deal_one(machine: Allocator, path: Path) -> tuple[int, list[int], Dealing, Dealing]:
    """The leftover, the parts, and the dealing before and after."""
    chosen = path.integer("sharers", min(SHARER_COUNTS), max(SHARER_COUNTS))
    sharers = next(number for number in SHARER_COUNTS if chosen == number)
    unknown_turn = path.integer("turn", 0, sharers - 1)
    turn = next(seat for seat in range(sharers) if unknown_turn == seat)
    before = Dealing(turn, tuple(path.integer(f"pieces {seat}") for seat in range(sharers)))
    path.assume(_are_close(before.fractions))
    leftover = path.integer("leftover")
    parts, after = machine.deal(leftover, before)
    return leftover, parts, before, after


def _are_close(amounts: tuple[int, ...]) -> bool:
    return every(one - other < UNIT for one, other in permutations(amounts, 2))


def _dealing_stays_within(machine: Allocator, path: Path) -> bool:
    leftover, parts, _, _ = _deal_one(machine, path)
    return every(part >= 0 for part in parts) & (sum(parts) <= leftover)


def _dealing_is_whole_and_even(machine: Allocator, path: Path) -> bool:
    leftover, parts, before, after = _deal_one(machine, path)

    def lead(dealing: Dealing, seat: int) -> int:
        """How far a sharer is ahead of one who has had only the common whole units."""
        return dealing.fractions[seat] + (UNIT if seat < dealing.turn else 0)

    common = [lead(before, seat) + part - lead(after, seat) for seat, part in enumerate(parts)]
    evenly = every(amount == common[0] for amount in common)
    return (sum(parts) >= leftover) & evenly & _are_close(after.fractions)


@pytest.mark.parametrize(
    "claim",
    [_placing_conserves, _placing_loses_nothing, _dealing_stays_within, _dealing_is_whole_and_even],
)
def test_a_lemma_holds(counterexample, claim):
    machine = registry.component("coordinator").model()
    assert counterexample(lambda path: claim(machine, path)) is None
