"""Scores that no filling of a bin can beat, which are far cheaper than a filling."""

import math
from collections.abc import Iterable, Sequence
from itertools import permutations

from schedref.engine.scheduler._bins import Bin, Layout, Need, Score

# A score, the bidder's turn, and the bidder.
Ceiling = tuple[*Score, int, int]
# More than the error of a few operations on floats.
_SLACK = 1 + 1e-12
# With fewer shapes, or more resources, ratios cost more than they save.
_SHAPES_MIN, _RESOURCES_MAX = 8, 4


class Reach:
    """The most that the requests left can add to one bin. It stays true as they get fewer."""

    def __init__(
        self, layout: Layout, needs: list[Need], left: dict[int, int], apart: bool
    ) -> None:
        self._most = most = [0] * layout.width
        self._kinds, self._has_selectors, self._spares_gpu = 0, False, True
        for shape, count in left.items():
            need = needs[shape]
            for at, amount in need.amounts:
                most[at] = max(most[at], amount) if apart else most[at] + amount * count
            self._kinds |= need.kinds
            self._has_selectors |= need.has_selectors
            self._spares_gpu &= not need.names_gpu
        # By resource: another, and the most of the first that a shape takes for each part of that.
        self._ratios: list[list[tuple[int, float]]] = [[] for _ in most]
        asked = [at for at, amount in enumerate(most) if amount]
        if len(left) >= _SHAPES_MIN and len(asked) <= _RESOURCES_MAX:
            shapes = [dict(needs[shape].amounts) for shape in left]
            for at, other in permutations(asked, 2):
                ratio = max(
                    [
                        one[at] / one[other] if other in one else math.inf
                        for one in shapes
                        if at in one
                    ]
                )
                if ratio < math.inf:
                    self._ratios[at].append((other, ratio * _SLACK))

    def ceilings(
        self, bidders: Iterable[int], bins: Sequence[Bin], turns: list[int]
    ) -> list[Ceiling]:
        most, ratios, kinds = self._most, self._ratios, self._kinds
        has_selectors, spares_gpu = self._has_selectors, self._spares_gpu
        ceilings = []
        for bidder in bidders:
            bin = bins[bidder]
            frame, free = bin.frame, bin.free
            least, fullness = frame.others_least, frame.others_sum
            for at, total, square in frame.totals:
                taken = most[at]
                for other, ratio in ratios[at]:
                    if (limit := free[other] * ratio) < taken:
                        taken = int(limit)
                used = total - free[at] + taken if taken < free[at] else total
                own = used * used * used / square
                fullness += own
                if own < least:
                    least = own
            ceilings.append(
                (
                    -(bin.rank or (has_selectors and max(filter(None, frame.ranks), default=0))),
                    bin.wastes_gpu and spares_gpu,
                    -(bin.kinds | kinds).bit_count(),
                    -least,
                    -_SLACK * fullness / (frame.count or 1),
                    -frame.priority,
                    turns[bidder],
                    bidder,
                )
            )
        return ceilings
