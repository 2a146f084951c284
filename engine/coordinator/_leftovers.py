"""Deals out what the bundles leave to the jobs that share it.

Neighbouring seats get the same on nearly every node, so a pool is kept as what the first seat gets
and what changes from each seat to the next. Equal shares of a node are one object.
"""

import heapq
from collections.abc import Hashable, Iterable, Iterator, Sequence

from schedref.engine._inputs import UNIT


class Pool:
    """The leftovers of one resource in one subcluster, by the position of each node."""

    def __init__(self, free: Iterable[tuple[int, int]], sharers: int) -> None:
        # For each seat, the nodes on which it gets another amount than the seat before it.
        self.changes: list[list[tuple[int, int]]] = [[] for _ in range(sharers)]
        changes, poorest_first, turn = self.changes, [(0, seat) for seat in range(sharers)], 0
        for position, amount in free:
            whole, piece = divmod(amount, UNIT)
            each, odd = divmod(whole, sharers)
            # The units that do not go round go to the next seats in turn, and the piece that is
            # smaller than a unit to the seat that has had the least of those.
            edges = {0, turn, (turn + odd) % sharers} if odd else {0}
            pieces, lucky = poorest_first[0]
            if piece:
                heapq.heapreplace(poorest_first, (pieces + piece, lucky))
                edges.update((lucky, (lucky + 1) % sharers))
            for seat in edges:
                part = (each + 1 if (seat - turn) % sharers < odd else each) * UNIT
                changes[seat].append((position, part + piece if seat == lucky else part))
            turn = (turn + odd) % sharers


class Share(dict[str, float]):
    """What a job gets of one node's leftovers. `parts` is the same in UNIT parts."""

    __slots__ = ("parts",)

    def __init__(self, parts: dict[str, int]) -> None:
        super().__init__({name: amount / UNIT for name, amount in parts.items()})
        self.parts = parts


class Circle:
    """The jobs that share the same pools. `seats` has each job's seat at each, oldest first."""

    def __init__(
        self, pools: dict[str, Pool], seats: dict[Hashable, Sequence[int]], nodes: int
    ) -> None:
        self._pools, self._seats, self._nodes = pools, seats, nodes
        self._shares: dict[Hashable, list[Share | None]] = {}

    def shares(self, job: Hashable) -> list[Share | None]:
        """By the position of each node. Once a second job asks, all are worked out."""
        if job not in self._shares:
            jobs = list(self._seats) if self._shares else [job]
            self._shares.update(zip(jobs, self._go_round(jobs), strict=True))
        return self._shares[job]

    def _go_round(self, jobs: list[Hashable]) -> Iterator[list[Share | None]]:
        names = list(self._pools)
        rows = [[0] * len(names) for _ in range(self._nodes)]
        shares: list[Share | None] = [None] * self._nodes
        made: dict[tuple[int, ...], Share | None] = {(0,) * len(names): None}
        before: Sequence[int] = [-1] * len(names)
        for job in jobs:
            seats, changed = self._seats[job], set()
            for column, pool in enumerate(self._pools.values()):
                for changes in pool.changes[before[column] + 1 : seats[column] + 1]:
                    for position, part in changes:
                        rows[position][column] = part
                        changed.add(position)
            for position in changed:
                if (row := tuple(rows[position])) not in made:
                    made[row] = Share({name: n for name, n in zip(names, row, strict=True) if n})
                shares[position] = made[row]
            before = seats
            yield shares.copy()
