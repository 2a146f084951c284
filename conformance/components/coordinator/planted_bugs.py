"""Planted bugs of `coordinator`, and correct variants that choose otherwise than the model."""

from collections.abc import Sequence

from schedref.conformance.planting import FaultBook
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.allocator import Amounts, Award, Dealing
from schedref.model.coordinator.machine import Coordinator, State, Stepped, World
from schedref.model.coordinator.messages import Bundle, Command, Node, Reply, Request, Strategy
from schedref.model.immutable import evolve
from schedref.model.values import UNIT, Map

BOOK = FaultBook("coordinator")


@BOOK.plant("leftover-to-all", "no-over-allocation", "matches-reference", rule=Coordinator.deal)
def _(self: Coordinator, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
    """Gives every sharer the whole leftover, as Ray 2.53 does."""
    return [amount for _ in dealing.fractions], dealing


@BOOK.plant("floors-each-node", "leftover-is-shared", rule=Coordinator.deal)
def _(self: Coordinator, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
    """Rounds each share down on every node, as Ray does from 2.54."""
    sharers = len(dealing.fractions)
    return [amount // UNIT // sharers * UNIT] * sharers, dealing


@BOOK.plant("odd-units-to-first", "leftover-is-shared", rule=Coordinator.deal)
def _(self: Coordinator, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
    """Gives each node's odd units to the same sharers."""
    return Coordinator.deal(self, amount, evolve(dealing, turn=0))


@BOOK.plant("refuses-exact-fit", "what-fits-is-granted", rule=Coordinator.take)
def _(self: Coordinator, free: Amounts, wanted: Amounts) -> Amounts | None:
    """Refuses the fraction that would just fill a node, as binary floats can."""
    left = Coordinator.take(self, free, wanted)
    fills = left is not None and any(wanted[n] % UNIT and not left[n] for n in wanted)
    return None if fills else left


@BOOK.plant("zero-needs-the-resource", "zero-means-absent", rule=Coordinator.take)
def _(self: Coordinator, free: Amounts, wanted: Amounts) -> Amounts | None:
    """Keeps a bundle that asks for 0 GPUs off nodes that have none."""
    return Coordinator.take(self, free, wanted) if all(name in free for name in wanted) else None


@BOOK.plant("grants-part-of-a-bundle", "grants-match-requests", rule=Coordinator.bundles)
def _(self: Coordinator, request: Request) -> list[Bundle]:
    """Grants a bundle without its GPUs."""
    return [
        evolve(bundle, resources=bundle.resources.without("GPU"))
        for bundle in Coordinator.bundles(self, request)
    ]


@BOOK.plant(
    "accepts-negative-amounts",
    "bad-amounts-do-no-harm",
    "bad-requests-refused",
    rule=Coordinator.objection,
)
def _(self: Coordinator, state: State, request: Request) -> str | None:
    """Places a negative amount, which makes room that does not exist."""
    bundles = tuple(
        evolve(bundle, resources=Map({n: abs(a) for n, a in bundle.resources.items()}))
        for bundle in request.bundles
    )
    return Coordinator.objection(self, state, evolve(request, bundles=bundles))


@BOOK.plant("keeps-dead-nodes", "dead-nodes-not-granted", rule=Coordinator.list_nodes)
def _(self: Coordinator, world: World) -> tuple[Node, ...]:
    """Grants dead nodes."""
    return world.nodes


@BOOK.plant("never-expires", "expiry-releases", rule=Coordinator.is_live)
def _(self: Coordinator, request: Request) -> bool:
    """Keeps requests past their expiry."""
    return True


@BOOK.plant("ignores-cancel", "cancel-releases", rule=Coordinator.cancel)
def _(self: Coordinator, state: State, job: str) -> Stepped:
    """Keeps a cancelled request."""
    return self.publish(state)


@BOOK.plant("shares-across-subclusters", "subclusters-isolated", rule=Coordinator.shares)
def _(self: Coordinator, request: Request, node: Node, resource: str) -> bool:
    """Shares out leftovers without regard to subclusters."""
    return resource in request.shares


@BOOK.plant("ignores-priority", "priority-goes-first", rule=Coordinator.order_requests)
def _(self: Coordinator, requests: Sequence[Request]) -> Sequence[Request]:
    """Serves by seniority only."""
    return requests


@BOOK.plant("strict-spread-doubles-up", "strategies-respected", rule=Coordinator.may_use)
def _(self: Coordinator, request: Request, bundle: Bundle, node: Node, awards: list[Award]) -> bool:
    """Goes round the nodes a second time for STRICT_SPREAD."""
    return Coordinator.may_use(self, request, bundle, node, [])


@BOOK.plant("strict-spread-shuns-other-jobs", "what-fits-is-granted", rule=Coordinator.place)
def _(
    self: Coordinator, request: Request, nodes: Sequence[Node], free: dict[str, Amounts]
) -> list[Award]:
    """Gives STRICT_SPREAD only nodes of which no other job holds a part."""
    if request.strategy is Strategy.STRICT_SPREAD:
        nodes = [node for node in nodes if free[node.id] == node.resources]
    return Coordinator.place(self, request, nodes, free)


@BOOK.plant("reads-the-clock-twice", "no-over-allocation", rule=Coordinator.step)
def _(self: Coordinator, state: State, command: Command) -> Stepped:
    """Gives away what a request held when it expired in mid-call, but leaves it its grant."""
    after, reply = Coordinator.step(self, state, command)
    if state.world.lag_ms and reply.sent is not None:
        live = list(filter(self.is_live, after.requests))
        lapsed = state.grants.without(*(request.job for request in live))
        reply = evolve(reply, grants=Map(self.allocate(live, after.nodes) | lapsed))
    return after, reply


@BOOK.plant("strict-pack-splits", "strategies-respected", rule=Coordinator.bundles)
def _(self: Coordinator, request: Request) -> list[Bundle]:
    """Places STRICT_PACK bundles one by one."""
    return Coordinator.bundles(self, evolve(request, strategy=Strategy.PACK))


@BOOK.plant("ignores-selectors", "selectors-respected", rule=Coordinator.may_use)
def _(self: Coordinator, request: Request, bundle: Bundle, node: Node, awards: list[Award]) -> bool:
    """Places bundles on nodes that their selectors rule out."""
    pin = Map({key: value for key, value in bundle.selector.items() if key == say.SUBCLUSTER_KEY})
    return Coordinator.may_use(self, request, evolve(bundle, selector=pin), node, awards)


@BOOK.plant("refuses-unknown-cancel", "valid-calls-succeed", rule=Coordinator.cancel)
def _(self: Coordinator, state: State, job: str) -> Stepped:
    """Raises when a job cancels a request that it does not have."""
    after, reply = Coordinator.cancel(self, state, job)
    return after, reply if state.request_of(job) else evolve(reply, error="no such job")


@BOOK.plant("stores-before-checking", "refusal-changes-nothing", rule=Coordinator.request)
def _(self: Coordinator, state: State, request: Request) -> Stepped:
    """Refuses a change of terms, but keeps the new request."""
    after, reply = Coordinator.request(self, state, request)
    if reply.error is not None and request.is_well_formed:
        after = self.store(after, request)
    return after, reply


@BOOK.plant("rounds-in-place", "arguments-untouched", rule=Coordinator.request)
def _(self: Coordinator, state: State, request: Request) -> Stepped:
    """Rounds amounts in the caller's own list, as Ray does up to 2.55."""
    after, reply = Coordinator.request(self, state, request)
    amounts = (amount for bundle in request.bundles for amount in bundle.resources.values())
    return after, evolve(reply, arguments_changed=any(amount % UNIT for amount in amounts))


@BOOK.plant("tick-dies-on-error", "ticks-survive-errors", rule=Coordinator.step)
def _(self: Coordinator, state: State, command: Command) -> Stepped:
    """Lets a failed send end the tick loop, as Ray does up to 2.59."""
    if isinstance(command, say.Tick) and state.world.sends_fail:
        return state, Reply(state.grants, ticking=False)
    return Coordinator.step(self, state, command)


@BOOK.plant("failed-send-aborts", "failed-send-blocks-nothing", rule=Coordinator.publish)
def _(self: Coordinator, state: State) -> Stepped:
    """Gives up on a call when its send fails."""
    if state.world.sends_fail:
        return state, Reply(state.grants, error="the send failed")
    return Coordinator.publish(self, state)


@BOOK.plant("sends-only-what-is-unplaced", "demand-is-sent", rule=Coordinator.demand)
def _(self: Coordinator, state: State) -> tuple[Bundle, ...]:
    """Leaves jobs that hold something out of the demand, so their nodes may be taken away."""
    waiting = tuple(request for request in state.requests if request.job not in state.grants)
    return Coordinator.demand(self, evolve(state, requests=waiting))


@BOOK.variant("first-fit-by-id")
class FirstFitById(Coordinator):
    """Tries the nodes in order of id, always from the first."""

    def order_nodes(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return sorted(nodes, key=lambda node: node.id)

    def next_cursor(self, request: Request, position: int) -> int:
        return 0


@BOOK.variant("newest-and-largest-first")
class NewestAndLargestFirst(Coordinator):
    """Favours the newest job and its largest bundles, and splits leftovers into fractions."""

    def order_requests(self, requests: Sequence[Request]) -> Sequence[Request]:
        return super().order_requests(requests[::-1])

    def bundles(self, request: Request) -> list[Bundle]:
        return sorted(super().bundles(request), key=lambda bundle: -sum(bundle.resources.values()))

    def deal(self, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
        return [amount // len(dealing.fractions) for _ in dealing.fractions], dealing


@BOOK.variant("waits-for-the-tick")
class WaitsForTheTick(Coordinator):
    """Sends and allocates only at a tick."""

    def publish(self, state: State) -> Stepped:
        return state, Reply(state.grants)

    def tick(self, state: State) -> Stepped:
        return Coordinator().tick(state)
