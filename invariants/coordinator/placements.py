"""The packings of bundles onto nodes that add up to a set of grants.

A grant is a sum: it does not say which bundles it holds, where leftovers begin, or, on some
targets, which node it is on. So a law is broken only if every packing breaks it.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from schedref.invariants.law import HELD, Breach, Verdict
from schedref.model.coordinator.messages import SUBCLUSTER_KEY, Bundle, Node, Request, total
from schedref.model.immutable import evolve, frozen

# Past these, grants are left unjudged rather than guessed at. A run of equal bundles counts once.
BUNDLES_MAX = 2000
EFFORT_MAX = 2000
# Judging a long packing costs effort too.
_PARTS_PER_EFFORT = 10


@frozen
class Placement:
    """Equal bundles, and their node unless they were refused."""

    request: Request
    bundle: Bundle
    node: Node | None
    count: int = 1

    @property
    def resources(self) -> dict[str, int]:
        return {name: amount * self.count for name, amount in self.bundle.resources.items()}


Packing = tuple[Placement, ...]
# The bundle that is being placed, the first node that it may go to, and how many of it are left.
_Cursor = tuple[int, int, int]


def is_open_to(node: Node, request: Request, bundle: Bundle | None = None) -> bool:
    """A job stays in its subcluster; one that has none may name a subcluster in a bundle."""
    bundles = [bundle] if bundle else request.bundles
    names_one = request.subcluster is None and any(SUBCLUSTER_KEY in b.selector for b in bundles)
    return names_one or node.subcluster == request.subcluster


def room(node: Node, placements: Sequence[Placement]) -> dict[str, int]:
    used = total(each.resources for each in placements if each.node is node)
    return {name: amount - used.get(name, 0) for name, amount in node.resources.items()}


def fits(wanted: Mapping[str, int], free: Mapping[str, int]) -> bool:
    return all(amount <= free.get(name, 0) for name, amount in wanted.items())


class Packings:
    """Every packing that explains the grants. They are found lazily, fullest first, and cached."""

    def __init__(
        self,
        requests: Sequence[Request],
        shared: Mapping[str, frozenset[str]],
        nodes: Sequence[Node],
        held: Mapping[tuple[str, str | None], Mapping[str, int]],
    ) -> None:
        self._shared = shared
        self._nodes = sorted(nodes, key=lambda node: node.id)
        self._located = all(node is not None for _, node in held)
        self._free = {node.id: dict(node.resources) for node in nodes}
        self._unexplained: dict[str, dict[str | None, dict[str, int]]] = {
            request.job: {} for request in requests
        }
        for (job, node), amounts in held.items():
            places, place = self._unexplained[job], node if self._located else None
            places[place] = dict(total([places.get(place, {}), amounts]))
        # Each request's bundles, and then None for its end.
        self._entries = [(one, bundle) for one in requests for bundle in (*_runs(one), None)]
        self._placed: list[Placement] = []
        self._found: list[Packing] = []
        # The first try at a packing is free, however large the cluster.
        first_try = sum(1 + (min(b.count, len(nodes)) if b else 0) for _, b in self._entries)
        self._effort_left = EFFORT_MAX + first_try if len(self._entries) <= BUNDLES_MAX else 0
        self._search = self._every_packing()

    def __iter__(self) -> Iterator[Packing]:
        yield from self._found
        for packing in self._search:
            self._found.append(packing)
            yield packing

    @property
    def is_complete(self) -> bool:
        """After iterating: whether every packing has been seen."""
        return self._effort_left > 0

    def judge(self, law: Callable[[Packing], Verdict]) -> Verdict:
        """The verdict of the first lawful packing or, if there is none, of the fullest."""
        first: Breach | None = None
        for packing in self:
            verdict = law(packing)
            if not isinstance(verdict, Breach):
                return HELD if first else verdict
            first = first or verdict
        return first if self.is_complete else None

    def _every_packing(self) -> Iterator[Packing]:
        """Depth first, on a stack of its own, since a packing may have thousands of parts."""
        stack: list[Iterator[_Cursor]] = [iter([self._start_of(0)])]
        while stack and self._effort_left > 0:
            cursor = next(stack[-1], None)
            if cursor is None:
                stack.pop()
                continue
            self._effort_left -= 1
            if cursor[0] == len(self._entries):
                self._effort_left -= len(self._placed) // _PARTS_PER_EFFORT
                yield tuple(self._placed)
            else:
                stack.append(self._choices(*cursor))

    def _start_of(self, entry: int) -> _Cursor:
        bundle = self._entries[entry][1] if entry < len(self._entries) else None
        return entry, 0, bundle.count if bundle else 0

    def _choices(self, entry: int, low: int, left: int) -> Iterator[_Cursor]:
        """Equal bundles are interchangeable, so all that matters is how many each node has."""
        request, bundle = self._entries[entry]
        if bundle is None or not left:
            if bundle or self._is_only_leftover(request.job):
                yield self._start_of(entry + 1)
            return
        # What the job's last bundles leave unexplained on a node, nothing else will explain.
        is_last = self._located and self._entries[entry + 1][1] is None
        for position in range(low, len(self._nodes)):
            node = self._nodes[position]
            grant = self._unexplained[request.job].get(node.id if self._located else None, {})
            accounts = grant, self._free[node.id]
            most = _most_that_fit(bundle, left, accounts) if is_open_to(node, request) else 0
            for count in range(most, 0, -1):
                _charge(accounts, bundle, -count)
                is_possible = not is_last or self._is_leftover(request.job, grant)
                if is_possible:
                    self._placed.append(Placement(request, bundle, node, count))
                    yield entry, position + 1, left - count
                    self._placed.pop()
                _charge(accounts, bundle, count)
                if not is_possible:
                    break
            if is_last and not self._is_leftover(request.job, grant):
                return
        self._placed.append(Placement(request, bundle, None, left))
        yield self._start_of(entry + 1)
        self._placed.pop()

    def _is_only_leftover(self, job: str) -> bool:
        return all(self._is_leftover(job, amounts) for amounts in self._unexplained[job].values())

    def _is_leftover(self, job: str, amounts: Mapping[str, int]) -> bool:
        return all(name in self._shared[job] or amount == 0 for name, amount in amounts.items())


def _runs(request: Request) -> Iterator[Bundle]:
    for bundle, equals in groupby(request.bundles, lambda each: evolve(each, count=1)):
        yield evolve(bundle, count=sum(each.count for each in equals))


def _most_that_fit(bundle: Bundle, limit: int, accounts: Sequence[Mapping[str, int]]) -> int:
    def is_too_many(count: int) -> bool:
        wanted = {name: amount * count for name, amount in bundle.resources.items()}
        return not all(fits(wanted, account) for account in accounts)

    if is_too_many(1):
        return 0
    return 1 + bisect_left(range(2, limit + 1), True, key=is_too_many)


def _charge(accounts: Sequence[dict[str, int]], bundle: Bundle, times: int) -> None:
    for name, amount in bundle.resources.items():
        if amount:
            for account in accounts:
                account[name] += times * amount
