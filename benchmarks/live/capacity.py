"""`CapacityRouter` beside Serve's default router and its `CapacityQueueRouter`, on one cluster.

Three replicas take four requests each. Eight callers in one process send instant requests for 4 s,
after 1 s of warming up. Then a replica is killed, and they send requests of 50 ms for 10 s. Both
queues have an acquire timeout of 0.5 s and no TTL.
"""

from ray.serve.config import DeploymentActorConfig, RequestRouterConfig

from benchmarks.live._running import report_rate
from benchmarks.live._serve import AFTER_A_KILL, INSTANT, Rates, rates, serving

OURS, RAYS = "schedref.engine.ray.capacity", "ray.serve.experimental.capacity_queue"


def with_queue(name: str, actor_class: str, router_class: str) -> Rates:
    settings = {"acquire_timeout_s": 0.5, "token_ttl_s": None}
    actor = DeploymentActorConfig(name="queue", actor_class=actor_class, init_kwargs=settings)
    router = RequestRouterConfig(
        request_router_class=router_class,
        request_router_kwargs={"capacity_queue_actor_name": "queue"},
    )
    return rates(name, deployment_actors=[actor], request_router_config=router)


with serving():
    default = rates("default")
    ours = with_queue("ours", f"{OURS}:CapacityActor", f"{OURS}:CapacityRouter")
    queue = with_queue("queue", f"{RAYS}:CapacityQueue", f"{RAYS}_router:CapacityQueueRouter")
for name, peer in (("the default router", default), ("`CapacityQueueRouter`", queue)):
    report_rate(f"{INSTANT}, beside {name}", ours.instant, peer.instant)
    report_rate(f"{AFTER_A_KILL}, beside {name}", ours.after_a_kill, peer.after_a_kill)
