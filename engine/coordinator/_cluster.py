"""One listing of the nodes, in placement order, with a column of amounts for each resource."""

from collections import defaultdict
from collections.abc import Iterable

from schedref.engine._inputs import exact_amounts
from schedref.engine._labels import matches, parse_selector
from schedref.engine.coordinator._request import Conditions
from schedref.engine.coordinator._values import SUBCLUSTER_KEY, Node

SCARCEST_FIRST = ("GPU", "object_store_memory", "memory", "CPU")

# A node's position, and its amount of one resource. Columns are sparse, because Ray gives every
# node a resource of its own.
Column = dict[int, int]


class Cluster:
    def __init__(self, nodes: Iterable[Node]) -> None:
        usable = []
        for node in nodes:
            amounts = exact_amounts(node.resources, f"node {node.id}")
            if not node.head or amounts.get("CPU") or amounts.get("GPU"):
                usable.append((node, amounts))
        usable.sort(key=lambda pair: ([-pair[1].get(n, 0) for n in SCARCEST_FIRST], pair[0].id))
        self.ids = [node.id for node, _ in usable]
        if len(set(self.ids)) < len(self.ids):
            raise ValueError("two nodes have the same id")
        self._labels = [dict(node.labels) for node, _ in usable]
        self.subclusters = [labels.get(SUBCLUSTER_KEY) for labels in self._labels]
        self.totals: dict[str, Column] = defaultdict(dict)
        for position, (_, amounts) in enumerate(usable):
            for name, amount in amounts.items():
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
