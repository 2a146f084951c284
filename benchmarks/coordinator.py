"""`Coordinator` beside the actor class of Ray Data's coordinator, in CPU time.

The job: one of 1,000 nodes is replaced, the coordinator ticks, and each of 100 jobs, in a shuffled
order, reads its grant and adds up every amount in it. Nodes have 16 CPUs and 64 GiB, and a fifth
of them 4 GPUs. Each job has 80 bundles and shares all leftovers. The new node is like the old one
or, in "another size", has one more CPU. "Mixed" bundles come in 18 shapes in a random order.

Each side lists the nodes in its own form, and merges and sends its demand. Both are first checked
to place the same bundles on the same nodes. The last rows' baseline is ours at a tenth of the size.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

from benchmarks._measure import Row, Work, cost, cpu_seconds, published, ready, speedup
from schedref.engine.coordinator import Coordinator, Node, Strategy

GIB = 2**30
SHARED = ["CPU", "GPU", "memory"]

Bundles = list[dict[str, float]]
Jobs = dict[str, Bundles]
Read = Callable[[str], dict[str, dict[str, float]]]


def _nodes(count: int) -> list[Node]:
    plain = {"CPU": 16.0, "memory": 64.0 * GIB}
    return [Node(f"n{n:05}", plain if n % 5 else plain | {"GPU": 4.0}) for n in range(count)]


def _jobs(is_mixed: bool) -> Jobs:
    choose = random.Random(0)

    def bundle() -> dict[str, float]:
        if not is_mixed:
            return {"CPU": 1, "memory": GIB}
        amounts = {"CPU": choose.choice((1, 2, 4)), "memory": choose.choice((1, 2, 8)) * GIB}
        return {**amounts, **({"GPU": 1} if choose.random() < 0.15 else {})}

    return {f"job{n}": [bundle() for _ in range(80)] for n in range(100)}


def _ours(nodes: list[Node], jobs: Jobs, share: list[str]) -> tuple[Work, Read]:
    coordinator = Coordinator(
        lambda: [Node(one.id, dict(one.resources)) for one in nodes], lambda demand: None
    )
    for job, bundles in jobs.items():
        coordinator.request(job, bundles, expire_after_s=3600, share=share)
    return coordinator.tick, coordinator.read


def _rays(nodes: list[Node], jobs: Jobs, share: list[str]) -> tuple[Work, Read]:
    from ray.data._internal.cluster_autoscaler import default_autoscaling_coordinator as module

    listed: list[Node] = []

    def listing() -> list[dict[str, Any]]:
        return [{"NodeID": n.id, "Alive": True, "Resources": dict(n.resources)} for n in listed]

    actor = module._AutoscalingCoordinatorActor(
        send_resources_request=lambda bundles: None, get_cluster_nodes=listing
    )
    # With no nodes yet, the reallocation that each request sets off is quick.
    for job, bundles in jobs.items():
        actor.request_resources(job, bundles, 3600, request_remaining=share)
    listed = nodes
    actor._tick()
    return actor._tick, actor.get_reserved_resources


def _whole_job(side: Callable[..., tuple[Work, Read]], jobs: Jobs, more_cpus: int) -> Work:
    nodes, numbers = _nodes(1000), count()
    tick, read = side(nodes, jobs, SHARED)
    readers = random.Random(0).sample(list(jobs), len(jobs))

    def work() -> list[float]:
        old = nodes.pop(0)
        resources = {**old.resources, "CPU": old.resources["CPU"] + more_cpus}
        nodes.append(Node(f"new{next(numbers)}", resources))
        tick()
        return [sum(map(sum, map(dict.values, read(job).values()))) for job in readers]

    return work


def _compare(name: str, is_mixed: bool, more_cpus: int) -> Row:
    jobs = _jobs(is_mixed)
    (_, our_read), (_, rays_read) = (side(_nodes(1000), jobs, []) for side in (_ours, _rays))
    if any(our_read(job) != rays_read(job) for job in jobs):
        raise RuntimeError("the two coordinators placed bundles differently")
    ours_s = cpu_seconds(ready(_whole_job(_ours, jobs, more_cpus)), repeats=9)
    rays_s = cpu_seconds(ready(_whole_job(_rays, jobs, more_cpus)), repeats=1 if is_mixed else 3)
    return speedup(f"{name}, a tick, 100 jobs read", ours_s, rays_s, None if is_mixed else 15)


def _requests(jobs: int, share: list[str]) -> Work:
    coordinator = Coordinator(partial(_nodes, 10))

    def work() -> None:
        for job in range(jobs):
            coordinator.request(job, [{"CPU": 1}], expire_after_s=60, share=share)
            coordinator.read(job)

    return work


def rows() -> Iterator[Row]:
    yield published(_compare("One of 1,000 nodes is replaced by its like", False, 0))
    yield published(_compare("One of 1,000 nodes is replaced by another size", False, 1))
    yield _compare("Mixed bundles: a node is replaced by another size", True, 1)
    for share, who in (([], "jobs"), (SHARED, "sharers")):
        many, few = (cpu_seconds(partial(_requests, jobs, share)) for jobs in (3000, 300))
        yield published(cost(f"3,000 {who} each request and read, beside 300", many, few, 15))


def soak(operations: int) -> Iterator[None]:
    """Ever new jobs, shapes and nodes; some jobs cancel and the rest expire."""
    now = 0
    nodes = _nodes(4)
    coordinator = Coordinator(lambda: nodes, clock=lambda: now)
    strategies = list(Strategy)
    for now in range(operations):
        job, turn = divmod(now, 20)
        if turn == 0:
            bundles = [{"CPU": 1 + job % 997 / 1000}]
            coordinator.request(job, bundles, expire_after_s=50, strategy=strategies[job % 4])
        elif turn == 10 and job % 2:
            coordinator.cancel(job)
        elif turn == 15 and job % 10 == 0:
            nodes = [*nodes[1:], Node(f"node{job}", {"CPU": 4, f"node:{job}": 1})]
            coordinator.tick()
        else:
            coordinator.read(job - turn % 4)
        if (now + 1) % (operations // 10) == 0:
            yield
