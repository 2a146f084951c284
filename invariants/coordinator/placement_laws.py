"""Laws about which bundles were placed, and how what is left was shared."""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum

from schedref.invariants.coordinator.capacity_laws import is_within_bounds
from schedref.invariants.coordinator.common import REQUEST_DOC, CoordinatorEvent, bundle_text
from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.invariants.coordinator.placements import Packing, fits, is_open_to, room
from schedref.invariants.law import HELD, Breach, LawBook, Verdict
from schedref.invariants.text import count, listing, quantity, resources
from schedref.model import labels
from schedref.model.coordinator.messages import Bundle, Node, Request, Strategy, total
from schedref.model.immutable import evolve, frozen
from schedref.model.values import UNIT

LAWS = LawBook("coordinator")

# Nobody minds a few idle bytes, so for these a unit of rounding is a mebibyte.
BYTE_RESOURCES = ("memory", "object_store_memory")


def _has_packings(after: CoordinatorLedger) -> bool:
    return after.is_due and bool(after.requests) and is_within_bounds(after)


def _judge(after: CoordinatorLedger, law: Callable[[Packing], Verdict]) -> Verdict:
    return after.packings.judge(law) if _has_packings(after) else None


class Cause(Enum):
    """Why a bundle was refused beside a node that had room for it. Each law answers for some."""

    OVERLOOKED = "no reason can be seen"
    FRACTIONS = "its fractions just fill the node"
    ZERO = "it asks for 0 of a resource that the node lacks"
    DISPLACED = "a lower priority was given the room"
    OUT_OF_REACH = "the node is in a subcluster that only the bundle names"


_KINDS = {Cause.FRACTIONS: "fractions", Cause.OUT_OF_REACH: "subcluster-out-of-reach"}


@frozen
class Opening:
    """A refused bundle, and a node that had room for it."""

    request: Request
    bundle: Bundle
    node: Node
    free: Mapping[str, int]
    # Fractions that just fill the node: the one place where binary floats decide otherwise.
    is_tight: bool

    @property
    def is_at_home(self) -> bool:
        return self.node.subcluster == self.request.subcluster

    def breach(self, after: CoordinatorLedger, condition: str = "", kind: str = "") -> Breach:
        job, free = self.request.job, {n: self.free.get(n, 0) for n in self.bundle.resources}
        held = after.held_by(job)
        return Breach(
            f"{job} gets {'another ' * bool(held)}{bundle_text(self.bundle, counted=False)}: "
            f"node {self.node.id} has {resources(free)} free{condition}",
            f"{job} holds {'only ' + resources(held) if held else 'nothing'}",
            kind,
            {"job": job},
        )


def _refused(packing: Packing) -> Iterator[tuple[Request, Bundle]]:
    last = None
    for each in packing:
        if each.node is None and (each.request, each.bundle) != last:
            last = each.request, each.bundle
            if each.request.strategy is not Strategy.STRICT_PACK:
                yield last
            elif not any(other.node for other in packing if other.request is each.request):
                yield each.request, each.request.demand[0]


def _lacks_a_zero(node: Node, bundle: Bundle) -> bool:
    return any(not (name in node.resources or amount) for name, amount in bundle.resources.items())


def _openings(after: CoordinatorLedger, packing: Packing) -> Iterator[tuple[Cause, Opening]]:
    rooms: dict[str, dict[str, int]] = {}
    for request, bundle in _refused(packing):
        if not any(bundle.resources.values()):
            continue
        peers = [each for each in packing if each.request.priority.rank >= request.priority.rank]
        spread = request.strategy is Strategy.STRICT_SPREAD
        taken = [each.node for each in packing if spread and each.request is request]
        for node in after.alive:
            if not node.is_usable or node in taken or not is_open_to(node, request, bundle):
                continue
            if node.id not in rooms:
                rooms[node.id] = room(node, packing)
            is_displaced = not fits(bundle.resources, free := rooms[node.id])
            if is_displaced and len(peers) == len(packing):
                continue
            if is_displaced and not fits(bundle.resources, free := room(node, peers)):
                continue
            fills = any(free.get(name) == amount for name, amount in bundle.resources.items())
            opening = Opening(request, bundle, node, free, fills and after.has_fractions)
            cause = _cause(opening, is_displaced)
            if cause and labels.satisfies(node.labels, bundle.selector):
                yield cause, opening


def _cause(opening: Opening, is_displaced: bool) -> Cause | None:
    """None where two causes meet, since neither law could be sure of its own."""
    if is_displaced + opening.is_tight + (not opening.is_at_home) > 1:
        return None
    if is_displaced or opening.is_tight:
        return Cause.DISPLACED if is_displaced else Cause.FRACTIONS
    if not opening.is_at_home:
        return Cause.OUT_OF_REACH
    return Cause.ZERO if _lacks_a_zero(opening.node, opening.bundle) else Cause.OVERLOOKED


def _blame(after: CoordinatorLedger, packing: Packing, *causes: Cause) -> Breach | None:
    for cause, opening in _openings(after, packing):
        if cause in causes:
            condition = ", but for bundles of lower priority" * (cause is Cause.DISPLACED)
            return opening.breach(after, condition, _KINDS.get(cause, ""))
    return None


@LAWS.must(ground=REQUEST_DOC + ".")
def grants_match_requests(event: CoordinatorEvent) -> Verdict:
    """A grant is made of whole bundles that the job asked for, and of leftovers that it shares."""
    after = event.after
    if not _has_packings(after):
        return None
    if any(True for _ in after.packings):
        return HELD
    if not after.packings.is_complete:
        return None
    held = listing(f"{job} {resources(after.held_by(job))}" for job in after.requests)
    return Breach("requested bundles, each whole on one node", f"no placement adds up to {held}")


