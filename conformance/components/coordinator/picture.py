"""Nodes, filled by the jobs that hold their resources."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap

from attrs import evolve, frozen
from markupsafe import Markup

from schedref.conformance.pages.markup import Tone, join, tone_of
from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.picture import Picture
from schedref.conformance.running.moments import Moment
from schedref.invariants.coordinator.common import bundle_text
from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.invariants.text import listing, quantity, resources, seconds
from schedref.model.coordinator.messages import Request, total
from schedref.model.values import EMPTY


def _facts(ledger: CoordinatorLedger) -> dict[str, str]:
    facts = {f"{job} asks for": _wish(request) for job, request in ledger.requests.items()}
    facts |= {f"{job}'s last call": "has an unknown effect" for job in ledger.unsure}
    for (job, node), amounts in ledger.held.items():
        facts[f"{job} holds" + ("" if node is None else f" on {node}")] = resources(amounts)
    if ledger.demand:
        facts["the autoscaler's demand"] = listing(map(bundle_text, ledger.demand))
    for one in ledger.world.nodes:
        facts[f"node {one.id}"] = (
            "dead" if one.id in ledger.world.dead else resources(one.resources)
        )
    if ledger.world.sends_fail:
        facts["sends"] = "fail"
    return facts


def _wish(request: Request) -> str:
    wishes = [bundle_text(bundle) for bundle in request.bundles]
    if request.shares:
        wishes.append(f"leftover {listing(sorted(request.shares))}")
    left_ms = request.expire_after_ms
    term = f"for another {seconds(left_ms)}" if left_ms >= 0 else "past its expiry"
    return f"{' and '.join(wishes) or 'nothing'}, {term}"


@frozen
class _Pool:
    """One resource of a node or, for a target that names no nodes, of the whole cluster."""

    place: str
    resource: str
    capacity: int
    holders: Mapping[str, int]

    @property
    def held(self) -> int:
        return sum(self.holders.values())

    @property
    def drawn(self) -> int:
        return sum(max(amount, 0) for amount in self.holders.values())


def _pools(ledger: CoordinatorLedger, names_nodes: bool) -> Iterator[_Pool]:
    holders: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for (job, node), amounts in sorted(ledger.held.items(), key=lambda entry: entry[0][0]):
        for name, amount in amounts.items():
            holders[str(node) if names_nodes else "cluster"][name][job] += amount
    capacities = {node.id: node.resources for node in ledger.alive}
    if not names_nodes:
        capacities = {"cluster": total(capacities.values())}
    for node in dict.fromkeys([*capacities, *holders]):
        capacity = capacities.get(node, EMPTY)
        place = node if node in capacities else f"{node} (gone)"
        for name in sorted({*capacity, *holders[node]}):
            yield _Pool(place, name, capacity.get(name, 0), holders[node][name])


def _strip(pool: _Pool, full: int, tones: Mapping[str, Tone]) -> Strip:
    pieces = [
        Piece(amount, tones[job], f"{job}: {quantity(amount)}")
        for job, amount in pool.holders.items()
    ]
    is_wrong = pool.held > pool.capacity or pool.held != pool.drawn
    remark = f"{quantity(pool.held)} of {quantity(pool.capacity)}"
    return Strip(f"{pool.place} · {pool.resource}", pieces, full, pool.capacity, remark, is_wrong)


def _views(moment: Moment) -> Iterator[tuple[str, CoordinatorLedger]]:
    yield "What each job holds", moment.ledger
    if not moment.agrees and (due := moment.expected.holdings) != moment.ledger.held:
        yield "What the reference model grants", evolve(moment.ledger, held=due)


def _draw(moments: Sequence[Moment]) -> Iterator[Markup]:
    ledgers = [ledger for moment in moments for _, ledger in _views(moment)]
    jobs = sorted({job for ledger in ledgers for job, _ in ledger.held})
    tones = {job: tone_of(index) for index, job in enumerate(jobs)}
    names_nodes = all(node is not None for ledger in ledgers for _, node in ledger.held)
    # One scale for each resource through the whole trace, so that a node keeps its size.
    fulls: dict[str, int] = defaultdict(int)
    for ledger in ledgers:
        for pool in _pools(ledger, names_nodes):
            fulls[pool.resource] = max(fulls[pool.resource], pool.capacity, pool.drawn)

    def drawing(title: str, ledger: CoordinatorLedger) -> Markup:
        rows = [_strip(pool, fulls[pool.resource], tones) for pool in _pools(ledger, names_nodes)]
        holders = sorted({job for job, _ in ledger.held})
        return strips(title, rows, {job: tones[job] for job in holders} if jobs[1:] else {})

    return (join(starmap(drawing, _views(moment))) for moment in moments)


PICTURE = Picture(_facts, _draw)
