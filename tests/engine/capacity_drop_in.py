"""What `CapacityRouter` does that no law sees. It runs under Ray's interpreter, with no cluster."""

import asyncio
from types import SimpleNamespace

from schedref.conformance.adapters.ray.capacity import RayCapacityDropIn

world = RayCapacityDropIn()
ROUTER = {"latency_ms": 1, "acquire_timeout_ms": 500, "lag_ms": 0}


def start(**limits):
    world.reset({"replicas": limits, "ttl_ms": None, "router": ROUTER})
    return world.request_router


def choose(router, request=None, **options):
    """The replica, which must come within 40 ms."""
    request = request or world.loop.call(world.serve.request, "id")
    task = world.loop.create_task(world.serve.choose(router, request, **options))
    world.loop.advance(40)
    return task.result()


def in_flight():
    world.loop.advance(10)
    return world.in_flight()


def a_dead_replica_delays_nobody_for_long():
    router = start(dead=4, live=99)
    world.loop.call(router.on_replica_actor_died, world.serve.replica_id("dead"))
    # Longer than one suspension.
    assert {choose(router).replica_id.unique_id for _ in range(90)} == {"live"}


def a_listed_replica_that_cannot_be_reached_counts_as_dead():
    router = start(dead=4, live=99)
    live, dead = (router.curr_replicas[world.serve.replica_id(name)] for name in ("live", "dead"))
    world.loop.call(router.update_replicas, [live])
    router._create_replica_wrapper_func = lambda info: int("no actor")
    world.loop.call(router._update_running_replicas, [live, dead])
    assert {choose(router).replica_id.unique_id for _ in range(9)} == {"live"}


def a_retry_avoids_the_replica_that_turned_it_away():
    router = start(a=4, b=4)
    request = world.loop.call(world.serve.request, "retried")
    first, _ = choose(router, request), choose(router)
    world.loop.call(router.on_request_completed, first.replica_id, "retried")
    assert choose(router, request, is_retry=True).replica_id != first.replica_id


def a_cancelled_reservation_gives_its_token_back():
    router = start(r=1)
    replica = choose(router)
    replica._replica.reserve_slot = lambda metadata: asyncio.Event().wait()
    reserving = world.loop.create_task(replica.reserve_slot(None))
    assert in_flight() == {"r": 1}
    reserving.cancel()
    assert in_flight() == {"r": 0}


def a_sent_reservation_ends_once():
    router = start(r=2)
    replica, _ = choose(router), choose(router)
    world.loop.create_task(replica.reserve_slot(SimpleNamespace(accepted=True)))
    replica.try_send_request(None, with_rejection=False)
    world.loop.call(router.on_request_completed, replica.replica_id, "id")
    world.loop.create_task(replica.release_slot("slot"))
    assert in_flight() == {"r": 1}


a_dead_replica_delays_nobody_for_long()
a_listed_replica_that_cannot_be_reached_counts_as_dead()
a_retry_avoids_the_replica_that_turned_it_away()
a_cancelled_reservation_gives_its_token_back()
a_sent_reservation_ends_once()
world.close()
