"""Ray Serve's default request router, with a bounded wait for the probes that it cancels."""

import asyncio
import logging
from typing import Any

from schedref.engine.ray._releases import require_ray
from schedref.engine.router._round import probe_round

TESTED_RELEASES = ("2.61",)
require_ray("DrainingRouter", TESTED_RELEASES)

from ray.exceptions import ActorDiedError, ActorUnavailableError  # noqa: E402
from ray.serve._private.request_router import PowerOfTwoChoicesRequestRouter  # noqa: E402

_LOGGER = logging.getLogger("ray.serve")
_DOUBLINGS_MAX = 64


class DrainingRouter(PowerOfTwoChoicesRequestRouter):  # type: ignore[misc]
    """For `RequestRouterConfig`. Order, locality, multiplexing and metrics stay Ray's own."""

    # How long a replica that missed the longest deadline is waited for, in the background.
    slow_deadline_s = 60.0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._slow_probes: dict[Any, asyncio.Task[Any]] = {}

    def on_replica_actor_died(self, replica_id: Any) -> None:
        super().on_replica_actor_died(replica_id)
        # The controller may list the replica again before it learns of the death.
        self.replica_queue_len_cache.invalidate_key(replica_id)

    async def _probe_queue_lens(
        self, replicas: list[Any], backoff_index: int
    ) -> list[tuple[Any, int | None]]:
        first_s = self.queue_len_response_deadline_s
        longest_s = max(first_s, self.max_queue_len_response_deadline_s)
        deadline_s = min(first_s * (1 << min(backoff_index, _DOUBLINGS_MAX)), longest_s)
        by_id = {replica.replica_id: replica for replica in replicas}
        outcomes = await self._round(by_id, deadline_s)
        for replica_id in by_id:
            if replica_id not in outcomes and deadline_s == longest_s < self.slow_deadline_s:
                self._probe_slowly(replica_id, by_id[replica_id])
        lengths = {
            replica_id: outcome
            for replica_id, outcome in outcomes.items()
            if replica_id in self.curr_replicas and not isinstance(outcome, BaseException)
        }
        return [(replica, lengths.get(replica.replica_id)) for replica in replicas]

    def _probe_slowly(self, replica_id: Any, replica: Any) -> None:
        """Its answer goes into the cache, where a later attempt finds it."""
        if replica_id not in self._slow_probes:
            task = asyncio.create_task(self._round({replica_id: replica}, self.slow_deadline_s))
            self._slow_probes[replica_id] = task
            task.add_done_callback(lambda _: self._slow_probes.pop(replica_id))

    async def _round(self, by_id: dict[Any, Any], deadline_s: float) -> dict[Any, Any]:
        def probe(replica_id: Any) -> Any:
            return by_id[replica_id].get_queue_len(deadline_s=deadline_s)

        return await probe_round(by_id, probe, deadline_s, self._apply, _LOGGER, logs_timeouts=True)

    def _apply(self, replica_id: Any, outcome: Any) -> None:
        if isinstance(outcome, BaseException):
            _LOGGER.warning("The queue length of %s is unknown: %r", replica_id, outcome)
            if isinstance(outcome, ActorDiedError):
                self.on_replica_actor_died(replica_id)
            elif isinstance(outcome, ActorUnavailableError):
                self.on_replica_actor_unavailable(replica_id)
        elif replica_id in self.curr_replicas:
            self.replica_queue_len_cache.update(replica_id, outcome)
            self._update_router_queue_len_gauge(replica_id, outcome)
