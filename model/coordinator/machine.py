"""The coordinator's state machine.

Whenever demand changes, and at every tick, it publishes: it drops expired requests, sends the
merged demand, and allocates afresh. Only a tick looks at the cluster's nodes.
"""

from functools import cached_property

from schedref.model.coordinator import messages as say
from schedref.model.coordinator.allocator import Allocator
from schedref.model.coordinator.messages import Command, Config, Reply
from schedref.model.immutable import evolve, frozen
from schedref.model.machine import Machine
from schedref.model.values import EMPTY, Map


@frozen
class World:
    """The cluster and the autoscaler, which the coordinator observes but does not control."""

    nodes: tuple[say.Node, ...]
    dead: frozenset[str] = frozenset()
    sends_fail: bool = False
    listings_fail: bool = False
    # How long the next call will take.
    lag_ms: int = 0

    @property
    def is_troubled(self) -> bool:
        return self.sends_fail or self.listings_fail

    @cached_property
    def alive(self) -> tuple[say.Node, ...]:
        return tuple(node for node in self.nodes if node.id not in self.dead)

    def after(self, command: Command) -> "World":
        match command:
            case say.NodeJoins(node) if all(node.id != other.id for other in self.nodes):
                return evolve(self, nodes=(*self.nodes, node))
            case say.NodeDies(name) if any(name == node.id for node in self.nodes):
                return evolve(self, dead=self.dead | {name})
            case say.SendsFail() | say.SendsRecover():
                return evolve(self, sends_fail=isinstance(command, say.SendsFail))
            case say.Listings(fail):
                return evolve(self, listings_fail=fail)
            case say.Lag(ms):
                return evolve(self, lag_ms=ms)
        return self


@frozen
class State:
    world: World
    # The nodes as of the last tick.
    nodes: tuple[say.Node, ...]
    # Oldest first. `expire_after_ms` counts down.
    requests: tuple[say.Request, ...] = ()
    grants: Map[str, tuple[say.Grant, ...]] = EMPTY

    def request_of(self, job: str) -> say.Request | None:
        return next((request for request in self.requests if request.job == job), None)


Stepped = tuple[State, Reply]


class Coordinator(Allocator, Machine[Config, State, Command, Reply]):
    def start(self, config: Config) -> State:
        return State(World(config.nodes), config.nodes)

    def step(self, state: State, command: Command) -> Stepped:
        if (lag_ms := state.world.lag_ms) and isinstance(command, say.Call):
            state, reply = self.step(evolve(state, world=state.world.after(say.Lag(0))), command)
            return self.wait(state, lag_ms), reply
        match command:
            case say.Request():
                return self.request(state, command)
            case say.Cancel(job):
                return self.cancel(state, job)
            case say.Tick() | say.Read(fresh=True):
                return self.tick(state)
            case say.Wait(ms):
                state = self.wait(state, ms)
            case _:
                state = evolve(state, world=state.world.after(command))
        return state, Reply(state.grants)

    def wait(self, state: State, ms: int) -> State:
        return evolve(state, requests=tuple(_aged(each, ms) for each in state.requests))

    def request(self, state: State, request: say.Request) -> Stepped:
        if reason := self.objection(state, request):
            return state, Reply(state.grants, error=reason)
        standing = state.request_of(request.job)
        state = self.store(state, request)
        if standing and _listed(standing) == _listed(request):
            return state, Reply(state.grants)
        return self.publish(state)

    def objection(self, state: State, request: say.Request) -> str | None:
        if not request.is_well_formed:
            return "the request is malformed"
        standing = state.request_of(request.job)
        if standing and standing.terms != request.terms:
            return "a standing request cannot change its terms"
        return None

    def store(self, state: State, request: say.Request) -> State:
        """A job keeps its seniority for as long as it has a request."""
        by_job = {each.job: each for each in state.requests} | {request.job: request}
        return evolve(state, requests=tuple(by_job.values()))

    def cancel(self, state: State, job: str) -> Stepped:
        if not state.request_of(job):
            return state, Reply(state.grants)
        others = tuple(request for request in state.requests if request.job != job)
        return self.publish(evolve(state, requests=others))

    def tick(self, state: State) -> Stepped:
        if not state.world.listings_fail:
            state = evolve(state, nodes=self.list_nodes(state.world))
        return self.publish(state)

    def list_nodes(self, world: World) -> tuple[say.Node, ...]:
        return world.alive

    def publish(self, state: State) -> Stepped:
        live = tuple(request for request in state.requests if self.is_live(request))
        state = evolve(state, requests=live, grants=self.allocate(live, state.nodes))
        return state, Reply(state.grants, None if state.world.sends_fail else self.demand(state))

    def is_live(self, request: say.Request) -> bool:
        return request.expire_after_ms > 0

    def demand(self, state: State) -> tuple[say.Bundle, ...]:
        """Every bundle, placed or not. Leftovers are never demand."""
        return tuple(bundle for request in state.requests for bundle in request.demand)

    def agrees(self, expected: Reply, observed: Reply) -> bool:
        return expected == observed or _essence(expected) == _essence(observed)


def _aged(request: say.Request, ms: int) -> say.Request:
    return evolve(request, expire_after_ms=max(0, request.expire_after_ms - ms))


def _listed(request: say.Request) -> list[tuple[object, ...]]:
    """The bundles one by one, as a caller lists them."""
    return [(each.resources, each.selector) for each in request.bundles for _ in range(each.count)]


def _essence(reply: Reply) -> tuple[object, ...]:
    sent = None if reply.sent is None else say.tally(reply.sent)
    flags = reply.error is None, reply.arguments_changed, reply.ticking, reply.garbled
    return reply.holdings, sent, flags
