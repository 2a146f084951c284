"""Laws that can be read straight off the grants: how much, where, and for whom."""

from collections.abc import Iterable, Mapping

from schedref.invariants.coordinator.common import REQUEST_DOC, CoordinatorEvent
from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.invariants.coordinator.placements import is_open_to
from schedref.invariants.law import HELD, Breach, LawBook, Verdict
from schedref.invariants.text import listing, quantity, resources
from schedref.model.coordinator.messages import Node, Request, total

LAWS = LawBook("coordinator")

Held = Mapping[tuple[str, str | None], Mapping[str, int]]


def _excess(held: Held, nodes: Iterable[Node], place: str, kind: str = "") -> Breach | None:
    capacity = total(node.resources for node in nodes)
    for name, granted in sorted(total(held.values()).items()):
        if granted > capacity.get(name, 0):
            holders = (f"{job} {quantity(a[name])}" for (job, _), a in held.items() if name in a)
            return Breach(
                f"at most {quantity(capacity.get(name, 0))} {name} granted {place}",
                f"{quantity(granted)} granted: {listing(holders)}",
                kind,
            )
    return None


def _over_allocation(held: Held, nodes: Iterable[Node]) -> Breach | None:
    by_id = {node.id: node for node in nodes}
    granted: dict[tuple[str | None, str], int] = {}
    for (job, node), amounts in held.items():
        for name, amount in amounts.items():
            if amount < 0:
                return Breach("no negative grant", f"{job} holds {resources(amounts)}", "negative")
            granted[node, name] = granted.get((node, name), 0) + amount
    is_located = True
    for (node, name), amount in granted.items():
        if node is None:
            is_located = False
        elif node not in by_id or amount > by_id[node].resources.get(name, 0):
            there = {key: amounts for key, amounts in held.items() if key[1] == node}
            return _excess(there, [by_id[node]] if node in by_id else [], f"on node {node}")
    return None if is_located else _excess(held, by_id.values(), "in the cluster")


@LAWS.must(ground="Raised in the review of Ray's coordinator, and fixed in Ray 2.54.")
def no_over_allocation(event: CoordinatorEvent) -> Verdict:
    """Grants never exceed capacity."""
    after = event.after
    if after.tainted:
        return None
    if after.garbled:
        return Breach("every amount is a finite number", "one is not", "garbled")
    if not after.held:
        return None
    return _over_allocation(after.held, after.world.nodes) or HELD


@LAWS.must()
def bad_amounts_do_no_harm(event: CoordinatorEvent) -> Verdict:
    """One job's negative or NaN amount never gets other jobs more than there is."""
    after = event.after
    if not after.has_bad_amount:
        return HELD if any(refusal.bad_amount for refusal in after.refusals.values()) else None
    # Leftovers are left out, so that a fault in sharing is not blamed on the bad amount.
    plain = [job for job, request in after.requests.items() if not request.shares]
    others = {key: amounts for key, amounts in after.held.items() if key[0] in plain}
    return _over_allocation(others, after.world.nodes) or HELD


@LAWS.must(ground="Ray's coordinator documents that dead nodes are excluded.")
def dead_nodes_not_granted(event: CoordinatorEvent) -> Verdict:
    """After a tick, nothing is granted on a node that has died."""
    after = event.after
    if not (after.is_due and after.world.dead):
        return None
    for job, node in after.held:
        if node in after.world.dead:
            return Breach(f"nothing is granted on dead node {node}", f"{job} still holds it")
    # Where grants name no node, only the sum tells. Sharers might inflate it by another fault.
    if sum(bool(request.shares) for request in after.requests.values()) > 1:
        return HELD if "node-ids" in after.features else None
    if _over_allocation(after.held, after.world.nodes):
        return None
    return _excess(after.held, after.alive, "on the living nodes") or HELD


def _holds_nothing(after: CoordinatorLedger, jobs: Iterable[str], reason: str) -> Verdict:
    verdict: Verdict = None
    for job in sorted(jobs):
        if amounts := after.held_by(job):
            return Breach(f"{job} holds nothing: {reason}", f"it holds {resources(amounts)}")
        verdict = HELD
    return verdict


@LAWS.must(ground=f"{REQUEST_DOC}: a request that is not renewed is purged.")
def expiry_releases(event: CoordinatorEvent) -> Verdict:
    """After a tick, a job whose request has expired holds nothing."""
    after = event.after
    return _holds_nothing(after, after.expired, "its request has expired") if after.ticked else None


@LAWS.must()
def cancel_releases(event: CoordinatorEvent) -> Verdict:
    """After a tick, a job that has cancelled, or never had a request accepted, holds nothing."""
    after = event.after
    if not after.ticked:
        return None
    strangers = {job for job, _ in after.held} - {*after.requests, *after.unsure, *after.expired}
    return _holds_nothing(after, strangers, "it has no request") or HELD


@LAWS.must(
    ground="Ray's coordinator documents which bucket of nodes each requester is eligible for.",
    needs=["selectors"],
)
def subclusters_isolated(event: CoordinatorEvent) -> Verdict:
    """A job is granted nodes of its own subcluster only; a job that names none, only nodes in
    none.
    """
    after = event.after
    if not after.is_due:
        return None
    members: tuple[Node | Request, ...] = (*after.alive, *after.requests.values())
    if all(each.subcluster is None for each in members):
        return None
    return _trespass(after) or HELD


def _trespass(after: CoordinatorLedger) -> Breach | None:
    for job, request in after.requests.items():
        home = "no subcluster" if request.subcluster is None else f"subcluster {request.subcluster}"
        closed = [node.id for node in after.world.nodes if not is_open_to(node, request)]
        if not closed:
            continue
        own = {key: amounts for key, amounts in after.held.items() if key[0] == job}
        for _, node in own:
            if node in closed:
                return Breach(f"{job} holds only nodes in {home}", f"it holds node {node}")
        if (job, None) in own:
            nodes = (node for node in after.world.nodes if node.id not in closed)
            if breach := _excess(own, nodes, f"to {job} in {home}"):
                return breach
    return None


# Several laws ask about the same ledger in a row. A proof's ledger has no hash to find it by.
_latest: tuple[CoordinatorLedger, bool] | None = None


def is_within_bounds(after: CoordinatorLedger) -> bool:
    """Whether grants are sane enough to ask which bundles they hold."""
    global _latest
    if (latest := _latest) is None or latest[0] is not after:
        is_known = all(job in after.requests for job, _ in after.held)
        is_sane = is_known and not (_over_allocation(after.held, after.alive) or _trespass(after))
        _latest = latest = after, is_sane
    return latest[1]
