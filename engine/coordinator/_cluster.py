"""One listing of the nodes, in placement order, with a column of amounts for each resource."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from schedref.engine._inputs import exact_amounts
from schedref.engine._labels import matches, parse_selector
from schedref.engine.coordinator._request import Conditions
from schedref.engine.coordinator._values import SUBCLUSTER_KEY, Node

SCARCEST_FIRST = ("GPU", "object_store_memory", "memory", "CPU")

# A node's position, and its amount of one resource. Columns are sparse, because Ray gives every
# node a resource of its own.
Column = dict[int, int]


class _Listed(NamedTuple):
    """A copy of a node, with what takes time to work out about it."""

    node: Node
    amounts: dict[str, int]
    rank: tuple[int | str, ...]


def _listed(node: Node) -> _Listed:
    amounts = exact_amounts(node.resources, f"node {node.id}")
    copy = Node(node.id, dict(node.resources), dict(node.labels), node.head)
    return _Listed(copy, amounts, (*[-amounts.get(name, 0) for name in SCARCEST_FIRST], node.id))


class Cluster:
    def __init__(self, nodes: Iterable[Node], earlier: "Cluster | None" = None) -> None:
        """The nodes that have not changed since the `earlier` listing are not read again."""
        known, usable = earlier._by_id if earlier else {}, []
        for node in nodes:
            one = known.get(node.id)
            if one is None or not one.node == node:  # noqa: SIM201 - attrs' `!=` is slower
                one = _listed(node)
            if not node.head or one.amounts.get("CPU") or one.amounts.get("GPU"):
                usable.append(one)
        usable.sort(key=attrgetter("rank"))
        self._by_id: dict[str, _Listed] = {one.node.id: one for one in usable}
        if len(self._by_id) < len(usable):
            raise ValueError("two nodes have the same id")
        self.ids = list(self._by_id)
        self._labels = [one.node.labels for one in usable]
        self.subclusters = [labels.get(SUBCLUSTER_KEY) for labels in self._labels]
        self.totals: dict[str, Column] = defaultdict(dict)
        for position, one in enumerate(usable):
            for name, amount in one.amounts.items():
                self.totals[name][position] = amount

    def eligible(self, conditions: Conditions) -> bytearray:
        """A node in a subcluster serves only bundles that ask by that label."""
        if not conditions:
            return bytearray(subcluster is None for subcluster in self.subclusters)
        selector = parse_selector(dict(conditions), "selector")
        asks = any(key == SUBCLUSTER_KEY for key, _ in conditions)
        return bytearray(
            (asks or SUBCLUSTER_KEY not in labels) and matches(selector, labels)
            for labels in self._labels
        )
