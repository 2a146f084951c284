"""Greedy packing of shapes with counts onto runs of equal nodes.

Each distinct bin makes one offer, and the best can be accepted for many nodes at once.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count
from typing import NamedTuple

from schedref.engine.scheduler._auction import Auction
from schedref.engine.scheduler._bins import Bin, Layout, Need, fitting_any


class Run(NamedTuple):
    """Equal nodes that follow one another.

    `in_use` is their bin for tasks and gangs, while `bin` is for held capacity. `first` is the
    position of the first among the workers, or None once they are known to be needed.
    """

    bin: Bin
    size: int
    first: int | None
    in_use: Bin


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

    def launch(self, empty: Mapping[str, Bin], quotas: Mapping[str, int], quota: int) -> None:
        """Adds up to `quota` machines in all, and up to `quotas` of each type."""
        if not self.left:
            return
        names, turns = [name for name in quotas if quotas[name] > 0], count()
        auction = self._auction([empty[name] for name in names], [next(turns) for _ in names])

        while quota > 0 and (winner := auction.pop_best()):
            name, rival = names[winner.bidder], auction.peek()
            room = quotas[name] - self.launched[name]
            # Equal types take turns, one machine each.
            is_tied = rival is not None and rival.score == winner.score
            filled, nodes = auction.accept(winner, 1 if is_tied else min(room, quota))
            self._extend([Run(filled, nodes, None, empty[name])])
            self.launched[name] += nodes
            quota -= nodes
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
