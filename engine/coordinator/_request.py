"""A job's request, checked once and stored as runs of equal bundles."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from types import MappingProxyType
from typing import NamedTuple

from attrs import frozen

from schedref.engine._inputs import RESIDUE, UNIT, exact_amounts
from schedref.engine._labels import parse_selector
from schedref.engine.coordinator._values import (
    SUBCLUSTER_KEY,
    Demand,
    Priority,
    Strategy,
)

Conditions = tuple[tuple[str, str], ...]


class Shape(NamedTuple):
    amounts: tuple[tuple[str, int], ...]
    conditions: Conditions
    # What the caller asked for beyond `amounts`, where it is no whole number of parts.
    slivers: tuple[tuple[str, float], ...] = ()


def as_asked(parts: int, sliver: float) -> float:
    """Puts an amount together again, without the residue of a sum of slivers."""
    amount = parts / UNIT + sliver
    return round(amount, 4) if abs(amount - round(amount, 4)) < RESIDUE else amount


@frozen
class Bundles:
    """Each run is a position in `shapes`, and how many times in a row that shape comes."""

    shapes: tuple[Shape, ...]
    runs: tuple[tuple[int, int], ...]


@frozen
class Terms:
    """What a job may not change while its request stands."""

    share: frozenset[str]
    priority: Priority
    strategy: Strategy
    subcluster: str | None


@frozen
class Request:
    terms: Terms
    listed: Bundles
    # As nodes must hold them: pinned to the subcluster and, for STRICT_PACK, summed.
    placed: Bundles
    demand: tuple[Demand, ...]


def parse_terms(
    share: Iterable[str], priority: Priority, strategy: Strategy, subcluster: str | None
) -> Terms:
    if isinstance(share, str) or not isinstance(share, Iterable):
        raise TypeError(f"share must list resource names, such as ['CPU'], not {share!r}")
    names = frozenset(share)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"share must list resource names, not {share!r}")
    if subcluster is not None:
        parse_selector({SUBCLUSTER_KEY: subcluster}, "subcluster")
        if subcluster.startswith(("!", "in(")):
            raise ValueError(f"subcluster must be one label value, not {subcluster!r}")
    return Terms(names, Priority(priority), Strategy(strategy), subcluster)


def parse_request(
    bundles: Sequence[Mapping[str, float]],
    selectors: Sequence[Mapping[str, str]] | None,
    terms: Terms,
) -> Request:
    listed = _parse_bundles(bundles, selectors)
    pin = () if terms.subcluster is None else ((SUBCLUSTER_KEY, terms.subcluster),)
    shapes = tuple(
        each._replace(conditions=_merged([each.conditions, pin])) for each in listed.shapes
    )
    placed = Bundles(shapes, listed.runs)
    if terms.strategy is Strategy.STRICT_PACK and shapes:
        placed = _summed(placed)
    demand = tuple(_as_demand(shape, count) for shape, count in _counts(placed).items())
    return Request(terms, listed, placed, demand)


def _parse_bundles(
    bundles: Sequence[Mapping[str, float]], selectors: Sequence[Mapping[str, str]] | None
) -> Bundles:
    if not isinstance(bundles, Sequence):
        raise TypeError(f"bundles must be a list of mappings, not {bundles!r}")
    if not isinstance(selectors, Sequence | None):
        raise TypeError(f"selectors must be a list with one for each bundle, not {selectors!r}")
    if selectors is not None and len(selectors) != len(bundles):
        raise ValueError(f"there are {len(bundles)} bundles but {len(selectors)} selectors")
    positions: dict[Shape, int] = {}
    order = []
    for number, bundle in enumerate(bundles):
        amounts = exact_amounts(bundle, f"bundle {number}")
        selector = {} if selectors is None else selectors[number]
        if selector != {}:
            parse_selector(selector, f"selector {number}")
        counted = tuple(sorted(amounts.items()))
        slivers = [
            (name, sliver)
            for name, parts in counted
            if (sliver := float(bundle[name]) - parts / UNIT)
        ]
        shape = Shape(counted, tuple(sorted(selector.items())), tuple(slivers))
        order.append(positions.setdefault(shape, len(positions)))
    runs = tuple((position, len(list(run))) for position, run in groupby(order))
    return Bundles(tuple(positions), runs)


def _merged(selectors: Iterable[Conditions]) -> Conditions:
    merged: dict[str, str] = {}
    for conditions in selectors:
        for key, condition in conditions:
            if merged.setdefault(key, condition) != condition:
                raise ValueError(
                    f"one node would have to meet both {merged[key]!r} and {condition!r} on {key!r}"
                )
    return tuple(sorted(merged.items()))


def _counts(bundles: Bundles) -> Counter[Shape]:
    counts: Counter[Shape] = Counter()
    for position, count in bundles.runs:
        counts[bundles.shapes[position]] += count
    return counts


def _summed(bundles: Bundles) -> Bundles:
    sums: Counter[str] = Counter()
    slivers: dict[str, float] = {}
    for shape, count in _counts(bundles).items():
        sums.update({name: amount * count for name, amount in shape.amounts})
        for name, sliver in shape.slivers:
            slivers[name] = slivers.get(name, 0) + sliver * count
    for name, sliver in slivers.items():
        slivers[name] = as_asked(sums[name], sliver) - sums[name] / UNIT
    conditions = _merged(shape.conditions for shape in bundles.shapes)
    return Bundles((Shape(tuple(sums.items()), conditions, tuple(slivers.items())),), ((0, 1),))


def _as_demand(shape: Shape, count: int) -> Demand:
    """A sliver is the exact difference of two floats, so this gives the caller's own numbers."""
    resources = {name: amount / UNIT for name, amount in shape.amounts}
    for name, sliver in shape.slivers:
        resources[name] += sliver
    return Demand(MappingProxyType(resources), MappingProxyType(dict(shape.conditions)), count)
