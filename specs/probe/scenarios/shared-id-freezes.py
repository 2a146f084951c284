import asyncio
from unittest.mock import Mock

from ray.llm._internal.serve.routing_policies.prefix_aware.prefix_aware_router import (
    PrefixCacheAffinityRouter,
)
from ray.serve._private.common import (
    DeploymentHandleSource,
    DeploymentID,
    ReplicaID,
    RequestMetadata,
)
from ray.serve._private.request_router import PendingRequest

DEPLOYMENT = DeploymentID("app")


class Replica:
    node_id = availability_zone = None
    max_ongoing_requests = 1

    def __init__(self, name):
        self.replica_id = ReplicaID(name, DEPLOYMENT)
        self.multiplexed_model_ids = set()

    async def get_queue_len(self, *, deadline_s):
        await asyncio.sleep(0.01)
        return 0


class Counting(PrefixCacheAffinityRouter):
    attempts = 0

    async def choose_replicas(self, candidate_replicas, pending_request=None):
        self.attempts += 1
        if self.attempts > 10_000:
            raise RuntimeError("only this error lets the loop run again")
        return await super().choose_replicas(candidate_replicas, pending_request)


def route(router, internal_id):
    request = PendingRequest([], {}, RequestMetadata("id", internal_id))
    return asyncio.create_task(router._choose_replica_for_request(request))


async def main():
    router = Counting(
        deployment_id=DEPLOYMENT,
        handle_source=DeploymentHandleSource.REPLICA,
        use_replica_queue_len_cache=True,
    )
    router.initialize_state(tree_actor=Mock())
    router.update_replicas([Replica("a")])
    await asyncio.wait([route(router, "outer"), route(router, "outer")], timeout=1)
    print("attempts for two requests:", router.attempts)
    assert router.attempts < 10_000


asyncio.run(main())
