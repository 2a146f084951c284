"""A trace of the coordinator as a test of Ray Data's actor."""

from collections.abc import Iterable, Iterator, Mapping

from schedref.conformance import registry
from schedref.conformance.exporting import source
from schedref.conformance.exporting.ray_source import RaySource
from schedref.conformance.exporting.source import Code, block, call, literal
from schedref.conformance.formats.trace import Trace
from schedref.conformance.harness.coordinator_world import FLAWS, as_numbers
from schedref.conformance.running.open import TargetSpec
from schedref.invariants.coordinator.common import CoordinatorEvent
from schedref.invariants.coordinator.placement_laws import BYTE_RESOURCES
from schedref.invariants.coordinator.placements import is_open_to
from schedref.model import labels
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.messages import Bundle, Node, Request, Strategy, total
from schedref.model.values import EMPTY, UNIT

PACKAGE = "ray.data._internal.cluster_autoscaler"
ACTOR = f"{PACKAGE}.default_autoscaling_coordinator", "_AutoscalingCoordinatorActor"
# Laws that are broken by the last call's raising, or with these kinds.
RAISING = {
    "valid-calls-succeed": None,
    "ticks-survive-errors": None,
    "responds": None,
    "failed-send-blocks-nothing": "call",
    "refusal-changes-nothing": "blocks-others",
}


def export(trace: Trace, spec: TargetSpec) -> str:
    component, ray = registry.component("coordinator"), RaySource(spec)
    *earlier, last = source.events(component, trace)
    calls = _Calls(ray, trace)
    steps = [calls.add_node(node) for node in trace.config.nodes]
    if trace.config.debug_logs:
        steps.append(f'logging.getLogger("{PACKAGE}").setLevel(logging.DEBUG)')
    steps.append(calls.construct())
    for event in earlier:
        steps += calls.tolerantly(event)
    checks = _Checks(trace, last, calls)
    return source.pytest_file(
        component,
        trace,
        steps + checks.before(),
        checks.after(),
        package=PACKAGE,
        read=calls.read,
        has_seams=calls.has_seams,
        is_troubled=calls.is_troubled,
        has_node_ids="node-ids" in calls.features,
        is_bare=bool({"pyarrow", "pandas"} & ray.missing),
    )


def _number(amount: int) -> float:
    return as_numbers({"": amount})[""]


def _listed(groups: Iterable[tuple[object, int]]) -> Code:
    """Each item as often as its count says. Repeated ones are still objects of their own."""
    parts = [
        literal(item) if count == 1 else f"*({literal(item)} for _ in range({count}))"
        for item, count in groups
    ]
    is_one_group = len(parts) == 1 and parts[0].startswith("*")
    return Code(f"[{parts[0][2:-1] if is_one_group else ', '.join(parts)}]")


