"""Finds the bin that would score best with all that it can take of the requests left.

A bin's offer is what it would take, and its score then. The offer stands for as long as enough is
left of each shape that it takes. Working one out is dear, so a bin first bids a ceiling on its
score, and makes an offer only when that ceiling is the best bid.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import accumulate
from operator import or_

from attrs import define

from schedref.engine.scheduler._bins import Bin, Layout, Need, Score
from schedref.engine.scheduler._ceilings import Reach

# A score, the bidder's turn, which breaks ties, and its offer. A ceiling has only the bidder.
Bid = tuple[*Score, int, "Offer | int"]
# Bounds the memory of a `_Sieve`. With more amounts than this, it lets a few too many through.
_STEPS_MAX = 2048


@define(eq=False)
class Offer:
    bidder: int
    # How many it takes of each shape, by position.
    takes: dict[int, int]
    free: list[int]
    wastes_gpu: bool
    rank: int
    kinds: int
    score: Score


class _Sieve:
    """For one resource, the shapes that an amount is enough for, as bits.

    It counts in grains, of which every shape takes a whole number: small integers are quicker.
    """

    __slots__ = ("grain", "shapes", "steps")

    def __init__(self, bits_by_amount: dict[int, int], everything: int) -> None:
        amounts = sorted(bits_by_amount)
        stride = -(-len(amounts) // _STEPS_MAX)
        self.grain = math.gcd(*amounts)
        self.steps = [amount // self.grain for amount in amounts[::stride]]
        groups = (amounts[at : at + stride] for at in range(0, len(amounts), stride))
        added = [sum(map(bits_by_amount.__getitem__, group)) for group in groups]
        self.shapes = list(accumulate(added, or_, initial=everything - sum(added)))


class Auction:
    """Bidders are positions in `bins`. It takes what it accepts off `left`.

    In a set of shapes the first has the highest bit, which is the quickest to find.
    """

    def __init__(
        self,
        layout: Layout,
        needs: list[Need],
        left: dict[int, int],
        apart: bool,
        bins: Sequence[Bin],
        turns: list[int],
    ) -> None:
        self._layout, self._needs, self._left, self._apart = layout, needs, left, apart
        self._bins, self.turns = bins, turns
        self._bits = [1 << place for place in reversed(range(len(needs)))]
        self._waiting = sum(self._bits[shape] for shape in left)
        by_resource: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for shape in left:
            for at, amount in needs[shape].amounts:
                by_resource[at][amount] += self._bits[shape]
        self._sieves = {at: _Sieve(bits, self._waiting) for at, bits in by_resource.items()}
        self._is_coarse = any(len(bits) > _STEPS_MAX for bits in by_resource.values())
        # For each shape, the grains that it takes of each resource, with the resource's sieve.
        self._costs: dict[int, list[tuple[int, int, list[int], list[int]]]] = defaultdict(list)
        for shape in left:
            for at, amount in needs[shape].amounts:
                sieve = self._sieves[at]
                self._costs[shape].append((at, amount // sieve.grain, sieve.steps, sieve.shapes))
        # For each bidder that has made an offer: the shapes that it could take one of, and its
        # free grains.
        self._starts: dict[int, tuple[int, list[int]]] = {}
        self._accepted: dict[tuple[int | None, ...], int] = {}
        # Unless shapes differ in more than their amounts, one stands for all in a score.
        self._are_mixed = len({need[1:] for need in needs}) > 1
        # No offer takes more of a shape than this.
        self._largest = [0] * len(needs)
        # Where ceilings hold nobody back, they are tried only now and then.
        self._ceilings_to_skip = 0
        self._reach = Reach(layout, needs, left, apart)
        self._bids: list[Bid] = [*self._reach.ceilings(range(len(bins)), bins, turns)]
        heapify(self._bids)

    def peek(self) -> Offer | None:
        bids = self._bids
        while bids and self._left:
            if isinstance(best := bids[0][-1], Offer):
                return best
            heappop(bids)
            if bid := self._offer(best):
                heappush(bids, bid)
        return None

    def pop_best(self) -> Offer | None:
        if winner := self.peek():
            heappop(self._bids)
        return winner

    def accept(self, winner: Offer, nodes: int) -> tuple[Bin, int]:
        """Accepts it for up to `nodes` nodes, but not beyond a change to any offer."""
        for shape, taken in winner.takes.items():
            nodes = min(nodes, (self._left[shape] - self._largest[shape]) // taken + 1)
        for shape, taken in winner.takes.items():
            self._left[shape] -= taken * nodes
            if not self._left[shape]:
                del self._left[shape]
                self._waiting -= self._bits[shape]
        frame, marks = self._bins[winner.bidder].frame, (winner.rank, winner.kinds)
        return self._layout.shared(frame, tuple(winner.free), winner.wastes_gpu, *marks), nodes

    def go_on(self, winner: Offer, turn: int | None) -> None:
        """The winner bids again if it has a turn, as do those that would take more than is left."""
        if not self._left:
            return
        if turn is not None:
            self.turns[winner.bidder] = turn
            heappush(self._bids, (*winner.score, turn, winner))
        offers = None
        overtaken: set[Offer] = set()
        for shape in winner.takes:
            if (left := self._left.get(shape, 0)) < self._largest[shape]:
                if offers is None:
                    offers = [bid[-1] for bid in self._bids if isinstance(bid[-1], Offer)]
                takers = [one for one in offers if shape in one.takes]
                overtaken.update([one for one in takers if one.takes[shape] > left])
                standing = (one.takes[shape] for one in takers if one not in overtaken)
                self._largest[shape] = max(standing, default=0) if left else 0
                offers = [one for one in offers if one not in overtaken]
        if overtaken:
            self._bids = [bid for bid in self._bids if bid[-1] not in overtaken]
            self._bid_again([one.bidder for one in overtaken], winner.score)
            heapify(self._bids)

    def _bid_again(self, bidders: list[int], to_beat: Score) -> None:
        if self._ceilings_to_skip:
            self._ceilings_to_skip -= 1
        else:
            # Lower ceilings are worth a pass over the shapes only when many bid.
            if 8 * len(bidders) > len(self._left):
                self._reach = Reach(self._layout, self._needs, self._left, self._apart)
            ceilings = self._reach.ceilings(bidders, self._bins, self.turns)
            self._bids += [ceiling for ceiling in ceilings if ceiling > to_beat]
            bidders = [ceiling[-1] for ceiling in ceilings if ceiling < to_beat]
            if 8 * len(bidders) > 7 * len(ceilings):
                self._ceilings_to_skip = 8
        self._bids += filter(None, map(self._offer, bidders))

    def _offer(self, bidder: int) -> Bid | None:
        bin = self._bins[bidder]
        shapes, grains = self._starts.get(bidder) or self._start(bidder)
        rest = grains.copy()
        if not (takes := self._take(shapes & self._waiting, rest)):
            return None
        free, wastes_gpu, rank, kinds = list(bin.free), bin.wastes_gpu, bin.rank, bin.kinds
        for at, sieve in self._sieves.items():
            free[at] -= (grains[at] - rest[at]) * sieve.grain
        for shape in takes:
            need = self._needs[shape]
            rank, kinds = rank or bin.frame.ranks[need.selectors] or 0, kinds | need.kinds
            wastes_gpu = wastes_gpu and not need.names_gpu
            if not self._are_mixed:
                break
        score = bin.frame.score(free, wastes_gpu, rank, kinds)
        offer = Offer(bidder, takes, free, wastes_gpu, rank, kinds, score)
        return (*score, self.turns[bidder], offer)

    def _take(self, shapes: int, free: list[int]) -> dict[int, int]:
        """Takes off `free` all that fits of the first shape, then of the next, and so on."""
        left, largest, apart, is_coarse = self._left, self._largest, self._apart, self._is_coarse
        bits, all_costs, count, takes = self._bits, self._costs, len(self._needs), {}
        while shapes:
            shape = count - shapes.bit_length()
            shapes ^= bits[shape]
            costs, taken = all_costs[shape], 1 if apart else left[shape]
            # Exact sieves have shown that one fits.
            if taken > 1 or is_coarse:
                for at, amount, _, _ in costs:
                    if (room := free[at] // amount) < taken:
                        taken = room
                if not taken:
                    continue
            for at, amount, steps, enough in costs:
                free[at] = rest = free[at] - amount * taken
                if rest < steps[-1]:
                    shapes &= enough[bisect_right(steps, rest)]
            takes[shape] = taken
            if taken > largest[shape]:
                largest[shape] = taken
            if apart:
                break
        return takes

    def _start(self, bidder: int) -> tuple[int, list[int]]:
        ranks, grains = self._bins[bidder].frame.ranks, list(self._bins[bidder].free)
        if (shapes := self._accepted.get(ranks)) is None:
            accepted = (one for one in self._left if ranks[self._needs[one].selectors] is not None)
            shapes = self._accepted[ranks] = sum(map(self._bits.__getitem__, accepted))
        for at, sieve in self._sieves.items():
            grains[at] //= sieve.grain
            shapes &= sieve.shapes[bisect_right(sieve.steps, grains[at])]
        self._starts[bidder] = shapes, grains
        return shapes, grains
