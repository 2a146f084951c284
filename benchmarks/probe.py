"""`Router.choose` beside Ray Serve's default router, on the standard event loop.

100 callers route 20,000 requests among the same replicas, which answer at once and have queues of
0 to 3. The cache is warm, and Ray's request objects are built before the clock starts. The time is
CPU time, background probes included. Both sides must choose queues of the same mean length, and
never a full one. Callers ask again at once, except in the row where they yield after each request,
which gives the loop more turns in which to probe full replicas again.

Ray does more for each request than we do: it records metrics, looks at locality and at
multiplexed models, indexes the request by its id, and hands it to a routing task. We return from
the caller's own task when the cache shows room and nobody is waiting.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from statistics import fmean
from typing import Any

from benchmarks._measure import Row, Work, cost, cpu_seconds, published, speedup
from schedref.engine import ReplicaDied, Router

CALLERS = 100
REQUESTS = 20_000
LENGTHS = 4
MEAN_TOLERANCE = 0.05

Choose = Callable[[], Awaitable["Replica"]]


class Replica:
    """Has what either router asks of a replica."""

    node_id = availability_zone = None
    multiplexed_model_ids: frozenset[str] = frozenset()
    replica_id: Any = None

    def __init__(self, number: int, limit: int) -> None:
        self.queue_length = number % LENGTHS
        self.max_ongoing_requests = limit

    async def probe(self) -> int:
        return self.queue_length

    async def get_queue_len(self, *, deadline_s: float) -> int:
        return self.queue_length


def _ours(replicas: list[Replica], use_cache: bool) -> Choose:
    router: Router[Replica] = Router(cache_s=10 if use_cache else None, deadline_s=1)
    router.update({replica: replica.max_ongoing_requests for replica in replicas})
    return router.choose


def _rays(replicas: list[Replica], use_cache: bool) -> Choose:
    from ray.serve._private import common, request_router

    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    deployment = common.DeploymentID("benchmark")
    for number, replica in enumerate(replicas):
        replica.replica_id = common.ReplicaID(str(number), deployment)
    router = request_router.PowerOfTwoChoicesRequestRouter(
        deployment_id=deployment,
        handle_source=common.DeploymentHandleSource.REPLICA,
        use_replica_queue_len_cache=use_cache,
    )
    router.queue_len_response_deadline_s = 1
    router.update_replicas(replicas)
    requests = [
        request_router.PendingRequest([], {}, common.RequestMetadata(name, name))
        for name in map(str, range(REQUESTS))
    ]
    return lambda: router._choose_replica_for_request(requests.pop())


def _measure(
    build: Callable[[list[Replica], bool], Choose],
    size: int,
    limit: int,
    use_cache: bool,
    yields: bool,
) -> tuple[float, float]:
    """CPU seconds for each request, and the mean length of the chosen queues."""
    lengths: list[int] = []

    async def warm_up() -> Choose:
        choose = build([Replica(number, limit) for number in range(size)], use_cache)
        await asyncio.sleep(0.2)
        return choose

    async def call(choose: Choose) -> None:
        for _ in range(REQUESTS // CALLERS):
            lengths.append((await choose()).queue_length)
            if yields:
                await asyncio.sleep(0)

    async def route(choose: Choose) -> None:
        await asyncio.gather(*(call(choose) for _ in range(CALLERS)))
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    with asyncio.Runner() as runner:

        def prepare() -> Work:
            choose = runner.run(warm_up())
            return lambda: runner.run(route(choose))

        seconds = cpu_seconds(prepare, repeats=2)
    if max(lengths) >= limit:
        raise RuntimeError("a full replica was chosen")
    return seconds / REQUESTS, fmean(lengths)


def _row(work: str, size: int, limit: int, use_cache: bool, yields: bool = False) -> Row:
    ours_s, our_mean = _measure(_ours, size, limit, use_cache, yields)
    peer_s, peer_mean = _measure(_rays, size, limit, use_cache, yields)
    if abs(our_mean - peer_mean) > MEAN_TOLERANCE:
        raise RuntimeError(f"{work}: mean queues of {our_mean:.3f} and {peer_mean:.3f} were chosen")
    return speedup(work, ours_s, peer_s)


def _deaths(size: int) -> Work:
    replicas, router = [Replica(number, LENGTHS) for number in range(size)], Router[Replica]()

    async def list_them() -> None:
        router.update(dict.fromkeys(replicas, LENGTHS))

    def report_all() -> None:
        for replica in reversed(replicas):
            router.report_dead(replica)

    asyncio.run(list_them())
    return report_all


def rows() -> Iterator[Row]:
    yield _row("Route a request, 10 replicas", 10, LENGTHS, True)
    yield published(_row("Route a request, 1,000 replicas", 1000, LENGTHS, True))
    full = "Route a request, a quarter of 1,000 replicas full"
    yield published(_row(full, 1000, LENGTHS - 1, True))
    yield published(_row(f"{full}, callers that yield", 1000, LENGTHS - 1, True, yields=True))
    yield _row("Route a request with the cache off, 1,000 replicas", 1000, LENGTHS, False)
    many, few = (cpu_seconds(partial(_deaths, size), 3) for size in (10_000, 1000))
    yield published(cost("All of 10,000 replicas are reported dead, beside 1,000", many, few))


class _Mortal(Replica):
    async def probe(self) -> int:
        if self.queue_length == 0:
            raise ReplicaDied
        return self.queue_length - 1


async def _churn(router: Router[Replica], operations: int) -> None:
    """Fresh replicas, requests that wait for their probes or are cancelled, then plain traffic."""
    done = 0
    while done < operations:
        router.update({_Mortal(number, LENGTHS): LENGTHS for number in range(8)})
        callers = [asyncio.create_task(router.choose(retry=number < 2)) for number in range(10)]
        await asyncio.sleep(0)
        for caller in callers[::2]:
            caller.cancel()
        await asyncio.wait(callers)
        for _ in range(100):
            replica = await router.choose()
            router.report_sent(replica)
            router.report_finished(replica)
        done += 1 + 10 + 5 + 300


def soak(operations: int) -> Iterator[None]:
    router: Router[Replica] = Router(seed=0, backoff_s=0.001, backoff_max_s=0.001)
    with asyncio.Runner() as runner:
        for _ in range(10):
            runner.run(_churn(router, operations // 10))
            yield
