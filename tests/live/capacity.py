"""Our capacity actor and router in a live Serve application, through cancels and kills."""

import asyncio
import json
import os
import time
from collections import Counter

import ray
from ray import serve
from ray.cluster_utils import Cluster
from ray.serve.config import DeploymentActorConfig, RequestRouterConfig

ACTOR_NAME = "capacity_queue"


@serve.deployment(
    num_replicas=2,
    max_ongoing_requests=2,
    health_check_period_s=1,
    ray_actor_options={"num_cpus": 0},
    deployment_actors=[
        DeploymentActorConfig(
            name=ACTOR_NAME, actor_class="schedref.engine.ray.capacity:CapacityActor"
        )
    ],
    request_router_config=RequestRouterConfig(
        request_router_class="schedref.engine.ray.capacity:CapacityRouter"
    ),
)
class Sleeper:
    async def __call__(self, seconds, dies=False):
        await asyncio.sleep(seconds)
        if dies:
            os._exit(1)
        return "answer"


@ray.remote(num_cpus=0)
class Caller:
    def start(self, handle):
        self.responses = [handle.remote(1) for _ in range(50)]


def actor():
    listed = ray.util.list_named_actors(all_namespaces=True)
    (name,) = (each["name"] for each in listed if each["name"].endswith(f"::{ACTOR_NAME}"))
    return ray.get_actor(name, namespace="serve")


async def loads_once(wanted):
    """The actor's counts, as soon as they are the wanted ones. There is no TTL to help."""
    loads, deadline = None, time.monotonic() + 90
    while loads != wanted and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
        try:
            loads = sorted((await actor().in_flight.remote()).values())
        except (ValueError, ray.exceptions.RayActorError):
            loads = None
    return loads


async def outcomes(responses):
    results = await asyncio.wait_for(asyncio.gather(*responses, return_exceptions=True), 120)
    return Counter(each if each == "answer" else type(each).__name__ for each in results)


async def main(handle):
    seen = {"at the start": await loads_once([0, 0])}

    long = [handle.remote(600) for _ in range(6)]
    seen["under load"] = await loads_once([2, 2])
    for response in reversed(long):
        response.cancel()
    seen["after cancelling all"] = await loads_once([0, 0])

    async with handle.choose_replica(0):
        seen["while reserved"] = await loads_once([0, 1])
    seen["after a reservation never sent"] = await loads_once([0, 0])

    survivor, caller = handle.remote(600), Caller.remote()
    await loads_once([0, 1])
    await caller.start.remote(handle)
    await loads_once([2, 2])
    ray.kill(caller)
    # By now the survivor's token has outlasted a lease too.
    seen["after a caller's death"] = await loads_once([0, 1])
    seen["served again"] = await outcomes([handle.remote(0)])
    survivor.cancel()

    responses = [handle.remote(0.05, dies=number == 21) for number in range(80)]
    for response in responses[::4]:
        await asyncio.sleep(0.02)
        response.cancel()
    seen["others"] = await outcomes(r for number, r in enumerate(responses) if number % 4)
    seen["after a replica's death"] = await loads_once([0, 0])

    ray.kill(actor())
    seen["without the actor"] = await outcomes(handle.remote(0.01) for _ in range(10))
    await loads_once([0, 0])
    last = handle.remote(600)
    seen["with its successor"] = await loads_once([0, 1])
    last.cancel()
    seen["at the end"] = await loads_once([0, 0])
    return seen


cluster = Cluster()
cluster.add_node(
    num_cpus=1,
    include_dashboard=False,
    object_store_memory=100 * 2**20,
    node_ip_address="127.0.0.1",
)
ray.init(address=cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
serve.start(proxy_location="Disabled")
seen = asyncio.run(main(serve.run(Sleeper.bind())))
# A driver that outlives its cluster exits with status 1.
serve.shutdown()
ray.shutdown()
cluster.shutdown()
print(json.dumps(seen))
