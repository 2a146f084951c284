"""The scheduler beside the `ResourceDemandScheduler` of Ray's autoscaler v2, in CPU time.

Beside Ray, ours is the drop-in: both get the same request in Ray's messages, and write Ray's reply.
Ray runs once, as it takes seconds. Both must launch and stop the same nodes and leave the same
requests without room. Nodes have 15 CPUs and requests ask for one, except in "mixed".

In the growth rows the baseline is ours at a tenth of the size. A running node there has 100 CPUs, a
label and a resource of its own, and a different amount of memory in use.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks._measure import Row, cost, cpu_seconds, peak_bytes, published, ready, size, speedup
from schedref.engine import Demand, DemandScheduler, Gang, NodeType, Plan, Worker

GIB = 2**30
# The node types, and the arguments of `schedule`.
Problem = tuple[list[NodeType], dict[str, Any]]


def head() -> Worker:
    return Worker("head", "head", {"CPU": 0})


def one_cpu(requests: int, limit: int) -> Problem:
    types = [NodeType("cpu", {"CPU": 15}, 0, limit)]
    return types, {"workers": [head()], "tasks": [Demand({"CPU": 1}, requests)]}


def held() -> Problem:
    workers = [head()]
    for number in range(267):
        total = {"CPU": 15, f"node:{number}": 1}
        workers.append(Worker(f"node-{number}", "cpu", total, idle_s=100))
    types = [NodeType("cpu", {"CPU": 15}, 0, 350)]
    return types, {"workers": workers, "held": [Demand({"CPU": 1}, 3999)]}


def mixed_types() -> list[NodeType]:
    sizes = [(8, 32, 0), (16, 64, 0), (32, 128, 0), (64, 256, 0)]
    sizes += [(16, 128, 0), (16, 64, 1), (32, 128, 4), (96, 768, 8)]
    return [
        NodeType(f"type-{number}", {"CPU": cpus, "memory": gib * GIB, "GPU": gpus}, 0, 500)
        for number, (cpus, gib, gpus) in enumerate(sizes)
    ]


def mixed_shapes(count: int) -> list[Demand]:
    shapes = [{"CPU": cpus, "memory": gib * GIB} for cpus in (0.5, 1, 2, 4) for gib in (1, 2, 4, 8)]
    shapes += [{"CPU": cpus, "GPU": gpus} for cpus in (1, 4) for gpus in (0.25, 1)]
    return [Demand(shape, count) for shape in shapes]


def mixed() -> Problem:
    return mixed_types(), {"workers": [head()], "tasks": mixed_shapes(200)}


def large(kind: str, nodes: int) -> Problem:
    """A hundred requests to a node, in four shapes."""
    resources = {"CPU": 100, "memory": 1000 * GIB}
    workers = []
    for number in range(0 if kind == "cold" else nodes):
        total = {**resources, f"node:{number}": 1}
        free = {**total, "memory": 1000 * GIB - number * 2**20}
        workers.append(Worker(number, "large", total, free, labels={"id": str(number)}))
    demand = [Demand({"CPU": 1, "memory": gib * GIB}, nodes * 25) for gib in (1, 2, 4, 8)]
    call = {"workers": workers, "held" if kind == "held" else "tasks": demand}
    return [NodeType("large", resources, 0, nodes)], call


def ours(build: Callable[[], Problem]) -> Plan:
    types, call = build()
    return DemandScheduler(types, idle_timeout_s=60).schedule(**call)


def beside_ray(name: str, build: Callable[[], Problem]) -> Row:
    from ray.autoscaler.v2.scheduler import ResourceDemandScheduler

    from benchmarks._scheduling_requests import ray_request
    from schedref.engine.ray.scheduler import Scheduler

    types, call = build()
    request, replies = ray_request(types, idle_timeout_s=60, **call), []

    def seconds(scheduler: Any, repeats: int) -> float:
        return cpu_seconds(lambda: lambda: replies.append(scheduler.schedule(request)), repeats)

    rays_s, drop_in_s = seconds(ResourceDemandScheduler(), 1), seconds(Scheduler(), 5)
    plan = ours(build)
    for reply in replies:
        if (plan.launch, set(plan.stop), len(plan.unplaced)) != (
            {one.instance_type: one.count for one in reply.to_launch},
            {one.instance_id for one in reply.to_terminate},
            len(reply.infeasible_resource_requests + reply.infeasible_cluster_resource_constraints),
        ):
            raise RuntimeError(f"{name}: the two sides planned differently")
    return speedup(name, drop_in_s, rays_s)


def growth(kind: str) -> Iterator[Row]:
    works = [partial(ours, partial(large, kind, nodes)) for nodes in (10_000, 1000)]
    if works[0]().unplaced:
        raise RuntimeError(f"{kind}: some requests found no room")
    name = f"1,000,000 requests on 10,000 nodes, {kind}, beside a tenth"
    large_s, small_s = (cpu_seconds(ready(work), 3) for work in works)
    yield cost(f"{name}: time", large_s, small_s)
    large_bytes, small_bytes = map(peak_bytes, works)
    yield cost(f"{name}: memory", large_bytes, small_bytes, show=size)


def rows() -> Iterator[Row]:
    yield published(beside_ray("Plan 3,999 requests, no workers yet", partial(one_cpu, 3999, 350)))
    yield published(beside_ray("Plan 3,999 held requests on 267 nodes", held))
    yield beside_ray("Plan 4,000 mixed requests: 20 shapes over 8 types", mixed)
    for kind in ("cold", "waiting", "held"):
        yield from growth(kind)


def soak(operations: int) -> Iterator[None]:
    """An operation is one worker or one request given to `schedule`; ids and shapes never recur."""
    dice, done = random.Random(0), 0
    scheduler = DemandScheduler(mixed_types()[:3], max_workers=40, idle_timeout_s=60)
    for tenth in range(1, 11):
        while done < operations * tenth // 10:
            running = Worker(done, "type-0", {"CPU": 8}, idle_s=dice.randrange(120))
            workers = [running, *(Worker((done, at), "type-1") for at in range(dice.randrange(50)))]
            task, bundle, kept = (
                Demand({"CPU": dice.randint(1, 4), "memory": done}, dice.randrange(limit))
                for limit in (400, 8, 100)
            )
            scheduler.schedule(workers, [task], [Gang([bundle], "STRICT_SPREAD")], [kept])
            done += len(workers) + task.count + bundle.count + kept.count
        yield
