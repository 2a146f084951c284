"""Nodes reduced to what the demand at hand can tell apart, so that equal ones are packed once."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from attrs import define

from schedref.engine._labels import Selector, matches
from schedref.engine.scheduler._values import Shape, unlisted

Score = tuple[int, bool, int, float, float, int]


def mean(fractions: list[tuple[int, int]]) -> float:
    """Exact until one last division, so that equal means are equal floats."""
    numerator, denominator = 0, 1
    for above, below in fractions:
        numerator, denominator = numerator * below + above * denominator, denominator * below
    return numerator / (denominator * len(fractions)) if fractions else 0.0


def label_rank(selectors: tuple[Selector, ...], labels: Mapping[str, str]) -> int | None:
    """Highest for the first selector, 0 if there are none, and None if the node is refused."""
    for position, selector in enumerate(selectors):
        if matches(selector, labels):
            return len(selectors) - position
    return None if selectors else 0


class Need(NamedTuple):
    """A shape in terms of positions. `kinds` has a bit for each listed resource that it uses."""

    amounts: tuple[tuple[int, int], ...]
    selectors: int
    kinds: int
    names_gpu: bool
    has_selectors: bool


class Frame:
    """What packing never changes about a node. Equal frames are one object.

    Fullness is Ray's measure of a resource: the amount in use cubed, over the total squared.
    """

    __slots__ = (
        *("avoided_by", "count", "others_least", "others_sum", "others_sum_exact"),
        *("priority", "ranks", "running", "totals"),
    )

    def __init__(
        self,
        totals: Iterable[tuple[int, int]],
        others: Sequence[tuple[int, int]],
        ranks: tuple[int | None, ...],
        priority: int,
        running: bool,
        avoided_by: frozenset[int],
    ) -> None:
        """`totals` are by position. `others`, which nothing demands, are a total and its use."""
        self.totals = [(at, total, total * total) for at, total in totals]
        self.count = len(self.totals) + len(others)
        least, above, below = math.inf if self.count else 0.0, 0, 1
        for total, used in others:
            cube, square = used**3, total * total
            least = min(least, cube / square)
            above, below = above * square + cube * below, below * square
        self.others_least, self.others_sum_exact = least, (above, below)
        self.others_sum = above / below
        self.ranks, self.priority, self.running = ranks, priority, running
        self.avoided_by = avoided_by

    def score(self, free: Sequence[int], wastes_gpu: bool, rank: int, kinds: int) -> Score:
        """Lower is better, as a heap wants it. Equal means are equal floats, as in `mean`."""
        least, (above, below) = self.others_least, self.others_sum_exact
        for at, total, square in self.totals:
            used = total - free[at]
            cube = used * used * used
            if least and (fullness := cube / square) < least:
                least = fullness
            above, below = above * square + cube * below, below * square
        average = above / (below * self.count) if above else 0.0
        return -rank, wastes_gpu, -kinds.bit_count(), -least, -average, -self.priority


@define(eq=False)
class Bin:
    """A node as it is filled. Equal bins are one object, which never changes."""

    frame: Frame
    free: tuple[int, ...]
    wastes_gpu: bool
    rank: int
    kinds: int


def fitting_any(bins: Iterable[Bin], needs: Sequence[Need]) -> set[Bin]:
    """The bins with the resources for one of the needs, which come largest first."""
    fitting: set[Bin] = set()
    rest = list(bins)
    for need in reversed(needs):
        roomy = rest
        for at, amount in need.amounts:
            roomy = [bin for bin in roomy if bin.free[at] >= amount]
        fitting.update(roomy)
        if len(roomy) == len(rest):
            break
        if roomy and need is not needs[0]:
            rest = [bin for bin in rest if bin not in fitting]
    return fitting


class Layout:
    """Gives a position to each resource and each list of selectors that some shape names."""

    def __init__(self, shapes: Iterable[Shape]) -> None:
        self._positions: dict[str, int] = {}
        self._selectors: dict[tuple[Selector, ...], int] = {}
        self._frames: dict[object, Frame] = {}
        self._bins: dict[object, Bin] = {}
        self.needs = {shape: self._need(shape) for shape in dict.fromkeys(shapes)}
        self._unlisted = [(name, unlisted(name)) for name in self._positions]
        self.width = len(self._positions)

    def _need(self, shape: Shape) -> Need:
        resources, selectors = shape
        amounts = tuple(
            (self._positions.setdefault(name, len(self._positions)), amount)
            for name, amount in resources
            if amount
        )
        return Need(
            amounts,
            self._selectors.setdefault(selectors, len(self._selectors)),
            sum(1 << self._positions[name] for name, n in resources if n and not unlisted(name)),
            any(name == "GPU" for name, _ in resources),
            bool(selectors),
        )

    def bin(
        self,
        total: dict[str, int],
        free: dict[str, int],
        labels: Mapping[str, str],
        priority: int,
        running: bool,
        avoided_by: frozenset[int] = frozenset(),
    ) -> Bin:
        totals, others = [], []
        # As in Ray, a resource that `free` leaves out is not scored.
        for name, left in free.items():
            if not (whole := total.get(name)):
                continue
            if name in self._positions:
                totals.append((self._positions[name], whole))
            else:
                others.append((whole, whole - left))
        ranks = tuple([label_rank(selectors, labels) for selectors in self._selectors])
        key = (tuple(sorted(totals)), tuple(sorted(others)), ranks, priority, running, avoided_by)
        if not (frame := self._frames.get(key)):
            frame = self._frames[key] = Frame(*key)
        amounts = tuple([free.get(name, default) for name, default in self._unlisted])
        return self.shared(frame, amounts, bool(total.get("GPU")), 0, 0)

    def shared(
        self, frame: Frame, free: tuple[int, ...], wastes_gpu: bool, rank: int, kinds: int
    ) -> Bin:
        key = frame, free, wastes_gpu, rank, kinds
        if not (bin := self._bins.get(key)):
            bin = self._bins[key] = Bin(*key)
        return bin
