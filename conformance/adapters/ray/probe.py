"""Ray Serve's request routers, and our drop-in for them, among fake replicas."""

import random
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain
from types import SimpleNamespace
from typing import Any

from schedref.conformance.adapters.ray import importing
from schedref.conformance.adapters.ray.serve_importing import FakeReplica, Serve, has_module
from schedref.conformance.harness.probe_world import Plain, ProbeWorld

# Ray tells a round's deadline only to its probes.
_STARTED: ContextVar[Plain] = ContextVar("started")
SELECT = ("_select_from_candidate_replicas", "select_from_candidate_replicas")
HERE = "here"
HOOKS = {
    "dead": "on_replica_actor_died",
    "unavailable": "on_replica_actor_unavailable",
    "sent": "on_send_request",
    "finished": "decrement_queue_len_cache",
}


class RayProbe(ProbeWorld):
    def __init__(self) -> None:
        self._serve = Serve()
        super().__init__(self._serve.logger)
        self.name = importing.ray_name()
        self._classes = {name: self._watched(one) for name, one in self.routers().items()}
        self.features = [*self._classes.keys() - {"fifo"}, "view", "logs", "races", "models"]
        self.features += ["creeping-clock", "interruptions"]
        if hasattr(self._serve.default_router, "decrement_queue_len_cache"):
            self.features.append("counts")
        if hasattr(self._serve.default_router, "rank_replicas_via_locality"):
            self.features.append("locality")

    def routers(self) -> dict[str, Any]:
        base, default = self._serve.base, self._serve.default_router
        routers = {"fifo": default}
        if hasattr(base, "FIFOMixin"):
            # What a user gets who writes a policy and leaves that mixin out.
            bases = base.LocalityMixin, base.MultiplexMixin, base.RequestRouter
            policy = {"choose_replicas": default.choose_replicas}
            routers["unordered"] = type("Unordered", bases, policy)
        if has_module("ray.serve.experimental.capacity_queue_router"):
            module = self._serve.experimental("capacity_queue_router", "2.55")
            routers["capacity-fallback"] = module.CapacityQueueRouter
        return routers

    def _watched(self, router_class: Any) -> Any:
        """The same router, telling when it draws candidates and when its rounds start and end."""
        select = next(name for name in SELECT if hasattr(router_class, name))

        async def watch_select(router: Any, candidates: list[Any], backoff_index: int) -> Any:
            self.loop.count_work()
            self.drew(_names(candidates), backoff_index)
            return await getattr(router_class, select)(router, candidates, backoff_index)

        async def watch_round(router: Any, replicas: list[Any], backoff_index: int) -> Any:
            probing = router_class._probe_queue_lens(router, replicas, backoff_index)
            if not replicas:
                return await probing
            with self.round(_names(replicas)) as started:
                _STARTED.set(started)
                return await probing

        methods = {select: watch_select, "_probe_queue_lens": watch_round}
        return type(router_class.__name__, (router_class,), methods)

    def build(self, config: Plain) -> None:
        random.seed(0)
        self._serve.use_clock(self.loop.time_module)
        self._replicas: dict[str, FakeReplica] = {}
        self._routed: dict[str, Any] = {}
        self._requests_made = 0
        self._last_listed: list[str] = []
        self._dead: set[str] = set()
        self._uses_cache = config["cache_ms"] is not None
        router_class, locality = self._classes[config["policy"]], config.get("locality")
        router = self._serve.router(
            _ranking(router_class) if locality == "ties" else router_class,
            use_cache=self._uses_cache,
            create_replica_wrapper_func=self._look_up,
            **self._whereabouts(locality),
        )
        router.slow_deadline_s = config.get("slow_deadline_ms", 0) / 1000
        router.queue_len_response_deadline_s = config["deadline_ms"] / 1000
        router.max_queue_len_response_deadline_s = config["deadline_max_ms"] / 1000
        first_s, longest_s = config["backoff_ms"] / 1000, config["backoff_max_ms"] / 1000
        if hasattr(router, "update_backoff_params"):
            router.update_backoff_params(first_s, router.backoff_multiplier, longest_s)
        else:
            router.initial_backoff_s, router.max_backoff_s = first_s, longest_s
        if self._uses_cache:
            router.replica_queue_len_cache._staleness_timeout_s = config["cache_ms"] / 1000
        if config["policy"] == "capacity-fallback":
            router.initialize_state(capacity_queue_actor_name="queue")
            router._try_discover_capacity_queue = lambda: False
        self._router = router

    def _whereabouts(self, locality: str | None) -> Plain:
        options: Plain = {"self_node_id": HERE, "self_availability_zone": HERE} if locality else {}
        if locality == "first":
            # As Serve sets up the router of an HTTP proxy.
            options |= {
                "handle_source": self._serve.common.DeploymentHandleSource.PROXY,
                "self_actor_handle": "the proxy",
                "prefer_local_node_routing": True,
                "prefer_local_az_routing": True,
            }
        return options

    def add_replica(self, join: Plain) -> Any:
        name = join["replica"]
        replica_id, probe = self._serve.replica_id(name), partial(self._probe, name)
        replica = FakeReplica(replica_id, join["limit"], probe, join["models"])
        replica.availability_zone = HERE if join.get("shares") else None
        replica.node_id = HERE if join.get("shares") == "node" else None
        self._replicas[name] = replica
        return replica_id

    def _probe(self, name: str, deadline_s: float) -> Any:
        _STARTED.get()["deadline_ms"] = round(deadline_s * 1000)
        return self.answer(name)

    def update(self, listed: list[str]) -> None:
        """Serve never restarts a replica, so one that was found dead comes back as its successor.

        Before that comes a list from a controller that has yet to learn of the death.
        """
        members = self.view().keys()
        self._dead = {name for name in listed if name in self._last_listed} - members
        if self._dead:
            still_dead = {one for one in self._dead if self._behaviours[one]["result"] == "dead"}
            self._broadcast([name for name in listed if name in members | still_dead])
        self._dead, self._last_listed = set(), listed
        self._broadcast(listed)

    def _broadcast(self, names: list[str]) -> None:
        self._serve.update(self._router, [self._replicas[name] for name in names])

    def _look_up(self, replica: FakeReplica) -> FakeReplica:
        if self._serve.looks_up_actors and replica.replica_id.unique_id in self._dead:
            raise ValueError("Failed to look up actor")
        return replica

    def report(self, replica: str, news: str, queue_length: int) -> None:
        replica_id = self._replicas[replica].replica_id
        if news != "answer":
            getattr(self._router, HOOKS[news])(replica_id)
        elif "queue_len_info" in self._router.on_new_queue_len_info.__annotations__:
            info = SimpleNamespace(accepted=True, num_ongoing_requests=queue_length)
            self._router.on_new_queue_len_info(replica_id, info)
        else:
            self._router.on_new_queue_len_info(replica_id, queue_length)

    async def choose(self, request: Plain) -> str:
        self._requests_made += 1
        pending = self._routed.pop(request["request"], None)
        if pending is None or not request["is_retry"]:
            parent = request["parent"]
            internal_id = f"under {parent}" if parent else f"request {self._requests_made}"
            pending = self._serve.request(internal_id, request["model"])
        replica = await self._serve.choose(self._router, pending, is_retry=request["is_retry"])
        self._routed[request["request"]] = pending
        return _names([replica])[0]

    def view(self) -> dict[str, int | None]:
        cache = self._router.replica_queue_len_cache
        return {
            replica_id.unique_id: cache.get(replica_id) if self._uses_cache else None
            for replica_id in self._router.curr_replicas
        }

    def error(self, result: str) -> Any:
        if result == "dead":
            return self._serve.exceptions.ActorDiedError()
        return self._serve.exceptions.ActorUnavailableError("it cannot be reached", None)


class DropInProbe(RayProbe):
    def __init__(self) -> None:
        super().__init__()
        self.name = f"DrainingRouter on {self.name}"

    def routers(self) -> dict[str, Any]:
        return {"fifo": importing.drop_in("router").DrainingRouter}


@cache
def _ranking(router_class: Any) -> Any:
    """A user's policy, which orders the drawn replicas with the helpers that Ray offers for it."""

    def ranked(router: Any, drawn: list[Any], model: str) -> list[Any]:
        drawn = list(chain(*router.rank_replicas_via_locality(drawn)))
        drawn = list(chain(*router.rank_replicas_via_multiplex(drawn, model)))
        roomy = router.select_available_replicas(drawn)
        return sorted(drawn, key=lambda replica: replica not in roomy)

    async def choose(router: Any, candidate_replicas: Any, pending_request: Any = None) -> Any:
        draws = await router_class.choose_replicas(router, candidate_replicas, pending_request)
        model = pending_request.metadata.multiplexed_model_id if pending_request else ""
        return [ranked(router, drawn, model) for drawn in draws]

    return type("Ranking", (router_class,), {"choose_replicas": choose})


def _names(replicas: list[Any]) -> list[str]:
    return [replica.replica_id.unique_id for replica in replicas]
