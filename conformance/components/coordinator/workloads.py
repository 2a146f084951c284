"""Cases for the coordinator."""

from collections.abc import Iterable

from attrs import evolve

from schedref.conformance.case import Generator
from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.model.coordinator.messages import (
    HOUR_MS,
    SUBCLUSTER_KEY,
    Bundle,
    BundleFlaw,
    CallFlaw,
    Cancel,
    Command,
    Config,
    Lag,
    Listings,
    Node,
    NodeDies,
    NodeJoins,
    Priority,
    Read,
    Reply,
    Request,
    SendsFail,
    SendsRecover,
    Strategy,
    Tick,
    Wait,
)
from schedref.model.values import UNIT, Map

JOBS = "ABCD"
RESOURCES = ("CPU", "GPU", "memory", "object_store_memory")
GIB = 2**30 * UNIT
FRACTIONS = (1000, 2000, 2500, 3000, 4000, 5000, 6000, 7000, 15_000)
LIFETIMES_MS = (0, 1, 300, 1000, 180_000)
SUBCLUSTERS = ("t", "u")
CONDITIONS = ("a", "b", "!a", "in(a,b)", "in(b, c)", "!in(a,c)", "")
BAD_SELECTORS = ({"zone": "us east"}, {"bad key": "a"}, {"zone": "in(a"}, {"-x/zone": "a"})
MOVES = {
    "request": 10,
    "renew": 2,
    "cancel": 2,
    "read": 1,
    "wait": 3,
    "join": 1,
    "die": 2,
    "sends": 2,
    "bad request": 3,
}


