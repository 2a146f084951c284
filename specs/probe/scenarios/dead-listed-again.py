import asyncio

from ray.serve._private.common import (
    DeploymentHandleSource,
    DeploymentID,
    ReplicaID,
    RequestMetadata,
)
from ray.serve._private.request_router import PendingRequest, PowerOfTwoChoicesRequestRouter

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


def route(router, internal_id):
    request = PendingRequest([], {}, RequestMetadata("id", internal_id))
    return asyncio.create_task(router._choose_replica_for_request(request))


async def main():
    router = PowerOfTwoChoicesRequestRouter(
        deployment_id=DEPLOYMENT,
        handle_source=DeploymentHandleSource.REPLICA,
        use_replica_queue_len_cache=True,
        create_replica_wrapper_func=lambda replica: replica,
    )
    dead = Replica("a")
    router._update_running_replicas([dead])
    await asyncio.sleep(0.05)
    router.on_replica_actor_died(dead.replica_id)
    request = route(router, "r1")
    router._update_running_replicas([dead])
    for _ in range(10):
        await asyncio.sleep(0)
    print("routed to the dead replica before any probe could answer:", request.done())
    assert not request.done()


asyncio.run(main())
