"""A Serve deployment under callers that each send their next request when the last is answered."""

import asyncio
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import ray
from ray import serve
from ray.cluster_utils import Cluster

CALLERS = 8
INSTANT = "Instant requests from 8 callers on 3 replicas"
AFTER_A_KILL = "Requests of 50 ms, for 10 s after one of the 3 replicas is killed"


class Rates(NamedTuple):
    instant: float
    after_a_kill: float


class Sleeper:
    async def __call__(self, seconds: float) -> int:
        await asyncio.sleep(seconds)
        return os.getpid()


@contextmanager
def serving() -> Iterator[None]:
    cluster = Cluster()
    node = {"object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    cluster.add_node(num_cpus=1, include_dashboard=False, **node)
    ray.init(address=cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
    serve.start(proxy_location="Disabled")
    yield
    serve.shutdown()
    ray.shutdown()
    cluster.shutdown()


async def _rate(handle: Any, request_s: float, period_s: float) -> float:
    """Answers a second. A request that is lost with its replica does not count."""
    answers, end = 0, time.monotonic() + period_s

    async def call() -> None:
        nonlocal answers
        while time.monotonic() < end:
            with suppress(ray.exceptions.RayActorError):
                await handle.remote(request_s)
                answers += time.monotonic() < end

    # A cancel can cost Ray's queue a slot, so only a caller that is stuck gets one.
    callers = asyncio.gather(*(call() for _ in range(CALLERS)))
    with suppress(TimeoutError):
        await asyncio.wait_for(callers, period_s + 10)
    return answers / period_s


async def _rates(handle: Any) -> Rates:
    await _rate(handle, 0, period_s=1)
    instant = await _rate(handle, 0, period_s=4)
    os.kill(await handle.remote(0), signal.SIGKILL)
    return Rates(instant, await _rate(handle, 0.05, period_s=10))


def rates(name: str, **options: Any) -> Rates:
    """The two replicas that outlive the kill have just enough room for all callers."""
    deployment = serve.deployment(
        num_replicas=3,
        max_ongoing_requests=4,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 0},
        logging_config={"enable_access_log": False},
        **options,
    )(Sleeper)
    found = asyncio.run(_rates(serve.run(deployment.bind(), name=name, route_prefix=None)))
    serve.delete(name)
    return found