class CoordinatorGenerator(Generator[CoordinatorLedger]):
    steps_max = 24

    def config(self) -> Config:
        debug_logs = "debug-logs" in self.features and self.choose.enabled("debug-logs", 10)
        return Config(self._first_nodes(), debug_logs)

    def _first_nodes(self) -> tuple[Node, ...]:
        self._node_count = 0
        if self.choose.enabled("many equal nodes", 25):
            first = self._node()
            others = [evolve(first, id=self._node_id()) for _ in range(self.choose.integer(2, 9))]
            return (first, *others)
        return tuple(self._node() for _ in range(self.choose.pick((0, 1, 1, 2, 2, 3, 4))))

    def command(self) -> Command:
        if lag := self._lag():
            return lag
        # Most laws come due at a tick.
        if self.choose.chance(10 if self.ledger.ticked else 40):
            return Tick()
        choose, ledger = self.choose, self.ledger
        job = choose.pick(JOBS if choose.enabled("many jobs") else JOBS[:2])
        if ledger.has_bad_amount and choose.chance(50):
            return self._greedy()
        match choose.swarm(MOVES, always=["request"]):
            case "renew" if job in ledger.requests:
                return evolve(ledger.requests[job], expire_after_ms=self._lifetime_ms())
            case "cancel":
                return Cancel(job)
            case "read":
                return Read(job, self._may("fresh-reads", 100) and choose.chance(60))
            case "wait":
                return Wait(self._gap_ms())
            case "join":
                return NodeJoins(self._node())
            case "die" if ledger.alive:
                return NodeDies(choose.pick(ledger.alive).id)
            case "sends" if self._may("failing-listings", 40) and choose.chance(60):
                return Listings(fail=not ledger.world.listings_fail)
            case "sends" if ledger.world.sends_fail:
                return SendsRecover()
            case "sends":
                return SendsFail(is_interrupted=self._may("interruptions", 25))
            case "bad request":
                return self._spoil(self._request(job))
        return self._request(job)

    def calm(self) -> Iterable[Command]:
        if self.ledger.world.sends_fail:
            yield SendsRecover()
        if self.ledger.world.listings_fail:
            yield Listings(fail=False)
        yield Tick()

    def has_failed(self, command: Command, reply: Reply) -> bool:
        return reply.error is not None

    def _lag(self) -> Lag | None:
        """Mostly so long that a request expires in the middle of the call."""
        is_open = self.ledger.requests and not self.ledger.world.lag_ms
        if is_open and self._may("slow-calls", 20) and self.choose.chance(25):
            return Lag(self._gap_ms() + 1, self.choose.pick((1, 1, 2, 3)))
        return None

    def _may(self, feature: str, percent: int = 35) -> bool:
        return feature in self.features and self.choose.enabled(feature, percent)

    def _node_id(self) -> str:
        self._node_count += 1
        return f"n{self._node_count}"

    def _node(self) -> Node:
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
        if self._may("selectors") and choose.chance(70):
            labels[self._label_key()] = choose.pick(("a", "b", "c", ""))
        if self._uses_subclusters() and choose.chance(50):
            labels[SUBCLUSTER_KEY] = choose.pick(SUBCLUSTERS)
        is_head = self._node_count == 0 and choose.enabled("head", 30)
        if is_head and choose.chance(50):
            del resources["CPU"]
        return Node(self._node_id(), Map(resources), Map(labels), is_head)

    def _label_key(self) -> str:
        return "ray.io/zone" if self.choose.enabled("prefixed labels", 20) else "zone"

    def _uses_subclusters(self) -> bool:
        return self._may("selectors") and self.choose.enabled("subclusters")

    def _request(self, job: str) -> Request:
        standing = self.ledger.requests.get(job)
        request = standing if standing and self.choose.chance(92) else self._terms(job)
        bundles = tuple(self._bundle() for _ in range(self.choose.pick((0, 1, 1, 1, 2, 3))))
        return evolve(request, bundles=bundles, expire_after_ms=self._lifetime_ms())

    def _terms(self, job: str) -> Request:
        choose, request = self.choose, Request(job)
        if choose.enabled("sharing", 60) and choose.chance(70):
            shares = choose.subset(RESOURCES, 70) if self._may("share-by-resource") else RESOURCES
            request = evolve(request, shares=frozenset(shares))
        if choose.enabled("priorities"):
            request = evolve(request, priority=choose.pick(list(Priority)))
        if self._may("strategies", 50):
            request = evolve(request, strategy=choose.pick(list(Strategy)))
        if self._uses_subclusters() and choose.chance(50):
            request = evolve(request, subcluster=choose.pick(SUBCLUSTERS))
        return request

    def _bundle(self) -> Bundle:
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
        return Bundle(Map(amounts), count, self._selector())

    def _selector(self) -> Map[str, str]:
        selector = {}
        if self._may("selectors") and self.choose.chance(40):
            selector[self._label_key()] = self.choose.pick(CONDITIONS)
        if self._uses_subclusters() and self.choose.chance(20):
            selector[SUBCLUSTER_KEY] = self.choose.pick(SUBCLUSTERS)
        return Map(selector)

    def _greedy(self) -> Request:
        """More than any node has, to take whatever room a bad amount has made."""
        most = max((node.resources.get("CPU", 0) for node in self.ledger.alive), default=0)
        return Request("E", (Bundle(Map({"CPU": most + UNIT})),), priority=Priority.LOW)

    def _spoil(self, request: Request) -> Request:
        choose, bundle = self.choose, self._bundle()
        if self._may("bad-input") and choose.chance(50):
            return evolve(request, flaw=choose.pick(list(CallFlaw)))
        flaws = {"negative": 2, "flaw": 2} | ({"label": 3} if "selectors" in self.features else {})
        match choose.swarm(flaws, always=["negative", "flaw"]):
            case "negative":
                bundle = Bundle(Map({"CPU": -choose.pick((1, UNIT, 4 * UNIT))}))
            case "flaw":
                bundle = evolve(bundle, flaw=choose.pick(list(BundleFlaw)))
            case _ if choose.chance(15):
                return evolve(request, subcluster=choose.pick(("us east", "!t", "in(t,u)")))
            case _:
                bundle = evolve(bundle, selector=Map(choose.pick(BAD_SELECTORS)))
        return evolve(request, bundles=(bundle, *request.bundles))

    def _lifetime_ms(self) -> int:
        if self.choose.enabled("wait") and self.choose.chance(60):
            return self.choose.pick(LIFETIMES_MS)
        return HOUR_MS

    def _gap_ms(self) -> int:
        left = [request.expire_after_ms for request in self.ledger.requests.values()]
        if left and self.choose.chance(60):
            return max(0, self.choose.pick(left) + self.choose.integer(-1, 1))
        return self.choose.pick((1, 100, 20_000, 2 * HOUR_MS))