@LAWS.must(ground="Ray's coordinator documents that it skips only a bundle that fits nowhere.")
def what_fits_is_granted(event: CoordinatorEvent) -> Verdict:
    """No bundle is refused while an eligible node has room for it."""

    def law(packing: Packing) -> Verdict:
        causes = Cause.OVERLOOKED, Cause.FRACTIONS, Cause.ZERO
        return _blame(event.after, packing, *causes) or (HELD if packing else None)

    return _judge(event.after, law)


@LAWS.must(ground="Raised in the review of Ray's coordinator, and fixed before its first release.")
def zero_means_absent(event: CoordinatorEvent) -> Verdict:
    """A bundle that asks for 0 of a resource fits a node that has none of it."""

    def law(packing: Packing) -> Verdict:
        is_tested = any(each.node and _lacks_a_zero(each.node, each.bundle) for each in packing)
        return _blame(event.after, packing, Cause.ZERO) or (HELD if is_tested else None)

    bundles = (bundle for each in event.after.requests.values() for bundle in each.bundles)
    return _judge(event.after, law) if any(0 in b.resources.values() for b in bundles) else None


@LAWS.must(ground=f"{REQUEST_DOC}: a higher value means a higher priority.")
def priority_goes_first(event: CoordinatorEvent) -> Verdict:
    """No bundle is refused for want of room that a lower priority was given."""
    after = event.after

    def law(packing: Packing) -> Verdict:
        is_tested = any(each.node is None for each in packing)
        return _blame(after, packing, Cause.DISPLACED) or (HELD if is_tested else None)

    return _judge(after, law) if len({r.priority for r in after.requests.values()}) > 1 else None


@LAWS.must(
    ground="Ray's placement group strategies, which the coordinator mimics.", needs=["strategies"]
)
def strategies_respected(event: CoordinatorEvent) -> Verdict:
    """STRICT_PACK gets all its bundles on one node or none; STRICT_SPREAD, at most one on a
    node.
    """
    strict = (Strategy.STRICT_PACK, Strategy.STRICT_SPREAD)
    requests = [each for each in event.after.requests.values() if each.strategy in strict]

    def law(packing: Packing) -> Verdict:
        for request in requests:
            own = [each for each in packing if each.request is request]
            nodes = [each.node and each.node.id for each in own for _ in range(each.count)]
            used = [node for node in nodes if isinstance(node, str)]
            where = f"{request.job} has {len(used)} of {len(nodes)} bundles, on {listing(used)}"
            if request.strategy is Strategy.STRICT_PACK and len(set(nodes)) > 1:
                return Breach("all bundles on one node, or none at all", where, "pack")
            if request.strategy is Strategy.STRICT_SPREAD and len(set(used)) < len(used):
                return Breach("at most one bundle on each node", where, "spread")
        return HELD

    return _judge(event.after, law) if requests else None


@LAWS.should(
    ground="Our own promise. Ray's API says only that selectors are forwarded to the autoscaler.",
    needs=["selectors"],
)
def selectors_respected(event: CoordinatorEvent) -> Verdict:
    """A bundle is granted only on a node that its selector matches, in whichever subcluster."""
    after = event.after

    def law(packing: Packing) -> Verdict:
        for each in packing:
            if each.node and not labels.satisfies(each.node.labels, each.bundle.selector):
                wanted = bundle_text(evolve(each.bundle, count=1))
                where = f"{each.request.job} got it on node {each.node.id}"
                return Breach(f"{wanted} is granted only on such a node", where, "wrong-node")
        return _blame(after, packing, Cause.OUT_OF_REACH) or HELD

    selects = any(each.selector for request in after.requests.values() for each in request.bundles)
    return _judge(after, law) if selects else None


@LAWS.must(ground=f"{REQUEST_DOC}; its code accepts some rounding, but the loss has no bound.")
def leftover_is_shared(event: CoordinatorEvent) -> Verdict:
    """In a whole subcluster, rounding idles at most one unit of a resource for each job that shares
    it, and their parts differ by no more.
    """
    after = event.after
    if not _has_packings(after):
        return None
    pools: dict[tuple[str | None, str], list[str]] = {}
    for job, request in after.requests.items():
        for name in sorted(after.shared_by(request)):
            pools.setdefault((request.subcluster, name), []).append(job)

    def law(packing: Packing) -> Verdict:
        for (subcluster, name), sharers in pools.items():
            if breach := _unshared(after, packing, subcluster, name, sharers):
                return breach
        return HELD

    return _judge(after, law) if pools else None


def _unshared(
    after: CoordinatorLedger, packing: Packing, subcluster: str | None, name: str, jobs: list[str]
) -> Breach | None:
    nodes = [node for node in after.alive if node.subcluster == subcluster and node.is_usable]
    rooms = [room(node, packing).get(name, 0) for node in nodes]
    parts = {}
    for job in jobs:
        placed = total(p.resources for p in packing if p.node and p.request.job == job)
        parts[job] = after.held_by(job).get(name, 0) - placed.get(name, 0)
    allowance = len(jobs) * UNIT * (2**20 if name in BYTE_RESOURCES else 1)
    idle = sum(rooms) - sum(parts.values())
    if idle > allowance:
        kind = "fractions" if after.has_fractions or any(r % UNIT for r in rooms) else "idle"
    elif max(parts.values()) - min(parts.values()) > allowance:
        kind = "unequal"
    else:
        return None
    gets = listing(f"{job} gets {quantity(part)}" for job, part in parts.items())
    return Breach(
        f"the {quantity(sum(rooms))} {name} left over go to {count(len(jobs), 'sharer')}, "
        f"evenly to within {quantity(allowance)}",
        f"{gets}, and {quantity(idle)} stay idle",
        kind,
    )
