"""Ray Serve's CapacityQueue and CapacityQueueRouter, on a virtual loop with no cluster."""

import asyncio
from functools import partial
from types import SimpleNamespace
from typing import Any

from schedref.conformance.adapters.ray import importing
from schedref.conformance.adapters.ray.serve_importing import FakeReplica, Serve
from schedref.conformance.harness.capacity_world import Grant, Link, Service, World

ACTOR_NAME = "capacity_queue"
# The queue wants a number, and None would take a path through asyncio that it never takes in Serve.
NO_TIMEOUT_S = 1e10


def plain_class(actor_class: Any) -> Any:
    return actor_class.__ray_metadata__.modified_class.__ray_actor_class__


class ServeWorld(World):
    def __init__(self) -> None:
        self.serve = Serve()
        self.name = importing.ray_name()

    def lost_connection(self) -> Exception:
        return self.serve.exceptions.ActorDiedError()  # type: ignore[no-any-return]


class ServeService(Service):
    """Does for a request router and a deployment actor what Serve's own callers do."""

    world: ServeWorld
    queue: Any

    def __init__(self, world: ServeWorld, router_class: Any) -> None:
        super().__init__(world)
        self.serve = world.serve
        if world.router:
            self.router = self.serve.router(router_class, use_cache=False)
            self.router.initialize_state(capacity_queue_actor_name=ACTOR_NAME)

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
            replica = self.router.curr_replicas.get(replica_id)
            replicas.append(replica or FakeReplica(replica_id, limit, partial(self._probe, name)))
            replicas[-1].max_ongoing_requests = limit
        self.router.update_replicas(replicas)

    async def _probe(self, replica: str, deadline_s: float) -> int:
        await asyncio.sleep(2 * self.world.latency_s)
        return self.world.busy(replica)

    async def route(self, request_id: str) -> Grant:
        request = self.serve.request(request_id)
        replica_id = (await self.serve.choose(self.router, request)).replica_id
        self.router.on_send_request(replica_id)
        self.router.on_request_routed(request, replica_id, None)
        internal_id = request.metadata.internal_request_id
        completed = partial(self.router.on_request_completed, replica_id, internal_id)
        return replica_id.unique_id, completed

    async def route_twice(self, request_id: str) -> Grant:
        """As `choose_replica`, which reserves a slot, and reports only the end of a dispatch."""
        request = self.serve.request(request_id)
        await self.serve.choose(self.router, request)
        replica_id = (await self.serve.choose(self.router, request, is_retry=True)).replica_id
        internal_id = request.metadata.internal_request_id
        completed = partial(self.router.on_request_completed, replica_id, internal_id)
        return replica_id.unique_id, completed

    def handle(self) -> "Handle":
        """As `ray.get_actor`: bound to the queue that lives now."""
        if self.world.link.is_down and self.world.link.calls != "hang":
            self.world.asked += 1
            raise ValueError("Failed to look up actor")
        return Handle(self.world, self.world.link, self.queue)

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
            cancel=lambda answer: self.world.link.cancel(answer),
        )


class Handle:
    """An actor handle whose calls go over the link."""

    def __init__(self, world: World, link: Link, actor: Any) -> None:
        self._world = world
        self._link = link
        self._actor = actor

    def __getattr__(self, name: str) -> Any:
        return SimpleNamespace(remote=partial(self._call, name))

    def _call(self, name: str, *arguments: Any) -> Any:
        method = getattr(self._actor, name)
        if name == "acquire":
            self._world.asked += 1
            return self._link.call(method, *arguments)
        return self._link.send(method, *arguments)


class RayCapacity(ServeWorld):
    def __init__(self) -> None:
        super().__init__()
        self.queues = self.serve.experimental("capacity_queue", "2.55")
        self.routers = self.serve.experimental("capacity_queue_router", "2.55")

    def open_service(self) -> Service:
        self.serve.use_clock(self.loop.time_module, self.queues)
        return _Stock(self)


class _Stock(ServeService):
    def __init__(self, world: RayCapacity) -> None:
        super().__init__(world, world.routers.CapacityQueueRouter)
        world.routers.ray = self.fake_ray()
        self._queue_class = plain_class(world.queues.CapacityQueue)

    def start_queue(self) -> None:
        timeout_s = self.world.acquire_timeout_s
        options = {
            "acquire_timeout_s": NO_TIMEOUT_S if timeout_s is None else timeout_s,
            "token_ttl_s": self.world.ttl_s,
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
