import asyncio

from ray.serve._private.common import DeploymentHandleSource, DeploymentID, ReplicaID
from ray.serve._private.request_router import PowerOfTwoChoicesRequestRouter

DEPLOYMENT = DeploymentID("app")
running = []


class Replica:
    node_id = availability_zone = None
    max_ongoing_requests = 1

    def __init__(self, name):
        self.replica_id = ReplicaID(name, DEPLOYMENT)
        self.multiplexed_model_ids = set()

    async def get_queue_len(self, *, deadline_s):
        running.append(self)
        try:
            await asyncio.Event().wait()
        finally:
            running.remove(self)


async def main():
    router = PowerOfTwoChoicesRequestRouter(
        deployment_id=DEPLOYMENT,
        handle_source=DeploymentHandleSource.REPLICA,
        use_replica_queue_len_cache=True,
    )
    await router._probe_queue_lens([Replica("a")], 0)
    print("probes still pending after the batch:", len(running))
    assert not running


asyncio.run(main())
