"""`CapacityQueue` as a Ray Serve deployment actor, and the request router that uses it."""

import asyncio
import logging
from collections import deque
from typing import Any

from schedref.engine._capacity_link import Client, Desk
from schedref.engine.capacity import CapacityQueue, Token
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
# The attribute of a request that names the replica of an attempt which has not been sent.
_UNSENT = "_schedref_unsent"


@ray.remote(num_cpus=0, max_concurrency=_CALLS_MAX)
class CapacityActor:
    """For `DeploymentActorConfig`. It follows its deployment's replicas and their limits."""

    def __init__(self, acquire_timeout_s: float = 0.5, token_ttl_s: float | None = None) -> None:
        self._loop = get_or_create_event_loop()
        self._queue: CapacityQueue[str] = CapacityQueue(token_ttl_s, clock=self._loop.time)
        self._desk = Desk(self._queue, acquire_timeout_s)
        self._limits: dict[str, int] = {}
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
        limits = {r.replica_id.unique_id: r.max_ongoing_requests for r in targets.running_replicas}
        old, self._limits = self._limits, limits
        for replica in old.keys() - limits.keys():
            self._queue.unregister(replica)
        # Lower limits first, so that no waiter is served under one that is about to fall.
        for replica in sorted(limits, key=lambda name: limits[name] > old.get(name, 0)):
            if limits[replica] != old.get(replica):
                self._queue.register(replica, limits[replica])

    async def acquire(self, ticket: str) -> Token[str] | None:
        return await self._desk.acquire(ticket)

    def withdraw(self, ticket: str) -> None:
        self._desk.withdraw(ticket)

    def release(self, token: Token[str]) -> None:
        self._queue.release(token)

    def in_flight(self) -> dict[str, int]:
        """The number of tokens out, by the unique id of each replica."""
        return self._queue.in_flight()


class _ActorLine:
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

    async def acquire(self, ticket: str) -> Token[str] | None:
        try:
            if self._is_stale:
                self._actor, self._is_stale = self._find(), False
            token: Token[str] | None = await self._actor.acquire.remote(ticket)
        except Exception as error:
            if not self._has_warned:
                _LOGGER.warning("The capacity queue does not answer: %r", error)
            self._is_stale = self._has_warned = True
            raise
        self._has_warned = False
        return token

    def withdraw(self, ticket: str) -> None:
        self._tell("withdraw", ticket)

    def release(self, token: Token[str]) -> None:
        self._tell("release", token)

    def _tell(self, method: str, argument: object) -> None:
        if self._actor is not None:
            getattr(self._actor, method).remote(argument)


class CapacityRouter(DrainingRouter):
    """For `RequestRouterConfig`. While the actor is away, it routes as `DrainingRouter` does."""

    def initialize_state(
        self, capacity_queue_actor_name: str = "capacity_queue", max_fault_retries: int = 3
    ) -> None:
        self._line = _ActorLine(self._deployment_id, capacity_queue_actor_name)
        self._client = Client(self._line, self._backoff, max_fault_retries)
        # Serve reports the end of an attempt by replica and request id, which attempts can share.
        # The one worth least goes first: those without a token, then the oldest.
        self._attempts: dict[tuple[Any, str], deque[Token[str] | None]] = {}
        # The task that chose last, and its request, until Serve sends that or gives it up.
        self._chooser: tuple[object, Any] = (None, None)

    async def _choose_replica_for_request(
        self, pending_request: Any, *, is_retry: bool = False
    ) -> Any:
        request_id = pending_request.metadata.internal_request_id
        if is_retry:
            # Serve reports the end of an attempt that it has sent, but not a refused reservation.
            if unsent := vars(pending_request).pop(_UNSENT, None):
                self._end_attempt(unsent, request_id)
            # A replica has turned the request away, and may well be offered again.
            await self._backoff(0)
        token = await self._client.acquire(lambda name: self._replica(name) is not None)
        if token is None:
            replica = await super()._choose_replica_for_request(pending_request, is_retry=is_retry)
        else:
            replica = self._replica(token.replica)
        attempts = self._attempts.setdefault((replica.replica_id, request_id), deque())
        attempts.insert(len(attempts) if token else 0, token)
        setattr(pending_request, _UNSENT, replica.replica_id)
        self._chooser = asyncio.current_task(), pending_request
        return replica

    def on_send_request(self, replica_id: Any) -> None:
        super().on_send_request(replica_id)
        self._note_sent()

    def on_request_completed(self, replica_id: Any, internal_request_id: str) -> None:
        self._note_sent()
        self._end_attempt(replica_id, internal_request_id)

    def _note_sent(self) -> None:
        """Serve sends a request, or fails to and says so, before the task that chose yields."""
        task, request = self._chooser
        if task is not None and task is asyncio.current_task():
            vars(request).pop(_UNSENT, None)
            self._chooser = None, None

    def _end_attempt(self, replica_id: Any, request_id: str) -> None:
        key = replica_id, request_id
        if attempts := self._attempts.get(key):
            if token := attempts.popleft():
                self._line.release(token)
            if not attempts:
                del self._attempts[key]

    def _replica(self, unique_id: str) -> Any:
        return self.curr_replicas.get(ReplicaID(unique_id, self._deployment_id))
