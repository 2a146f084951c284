"""Who gets what, computed from scratch against the nodes' totals.

Bundles are placed first, by priority and then seniority. What is left is dealt out among the jobs
that share it, in whole units where it can be.
"""

from collections.abc import Mapping, Sequence

from schedref.model import labels
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.messages import Bundle, Grant, Node, Request, Strategy
from schedref.model.immutable import frozen
from schedref.model.values import UNIT, Map

Amounts = Mapping[str, int]
# Job, node id, and what the job gets there.
Award = tuple[str, str, Amounts]

SCARCEST_FIRST = ("GPU", "object_store_memory", "memory", "CPU")


@frozen
class Dealing:
    """Carried from node to node, so that rounding favours nobody for long."""

    # The sharer who gets the next odd unit.
    turn: int
    # What each sharer has had in pieces smaller than a unit.
    fractions: tuple[int, ...]


class Allocator:
    def allocate(
        self, requests: Sequence[Request], nodes: Sequence[Node]
    ) -> Map[str, tuple[Grant, ...]]:
        """`requests` come oldest first."""
        requests = self.order_requests(requests)
        nodes = self.order_nodes([node for node in nodes if node.is_usable])
        free: dict[str, Amounts] = {node.id: node.resources for node in nodes}
        awards: list[Award] = []
        for request in requests:
            awards += self.place(request, nodes, free)
        awards += self.share_leftovers(requests, nodes, free)
        return _as_grants(awards)

    def order_requests(self, requests: Sequence[Request]) -> Sequence[Request]:
        return sorted(requests, key=lambda request: -request.priority.rank)

    def order_nodes(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return sorted(
            nodes,
            key=lambda node: ([-node.resources.get(name, 0) for name in SCARCEST_FIRST], node.id),
        )

    def place(
        self, request: Request, nodes: Sequence[Node], free: dict[str, Amounts]
    ) -> list[Award]:
        """Each bundle goes to the next node with room, from where the last one went."""
        awards: list[Award] = []
        cursor = 0
        for bundle in self.bundles(request):
            for position in [*range(cursor, len(nodes)), *range(cursor)]:
                node = nodes[position]
                if not self.may_use(request, bundle, node, awards):
                    continue
                if (left := self.take(free[node.id], bundle.resources)) is not None:
                    free[node.id] = left
                    awards.append((request.job, node.id, bundle.resources))
                    cursor = self.next_cursor(request, position) % len(nodes)
                    break
        return awards

    def bundles(self, request: Request) -> list[Bundle]:
        return [bundle for bundle in request.demand for _ in range(bundle.count)]

    def may_use(self, request: Request, bundle: Bundle, node: Node, awards: list[Award]) -> bool:
        if request.strategy is Strategy.STRICT_SPREAD and any(node.id == a[1] for a in awards):
            return False
        # A node in a subcluster serves only bundles that ask by that label.
        if node.subcluster is not None and say.SUBCLUSTER_KEY not in bundle.selector:
            return False
        return labels.satisfies(node.labels, bundle.selector)

    def take(self, free: Amounts, wanted: Amounts) -> Amounts | None:
        """What is left of a node after a bundle, or None if the bundle does not fit."""
        if any(amount > free.get(name, 0) for name, amount in wanted.items()):
            return None
        return {name: amount - wanted.get(name, 0) for name, amount in free.items()}

    def next_cursor(self, request: Request, position: int) -> int:
        return position + (request.strategy in (Strategy.SPREAD, Strategy.STRICT_SPREAD))

    def share_leftovers(
        self, requests: Sequence[Request], nodes: Sequence[Node], free: Mapping[str, Amounts]
    ) -> list[Award]:
        awards: list[Award] = []
        dealings: dict[tuple[str | None, str], Dealing] = {}
        for node in nodes:
            for name, amount in free[node.id].items():
                if sharers := [each.job for each in requests if self.shares(each, node, name)]:
                    pool = node.subcluster, name
                    dealing = dealings.get(pool, Dealing(0, (0,) * len(sharers)))
                    parts, dealings[pool] = self.deal(amount, dealing)
                    for job, part in zip(sharers, parts, strict=True):
                        awards.append((job, node.id, {name: part}))
        return awards

    def shares(self, request: Request, node: Node, resource: str) -> bool:
        return resource in request.shares and request.subcluster == node.subcluster

    def deal(self, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
        """Splits one node's leftover of one resource. Whole units go round in turn; the piece
        smaller than a unit goes to whoever has had least of such pieces."""
        sharers = len(dealing.fractions)
        units, fraction = divmod(amount, UNIT)
        each, odd = divmod(units, sharers)
        parts = [
            (each + 1 if (seat - dealing.turn) % sharers < odd else each) * UNIT
            for seat in range(sharers)
        ]
        fractions = list(dealing.fractions)
        poorest = min(range(sharers), key=lambda seat: fractions[seat])
        parts[poorest] += fraction
        fractions[poorest] += fraction
        return parts, Dealing((dealing.turn + odd) % sharers, tuple(fractions))


def _as_grants(awards: list[Award]) -> Map[str, tuple[Grant, ...]]:
    parts: dict[tuple[str, str], list[Amounts]] = {}
    for job, node, amounts in awards:
        parts.setdefault((job, node), []).append(amounts)
    grants: dict[str, tuple[Grant, ...]] = {}
    for job, node in sorted(parts):
        if amounts := say.total(parts[job, node]):
            grants[job] = (*grants.get(job, ()), Grant(amounts, node))
    return Map(grants)
