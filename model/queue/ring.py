"""Deficit round robin, one turn after another.

A class keeps its turn while it can pay for its candidate. Once in a turn, when it cannot, it
gains its quantum. So a class that was blocked in mid-turn banks nothing more, and a class that
stays runnable gains exactly one quantum a round.
"""

from collections.abc import Callable, Sequence

from schedref.model.immutable import evolve, frozen

# The cost of a class's candidate, by its place in the ring. None if it has none.
CostOf = Callable[[int], int | None]


@frozen
class Ring:
    credits: tuple[int, ...]
    turn: int = 0
    topped_up: bool = False

    def add(self, place: int, amount: int) -> "Ring":
        credits = (*self.credits[:place], self.credits[place] + amount, *self.credits[place + 1 :])
        return Ring(credits, self.turn, self.topped_up)

    def passed_on(self) -> "Ring":
        return Ring(self.credits, (self.turn + 1) % len(self.credits))


class RoundRobin:
    def arbitrate(
        self, ring: Ring, quanta: Sequence[int], cost_of: CostOf
    ) -> tuple[Ring, int | None]:
        """The class that is served, having paid. If all are blocked, nothing changes."""
        places = [(ring.turn + offset) % len(quanta) for offset in range(len(quanta))]
        if all(cost_of(place) is None for place in places):
            return ring, None
        while True:
            ring, has_paid = self.visit(ring, quanta[ring.turn], cost_of(ring.turn))
            if has_paid:
                return ring, ring.turn

    def visit(self, ring: Ring, quantum: int, cost: int | None) -> tuple[Ring, bool]:
        """The class whose turn it is pays for its candidate, or passes the turn on."""
        if cost is None:
            return ring.passed_on(), False
        if cost > ring.credits[ring.turn] and not ring.topped_up:
            ring = evolve(ring.add(ring.turn, quantum), topped_up=True)
        if cost > ring.credits[ring.turn]:
            return ring.passed_on(), False
        return ring.add(ring.turn, -cost), True
