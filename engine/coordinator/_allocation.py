"""Who gets what, for one set of requests on one listing of the nodes.

Free amounts only fall, so a node that is once too full for a shape is never tried for it again.
Everything is kept by the position of a node, so it outlasts the replacement of one by its like.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import compress

from schedref.engine._inputs import UNIT
from schedref.engine.coordinator._cluster import Cluster, Column
from schedref.engine.coordinator._leftovers import Circle, Pool, Share
from schedref.engine.coordinator._request import Conditions, Request, Shape, as_asked
from schedref.engine.coordinator._values import Priority, Strategy

# Each remembered shape costs a byte for each node.
REMEMBERED_SHAPES = 1024

# The nodes that may still hold a shape, and what it takes from which column.
Search = tuple[bytearray, list[tuple[Column, int]]]
# A node's position, a shape, and how many of it.
Placement = tuple[int, Shape, int]
# A subcluster, and the resources that are shared in it.
Sharing = tuple[str | None, frozenset[str]]


class Allocation:
    def __init__(self, cluster: Cluster, requests: Mapping[Hashable, Request]) -> None:
        """`requests` come oldest first."""
        self._cluster = cluster
        self._free: dict[str, Column] = {}
        self._conditions: set[Conditions] = set()
        self._placements: dict[Hashable, list[Placement]] = {}
        self._sharing: dict[Hashable, Sharing] = {}
        self._seats: dict[Sharing, dict[Hashable, Sequence[int]]] = defaultdict(dict)
        self._sharers: Counter[tuple[str | None, str]] = Counter()
        # By resource and node, what bundles are granted beyond the parts that they count as.
        self._slivers: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self._eligible: dict[Conditions, bytearray] = {}
        self._searches: dict[Shape, Search] = {}
        self._lowest = Priority.HIGH
        self._forget_grants()
        for job, request in sorted(requests.items(), key=lambda item: -item[1].terms.priority):
            self.append(job, request)

    def append(self, job: Hashable, request: Request) -> bool:
        """Places a new job, unless it comes before one that is placed already."""
        if request.terms.priority > self._lowest:
            return False
        self._lowest = request.terms.priority
        self._forget_grants()
        self._placements[job] = _place(request, list(map(self._search, request.placed.shapes)))
        if any(shape.slivers for shape in request.placed.shapes):
            self._note_slivers(self._placements[job])
        if names := request.terms.share:
            self._sharing[job] = sharing = request.terms.subcluster, names
            pools = [(sharing[0], name) for name in sorted(names)]
            self._seats[sharing][job] = [self._sharers[pool] for pool in pools]
            self._sharers.update(pools)
        return True

    def carry_over(self, cluster: Cluster) -> bool:
        """Moves to a new listing, if nothing that has been read of the old one differs."""
        old = self._cluster
        if (
            old.subclusters == cluster.subclusters
            and all(old.totals.get(name) == cluster.totals.get(name) for name in self._free)
            and all(old.eligible(each) == cluster.eligible(each) for each in self._conditions)
        ):
            self._cluster = cluster
        return self._cluster is cluster

    def grant(self, job: Hashable) -> dict[str, dict[str, float]]:
        if job not in self._grants:
            circle = self._circle(self._sharing[job]) if job in self._sharing else None
            shares = circle.shares(job) if circle else []
            exact = circle.parts if circle else {}
            self._grants[job] = _held(self._placements[job], shares, exact), shares
        (held, shares), ids = self._grants[job], self._cluster.ids
        own = {ids[position]: amounts.copy() for position, amounts in held.items()}
        if not shares:
            return own
        grant = own.copy()
        grant.update(zip(compress(ids, shares), map(dict.copy, filter(None, shares)), strict=True))
        grant.update(own)
        return grant

    def _forget_grants(self) -> None:
        """These are worked out when a job first reads them."""
        self._pools: dict[tuple[str | None, str], Pool] = {}
        self._circles: dict[Sharing, Circle] = {}
        self._grants: dict[Hashable, tuple[dict[int, dict[str, float]], list[Share | None]]] = {}

    def _search(self, shape: Shape) -> Search:
        if shape not in self._searches:
            if len(self._searches) == REMEMBERED_SHAPES:
                self._searches, self._eligible = {}, {}
            if shape.conditions not in self._eligible:
                self._conditions.add(shape.conditions)
                self._eligible[shape.conditions] = self._cluster.eligible(shape.conditions)
            needs = [(self._column(name), amount) for name, amount in shape.amounts if amount]
            self._searches[shape] = self._eligible[shape.conditions].copy(), needs
        return self._searches[shape]

    def _column(self, name: str) -> Column:
        if name not in self._free:
            self._free[name] = dict(self._cluster.totals.get(name, {}))
        return self._free[name]

    def _note_slivers(self, placements: list[Placement]) -> None:
        for position, shape, count in placements:
            for name, sliver in shape.slivers:
                self._slivers[name][position] += sliver * count

    def _circle(self, sharing: Sharing) -> Circle:
        if sharing not in self._circles:
            pools = {name: self._pool(sharing[0], name) for name in sorted(sharing[1])}
            self._circles[sharing] = Circle(pools, self._seats[sharing], len(self._cluster.ids))
        return self._circles[sharing]

    def _pool(self, subcluster: str | None, name: str) -> Pool:
        if (subcluster, name) not in self._pools:
            free, subclusters = dict(self._column(name)), self._cluster.subclusters
            for position, slivers in self._slivers[name].items():
                free[position] = free.get(position, 0) - math.ceil(slivers * UNIT - 1e-6)
            left = [(at, n) for at, n in free.items() if n > 0 and subclusters[at] == subcluster]
            self._pools[subcluster, name] = Pool(left, self._sharers[subcluster, name])
        return self._pools[subcluster, name]


def _held(
    placements: list[Placement], shares: list[Share | None], exact: Mapping[int, dict[str, int]]
) -> dict[int, dict[str, float]]:
    """All that a job has on the nodes of its bundles. Six sixths read as 1, not as 0.9996."""
    parts: dict[int, dict[str, int]] = defaultdict(dict)
    slivers: dict[tuple[int, str], float] = defaultdict(float)
    for position, shape, count in placements:
        for name, amount in shape.amounts:
            if amount:
                parts[position][name] = parts[position].get(name, 0) + amount * count
        for name, sliver in shape.slivers:
            slivers[position, name] += sliver * count
    held = {}
    for position, own in parts.items():
        if shares and (share := shares[position]):
            for name, amount in exact[id(share)].items():
                own[name] = own.get(name, 0) + amount
        held[position] = {name: amount / UNIT for name, amount in own.items()}
    for (position, name), sliver in slivers.items():
        held[position][name] = as_asked(parts[position][name], sliver)
    return held


def _place(request: Request, searches: list[Search]) -> list[Placement]:
    """Each bundle goes to the next node with room, from where the last one went."""
    strategy = request.terms.strategy
    spreads = strategy in (Strategy.SPREAD, Strategy.STRICT_SPREAD)
    if strategy is Strategy.STRICT_SPREAD and searches:
        # As if each node had one slot for this job, and each bundle needed it.
        slots = dict.fromkeys(range(len(searches[0][0])), 1)
        searches = [(nodes.copy(), [*needs, (slots, 1)]) for nodes, needs in searches]
    shapes = request.placed.shapes
    placements = []
    cursor = 0
    for index, count in request.placed.runs:
        nodes, needs = searches[index]
        while count:
            position = nodes.find(1, cursor)
            if position < 0 and (position := nodes.find(1)) < 0:
                break
            taken = wanted = 1 if spreads else count
            for column, amount in needs:
                if (room := column.get(position, 0) // amount) < taken:
                    taken = room
            if taken < wanted:
                nodes[position] = 0
            if taken:
                for column, amount in needs:
                    column[position] -= amount * taken
                placements.append((position, shapes[index], taken))
                count -= taken
                cursor = position + spreads
    return placements
