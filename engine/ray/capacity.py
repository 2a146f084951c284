"""`CapacityQueue` as a Ray Serve deployment actor, and the request router that uses it."""

import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from schedref.engine.capacity import CapacityQueue
from schedref.engine.capacity._client import Client
from schedref.engine.capacity._server import Server
from schedref.engine.ray._releases import require_ray

TESTED_RELEASES = ("2.61",)
require_ray("CapacityRouter", TESTED_RELEASES)

import ray  # noqa: E402
from ray import serve  # noqa: E402
from ray._common.utils import get_or_create_event_loop  # noqa: E402
from ray.serve._private import constants, long_poll  # noqa: E402
from ray.serve._private.common import ReplicaID  # noqa: E402

from schedref.engine.ray.router import DrainingRouter  # noqa: E402

_LOGGER = logging.getLogger("ray.serve")
# Every waiter is a running call. At Ray's default of 1,000 they would shut releases out.
_CALLS_MAX = 1_000_000
# The attribute of a request that names the replica of its last attempt.
_LAST_REPLICA = "_schedref_last_replica"
# How long a replica is not offered after it has turned a request away, or was found dead.
_FULL_S, _DEAD_S = 0.1, 2.0


@ray.remote(num_cpus=0, max_concurrency=_CALLS_MAX)
class CapacityActor:
    """For `DeploymentActorConfig`. It follows its deployment's replicas and their limits."""

    def __init__(self, acquire_timeout_s: float = 0.5, token_ttl_s: float | None = None) -> None:
        self._loop = get_or_create_event_loop()
        self._queue: CapacityQueue[str] = CapacityQueue(token_ttl_s, clock=self._loop.time)
        self._server = Server(self._queue, acquire_timeout_s)
        self._subscribe()

    def _subscribe(self) -> None:
        deployment_id = serve.get_deployment_actor_context().deployment_id
        self._subscription = long_poll.LongPollClient(
            ray.get_actor(constants.SERVE_CONTROLLER_NAME, namespace=constants.SERVE_NAMESPACE),
            {(long_poll.LongPollNamespace.DEPLOYMENT_TARGETS, deployment_id): self._follow},
            call_in_event_loop=self._loop,
            client_id=f"CapacityActor:{ray.get_runtime_context().get_actor_id()}",
        )

    def _follow(self, targets: Any) -> None:
        running = targets.running_replicas
        self._server.update({r.replica_id.unique_id: r.max_ongoing_requests for r in running})

    async def acquire(self, ticket: str) -> str | None:
        return await self._server.acquire(ticket)

    async def renew(self, tickets: dict[str, str | None]) -> None:
        await self._server.renew(tickets)

    def release(self, ticket: str) -> None:
        self._server.release(ticket)

    def suspend(self, replica: str, seconds: float) -> None:
        self._server.suspend(replica, seconds)

    def in_flight(self) -> dict[str, int]:
        """The number of tokens out, by the unique id of each replica."""
        return self._queue.in_flight()


class _ActorTransport:
    """Looks the actor up again after a failed call, since Serve replaces one that has died."""

    def __init__(self, deployment_id: Any, actor_name: str) -> None:
        self._prefix = (
            f"{constants.SERVE_DEPLOYMENT_ACTOR_PREFIX}"
            f"{deployment_id.app_name}::{deployment_id.name}::"
        )
        self._suffix = f"::{actor_name}"
        self._actor: Any = None
        self._is_stale = True
        self._has_warned = False

    def _find(self) -> Any:
        for listed in ray.util.list_named_actors(all_namespaces=True):
            name, namespace = listed["name"], listed["namespace"]
            is_ours = name.startswith(self._prefix) and name.endswith(self._suffix)
            if is_ours and namespace == constants.SERVE_NAMESPACE:
                return ray.get_actor(name, namespace=namespace)
        raise LookupError(f"there is no deployment actor {self._prefix}*{self._suffix}")

    async def acquire(self, ticket: str) -> str | None:
        try:
            if self._is_stale:
                self._actor, self._is_stale = self._find(), False
            replica: str | None = await self._actor.acquire.remote(ticket)
        except Exception as error:
            if not self._has_warned:
                _LOGGER.warning("The capacity queue does not answer: %r", error)
            self._is_stale = self._has_warned = True
            raise
        self._has_warned = False
        return replica

    def renew(self, tickets: dict[str, str | None]) -> Any:
        return self._actor.renew.remote(tickets)

    def release(self, ticket: str) -> None:
        if self._actor is not None:
            self._actor.release.remote(ticket)

    def suspend(self, replica: str, seconds: float) -> None:
        if self._actor is not None:
            self._actor.suspend.remote(replica, seconds)


