"""Coordinators that choose otherwise than the model, and are just as right."""

from collections.abc import Sequence

from schedref.conformance.component import Variant
from schedref.model.coordinator.allocator import Dealing
from schedref.model.coordinator.machine import Coordinator, State, Stepped
from schedref.model.coordinator.messages import Bundle, Node, Reply, Request


class FirstFitById(Coordinator):
    def order_nodes(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return sorted(nodes, key=lambda node: node.id)

    def next_cursor(self, request: Request, position: int) -> int:
        return 0


class NewestAndLargestFirst(Coordinator):
    def order_requests(self, requests: Sequence[Request]) -> Sequence[Request]:
        return super().order_requests(requests[::-1])

    def bundles(self, request: Request) -> list[Bundle]:
        return sorted(super().bundles(request), key=lambda bundle: -sum(bundle.resources.values()))

    def deal(self, amount: int, dealing: Dealing) -> tuple[list[int], Dealing]:
        return [amount // len(dealing.fractions) for _ in dealing.fractions], dealing


class WaitsForTheTick(Coordinator):
    def publish(self, state: State) -> Stepped:
        return state, Reply(state.grants)

    def tick(self, state: State) -> Stepped:
        return Coordinator().tick(state)


VARIANTS = (
    Variant(
        "first-fit-by-id", "Tries the nodes in order of id, always from the first.", FirstFitById
    ),
    Variant(
        "newest-and-largest-first",
        "Favours the newest job and its largest bundles, and splits leftovers into fractions.",
        NewestAndLargestFirst,
    ),
    Variant("waits-for-the-tick", "Sends and allocates only at a tick.", WaitsForTheTick),
)
