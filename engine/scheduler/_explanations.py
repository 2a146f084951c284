"""Says why a request found no room. Nothing here decides anything."""

from collections import Counter
from collections.abc import Iterable

from schedref.engine._inputs import UNIT
from schedref.engine.scheduler._bins import label_rank
from schedref.engine.scheduler._values import NodeType, Reason, Shape, unlisted


def explain(
    shape: Shape, types: Iterable[NodeType], size: Counter[str], cap: int
) -> tuple[Reason, str]:
    """`size` counts the workers of each type when the packing gave up."""
    amounts, selectors = shape
    large = [
        one
        for one in types
        if all(one._total.get(name, unlisted(name)) >= parts for name, parts in amounts)
    ]
    if not large:
        asked = " and ".join(f"{_figure(parts)} {name}" for name, parts in amounts if parts)
        return "no type fits", f"no node type has {asked}" if asked else "there is no node type"
    suitable = [one for one in large if label_rank(selectors, one.labels) is not None]
    if not suitable:
        names = ", ".join(one.name for one in large)
        return "no label matches", f"no node type that is large enough has the labels ({names})"
    if all(one.max_workers is not None and size[one.name] >= one.max_workers for one in suitable):
        limits = ", ".join(f"{one.name}: {one.max_workers:,}" for one in suitable)
        return "type maximum", f"it needs more workers than the maximum allows ({limits})"
    return "cluster maximum", f"it needs more workers than the cluster's maximum of {cap:,}"


def _figure(parts: int) -> str:
    whole, rest = divmod(parts, UNIT)
    return f"{whole:,}.{rest:04}".rstrip("0").rstrip(".")