class _Calls:
    """Commands as calls, in the spelling of the installed release."""

    def __init__(self, ray: RaySource, trace: Trace) -> None:
        self.features = trace.features or frozenset()
        self.is_troubled = any(isinstance(c, say.Lag | say.Listings) for c in trace.case.commands)
        self.has_seams = "get_current_time" in ray.parameters(*ACTOR, "__init__")
        reserves = ray.parameters(*ACTOR, "get_reserved_resources")
        self.read = "get_reserved_resources" if reserves else "get_allocated_resources"
        self._tick = "_tick" if ray.parameters(*ACTOR, "_tick") else "tick"

    def construct(self) -> str:
        seams = {
            "get_current_time": Code("lambda: cluster.now"),
            "get_cluster_nodes": Code("lambda: copy.deepcopy([*cluster.nodes.values()])"),
        }
        if self.is_troubled:
            seams = {
                "get_current_time": Code("cluster.read_clock"),
                "get_cluster_nodes": Code("cluster.list_nodes"),
            }
        return call(f"coordinator = {ACTOR[1]}", **(seams if self.has_seams else {}))

    def add_node(self, node: Node) -> str:
        resources = {name: float(n) for name, n in as_numbers(node.resources).items()}
        resources |= {"node:__internal_head__": 1.0} if node.head else {}
        return call("add_node", Code("cluster"), node.id, resources, *filter(None, [node.labels]))

    def tolerantly(self, event: CoordinatorEvent) -> list[str]:
        """A call that raised, or that a mended coordinator may refuse, does not end the test."""
        command, reply = event.command, event.reply
        may_refuse = isinstance(command, Request) and event.before.may_refuse(command)
        if (lines := self.plainly(event)) and (may_refuse or reply.error or not reply.ticking):
            return [block("with contextlib.suppress(Exception):", *lines)]
        return lines

    def plainly(self, event: CoordinatorEvent) -> list[str]:
        if event.before.world.lag_ms and isinstance(event.command, say.Call):
            return [*self._at_once(event), "cluster.pass_lag()"]
        return self._at_once(event)

    def _at_once(self, event: CoordinatorEvent) -> list[str]:
        known = [node.id for node in event.before.world.nodes]
        match event.command:
            case Request() as request:
                return [self._request(request)]
            case say.Cancel(job):
                return [call("coordinator.cancel_request", job)]
            case say.Read(job, fresh):
                return [
                    call(f"coordinator.{self.read}", job, **({"recompute": True} if fresh else {}))
                ]
            case say.Tick():
                return [f"coordinator.{self._tick}()"]
            case say.Wait(ms):
                return [f"cluster.now = round(cluster.now + {source.seconds(ms)}, 3)"]
            case say.NodeJoins(node) if node.id not in known:
                return [self.add_node(node)]
            case say.NodeDies(node_id) if node_id in known:
                return [f'cluster.nodes[{literal(node_id)}]["Alive"] = False']
            case say.Lag(ms, readings):
                return [
                    f"cluster.lag_s, cluster.readings_to_lag = {source.seconds(ms)}, {readings}"
                ]
            case say.Listings(fail):
                return [f"cluster.can_list = {not fail}"]
            case say.SendsFail() | say.SendsRecover():
                return [f"cluster.is_reachable = {isinstance(event.command, say.SendsRecover)}"]
        return []

    def _request(self, request: Request) -> str:
        bundles = _listed(
            (as_numbers(each.resources) | FLAWS[each.flaw and each.flaw.value], each.count)
            for each in request.bundles
        )
        options: dict[str, object] = {"expire_after_s": source.seconds(request.expire_after_ms)}
        if request.shares:
            by_name = "share-by-resource" in self.features
            options["request_remaining"] = sorted(request.shares) if by_name else True
        if request.priority is not say.Priority.MEDIUM:
            options["priority"] = Code(f"base.ResourceRequestPriority.{request.priority.name}")
        if any(each.selector for each in request.bundles):
            options["label_selectors"] = _listed((b.selector, b.count) for b in request.bundles)
        if request.pin:
            options["subcluster_selector"] = request.pin
        if request.strategy is not Strategy.PACK:
            options["strategy"] = Code(f"base.ResourceRequestStrategy.{request.strategy.name}")
        return call("coordinator.request_resources", request.job, bundles, **options)


