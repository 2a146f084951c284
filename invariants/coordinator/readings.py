"""The ways to read a set of grants as bundles on nodes.

A grant is a sum: it does not say which bundles it holds, where leftovers begin, or, on some
targets, which node it is on. So a law is broken only if every reading breaks it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from schedref.invariants.law import HELD, Breach, Verdict
from schedref.model.coordinator.messages import SUBCLUSTER_KEY, Bundle, Node, Request, total
from schedref.model.immutable import frozen

# Past these, grants are left unjudged rather than guessed at.
BUNDLES_MAX = 200
EFFORT_MAX = 2000


@frozen
class Placement:
    """One bundle, and its node unless it was refused."""

    request: Request
    bundle: Bundle
    node: Node | None


Reading = tuple[Placement, ...]


def is_open_to(node: Node, request: Request, bundle: Bundle | None = None) -> bool:
    """A job stays in its subcluster; one that has none may name a subcluster in a bundle."""
    bundles = [bundle] if bundle else request.bundles
    names_one = request.subcluster is None and any(SUBCLUSTER_KEY in b.selector for b in bundles)
    return names_one or node.subcluster == request.subcluster


def room(node: Node, placements: Sequence[Placement]) -> dict[str, int]:
    used = total(each.bundle.resources for each in placements if each.node is node)
    return {name: amount - used.get(name, 0) for name, amount in node.resources.items()}


def fits(wanted: Mapping[str, int], free: Mapping[str, int]) -> bool:
    return all(amount <= free.get(name, 0) for name, amount in wanted.items())


class Readings:
    """Found lazily, fullest first, and remembered for the next law."""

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
        self._requests = requests
        self._found: list[Reading] = []
        too_many = sum(1 + sum(b.count for b in r.bundles) for r in requests) > BUNDLES_MAX
        self._effort_left = 0 if too_many else EFFORT_MAX
        self._search = iter(()) if too_many else self._from_request(0, ())

    def __iter__(self) -> Iterator[Reading]:
        yield from self._found
        for reading in self._search:
            self._found.append(reading)
            yield reading

    @property
    def is_complete(self) -> bool:
        """After iterating: whether every reading has been seen."""
        return self._effort_left > 0

    def judge(self, law: Callable[[Reading], Verdict]) -> Verdict:
        """The verdict of the first lawful reading or, if there is none, of the fullest."""
        first: Breach | None = None
        for reading in self:
            verdict = law(reading)
            if not isinstance(verdict, Breach):
                return HELD if first else verdict
            first = first or verdict
        return first if self.is_complete else None

    def _from_request(self, number: int, so_far: Reading) -> Iterator[Reading]:
        if number == len(self._requests):
            yield so_far
            return
        request = self._requests[number]
        bundles = [bundle for bundle in request.bundles for _ in range(bundle.count)]
        for placements in self._from_bundle(request, bundles, 0):
            yield from self._from_request(number + 1, so_far + placements)

    def _from_bundle(self, request: Request, bundles: list[Bundle], low: int) -> Iterator[Reading]:
        """Equal bundles are interchangeable, so each goes no earlier than the last, at `low`."""
        self._effort_left -= 1
        if self._effort_left <= 0:
            return
        if not bundles:
            if self._is_only_leftover(request.job):
                yield ()
            return
        bundle, rest = bundles[0], bundles[1:]
        repeats = bool(rest) and rest[0] is bundle
        for position in range(low, len(self._nodes)):
            node = self._nodes[position]
            grant = self._unexplained[request.job].get(node.id if self._located else None, {})
            accounts = grant, self._free[node.id]
            if is_open_to(node, request) and all(fits(bundle.resources, a) for a in accounts):
                _charge(accounts, bundle, -1)
                for others in self._from_bundle(request, rest, position * repeats):
                    yield (Placement(request, bundle, node), *others)
                _charge(accounts, bundle, +1)
        for others in self._from_bundle(request, rest, len(self._nodes) * repeats):
            yield (Placement(request, bundle, None), *others)

    def _is_only_leftover(self, job: str) -> bool:
        return all(
            name in self._shared[job] or amount == 0
            for amounts in self._unexplained[job].values()
            for name, amount in amounts.items()
        )


def _charge(accounts: Sequence[dict[str, int]], bundle: Bundle, sign: int) -> None:
    for name, amount in bundle.resources.items():
        if amount:
            for account in accounts:
                account[name] += sign * amount
