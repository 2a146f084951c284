"""Ray Serve's default request router, with a bounded wait for the probes that it cancels."""

import logging
from functools import partial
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
        lengths = await probe_round(
            by_id,
            lambda replica_id: by_id[replica_id].get_queue_len(deadline_s=deadline_s),
            deadline_s,
            partial(self._apply, list(by_id), deadline_s),
            _LOGGER,
        )
        return [(replica, lengths.get(replica.replica_id)) for replica in replicas]

    def _apply(
        self, replica_ids: list[Any], deadline_s: float, outcomes: dict[Any, Any]
    ) -> dict[Any, int]:
        lengths = {}
        for replica_id in replica_ids:
            outcome = outcomes.get(replica_id, TimeoutError(f"no answer within {deadline_s} s"))
            if isinstance(outcome, BaseException):
                self._note_failure(replica_id, outcome)
            elif replica_id in self.curr_replicas:
                lengths[replica_id] = outcome
                self.replica_queue_len_cache.update(replica_id, outcome)
                self._update_router_queue_len_gauge(replica_id, outcome)
        return lengths

    def _note_failure(self, replica_id: Any, error: BaseException) -> None:
        _LOGGER.warning("The queue length of %s is unknown: %r", replica_id, error)
        if isinstance(error, ActorDiedError):
            self.on_replica_actor_died(replica_id)
        elif isinstance(error, ActorUnavailableError):
            self.on_replica_actor_unavailable(replica_id)
