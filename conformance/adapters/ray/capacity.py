"""Ray Serve's CapacityQueue and CapacityQueueRouter, on a virtual loop with no cluster."""

import asyncio
from functools import partial
from types import SimpleNamespace
from typing import Any

from schedref.conformance.adapters.ray import importing
from schedref.conformance.adapters.ray.serve_importing import FakeReplica, Serve
from schedref.conformance.harness.capacity_world import ROUTER_FEATURES, Grant, Handle, World

ACTOR_NAME = "capacity_queue"
# The queue wants a number, and None would take a path through asyncio that it never takes in Serve.
NO_TIMEOUT_S = 1e10


def plain_class(actor_class: Any) -> Any:
    return actor_class.__ray_metadata__.modified_class.__ray_actor_class__


class ServeWorld(World):
    """Does for a request router and a deployment actor what Serve's own callers do."""

    queue: Any
    router_class: Any

    def __init__(self) -> None:
        self.serve = Serve()
        self.name = importing.ray_name()

    def lost_connection(self) -> Exception:
        return self.serve.exceptions.ActorDiedError()  # type: ignore[no-any-return]

    def start_router(self) -> None:
        self.request_router = self.serve.router(self.router_class, use_cache=False)
        self.request_router.initialize_state(capacity_queue_actor_name=ACTOR_NAME)

    def targets(self, limits: dict[str, int]) -> Any:
        """What the controller broadcasts."""
        running = [
            SimpleNamespace(replica_id=self.serve.replica_id(name), max_ongoing_requests=limit)
            for name, limit in limits.items()
        ]
        return SimpleNamespace(running_replicas=running)

    def tell_router(self, limits: dict[str, int]) -> None:
        replicas = []
        for name, limit in limits.items():
            replica_id = self.serve.replica_id(name)
            # Serve keeps the object of a known replica, and updates it in place.
            replica = self.request_router.curr_replicas.get(replica_id)
            replicas.append(replica or _Replica(replica_id, limit, partial(self._probe, name)))
            replicas[-1].max_ongoing_requests = limit
        self.request_router.update_replicas(replicas)

    async def _probe(self, replica: str, deadline_s: float) -> int:
        await asyncio.sleep(2 * self.latency_s)
        return self.busy(replica)

    async def route(self, request_id: str, *, is_turned_away: bool, is_never_sent: bool) -> Grant:
        request = self.serve.request(request_id)
        replica = await self.serve.choose(self.request_router, request)
        if is_turned_away:
            await replica.reserve_slot(SimpleNamespace(accepted=False))
            replica = await self.serve.choose(self.request_router, request, is_retry=True)
        replica_id = replica.replica_id
        if is_turned_away or is_never_sent:
            await replica.reserve_slot(SimpleNamespace(accepted=True))
        if is_never_sent:
            return replica_id.unique_id, lambda: asyncio.create_task(replica.release_slot("slot"))
        replica.try_send_request(request, with_rejection=not is_turned_away)
        # `choose_replica` and `dispatch` report only the end.
        if not is_turned_away:
            self.request_router.on_send_request(replica_id)
            self.request_router.on_request_routed(request, replica_id, None)
        internal_id = request.metadata.internal_request_id
        completed = partial(self.request_router.on_request_completed, replica_id, internal_id)
        return replica_id.unique_id, completed

    def handle(self) -> Handle:
        """As `ray.get_actor`: bound to the queue that lives now."""
        if self.link.is_down and self.link.calls != "hang":
            self.asked += 1
            raise ValueError("Failed to look up actor")
        return Handle(self, self.queue)

    def fake_ray(self) -> Any:
        """The calls by which a router finds its actor and cancels a call."""
        name = f"SERVE_DEPLOYMENT_ACTOR::app::deployment::version::{ACTOR_NAME}"
        listed = [
            {"namespace": "other", "name": name},
            {"namespace": "serve", "name": "SERVE_CONTROLLER_ACTOR"},
            {"namespace": "serve", "name": name},
        ]
        return SimpleNamespace(
            get_actor=lambda name, namespace: self.handle(),
            util=SimpleNamespace(list_named_actors=lambda all_namespaces: listed),
            cancel=lambda answer: self.link.cancel(answer),
        )


class _Replica(FakeReplica):
    def try_send_request(self, request: Any, *, with_rejection: bool) -> None:
        pass

    async def reserve_slot(self, verdict: Any) -> tuple[str, Any]:
        """Gives the verdict that it gets in place of a request's metadata."""
        return "slot", verdict

    async def release_slot(self, slot_token: str) -> None:
        pass


class RayCapacity(ServeWorld):
    def __init__(self) -> None:
        super().__init__()
        self.queues = self.serve.experimental("capacity_queue", "2.55")
        self.routers = self.serve.experimental("capacity_queue_router", "2.55")
        self.router_class = self.routers.CapacityQueueRouter
        self._queue_class = plain_class(self.queues.CapacityQueue)

    def start_queue(self) -> None:
        self.serve.use_clock(self.loop.time_module, self.queues)
        self.routers.ray = self.fake_ray()
        timeout_s = self.acquire_timeout_s
        options = {
            "acquire_timeout_s": NO_TIMEOUT_S if timeout_s is None else timeout_s,
            "token_ttl_s": self.ttl_s,
            "_enable_long_poll": False,
        }
        if "deployment_id_name" in self._queue_class.__init__.__code__.co_varnames:
            options |= {"deployment_id_name": "deployment", "deployment_id_app": "app"}
        self.queue = self._queue_class(**options)

    def tell_queue(self, limits: dict[str, int]) -> None:
        self.queue._update_deployment_targets(self.targets(limits))

    async def acquire(self, timeout_s: float | None) -> Grant | None:
        replica = await self.queue.acquire(timeout_s)
        return None if replica is None else (replica, partial(self.queue.release, replica))

    def in_flight(self) -> dict[str, int]:
        return {name: taken for name, (taken, _) in self.queue.get_replica_in_flight().items()}

    def in_line(self) -> int:
        return int(self.queue.get_num_waiters())


class RayCapacityDropIn(ServeWorld):
    """Our deployment actor and its router, on Ray's own base classes."""

    features = (*ServeWorld.features, "revocation", *ROUTER_FEATURES)

    def __init__(self) -> None:
        super().__init__()
        self.name = f"the drop-in on {self.name}"
        self.drop_in = importing.drop_in("capacity")
        self.router_class = self.drop_in.CapacityRouter
        self._actor_class = plain_class(self.drop_in.CapacityActor)
        # There is no controller: `tell_queue` makes its calls.
        self._actor_class._subscribe = lambda actor: None

    def start_queue(self) -> None:
        self.serve.use_clock(self.loop.time_module)
        self.drop_in.ray = self.fake_ray()
        self.queue = self._actor_class(self.acquire_timeout_s or 0, self.ttl_s)

    def tell_queue(self, limits: dict[str, int]) -> None:
        self.queue._follow(self.targets(limits))

    async def acquire(self, timeout_s: float | None) -> Grant | None:
        try:
            # The actor has one timeout for all, so callers with their own go to the queue in it.
            token = await self.queue._queue.acquire(timeout_s)
        except TimeoutError:
            return None
        return token.replica, partial(self.queue._queue.release, token)

    def in_flight(self) -> dict[str, int]:
        return dict(self.queue.in_flight())

    def in_line(self) -> int:
        return int(self.queue._queue.waiting)
