"""Seeded cases for the coordinator."""

from collections.abc import Iterable
from typing import Any

from attrs import evolve

from schedref.conformance.case import ActionGenerator
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.coordinator.actions import CoordinatorActions, asks
from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.messages import Command, Config, Reply
from schedref.model.values import UNIT, Map

JOBS = "ABCD"
RESOURCES = ("CPU", "GPU", "memory", "object_store_memory")
GIB = 2**30 * UNIT
FRACTIONS = (1000, 2000, 2500, 3000, 4000, 5000, 6000, 7000, 15_000)
LIFETIMES_MS = (0, 1, 300, 1000, 180_000)
SUBCLUSTERS = ("t", "u")
CONDITIONS = ("a", "b", "!a", "in(a,b)", "in(b, c)", "!in(a,c)", "")
BAD_SELECTORS = ({"zone": "us east"}, {"bad key": "a"}, {"zone": "in(a"}, {"-x/zone": "a"})
BAD_SUBCLUSTERS = ("us east", "!t", "in(t,u)")


class CoordinatorGenerator(ActionGenerator[CoordinatorLedger]):
    actions = CoordinatorActions
    steps_max = 24

    def bounds(self) -> Bounds:
        sometimes = self.sometimes
        terms = {
            "shares": sometimes("sharing", self._shares, 60, 70),
            "priority": sometimes("priorities", OneOf(*say.Priority), 50, 100),
            "strategy": sometimes("strategies", OneOf(*say.Strategy), 50, 100),
            "subcluster": self._subcluster,
            "bundles": self._bundles,
            "expire_after_ms": sometimes("wait", OneOf(*LIFETIMES_MS), 50, 60),
        }
        bad_selector = Like(
            say.Bundle, resources=Map(CPU=UNIT), selector=OneOf(*map(Map, BAD_SELECTORS))
        )
        values = (
            *(asks(job, **terms) for job in (JOBS if self.may("many jobs") else JOBS[:2])),
            Like(say.Read, fresh=OneOf(False, True)),
            Like(say.Wait, ms=self._gap_ms),
            Like(say.Lag, ms=lambda: self._gap_ms() + 1, readings=OneOf(1, 1, 2, 3)),
            Like(say.NodeJoins, node=self._node),
            Like(say.SendsFail, is_interrupted=self.may("interruptions", 25)),
            Like(say.Bundle, resources=Map(CPU=OneOf(-1, -UNIT, -4 * UNIT))),
            Like(say.Bundle, resources=Map(CPU=UNIT), flaw=OneOf(*say.BundleFlaw)),
            *[bad_selector] * ("selectors" in self.features),
        )
        config = Like(Config, nodes=self._first_nodes, debug_logs=self.may_use("debug-logs", 10))
        return Bounds(config, values, topics=None)

    def _first_nodes(self) -> tuple[say.Node, ...]:
        self._node_count = 0
        if self.choose.enabled("many equal nodes", 25):
            first = self._node()
            others = [evolve(first, id=self._node_id()) for _ in range(self.choose.integer(2, 9))]
            return (first, *others)
        return tuple(self._node() for _ in range(self.choose.pick((0, 1, 1, 2, 2, 3, 4))))

    def workload(self) -> Any:
        choose, ledger = self.choose, self.ledger
        if self.may_use("slow-calls", 20) and choose.chance(25) and (lag := self.act("lag")):
            return lag
        # Most laws come due at a tick.
        if not ledger.ticked and choose.chance(33):
            return say.Tick()
        if ledger.has_bad_amount and choose.chance(50):
            return self._greedy()
        if self.may_use("selectors") and self.may("bad subclusters", 20) and choose.chance(10):
            return say.Request("A", self._bundles(), subcluster=choose.pick(BAD_SUBCLUSTERS))
        return None

    def calm(self) -> Iterable[Command]:
        if self.ledger.world.sends_fail:
            yield say.SendsRecover()
        if self.ledger.world.listings_fail:
            yield say.Listings(fail=False)
        yield say.Tick()

    def has_failed(self, command: Command, reply: Reply) -> bool:
        return reply.error is not None

    def _node_id(self) -> str:
        self._node_count += 1
        return f"n{self._node_count}"

    def _node(self) -> say.Node:
        choose = self.choose
        resources = {"CPU": choose.pick((1, 1, 2, 3, 4, 8)) * UNIT}
        if choose.enabled("large", 4):
            resources["CPU"] *= 96
        if choose.enabled("odd nodes", 25) and choose.chance(50):
            resources["CPU"] = choose.pick((0, UNIT // 2, 5 * UNIT // 2))
        if choose.enabled("GPUs") and choose.chance(60):
            resources["GPU"] = choose.pick((1, 1, 1, 4, 4, 0)) * UNIT
        for name in ("memory", "object_store_memory"):
            if choose.enabled(name, 20):
                resources[name] = choose.pick((1, 2, 8)) * GIB
        labels = {}
        if self.may_use("selectors") and choose.chance(70):
            labels[self._label_key()] = choose.pick(("a", "b", "c", ""))
        if self._uses_subclusters() and choose.chance(50):
            labels[say.SUBCLUSTER_KEY] = choose.pick(SUBCLUSTERS)
        is_head = self._node_count == 0 and choose.enabled("head", 30)
        if is_head and choose.chance(50):
            del resources["CPU"]
        return say.Node(self._node_id(), Map(resources), Map(labels), is_head)

    def _label_key(self) -> str:
        return "ray.io/zone" if self.choose.enabled("prefixed labels", 20) else "zone"

    def _uses_subclusters(self) -> bool:
        return self.may_use("selectors") and self.choose.enabled("subclusters")

    def _shares(self) -> frozenset[str]:
        is_choosy = self.may_use("share-by-resource")
        return frozenset(self.choose.subset(RESOURCES, 70) if is_choosy else RESOURCES)

    def _subcluster(self) -> str | None:
        is_pinned = self._uses_subclusters() and self.choose.chance(50)
        return self.choose.pick(SUBCLUSTERS) if is_pinned else None

    def _bundles(self) -> tuple[say.Bundle, ...]:
        return tuple(self._bundle() for _ in range(self.choose.pick((0, 1, 1, 1, 2, 3))))

    def _bundle(self) -> say.Bundle:
        choose = self.choose
        amounts, count = {"CPU": choose.pick((1, 1, 2, 3)) * UNIT}, choose.pick((1, 1, 2, 3, 5))
        if choose.enabled("large", 4) and choose.chance(50):
            count *= 150
        if choose.enabled("fractions", 40) and choose.chance(70):
            amounts["CPU"] = choose.pick(FRACTIONS)
            if self.ledger.alive and choose.chance(60):
                # Just enough to fill a node, where rounding decides.
                capacity = choose.pick(self.ledger.alive).resources.get("CPU", 0)
                count = min(max(1, capacity // amounts["CPU"]), 20)
        if choose.enabled("GPUs") and choose.chance(30):
            amounts["GPU"] = 1 if choose.enabled("crumbs", 25) else UNIT
        if choose.enabled("memory", 20) and choose.chance(50):
            amounts["memory"] = choose.pick((GIB // 2, GIB))
        if choose.enabled("zeros", 30) and choose.chance(50):
            amounts[choose.pick(("GPU", "GPU", "GPU", "CPU", "memory"))] = 0
        return say.Bundle(Map(amounts), count, self._selector())

    def _selector(self) -> Map[str, str]:
        selector = {}
        if self.may_use("selectors") and self.choose.chance(40):
            selector[self._label_key()] = self.choose.pick(CONDITIONS)
        if self._uses_subclusters() and self.choose.chance(20):
            selector[say.SUBCLUSTER_KEY] = self.choose.pick(SUBCLUSTERS)
        return Map(selector)

    def _greedy(self) -> say.Request:
        """More than any node has, to take whatever room a bad amount has made."""
        most = max((node.resources.get("CPU", 0) for node in self.ledger.alive), default=0)
        return say.Request("E", (say.Bundle(Map({"CPU": most + UNIT})),), priority=say.Priority.LOW)

    def _gap_ms(self) -> int:
        left = [request.expire_after_ms for request in self.ledger.requests.values()]
        if left and self.choose.chance(60):
            return max(0, self.choose.pick(left) + self.choose.integer(-1, 1))
        return self.choose.pick((1, 100, 20_000, 2 * say.HOUR_MS))
