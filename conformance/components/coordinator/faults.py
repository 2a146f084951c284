"""Coordinators, each with one planted bug."""

from collections.abc import Sequence

from attrs import evolve

from schedref.conformance.component import Fault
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
from schedref.model.values import UNIT, Map


class LeftoverToAll(Coordinator):
    def deal(self, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
        return [amount for _ in dealing.fractions], dealing


class FloorsEachNode(Coordinator):
    def deal(self, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
        sharers = len(dealing.fractions)
        return [amount // UNIT // sharers * UNIT] * sharers, dealing


class OddUnitsToFirst(Coordinator):
    def deal(self, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
        return super().deal(amount, evolve(dealing, turn=0))


class RefusesExactFit(Coordinator):
    def take(self, free: Amounts, wanted: Amounts) -> Amounts | None:
        left = super().take(free, wanted)
        fills = left is not None and any(wanted[n] % UNIT and not left[n] for n in wanted)
        return None if fills else left


class ZeroNeedsTheResource(Coordinator):
    def take(self, free: Amounts, wanted: Amounts) -> Amounts | None:
        return super().take(free, wanted) if all(name in free for name in wanted) else None


class GrantsPartOfABundle(Coordinator):
    def bundles(self, request: Request) -> list[Bundle]:
        return [
            evolve(bundle, resources=bundle.resources.without("GPU"))
            for bundle in super().bundles(request)
        ]


class AcceptsNegativeAmounts(Coordinator):
    def objection(self, state: State, request: Request) -> str | None:
        bundles = tuple(
            evolve(bundle, resources=Map({n: abs(a) for n, a in bundle.resources.items()}))
            for bundle in request.bundles
        )
        return super().objection(state, evolve(request, bundles=bundles))


class KeepsDeadNodes(Coordinator):
    def list_nodes(self, world: World) -> tuple[Node, ...]:
        return world.nodes


class NeverExpires(Coordinator):
    def is_live(self, request: Request) -> bool:
        return True


class IgnoresCancel(Coordinator):
    def cancel(self, state: State, job: str) -> Stepped:
        return self.publish(state)


class SharesAcrossSubclusters(Coordinator):
    def shares(self, request: Request, node: Node, resource: str) -> bool:
        return resource in request.shares


class IgnoresPriority(Coordinator):
    def order_requests(self, requests: Sequence[Request]) -> Sequence[Request]:
        return requests


class StrictSpreadDoublesUp(Coordinator):
    def may_use(self, request: Request, bundle: Bundle, node: Node, awards: list[Award]) -> bool:
        return super().may_use(request, bundle, node, [])


class StrictPackSplits(Coordinator):
    def bundles(self, request: Request) -> list[Bundle]:
        return super().bundles(evolve(request, strategy=Strategy.PACK))


class IgnoresSelectors(Coordinator):
    def may_use(self, request: Request, bundle: Bundle, node: Node, awards: list[Award]) -> bool:
        pin = Map({key: value for key, value in bundle.selector.items() if key == SUBCLUSTER_KEY})
        return super().may_use(request, evolve(bundle, selector=pin), node, awards)


class RefusesUnknownCancel(Coordinator):
    def cancel(self, state: State, job: str) -> Stepped:
        after, reply = super().cancel(state, job)
        return after, reply if state.request_of(job) else evolve(reply, error="no such job")


class StoresBeforeChecking(Coordinator):
    def request(self, state: State, request: Request) -> Stepped:
        after, reply = super().request(state, request)
        if reply.error is not None and request.is_well_formed:
            after = self.store(after, request)
        return after, reply


class RoundsInPlace(Coordinator):
    def request(self, state: State, request: Request) -> Stepped:
        after, reply = super().request(state, request)
        amounts = (amount for bundle in request.bundles for amount in bundle.resources.values())
        return after, evolve(reply, arguments_changed=any(amount % UNIT for amount in amounts))


class TickDiesOnError(Coordinator):
    def step(self, state: State, command: Command) -> Stepped:
        if isinstance(command, Tick) and state.world.sends_fail:
            return state, Reply(state.grants, ticking=False)
        return super().step(state, command)


class FailedSendAborts(Coordinator):
    def publish(self, state: State) -> Stepped:
        if state.world.sends_fail:
            return state, Reply(state.grants, error="the send failed")
        return super().publish(state)


class SendsOnlyWhatIsUnplaced(Coordinator):
    def demand(self, state: State) -> tuple[Bundle, ...]:
        waiting = tuple(request for request in state.requests if request.job not in state.grants)
        return super().demand(evolve(state, requests=waiting))


def _fault(name: str, meaning: str, machine: type[Coordinator], *laws: str) -> Fault:
    return Fault(name, meaning, machine, tuple(f"coordinator.{law}" for law in laws))


FAULTS = (
    _fault(
        "leftover-to-all",
        "Gives every sharer the whole leftover, as Ray 2.53 does.",
        LeftoverToAll,
        "no-over-allocation",
        "matches-reference",
    ),
    _fault(
        "floors-each-node",
        "Rounds each share down on every node, as Ray does from 2.54.",
        FloorsEachNode,
        "leftover-is-shared",
    ),
    _fault(
        "odd-units-to-first",
        "Gives each node's odd units to the same sharers.",
        OddUnitsToFirst,
        "leftover-is-shared",
    ),
    _fault(
        "refuses-exact-fit",
        "Refuses the fraction that would just fill a node, as binary floats can.",
        RefusesExactFit,
        "what-fits-is-granted",
    ),
    _fault(
        "zero-needs-the-resource",
        "Keeps a bundle that asks for 0 GPUs off nodes that have none.",
        ZeroNeedsTheResource,
        "zero-means-absent",
    ),
    _fault(
        "grants-part-of-a-bundle",
        "Grants a bundle without its GPUs.",
        GrantsPartOfABundle,
        "grants-match-requests",
    ),
    _fault(
        "accepts-negative-amounts",
        "Places a negative amount, which makes room that does not exist.",
        AcceptsNegativeAmounts,
        "bad-amounts-do-no-harm",
        "bad-requests-refused",
    ),
    _fault("keeps-dead-nodes", "Grants dead nodes.", KeepsDeadNodes, "dead-nodes-not-granted"),
    _fault("never-expires", "Keeps requests past their expiry.", NeverExpires, "expiry-releases"),
    _fault("ignores-cancel", "Keeps a cancelled request.", IgnoresCancel, "cancel-releases"),
    _fault(
        "shares-across-subclusters",
        "Shares out leftovers without regard to subclusters.",
        SharesAcrossSubclusters,
        "subclusters-isolated",
    ),
    _fault("ignores-priority", "Serves by seniority only.", IgnoresPriority, "priority-goes-first"),
    _fault(
        "strict-spread-doubles-up",
        "Goes round the nodes a second time for STRICT_SPREAD.",
        StrictSpreadDoublesUp,
        "strategies-respected",
    ),
    _fault(
        "strict-pack-splits",
        "Places STRICT_PACK bundles one by one.",
        StrictPackSplits,
        "strategies-respected",
    ),
    _fault(
        "ignores-selectors",
        "Places bundles on nodes that their selectors rule out.",
        IgnoresSelectors,
        "selectors-respected",
    ),
    _fault(
        "refuses-unknown-cancel",
        "Raises when a job cancels a request that it does not have.",
        RefusesUnknownCancel,
        "valid-calls-succeed",
    ),
    _fault(
        "stores-before-checking",
        "Refuses a change of terms, but keeps the new request.",
        StoresBeforeChecking,
        "refusal-changes-nothing",
    ),
    _fault(
        "rounds-in-place",
        "Rounds amounts in the caller's own list, as Ray does up to 2.55.",
        RoundsInPlace,
        "arguments-untouched",
    ),
    _fault(
        "tick-dies-on-error",
        "Lets a failed send end the tick loop, as Ray does up to 2.59.",
        TickDiesOnError,
        "ticks-survive-errors",
    ),
    _fault(
        "failed-send-aborts",
        "Gives up on a call when its send fails.",
        FailedSendAborts,
        "failed-send-blocks-nothing",
    ),
    _fault(
        "sends-only-what-is-unplaced",
        "Leaves jobs that hold something out of the demand, so their nodes may be taken away.",
        SendsOnlyWhatIsUnplaced,
        "demand-is-sent",
    ),
)
