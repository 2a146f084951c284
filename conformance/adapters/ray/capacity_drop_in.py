"""Our deployment actor and its router, on Ray's own base classes, with no cluster."""

import importlib
from functools import partial
from typing import Any

from schedref.conformance.adapters.ray.capacity import ServeService, ServeWorld, plain_class
from schedref.conformance.errors import CannotJudge
from schedref.conformance.harness.capacity_world import ROUTER_FEATURES, Grant, Service


class RayCapacityDropIn(ServeWorld):
    features = (*ServeWorld.features, "revocation", *ROUTER_FEATURES)

    def __init__(self) -> None:
        super().__init__()
        self.name = f"the drop-in on {self.name}"
        releases = importlib.import_module("schedref.engine.ray._releases")
        try:
            self.drop_in: Any = importlib.import_module("schedref.engine.ray.capacity")
        except releases.UnsupportedRay as refusal:
            raise CannotJudge(str(refusal)) from refusal

    def open_service(self) -> Service:
        self.serve.use_clock(self.loop.time_module)
        return _DropIn(self)


class _DropIn(ServeService):
    def __init__(self, world: RayCapacityDropIn) -> None:
        super().__init__(world, world.drop_in.CapacityRouter)
        world.drop_in.ray = self.fake_ray()
        self._actor_class = plain_class(world.drop_in.CapacityActor)
        # There is no controller: `tell_queue` makes its calls.
        self._actor_class._subscribe = lambda actor: None

    def start_queue(self) -> None:
        self.queue = self._actor_class(self.world.acquire_timeout_s or 0, self.world.ttl_s)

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
