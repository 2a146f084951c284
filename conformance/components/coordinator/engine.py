"""The engine's `Coordinator` as a target."""

import logging
from collections.abc import Iterable, Mapping
from functools import partial

from schedref.conformance.harness.coordinator_world import CoordinatorWorld, Plain, as_numbers
from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.engine.coordinator import Coordinator, Demand, Node, Priority, Strategy
from schedref.model.coordinator.messages import FEATURES

TICK_INTERVAL_MS = 20_000
# By Ray's numbers, as the drop-in passes them.
PRIORITIES = {"low": Priority(-10), "medium": Priority(0), "high": Priority(10)}
CALL_FLAWS: dict[str | None, Plain] = {
    None: {},
    "shares_as_text": {"share": "CPU"},
    "number_as_share": {"share": [7]},
    "bundles_as_object": {"bundles": {}, "selectors": None},
    "only_a_number_as_name": {"bundles": [{7: 1}], "selectors": None},
    "selectors_as_object": {"bundles": [], "selectors": {}},
    "extra_selector": {"bundles": [], "selectors": [{}]},
}

# Cases make sends fail on purpose.
logging.getLogger("schedref.engine.coordinator").addHandler(logging.NullHandler())

_head = partial(Node, head=True)


class EngineCoordinator(CoordinatorWorld):
    """It ticks by itself, on a loop that moves only when the case says that a tick is due."""

    features = tuple(FEATURES)

    def __init__(self) -> None:
        self._loop = VirtualLoop()

    def start(self) -> None:
        self.close()
        self._loop = VirtualLoop()
        self._coordinator = Coordinator(self._list_nodes, self._send_demand, clock=self.now)
        self._ticker = self._loop.create_task(self._coordinator.run())
        self._loop.settle()

    def close(self) -> None:
        self._loop.close()

    def request(self, command: Plain, bundles: list[Plain], selectors: list[Plain]) -> None:
        arguments: Plain = {
            "bundles": bundles,
            "expire_after_s": command["expire_after_ms"] / 1000,
            "share": command["shares"],
            "priority": PRIORITIES[command["priority"]],
            "strategy": Strategy[command["strategy"].upper()],
            "selectors": selectors if any(selectors) else None,
            "subcluster": command["subcluster"],
        }
        self._coordinator.request(command["job"], **arguments | CALL_FLAWS[command["flaw"]])

    def cancel(self, job: str) -> None:
        self._coordinator.cancel(job)

    def read(self, job: str, fresh: bool) -> Iterable[tuple[str | None, Mapping[str, float]]]:
        read = self._coordinator.read
        return (read(job, fresh=True) if fresh else read(job)).items()

    def tick(self) -> bool:
        self._loop.advance(TICK_INTERVAL_MS)
        return not self._ticker.done()

    def _list_nodes(self) -> list[Node]:
        return [
            (_head if one["head"] else Node)(one["id"], as_numbers(one["resources"]), one["labels"])
            for one in self.listed()
            if one["id"] not in self.dead
        ]

    def _send_demand(self, demand: list[Demand]) -> None:
        self.send((each.resources, each.selector) for each in demand for _ in range(each.count))
