"""The coordinator's invariant: the grants are the allocation for the standing requests."""

from itertools import permutations

from schedref.invariants.bounds import Bounds, Like, OneOf, Span, drawn
from schedref.invariants.coordinator.actions import requests_in
from schedref.invariants.coordinator.ledger import PAST, CoordinatorLedger, UnsureCall
from schedref.invariants.proving.symbolic import Path
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.allocator import Allocator
from schedref.model.coordinator.machine import State, World
from schedref.model.coordinator.messages import Config, Node, Reply, Request
from schedref.model.immutable import evolve, frozen
from schedref.model.values import Map

LATECOMER = Like(Node, id="late", resources=Map(CPU=Span()))


@frozen
class Invariant:
    """Draws every state and ledger that the commands within the bounds may lead to."""

    bounds: Bounds

    @property
    def jobs(self) -> dict[str, OneOf]:
        return requests_in(self.bounds)

    def has(self, topic: str) -> bool:
        return topic in (self.bounds.topics or ())

    def states(self, path: Path, config: Config) -> tuple[State, CoordinatorLedger]:
        world, nodes = self._world(path, config)
        standing = [job for job in self.jobs if path.flag(f"{job} stands")]
        requests = tuple(
            self._request(path, job, job) for job in path.choice("order", permutations(standing))
        )
        grants = Allocator().allocate(requests, nodes)
        steady = path.flag("steady")
        ledger = CoordinatorLedger(
            path.features,
            world,
            Map({request.job: request for request in requests}),
            demand=tuple(bundle for request in requests for bundle in request.demand),
            held=Reply(grants).holdings,
            ticked=steady and path.flag("ticked"),
            steady=steady,
        )
        if self.has("sends") and not steady:
            sent = (
                self._request(path, j, f"sent {j}") for j in self.jobs if path.flag(f"sent {j}")
            )
            ledger = evolve(ledger, demand=tuple(bundle for one in sent for bundle in one.demand))
        for job in self.jobs if self.has("time") else ():
            ledger = self._aged(path, ledger, job)
        if self.has("bad bundles") and (job := path.choice("refused", ["", *self.jobs])):
            refusal = UnsureCall(say.HOUR_MS, path.flag("bad amount"))
            ledger = evolve(ledger, refusals=Map({job: refusal}))
        return State(world, nodes, requests, grants), ledger

    def _world(self, path: Path, config: Config) -> tuple[World, tuple[Node, ...]]:
        """The cluster, and its nodes as of the last tick."""
        if not self.has("deaths"):
            return World(config.nodes), config.nodes
        nodes = (
            (*config.nodes, drawn(path, "late", LATECOMER)) if path.flag("joined") else config.nodes
        )
        dead = path.subset("dead", [node.id for node in nodes])
        is_seen = [
            (node in config.nodes and node.id not in dead) or path.flag(f"{node.id} seen")
            for node in nodes
        ]
        seen = tuple(node for node, is_there in zip(nodes, is_seen, strict=True) if is_there)
        return World(nodes, dead, path.flag("sends fail"), path.flag("listings fail")), seen

    def _request(self, path: Path, job: str, name: str) -> Request:
        request: Request = drawn(path, name, self.jobs[job])
        return request

    def _aged(self, path: Path, ledger: CoordinatorLedger, job: str) -> CoordinatorLedger:
        """The model drops a request at 0, but the ledger waits for a tick after that instant."""
        if request := ledger.requests.get(job):
            path.assume(not ledger.steady or request.expire_after_ms > 0)
            if request.expire_after_ms > 0 or path.flag(f"{job} at the instant"):
                return ledger
            overdue = evolve(request, expire_after_ms=PAST)
            return evolve(ledger, requests=ledger.requests.set(job, overdue))
        fates = ["unknown", "expired", "unsure", *["dropped"] * (not ledger.steady)]
        match path.choice(f"{job} fate", fates):
            case "expired":
                return evolve(ledger, expired=ledger.expired | {job})
            case "unsure":
                call = UnsureCall(path.integer(f"{job} left", PAST, 0))
                return evolve(ledger, unsure=ledger.unsure.set(job, call))
            case "dropped":
                left_ms = path.integer(f"{job} left", PAST, 0)
                dropped = evolve(self._request(path, job, job), expire_after_ms=left_ms)
                return evolve(ledger, requests=ledger.requests.set(job, dropped))
        return ledger
