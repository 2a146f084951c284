"""Planted bugs of `coordinator`, and correct variants that choose otherwise than the model."""

from collections.abc import Sequence

from schedref.conformance.planting import FaultBook
from schedref.model.coordinator.allocator import Amounts, Award, Dealing
from schedref.model.coordinator.machine import Coordinator, State, Stepped, World
from schedref.model.coordinator.messages import (
    SUBCLUSTER_KEY,
    Bundle,
    Command,
    Node,
    Reply,
    Request,
    Strategy,
    Tick,
)
from schedref.model.immutable import evolve
from schedref.model.values import UNIT, Map

BOOK = FaultBook("coordinator")


@BOOK.plant("leftover-to-all", "no-over-allocation", "matches-reference")
class LeftoverToAll(Coordinator):
    """Gives every sharer the whole leftover, as Ray 2.53 does."""

    def deal(self, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
        return [amount for _ in dealing.fractions], dealing


@BOOK.plant("floors-each-node", "leftover-is-shared")
class FloorsEachNode(Coordinator):
    """Rounds each share down on every node, as Ray does from 2.54."""

    def deal(self, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
        sharers = len(dealing.fractions)
        return [amount // UNIT // sharers * UNIT] * sharers, dealing


@BOOK.plant("odd-units-to-first", "leftover-is-shared")
class OddUnitsToFirst(Coordinator):
    """Gives each node's odd units to the same sharers."""

    def deal(self, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
        return super().deal(amount, evolve(dealing, turn=0))


@BOOK.plant("refuses-exact-fit", "what-fits-is-granted")
class RefusesExactFit(Coordinator):
    """Refuses the fraction that would just fill a node, as binary floats can."""

    def take(self, free: Amounts, wanted: Amounts) -> Amounts | None:
        left = super().take(free, wanted)
        fills = left is not None and any(wanted[n] % UNIT and not left[n] for n in wanted)
        return None if fills else left


@BOOK.plant("zero-needs-the-resource", "zero-means-absent")
class ZeroNeedsTheResource(Coordinator):
    """Keeps a bundle that asks for 0 GPUs off nodes that have none."""

    def take(self, free: Amounts, wanted: Amounts) -> Amounts | None:
        return super().take(free, wanted) if all(name in free for name in wanted) else None


@BOOK.plant("grants-part-of-a-bundle", "grants-match-requests")
class GrantsPartOfABundle(Coordinator):
    """Grants a bundle without its GPUs."""

    def bundles(self, request: Request) -> list[Bundle]:
        return [
            evolve(bundle, resources=bundle.resources.without("GPU"))
            for bundle in super().bundles(request)
        ]


@BOOK.plant("accepts-negative-amounts", "bad-amounts-do-no-harm", "bad-requests-refused")
class AcceptsNegativeAmounts(Coordinator):
    """Places a negative amount, which makes room that does not exist."""

    def objection(self, state: State, request: Request) -> str | None:
        bundles = tuple(
            evolve(bundle, resources=Map({n: abs(a) for n, a in bundle.resources.items()}))
            for bundle in request.bundles
        )
        return super().objection(state, evolve(request, bundles=bundles))


@BOOK.plant("keeps-dead-nodes", "dead-nodes-not-granted")
class KeepsDeadNodes(Coordinator):
    """Grants dead nodes."""

    def list_nodes(self, world: World) -> tuple[Node, ...]:
        return world.nodes


@BOOK.plant("never-expires", "expiry-releases")
class NeverExpires(Coordinator):
    """Keeps requests past their expiry."""

    def is_live(self, request: Request) -> bool:
        return True


@BOOK.plant("ignores-cancel", "cancel-releases")
class IgnoresCancel(Coordinator):
    """Keeps a cancelled request."""

    def cancel(self, state: State, job: str) -> Stepped:
        return self.publish(state)


@BOOK.plant("shares-across-subclusters", "subclusters-isolated")
class SharesAcrossSubclusters(Coordinator):
    """Shares out leftovers without regard to subclusters."""

    def shares(self, request: Request, node: Node, resource: str) -> bool:
        return resource in request.shares


@BOOK.plant("ignores-priority", "priority-goes-first")
class IgnoresPriority(Coordinator):
    """Serves by seniority only."""

    def order_requests(self, requests: Sequence[Request]) -> Sequence[Request]:
        return requests


@BOOK.plant("strict-spread-doubles-up", "strategies-respected")
class StrictSpreadDoublesUp(Coordinator):
    """Goes round the nodes a second time for STRICT_SPREAD."""

    def may_use(self, request: Request, bundle: Bundle, node: Node, awards: list[Award]) -> bool:
        return super().may_use(request, bundle, node, [])


@BOOK.plant("strict-spread-shuns-other-jobs", "what-fits-is-granted")
class _StrictSpreadShunsOtherJobs(Coordinator):
    """Gives STRICT_SPREAD only nodes of which no other job holds a part."""

    def place(
        self, request: Request, nodes: Sequence[Node], free: dict[str, Amounts]
    ) -> list[Award]:
        if request.strategy is Strategy.STRICT_SPREAD:
            nodes = [node for node in nodes if free[node.id] == node.resources]
        return super().place(request, nodes, free)


@BOOK.plant("reads-the-clock-twice", "no-over-allocation")
class _ReadsTheClockTwice(Coordinator):
    """Gives away what a request held when it expired in mid-call, but leaves it its grant."""

    def step(self, state: State, command: Command) -> Stepped:
        after, reply = super().step(state, command)
        if state.world.lag_ms and reply.sent is not None:
            live = list(filter(self.is_live, after.requests))
            lapsed = state.grants.without(*(request.job for request in live))
            reply = evolve(reply, grants=Map(self.allocate(live, after.nodes) | lapsed))
        return after, reply


@BOOK.plant("strict-pack-splits", "strategies-respected")
class StrictPackSplits(Coordinator):
    """Places STRICT_PACK bundles one by one."""

    def bundles(self, request: Request) -> list[Bundle]:
        return super().bundles(evolve(request, strategy=Strategy.PACK))


@BOOK.plant("ignores-selectors", "selectors-respected")
class IgnoresSelectors(Coordinator):
    """Places bundles on nodes that their selectors rule out."""

    def may_use(self, request: Request, bundle: Bundle, node: Node, awards: list[Award]) -> bool:
        pin = Map({key: value for key, value in bundle.selector.items() if key == SUBCLUSTER_KEY})
        return super().may_use(request, evolve(bundle, selector=pin), node, awards)


@BOOK.plant("refuses-unknown-cancel", "valid-calls-succeed")
class RefusesUnknownCancel(Coordinator):
    """Raises when a job cancels a request that it does not have."""

    def cancel(self, state: State, job: str) -> Stepped:
        after, reply = super().cancel(state, job)
        return after, reply if state.request_of(job) else evolve(reply, error="no such job")


@BOOK.plant("stores-before-checking", "refusal-changes-nothing")
class StoresBeforeChecking(Coordinator):
    """Refuses a change of terms, but keeps the new request."""

    def request(self, state: State, request: Request) -> Stepped:
        after, reply = super().request(state, request)
        if reply.error is not None and request.is_well_formed:
            after = self.store(after, request)
        return after, reply


@BOOK.plant("rounds-in-place", "arguments-untouched")
class RoundsInPlace(Coordinator):
    """Rounds amounts in the caller's own list, as Ray does up to 2.55."""

    def request(self, state: State, request: Request) -> Stepped:
        after, reply = super().request(state, request)
        amounts = (amount for bundle in request.bundles for amount in bundle.resources.values())
        return after, evolve(reply, arguments_changed=any(amount % UNIT for amount in amounts))


@BOOK.plant("tick-dies-on-error", "ticks-survive-errors")
class TickDiesOnError(Coordinator):
    """Lets a failed send end the tick loop, as Ray does up to 2.59."""

    def step(self, state: State, command: Command) -> Stepped:
        if isinstance(command, Tick) and state.world.sends_fail:
            return state, Reply(state.grants, ticking=False)
        return super().step(state, command)


@BOOK.plant("failed-send-aborts", "failed-send-blocks-nothing")
class FailedSendAborts(Coordinator):
    """Gives up on a call when its send fails."""

    def publish(self, state: State) -> Stepped:
        if state.world.sends_fail:
            return state, Reply(state.grants, error="the send failed")
        return super().publish(state)


@BOOK.plant("sends-only-what-is-unplaced", "demand-is-sent")
class SendsOnlyWhatIsUnplaced(Coordinator):
    """Leaves jobs that hold something out of the demand, so their nodes may be taken away."""

    def demand(self, state: State) -> tuple[Bundle, ...]:
        waiting = tuple(request for request in state.requests if request.job not in state.grants)
        return super().demand(evolve(state, requests=waiting))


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
