"""Lemmas about the ring alone, for three classes and any number of laps."""

from collections.abc import Sequence

import pytest

from schedref.conformance import registry
from schedref.invariants.proving.symbolic import Path, every, implies
from schedref.invariants.queue.shares import allowance
from schedref.model.queue.machine import Queue
from schedref.model.queue.ring import Ring

CLASSES = 3

ROUNDS_MAX = 3


def _unknowns(path: Path, name: str, low: int) -> tuple[int, ...]:
    return tuple(path.integer(f"{name}_{place}", low) for place in range(CLASSES))


def _any_ring(path: Path) -> Ring:
    turn = path.integer("turn", 0, CLASSES - 1)
    place = next(each for each in range(CLASSES) if turn == each)
    return Ring(_unknowns(path, "credit", 0), place, path.flag("topped_up"))


def _any_pop(path: Path, runnable: int) -> tuple[Ring, tuple[int, ...], list[int | None]]:
    """A ring, quanta and costs. The first `runnable` classes have a candidate; the rest may."""
    ring, quanta = _any_ring(path), _unknowns(path, "quantum", 1)
    costs: list[int | None] = []
    for place, cost in enumerate(_unknowns(path, "cost", 1)):
        path.assume(cost <= ring.credits[place] + ROUNDS_MAX * quanta[place])
        costs.append(None if place >= runnable and path.flag(f"blocked_{place}") else cost)
    return ring, quanta, costs


def _is_bounded(credit: int, quantum: int, largest: int) -> bool:
    return (credit >= 0) & ((credit < quantum) | (credit < largest))


def _credit_stays_bounded(machine: Queue, path: Path) -> bool:
    """Only the class at the turn changes, so one visit of one class is the whole step."""
    quantum, largest = path.integer("quantum", 1), path.integer("largest", 1)
    ring = Ring((path.integer("credit"), path.integer("other")), 0, path.flag("topped_up"))
    cost = path.integer("cost", 1)
    path.assume(cost <= largest)
    path.assume(_is_bounded(ring.credits[0], quantum, largest))
    after, _ = machine.visit(ring, quantum, None if path.flag("blocked") else cost)
    return _is_bounded(after.credits[0], quantum, largest) & (after.credits[1] == ring.credits[1])


def _skipping_equals_running(machine: Queue, path: Path) -> bool:
    """A lap is idle just when the closed form says so, and then it takes one off the form."""
    quanta, costs = _unknowns(path, "quantum", 1), _unknowns(path, "cost", 1)
    ring = start = Ring(_unknowns(path, "credit", 0))
    runnable = [place for place in range(CLASSES) if not path.flag(f"blocked_{place}")]

    def idle_rounds(credits: Sequence[int], place: int) -> int:
        return (costs[place] - credits[place] - 1) // quanta[place]

    claims: list[bool] = []
    for place in range(CLASSES):
        ring, has_paid = machine.visit(
            ring, quanta[place], costs[place] if place in runnable else None
        )
        before = idle_rounds(start.credits, place)
        if has_paid:
            return every([*claims, place in runnable, before <= 0])
        if place in runnable:
            claims += [before > 0, idle_rounds(ring.credits, place) == before - 1]
        gained = quanta[place] if place in runnable else 0
        claims.append(ring.credits[place] == start.credits[place] + gained)
    return every([*claims, ring.turn == 0, not ring.topped_up])


def _blocked_pop_changes_nothing(machine: Queue, path: Path) -> bool:
    ring = _any_ring(path)
    after, served = machine.arbitrate(ring, _unknowns(path, "quantum", 1), lambda place: None)
    return every([served is None, after == ring])


def _balance(ring: Ring, quanta: Sequence[int]) -> int:
    """In the unit of a lead. Class 0 is one ahead from its own top-up until that of class 1."""
    is_ahead = (ring.turn, ring.topped_up) in ((0, True), (1, False))
    ahead = quanta[0] * quanta[1] if is_ahead else 0
    return ahead - ring.credits[0] * quanta[1] + ring.credits[1] * quanta[0]


def _lead_follows_balance(machine: Queue, path: Path) -> bool:
    ring, quanta, costs = _any_pop(path, runnable=2)
    after, served = machine.arbitrate(ring, quanta, costs.__getitem__)
    paid = [cost if served == place and cost is not None else 0 for place, cost in enumerate(costs)]
    lead = paid[0] * quanta[1] - paid[1] * quanta[0]
    return lead == _balance(after, quanta) - _balance(ring, quanta)


def _balance_is_confined(machine: Queue, path: Path) -> bool:
    quanta = path.integer("quantum_0", 1), path.integer("quantum_1", 1)
    largest = path.integer("largest_0", 1), path.integer("largest_1", 1)
    # The lowest balance against the highest.
    first = Ring((path.integer("credit_0"), 0))
    last = Ring((0, path.integer("credit_1")), topped_up=True)
    bounded = _is_bounded(first.credits[0], quanta[0], largest[0]) & _is_bounded(
        last.credits[1], quanta[1], largest[1]
    )
    return implies(
        bounded, _balance(last, quanta) - _balance(first, quanta) <= allowance(quanta, largest)
    )


@pytest.mark.parametrize(
    "claim",
    [
        _credit_stays_bounded,
        _skipping_equals_running,
        _blocked_pop_changes_nothing,
        _lead_follows_balance,
        _balance_is_confined,
    ],
)
def test_a_lemma_holds(counterexample, claim):
    machine = registry.component("queue").model()
    assert counterexample(lambda path: claim(machine, path)) is None