class _Checks:
    """The last step, and what the broken law asks of it. Any lawful packing satisfies them."""

    def __init__(self, trace: Trace, last: CoordinatorEvent, calls: _Calls) -> None:
        self._trace, self._last, self._calls, self._ledger = trace, last, calls, last.after
        self._law, self._kind = source.broken_law(trace)
        asked = (step.command for step in trace.steps if isinstance(step.command, Request))
        # A trace that was recorded on an older release may name no nodes.
        self._names_nodes = "node-ids" in calls.features and all(at for _, at in last.after.held)
        self._jobs = sorted({request.job for request in asked})
        self._must_not_raise = self._law in RAISING and RAISING[self._law] in (None, self._kind)
        self._must_raise = self._law == "bad-requests-refused"
        if self._law == "matches-reference":
            expected = self._reference().error
            self._must_raise = bool(expected and not last.reply.error)
            self._must_not_raise = bool(last.reply.error and not expected)

    def before(self) -> list[str]:
        if self._must_raise or self._must_not_raise:
            return []
        snapshot = [f"before = copy.deepcopy({self._state()})"]
        is_compared = self._law == "refusal-changes-nothing"
        return [*(snapshot if is_compared else ()), *self._calls.tolerantly(self._last)]

    def after(self) -> list[str]:
        if self._must_raise:
            return [block("with pytest.raises(Exception):", *self._calls.plainly(self._last))]
        if self._must_not_raise:
            return [*self._calls.plainly(self._last), "# The test passes if that call returns."]
        by_law = {
            "refusal-changes-nothing": lambda: [f"{self._state()} == before"],
            "demand-is-sent": lambda: [self._demand_is(self._ledger.due_demand)],
            "no-over-allocation": lambda: self._within_capacity(self._jobs),
            "bad-amounts-do-no-harm": self._others_within_capacity,
            "dead-nodes-not-granted": self._nothing_on_the_dead,
            "failed-send-blocks-nothing": self._nothing_on_the_dead,
            "expiry-releases": self._nothing_without_a_request,
            "cancel-releases": self._nothing_without_a_request,
            "subclusters-isolated": self._at_home,
            "grants-match-requests": self._whole_bundles,
            "what-fits-is-granted": self._more_for_the_refused,
            "zero-means-absent": self._more_for_the_refused,
            "priority-goes-first": self._more_for_the_refused,
            "strategies-respected": self._strategies,
            "selectors-respected": self._selectors,
            "leftover-is-shared": self._leftovers,
        }
        conditions = list(by_law.get(self._law, list)()) or list(self._like_the_model())
        return [f"assert {condition}" for condition in conditions]

    def _granted(self, resource: str, jobs: Iterable[str], node: str | None = None) -> str:
        where = {} if node is None else {"node": node}
        return call("granted", Code("coordinator"), resource, list(jobs), **where)

    def _state(self) -> str:
        if self._kind != "at-once":
            return "cluster.demand"
        read = f"coordinator.{self._calls.read}"
        return f"(cluster.demand, [{read}(job) for job in {literal(self._jobs)}])"

    def _demand_is(self, bundles: Iterable[Bundle]) -> str:
        pairs = _listed(([as_numbers(b.resources), b.selector], b.count) for b in bundles)
        return call("cluster.demand == demand", pairs)

    def _at_most(
        self, jobs: list[str], nodes: Iterable[Node], node: str | None = None
    ) -> Iterator[str]:
        """For each resource of which the jobs now hold more than those nodes have."""
        there = total(each.resources for each in nodes)
        held = self._ledger.held.items()
        own = total(amounts for (job, at), amounts in held if job in jobs and node in (None, at))
        for name, amount in sorted(own.items()):
            if not 0 <= amount <= there.get(name, 0):
                limit = _number(there.get(name, 0))
                yield f"0 <= {self._granted(name, jobs, node)} <= {limit}"

    def _within_capacity(self, jobs: list[str]) -> Iterator[str]:
        nodes = self._ledger.world.nodes
        if self._kind == "garbled":
            for name in sorted({"CPU"}.union(*(node.resources for node in nodes))):
                yield f"math.isfinite({self._granted(name, jobs)})"
        for group in ([job] for job in jobs) if self._kind == "negative" else [jobs]:
            for at in dict.fromkeys(at for _, at in self._ledger.held):
                yield from self._at_most(group, (n for n in nodes if at in (None, n.id)), at)

    def _others_within_capacity(self) -> Iterator[str]:
        return self._within_capacity([j for j, r in self._ledger.requests.items() if not r.shares])

    def _nothing_on_the_dead(self) -> Iterator[str]:
        if not self._names_nodes:
            yield from self._at_most(self._jobs, self._ledger.alive)
        for node in sorted(self._ledger.world.dead):
            yield from self._at_most(self._jobs, (), node)

    def _nothing_without_a_request(self) -> Iterator[str]:
        for job in self._jobs:
            if job not in self._ledger.requests and job not in self._ledger.doubts:
                yield from self._at_most([job], ())

    def _at_home(self) -> Iterator[str]:
        for job, request in self._ledger.requests.items():
            home = [node for node in self._ledger.world.nodes if is_open_to(node, request)]
            if not self._names_nodes:
                yield from self._at_most([job], home)
            for node in self._ledger.world.nodes:
                yield from self._at_most([job], (), node.id) if node not in home else ()

    def _whole_bundles(self) -> Iterator[str]:
        for (job, node), amounts in self._ledger.held.items():
            request = self._ledger.requests[job]
            asked = set().union(*(bundle.resources for bundle in request.bundles))
            for name in sorted((asked | amounts.keys()) - self._ledger.shared_by(request)):
                sums = {0}
                for bundle in request.bundles:
                    size = bundle.resources.get(name, 0)
                    sums = {each + n * size for each in sums for n in range(bundle.count + 1)}
                if amounts.get(name, 0) not in sums:
                    allowed = [_number(each) for each in sorted(sums)]
                    yield f"{self._granted(name, [job], node)} in {allowed}"

    def _more_for_the_refused(self) -> Iterator[str]:
        expected = self._trace.verdict.expected if self._trace.verdict else ""
        for job, request in self._ledger.requests.items():
            if expected.startswith(f"{job} gets "):
                held = self._ledger.held_by(job)
                yield " or ".join(
                    f"{self._granted(name, [job])} > {_number(held.get(name, 0))}"
                    for name in sorted(total(bundle.resources for bundle in request.bundles))
                )

    def _strategies(self) -> Iterator[str]:
        for job, request in self._ledger.requests.items():
            places = [(at, held) for (owner, at), held in self._ledger.held.items() if owner == job]
            for name in sorted(total(b.resources for b in request.bundles).keys() - request.shares):
                most = max(bundle.resources.get(name, 0) for bundle in request.demand)
                for at, amounts in places:
                    held, granted = amounts.get(name, 0), self._granted(name, [job], at)
                    if request.strategy is Strategy.STRICT_PACK and held != most:
                        yield f"{granted} in [0, {_number(most)}]"
                    elif request.strategy is Strategy.STRICT_SPREAD and held > most:
                        yield f"{granted} <= {_number(most)}"

    def _selectors(self) -> Iterator[str]:
        if self._kind != "wrong-node":
            yield from self._more_for_the_refused()
            return
        for job, request in self._ledger.requests.items():
            for at in dict.fromkeys(at for owner, at in self._ledger.held if owner == job):
                nodes = [node for node in self._ledger.alive if at in (None, node.id)]
                fitting = total(
                    {name: amount * bundle.count for name, amount in bundle.resources.items()}
                    for bundle in request.bundles
                    if any(labels.satisfies(node.labels, bundle.selector) for node in nodes)
                )
                for name, amount in sorted(self._ledger.held[job, at].items()):
                    if amount > fitting.get(name, 0) and name not in self._ledger.shared_by(
                        request
                    ):
                        yield f"{self._granted(name, [job], at)} <= {_number(fitting.get(name, 0))}"

    def _leftovers(self) -> Iterator[str]:
        ledger = self._ledger
        for home in dict.fromkeys(request.subcluster for request in ledger.requests.values()):
            jobs = {job: one for job, one in ledger.requests.items() if one.subcluster == home}
            there = total(n.resources for n in ledger.alive if n.subcluster == home and n.is_usable)
            for name, amount in sorted(there.items()):
                sharers = [job for job, one in jobs.items() if name in ledger.shared_by(one)]
                slack = len(sharers) * UNIT * (2**20 if name in BYTE_RESOURCES else 1)
                if sharers and ledger.held_by(*jobs).get(name, 0) < amount - slack:
                    yield f"{self._granted(name, jobs)} >= {_number(amount - slack)}"
                elif sharers and self._kind == "unequal":
                    yield from self._even({job: jobs[job] for job in sharers}, name, slack)

    def _even(self, sharers: Mapping[str, Request], name: str, slack: int) -> Iterator[str]:
        """What one sharer holds beyond another is the slack, and at most its own bundles."""
        held = {job: self._ledger.held_by(job).get(name, 0) for job in sharers}
        poorest = min(held, key=held.__getitem__)
        for job, request in sharers.items():
            lead = slack + sum(b.resources.get(name, 0) * b.count for b in request.bundles)
            if held[job] > held[poorest] + lead:
                other = self._granted(name, [poorest])
                yield f"{self._granted(name, [job])} <= {other} + {_number(lead)}"

    def _reference(self) -> say.Reply:
        reply: say.Reply = source.model_reply(registry.component("coordinator"), self._trace)
        return reply

    def _like_the_model(self) -> Iterator[str]:
        """Only where the target differs from it, unless there is no breach to show."""
        reference, held = self._reference(), self._ledger.held
        expected: dict[tuple[str, str | None], Mapping[str, int]] = {}
        for (job, node), amounts in reference.holdings.items():
            key = job, node if self._names_nodes else None
            expected[key] = total([expected.get(key, {}), amounts])
        for job, node in dict.fromkeys([*expected, *held]):
            due, seen = expected.get((job, node), EMPTY), held.get((job, node), EMPTY)
            for name in sorted({*due, *seen}):
                if not self._law or due.get(name) != seen.get(name):
                    yield f"{self._granted(name, [job], node)} == {_number(due.get(name, 0))}"
        sent = reference.sent
        if sent is not None and not (
            self._law and say.tally(sent) == say.tally(self._ledger.demand)
        ):
            yield self._demand_is(sent)
