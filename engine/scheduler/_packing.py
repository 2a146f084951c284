"""Greedy packing of shapes with counts onto runs of equal nodes.

Each distinct bin makes one offer, and the best can be accepted for many nodes at once.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count
from typing import NamedTuple

from schedref.engine.scheduler._auction import Auction
from schedref.engine.scheduler._bins import Bin, Layout, Need, fitting_any
from schedref.engine.scheduler._values import NodeType


class Run(NamedTuple):
    """Equal nodes that follow one another.

    `in_use` is their bin for tasks and gangs, while `bin` is for held capacity. `first` is the
    position of the first among the workers, or None once they are known to be needed.
    """

    bin: Bin
    size: int
    first: int | None
    in_use: Bin


class Quota:
    """The machines that may still be launched. A replica that is begun counts as a whole one."""

    def __init__(self, types: Mapping[str, NodeType], size: Counter[str], cap: int) -> None:
        self._types, self._size = types, size.copy()
        self._free = cap - sum(size[name] + self._rest_of_replica(name) for name in size)

    def room(self, name: str) -> int:
        one = self._types[name]
        room = self._rest_of_replica(name) + self._free - self._free % one.hosts
        return room if one.max_workers is None else min(room, one.max_workers - self._size[name])

    def take(self, name: str, machines: int) -> None:
        self._free += self._rest_of_replica(name) - machines
        self._size[name] += machines
        self._free -= self._rest_of_replica(name)

    def _rest_of_replica(self, name: str) -> int:
        return -self._size[name] % self._types[name].hosts


class Packing:
    """One attempt to place some requests. It changes nothing that it is given.

    `left` counts what has no room yet by position in `needs`; `used` holds the positions of the
    workers that took something; `launched` counts new machines by type.
    """

    def __init__(
        self, layout: Layout, needs: list[Need], counts: Iterable[int], apart: bool
    ) -> None:
        self._layout, self._needs, self._apart = layout, needs, apart
        self.left = dict(enumerate(counts))
        self.runs: list[Run] = []
        self.used: list[range] = []
        self.launched: Counter[str] = Counter()

    def fill(self, runs: list[Run], gang: int | None = None) -> None:
        """The nodes that take something move to the front. Those that `gang` avoids take none."""
        fitting = fitting_any({run.bin for run in runs}, self._needs)
        # Ray moves running nodes that are too full to the back, which decides later ties.
        back = [run for run in runs if run.bin not in fitting and run.bin.frame.running]
        runs = [run for run in runs if run.bin in fitting or not run.bin.frame.running]
        if gang is not None:
            fitting = {bin for bin in fitting if gang not in bin.frame.avoided_by}
        earliest: dict[Bin, int] = {}
        # For each run, the next that has the same bin.
        following: list[int | None] = [None] * len(runs)
        for turn in reversed(range(len(runs))):
            if (bin := runs[turn].bin) in fitting:
                following[turn], earliest[bin] = earliest.get(bin), turn
        auction = self._auction(list(earliest), list(earliest.values()))

        while winner := auction.pop_best():
            turn = auction.turns[winner.bidder]
            bin, size, first, in_use = runs[turn]
            filled, nodes = auction.accept(winner, size)
            self._extend([Run(filled, nodes, None, in_use)])
            if first is not None:
                self.used.append(range(first, first + nodes))
                first += nodes
            runs[turn] = Run(bin, size - nodes, first, in_use)
            auction.go_on(winner, turn if nodes < size else following[turn])
        self._extend(runs + back)

    def launch(self, empty: Mapping[str, Bin], quota: Quota) -> None:
        """`empty` has a new machine of each type."""
        names, turns = [name for name in empty if quota.room(name) > 0], count()
        auction = self._auction([empty[name] for name in names], [next(turns) for _ in names])

        while winner := auction.pop_best():
            name, rival = names[winner.bidder], auction.peek()
            if (room := quota.room(name)) <= 0:
                continue
            # Equal types take turns, one machine each.
            is_tied = rival is not None and rival.score == winner.score
            filled, nodes = auction.accept(winner, 1 if is_tied else room)
            self._extend([Run(filled, nodes, None, empty[name])])
            self.launched[name] += nodes
            quota.take(name, nodes)
            auction.go_on(winner, next(turns) if nodes < room else None)

    def _auction(self, bins: list[Bin], turns: list[int]) -> Auction:
        return Auction(self._layout, self._needs, self.left, self._apart, bins, turns)

    def _extend(self, more: list[Run]) -> None:
        """Leaves out empty runs, and joins equal ones that are known to be needed."""
        runs = self.runs
        for run in more:
            if run.first is None and runs and runs[-1].bin is run.bin:
                last = runs[-1]
                if last.first is None and last.in_use is run.in_use:
                    runs[-1] = Run(last.bin, last.size + run.size, None, last.in_use)
                    continue
            if run.size:
                runs.append(run)
