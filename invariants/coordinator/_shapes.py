"""The coordinator's invariant, and the commands that keep to a shape.

A shape fixes the nodes and says what each job may ask for. Every amount and time is unknown.
"""

from collections.abc import Callable, Mapping
from itertools import permutations

from schedref.invariants.coordinator.ledger import PAST, CoordinatorLedger, Doubt
from schedref.invariants.proving.symbolic import Path
from schedref.model.coordinator import messages as say
from schedref.model.coordinator.allocator import Allocator
from schedref.model.coordinator.machine import State, World
from schedref.model.coordinator.messages import Bundle, Command, Config, Node, Reply, Request
from schedref.model.immutable import evolve, frozen
from schedref.model.values import Map

# Draws any request that a job may make. Its unknowns are named after the second argument.
Asks = Callable[[Path, str], Request]


@frozen(kw_only=True)
class Shape:
    nodes: Callable[[Path], tuple[Node, ...]]
    jobs: Mapping[str, Asks]
    has_time: bool = False
    has_bad_requests: bool = False
    # One more node may join, any node may die, and sends may fail.
    has_mishaps: bool = False

    def config(self, path: Path) -> Config:
        return Config(self.nodes(path))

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
            held=say.holdings(Reply(grants)),
            ticked=steady and path.flag("ticked"),
            steady=steady,
        )
        if self.has_mishaps and not steady:
            sent = (
                self._request(path, j, f"sent {j}") for j in self.jobs if path.flag(f"sent {j}")
            )
            ledger = evolve(ledger, demand=tuple(bundle for one in sent for bundle in one.demand))
        for job in self.jobs if self.has_time else ():
            ledger = self._aged(path, ledger, job)
        if self.has_bad_requests and (job := path.choice("refused", ["", *self.jobs])):
            refusal = Doubt(say.HOUR_MS, path.flag("bad amount"))
            ledger = evolve(ledger, refusals=Map({job: refusal}))
        return State(world, nodes, requests, grants), ledger

    def _world(self, path: Path, config: Config) -> tuple[World, tuple[Node, ...]]:
        """The cluster, and its nodes as of the last tick."""
        if not self.has_mishaps:
            return World(config.nodes), config.nodes
        nodes = (*config.nodes, _latecomer(path)) if path.flag("joined") else config.nodes
        dead = path.subset("dead", [node.id for node in nodes])
        is_seen = [
            (node in config.nodes and node.id not in dead) or path.flag(f"{node.id} seen")
            for node in nodes
        ]
        seen = tuple(node for node, is_there in zip(nodes, is_seen, strict=True) if is_there)
        return World(nodes, dead, path.flag("sends fail")), seen

    def _request(self, path: Path, job: str, name: str) -> Request:
        left_ms = path.integer(f"{name} expiry") if self.has_time else say.HOUR_MS
        return evolve(self.jobs[job](path, name), job=job, expire_after_ms=left_ms)

    def _aged(self, path: Path, ledger: CoordinatorLedger, job: str) -> CoordinatorLedger:
        """The model drops a request at 0, but the ledger waits for a tick after that instant."""
        if request := ledger.requests.get(job):
            path.assume(not ledger.steady or request.expire_after_ms > 0)
            if request.expire_after_ms > 0 or path.flag(f"{job} at the instant"):
                return ledger
            overdue = evolve(request, expire_after_ms=PAST)
            return evolve(ledger, requests=ledger.requests.set(job, overdue))
        fates = ["unknown", "expired", "in doubt", *["dropped"] * (not ledger.steady)]
        match path.choice(f"{job} fate", fates):
            case "expired":
                return evolve(ledger, expired=ledger.expired | {job})
            case "in doubt":
                doubt = Doubt(path.integer(f"{job} left", PAST, 0))
                return evolve(ledger, doubts=ledger.doubts.set(job, doubt))
            case "dropped":
                left_ms = path.integer(f"{job} left", PAST, 0)
                dropped = evolve(self.jobs[job](path, job), job=job, expire_after_ms=left_ms)
                return evolve(ledger, requests=ledger.requests.set(job, dropped))
        return ledger

    def commands(self, path: Path, state: State, ledger: CoordinatorLedger) -> Command:
        plain: list[Command] = [say.Tick(), say.Read("A"), *map(say.Cancel, self.jobs)]
        if self.has_mishaps:
            plain += [say.Read("A", fresh=True), *(say.NodeDies(n.id) for n in state.world.alive)]
            plain.append(say.SendsRecover() if state.world.sends_fail else say.SendsFail())
        kinds = {
            "plain": True,
            "request": True,
            "bad request": self.has_bad_requests and not ledger.refusals,
            "wait": self.has_time,
            "join": self.has_mishaps,
        }
        match path.choice("kind", [kind for kind, is_open in kinds.items() if is_open]):
            case "plain":
                return path.choice("command", plain)
            case "wait":
                return say.Wait(path.integer("ms"))
            case "join":
                return say.NodeJoins(_latecomer(path))
            case kind:
                request = self._request(path, path.choice("job", self.jobs), "new")
        standing = state.request_of(request.job)
        path.assume(standing is None or standing.terms == request.terms)
        return request if kind == "request" else _spoiled(path, request, standing)


def _latecomer(path: Path) -> Node:
    return Node("late", Map(CPU=path.integer("late CPU")))


def _spoiled(path: Path, request: Request, standing: Request | None) -> Request:
    negative = Bundle(Map(CPU=path.integer("negative", None, -1)))
    return path.choice(
        "flaw",
        [
            evolve(request, bundles=(negative,)),
            evolve(request, bundles=(Bundle(Map(), flaw=say.BundleFlaw.NAN_AMOUNT),)),
            evolve(request, flaw=say.CallFlaw.SHARES_AS_TEXT),
            *[evolve(request, priority=say.Priority.LOW)] * (standing is not None),
        ],
    )
