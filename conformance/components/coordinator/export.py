"""What an exported test of the coordinator asserts. Any lawful packing satisfies it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.harness import HarnessExporter
from schedref.conformance.exporting.replay import Replay
from schedref.conformance.exporting.source import call, literal
from schedref.conformance.harness.coordinator_world import as_numbers
from schedref.invariants.coordinator.placement_laws import BYTE_RESOURCES
from schedref.invariants.coordinator.placements import is_open_to
from schedref.model import labels
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.messages import Bundle, Node, Request, Strategy, total
from schedref.model.values import EMPTY, UNIT

RAISES = 'reply["error"]'
SAME_DEMAND = "run.demand() == run.demand(steps_ago=1)"
RETURNS = 'not reply["error"] and reply["ticking"]'


class CoordinatorReplay(Replay):
    def granted(self, resource: str, jobs: list[str], node: str | None = None) -> float:
        grants = (grant for job in jobs for grant in self.replies[-1]["grants"].get(job, ()))
        held = (grant["resources"] for grant in grants if node in (None, grant["node"]))
        return float(sum(amounts.get(resource, 0) for amounts in held) / UNIT)

    def demand(self, steps_ago: int = 0) -> Counter[Any]:
        """What the autoscaler was last sent."""
        sends = [reply["sent"] for reply in self.replies[: len(self.replies) - steps_ago]]
        return self.tally(next((sent for sent in reversed(sends) if sent is not None), []))

    def tally(self, bundles: list[dict[str, Any]]) -> Counter[Any]:
        """Bundles with their selectors, whatever their order and their zeros."""
        tally: Counter[Any] = Counter()
        for bundle in bundles:
            if amounts := frozenset(pair for pair in bundle["resources"].items() if pair[1]):
                tally[amounts, frozenset(bundle["selector"].items())] += bundle["count"]
        return tally


def _number(amount: int) -> float:
    return as_numbers({"": amount})[""]


def _jobs(failure: Failure) -> list[str]:
    return sorted({one.job for one in failure.trace.case.commands if isinstance(one, Request)})


def _names_nodes(failure: Failure) -> bool:
    """A trace that was recorded on an older release may name none."""
    is_able = "node-ids" in (failure.trace.features or ())
    return is_able and all(node for _, node in failure.last.after.held)


def _granted(resource: str, jobs: Iterable[str], node: str | None = None) -> str:
    return call("run.granted", resource, list(jobs), **({} if node is None else {"node": node}))


def _demand_is(bundles: Iterable[Bundle]) -> str:
    plain = [{"resources": b.resources, "selector": b.selector, "count": b.count} for b in bundles]
    return f"run.demand() == run.tally({literal(plain)})"


def _unchanged_at_once(failure: Failure) -> Iterator[str]:
    before = 'run.replies[-2]["grants"]' if failure.events[:-1] else "{}"
    yield from (SAME_DEMAND, f'reply["grants"] == {before}')


def _at_most(
    failure: Failure, jobs: list[str], nodes: Iterable[Node], node: str | None = None
) -> Iterator[str]:
    """For each resource of which the jobs now hold more than those nodes have."""
    ledger = failure.last.after
    there = total(each.resources for each in nodes)
    held = ledger.held.items()
    own = total(amounts for (job, at), amounts in held if job in jobs and node in (None, at))
    for name, amount in sorted(own.items()):
        if not 0 <= amount <= there.get(name, 0):
            limit = _number(there.get(name, 0))
            yield f"0 <= {_granted(name, jobs, node)} <= {limit}"


def _within_capacity(failure: Failure, jobs: list[str]) -> Iterator[str]:
    ledger = failure.last.after
    nodes = ledger.world.nodes
    if failure.kind == "garbled":
        yield 'not reply["garbled"]'
    for group in ([job] for job in jobs) if failure.kind == "negative" else [jobs]:
        for at in dict.fromkeys(at for _, at in ledger.held):
            yield from _at_most(failure, group, (n for n in nodes if at in (None, n.id)), at)


def _others_within_capacity(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    return _within_capacity(failure, [j for j, r in ledger.requests.items() if not r.shares])


def _nothing_on_the_dead(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    if not _names_nodes(failure):
        yield from _at_most(failure, _jobs(failure), ledger.alive)
    for node in sorted(ledger.world.dead):
        yield from _at_most(failure, _jobs(failure), (), node)


def _nothing_without_a_request(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    for job in _jobs(failure):
        if job not in ledger.requests and job not in ledger.unsure:
            yield from _at_most(failure, [job], ())


def _at_home(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    for job, request in ledger.requests.items():
        home = [node for node in ledger.world.nodes if is_open_to(node, request)]
        if not _names_nodes(failure):
            yield from _at_most(failure, [job], home)
        for node in ledger.world.nodes:
            yield from _at_most(failure, [job], (), node.id) if node not in home else ()


def _whole_bundles(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    for (job, node), amounts in ledger.held.items():
        request = ledger.requests[job]
        asked = set().union(*(bundle.resources for bundle in request.bundles))
        for name in sorted((asked | amounts.keys()) - ledger.shared_by(request)):
            sums = {0}
            for bundle in request.bundles:
                size = bundle.resources.get(name, 0)
                sums = {each + n * size for each in sums for n in range(bundle.count + 1)}
            if amounts.get(name, 0) not in sums:
                allowed = [_number(each) for each in sorted(sums)]
                yield f"{_granted(name, [job], node)} in {allowed}"


def _more_for_the_refused(failure: Failure) -> Iterator[str]:
    if job := failure.subjects.get("job"):
        held, request = failure.last.after.held_by(job), failure.last.after.requests[job]
        yield " or ".join(
            f"{_granted(name, [job])} > {_number(held.get(name, 0))}"
            for name in sorted(total(bundle.resources for bundle in request.bundles))
        )


def _strategies(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    for job, request in ledger.requests.items():
        places = [(at, held) for (owner, at), held in ledger.held.items() if owner == job]
        for name in sorted(total(b.resources for b in request.bundles).keys() - request.shares):
            most = max(bundle.resources.get(name, 0) for bundle in request.demand)
            for at, amounts in places:
                held, granted = amounts.get(name, 0), _granted(name, [job], at)
                if request.strategy is Strategy.STRICT_PACK and held != most:
                    yield f"{granted} in [0, {_number(most)}]"
                elif request.strategy is Strategy.STRICT_SPREAD and held > most:
                    yield f"{granted} <= {_number(most)}"


def _selectors(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    for job, request in ledger.requests.items():
        for at in dict.fromkeys(at for owner, at in ledger.held if owner == job):
            nodes = [node for node in ledger.alive if at in (None, node.id)]
            fitting = total(
                {name: amount * bundle.count for name, amount in bundle.resources.items()}
                for bundle in request.bundles
                if any(labels.satisfies(node.labels, bundle.selector) for node in nodes)
            )
            for name, amount in sorted(ledger.held[job, at].items()):
                if amount > fitting.get(name, 0) and name not in ledger.shared_by(request):
                    yield f"{_granted(name, [job], at)} <= {_number(fitting.get(name, 0))}"


def _leftovers(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    for home in dict.fromkeys(request.subcluster for request in ledger.requests.values()):
        jobs = {job: one for job, one in ledger.requests.items() if one.subcluster == home}
        there = total(n.resources for n in ledger.alive if n.subcluster == home and n.is_usable)
        for name, amount in sorted(there.items()):
            sharers = [job for job, one in jobs.items() if name in ledger.shared_by(one)]
            slack = len(sharers) * UNIT * (2**20 if name in BYTE_RESOURCES else 1)
            if sharers and ledger.held_by(*jobs).get(name, 0) < amount - slack:
                yield f"{_granted(name, jobs)} >= {_number(amount - slack)}"
            elif sharers and failure.kind == "unequal":
                yield from _even(failure, {job: jobs[job] for job in sharers}, name, slack)


def _even(failure: Failure, sharers: Mapping[str, Request], name: str, slack: int) -> Iterator[str]:
    """What one sharer holds beyond another is the slack, and at most its own bundles."""
    ledger = failure.last.after
    held = {job: ledger.held_by(job).get(name, 0) for job in sharers}
    poorest = min(held, key=held.__getitem__)
    for job, request in sharers.items():
        lead = slack + sum(b.resources.get(name, 0) * b.count for b in request.bundles)
        if held[job] > held[poorest] + lead:
            other = _granted(name, [poorest])
            yield f"{_granted(name, [job])} <= {other} + {_number(lead)}"


def _like_the_model(failure: Failure) -> Iterator[str]:
    """Only where the target differs from it, whatever the order of its lists."""
    ledger = failure.last.after
    reference, held = failure.moments[-1].expected, ledger.held
    expected: dict[tuple[str, str | None], Mapping[str, int]] = {}
    for (job, node), amounts in reference.holdings.items():
        key = job, node if _names_nodes(failure) else None
        expected[key] = total([expected.get(key, {}), amounts])
    for job, node in dict.fromkeys([*expected, *held]):
        due, seen = expected.get((job, node), EMPTY), held.get((job, node), EMPTY)
        for name in sorted({*due, *seen}):
            if due.get(name) != seen.get(name):
                yield f"{_granted(name, [job], node)} == {_number(due.get(name, 0))}"
    if reference.sent is not None and say.tally(reference.sent) != say.tally(ledger.demand):
        yield _demand_is(reference.sent)
    if bool(reference.error) != bool(failure.last.reply.error):
        yield RAISES if reference.error else RETURNS


CONDITIONS = {
    "valid-calls-succeed": RETURNS,
    "ticks-survive-errors": RETURNS,
    "bad-requests-refused": RAISES,
    "refusal-changes-nothing": {
        "": SAME_DEMAND,
        "blocks-others": RETURNS,
        "at-once": _unchanged_at_once,
    },
    "demand-is-sent": lambda failure: [_demand_is(failure.last.after.due_demand)],
    "no-over-allocation": lambda failure: _within_capacity(failure, _jobs(failure)),
    "bad-amounts-do-no-harm": _others_within_capacity,
    "dead-nodes-not-granted": _nothing_on_the_dead,
    "failed-send-blocks-nothing": {"": _nothing_on_the_dead, "call": RETURNS},
    "expiry-releases": _nothing_without_a_request,
    "cancel-releases": _nothing_without_a_request,
    "subclusters-isolated": _at_home,
    "grants-match-requests": _whole_bundles,
    "what-fits-is-granted": _more_for_the_refused,
    "zero-means-absent": _more_for_the_refused,
    "priority-goes-first": _more_for_the_refused,
    "strategies-respected": _strategies,
    "selectors-respected": {"": _more_for_the_refused, "wrong-node": _selectors},
    "leftover-is-shared": _leftovers,
    "matches-reference": _like_the_model,
}

export = HarnessExporter(CONDITIONS, CoordinatorReplay)
