"""Deals out what the bundles leave to the jobs that share it.

Neighbouring seats get the same on nearly every node, so a pool is kept as what the first seat gets
and what changes from each seat to the next. Equal shares of a node are one object.
"""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from schedref.engine._inputs import UNIT

# A node's position, and by how many parts a seat gets more of it than the seat before.
Change = tuple[int, int]
# What a job gets of one node's leftovers. It is a plain dict, as those are the quickest to copy.
Share = dict[str, float]


class Pool:
    """The leftovers of one resource in one subcluster, by the position of each node."""

    def __init__(self, free: Sequence[tuple[int, int]], sharers: int) -> None:
        changes: dict[int, list[Change]] = defaultdict(list)
        poorest_first, turn = [(0, seat) for seat in range(min(sharers, len(free)))], 0
        first, lap = changes[0], sharers * UNIT
        for position, amount in free:
            each = amount // lap * UNIT
            # The units that do not go round go to the next seats in turn.
            if odd := amount % lap // UNIT:
                changes[turn].append((position, UNIT))
                turn += odd
                if turn >= sharers:
                    turn -= sharers
                    each += UNIT
                changes[turn].append((position, -UNIT))
            first.append((position, each))
            # The piece that is smaller than a unit goes to the seat that has had least of those.
            if piece := amount % UNIT:
                pieces, lucky = poorest_first[0]
                heapq.heapreplace(poorest_first, (pieces + piece, lucky))
                changes[lucky].append((position, piece))
                changes[lucky + 1].append((position, -piece))
        self._changes, self._seats = changes, sorted(changes)

    def changes(self, after: int, seat: int) -> list[list[Change]]:
        """What leads from the seat `after` to a later one."""
        seats = self._seats[bisect_right(self._seats, after) : bisect_right(self._seats, seat)]
        return [self._changes[each] for each in seats]


class Circle:
    """The jobs that share the same pools. `seats` has each job's seat at each, oldest first."""

    def __init__(
        self, pools: dict[str, Pool], seats: dict[Hashable, Sequence[int]], nodes: int
    ) -> None:
        self._pools, self._seats, self._nodes = pools, seats, nodes
        self._shares: dict[Hashable, list[Share | None]] = {}
        # By the id of each share, the same in UNIT parts.
        self.parts: dict[int, dict[str, int]] = {}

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
                for changes in pool.changes(before[column], seats[column]):
                    for position, more in changes:
                        rows[position][column] += more
                        changed.add(position)
            for position in changed:
                try:
                    shares[position] = made[tuple(rows[position])]
                except KeyError:
                    row = tuple(rows[position])
                    parts = {name: n for name, n in zip(names, row, strict=True) if n}
                    share = {name: amount / UNIT for name, amount in parts.items()}
                    shares[position] = made[row] = share
                    self.parts[id(share)] = parts
            before = seats
            yield shares.copy()
