"""The drop-in beside Ray's scheduler, on requests with all that an ordinary cluster has in them.

Runs under Ray's interpreter. Usage: python never_worse.py [REQUESTS]
"""

import copy
import logging
import random
import sys
from collections import Counter
from unittest.mock import patch

from problems import problem
from ray._raylet import IMPLICIT_RESOURCE_PREFIX
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingNode
from ray.core.generated.instance_manager_pb2 import Instance

from benchmarks._scheduling_requests import ray_request
from schedref.engine.ray.scheduler import Scheduler

REPLICA = f"{IMPLICIT_RESOURCE_PREFIX}app:model"
SPLITS = [1 / 6, 1 / 3, 2 / 3, 1 / 7]
STATUSES = [*Instance.InstanceStatus.values(), *[Instance.RAY_STOP_REQUESTED] * 4]
STAYING = (Instance.QUEUED, Instance.REQUESTED, Instance.ALLOCATED, Instance.RAY_INSTALLING)
STAYING += (Instance.RAY_RUNNING,)


def bundles_of(request):
    counted = [*request.resource_requests]
    counted += [
        one for held in request.cluster_resource_constraints for one in held.resource_requests
    ]
    ganged = [gang.bundle_selectors[0].resource_requests for gang in request.gang_resource_requests]
    return [one.request for one in counted] + [bundle for gang in ganged for bundle in gang]


def generated(seed):
    dice = random.Random(-seed)
    settings, call = problem(seed)
    request = ray_request(**settings, **call)
    workers = request.current_instances[1:]
    running = [one.ray_node for one in workers if one.ray_node]
    if dice.random() < 0.2:
        split = dice.choice(SPLITS)
        for bundle in bundles_of(request):
            if bundle.resources_bundle.get("CPU", 0) == 1:
                bundle.resources_bundle["CPU"] = split
    if dice.random() < 0.3:
        for counted in request.resource_requests[:2]:
            counted.request.resources_bundle[REPLICA] = dice.choice([1, 0.5, 0.25])
        for node in running[::2]:
            node.available_resources[REPLICA] = dice.choice([0, 0.5])
    for gang in request.gang_resource_requests:
        for node in dice.sample(running, len(running) // 2):
            node.dynamic_labels[gang.details] = ""
    if dice.random() < 0.6:
        for instance in dice.sample(workers, len(workers) // 2):
            instance.im_instance.status = dice.choice(STATUSES)
    if dice.random() < 0.25:
        request.disable_launch_config_check = False
        for config in request.node_type_configs.values():
            config.launch_config_hash = "new"
        for instance in workers:
            instance.im_instance.launch_config_hash = dice.choice(["new", "new", "old"])
    if workers and dice.random() < 0.05:
        workers[0].im_instance.instance_type = "removed"
    if dice.random() < 0.02:
        request.pending_idle_timeout_s = 60
    return request


def in_whole_parts(request):
    """The request as Ray's core counts it, in numbers that floats add up exactly."""
    request = copy.deepcopy(request)
    nodes = [one.ray_node for one in request.current_instances if one.ray_node]
    tables = [config.resources for config in request.node_type_configs.values()]
    tables += [node.total_resources for node in nodes]
    tables += [node.available_resources for node in nodes]
    tables += [bundle.resources_bundle for bundle in bundles_of(request)]
    for table in tables:
        for name in set(table) - {REPLICA}:
            table[name] = int(table[name] * 10_000 + 1e-6)
    return request


def rays_reply(request):
    return ResourceDemandScheduler().schedule(request)


def rays_reply_with_hashes(request):
    """Ray forgets the hash of an instance that does not run yet, and so finds it outdated."""
    new = SchedulingNode.new

    def remembering(instance, *arguments):
        if node := new(instance, *arguments):
            node.launch_config_hash = instance.im_instance.launch_config_hash
        return node

    with patch.object(SchedulingNode, "new", remembering):
        return rays_reply(request)


def infeasible(reply):
    found = [
        one.SerializeToString(deterministic=True) for one in reply.infeasible_resource_requests
    ]
    found += [gang.details for gang in reply.infeasible_gang_resource_requests]
    return Counter(found + ["held"] * len(reply.infeasible_cluster_resource_constraints))


def stopped(reply):
    return {one.instance_id for one in reply.to_terminate}


def shortfall(request, reply):
    """How many workers the minimums lack once the reply has been carried out."""
    records = [one.im_instance for one in request.current_instances]
    records = [one for one in records if one.instance_id not in stopped(reply)]
    size = Counter(one.instance_type for one in records if one.status in STAYING)
    size.update({one.instance_type: one.count for one in reply.to_launch})
    configs = request.node_type_configs.values()
    return sum(max(0, one.min_worker_nodes - size[one.name]) for one in configs)


def compared(request, ours, rays):
    """Why ours is no worse, or None if it is."""
    if infeasible(ours) - infeasible(rays):
        return None
    if stopped(ours) <= stopped(rays):
        return "no worse"
    is_demanded = shortfall(request, ours) < shortfall(request, rays)
    return "reconciler.minimum-kept" if is_demanded else None


def verdict(request, scheduler):
    try:
        rays = rays_reply(request)
    except (KeyError, AssertionError):
        if request.pending_idle_timeout_s is None:
            scheduler.schedule(request)
        return "Ray raises"
    ours = scheduler.schedule(request)
    if found := compared(request, ours, rays):
        return found
    if compared(request, ours, rays_reply_with_hashes(request)):
        return "Ray stops a new instance as outdated"
    exact = in_whole_parts(request)
    is_no_worse = compared(exact, Scheduler().schedule(exact), rays_reply_with_hashes(exact))
    is_placed = not infeasible(ours) - infeasible(rays)
    return "reconciler.no-over-provisioning" if is_no_worse and is_placed else None


def main(requests):
    outcomes, scheduler, unsupported = Counter(), Scheduler(), 0
    for seed in range(requests):
        request = generated(seed)
        found = verdict(request, scheduler)
        assert found, seed
        outcomes[found] += 1
        unsupported += request.pending_idle_timeout_s is not None and found != "Ray raises"
    print(dict(outcomes), "fallbacks:", scheduler.fallbacks)
    assert scheduler.fallbacks == unsupported > 0
    assert outcomes["no worse"] > 0.95 * requests and outcomes["Ray raises"]


if __name__ == "__main__":
    logging.getLogger("ray").setLevel(logging.ERROR)
    main(int(sys.argv[1]) if sys.argv[1:] else 600)