class _ChosenReplica:
    """A proxy for one attempt's replica. It calls `on_unsent` if a reservation ends unsent.

    Serve tells a router nothing of a reservation that is refused, cancelled or never dispatched.
    """

    def __init__(self, replica: Any, on_unsent: Callable[[], None]) -> None:
        self._replica = replica
        self._on_unsent: Callable[[], None] | None = on_unsent

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_replica"), name)

    def try_send_request(self, *arguments: Any, **keywords: Any) -> Any:
        # From here on, Serve reports the end.
        self._on_unsent = None
        return self._replica.try_send_request(*arguments, **keywords)

    async def reserve_slot(self, request_metadata: Any) -> Any:
        try:
            slot_token, queue_info = await self._replica.reserve_slot(request_metadata)
        except BaseException:
            self._end_reservation()
            raise
        if not queue_info.accepted:
            self._end_reservation()
        return slot_token, queue_info

    async def release_slot(self, slot_token: str) -> Any:
        try:
            return await self._replica.release_slot(slot_token)
        finally:
            self._end_reservation()

    def _end_reservation(self) -> None:
        on_unsent, self._on_unsent = self._on_unsent, None
        if on_unsent is not None:
            on_unsent()


class CapacityRouter(DrainingRouter):
    """For `RequestRouterConfig`. While the actor is away, it routes as `DrainingRouter` does."""

    def initialize_state(
        self, capacity_queue_actor_name: str = "capacity_queue", max_fault_retries: int = 3
    ) -> None:
        self._transport = _ActorTransport(self._deployment_id, capacity_queue_actor_name)
        self._client = Client(self._transport, self._backoff, _LOGGER.warning, max_fault_retries)
        # Serve reports the end of an attempt by replica and request id, which attempts can share.
        # The ticket worth least goes first: None, for an attempt without one, then the oldest.
        self._attempts: dict[tuple[Any, str], deque[str | None]] = {}
        # The replicas that the controller still lists, though they have died.
        self._dead: set[str] = set()

    async def _choose_replica_for_request(
        self, pending_request: Any, *, is_retry: bool = False
    ) -> Any:
        if last := getattr(pending_request, _LAST_REPLICA, None):
            # It is fuller than the queue knows, and so would be offered again and again.
            self._transport.suspend(last, _FULL_S)
            await self._backoff(0)
        if grant := await self._client.acquire(self._is_usable):
            ticket, replica = grant.ticket, self._replica(grant.replica)
        else:
            ticket = None
            replica = await super()._choose_replica_for_request(pending_request, is_retry=is_retry)
        key = replica.replica_id, pending_request.metadata.internal_request_id
        attempts = self._attempts.setdefault(key, deque())
        attempts.insert(len(attempts) if ticket else 0, ticket)
        setattr(pending_request, _LAST_REPLICA, replica.replica_id.unique_id)
        return _ChosenReplica(replica, partial(self.on_request_completed, *key))

    def on_request_completed(self, replica_id: Any, internal_request_id: str) -> None:
        key = replica_id, internal_request_id
        if attempts := self._attempts.get(key):
            if ticket := attempts.popleft():
                self._client.release(ticket)
            if not attempts:
                del self._attempts[key]

    def on_replica_actor_died(self, replica_id: Any) -> None:
        super().on_replica_actor_died(replica_id)
        self._dead.add(replica_id.unique_id)
        self._transport.suspend(replica_id.unique_id, _DEAD_S)

    def _update_running_replicas(self, running_replicas: list[Any]) -> None:
        super()._update_running_replicas(running_replicas)
        listed = {each.replica_id for each in running_replicas}
        self._dead = {replica_id.unique_id for replica_id in listed - self.curr_replicas.keys()}

    def _is_usable(self, unique_id: str) -> bool:
        if unique_id in self._dead:
            # With no tokens out it is the least loaded, and would be offered to everybody.
            self._transport.suspend(unique_id, _DEAD_S)
        return self._replica(unique_id) is not None

    def _replica(self, unique_id: str) -> Any:
        return self.curr_replicas.get(ReplicaID(unique_id, self._deployment_id))
