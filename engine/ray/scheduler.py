"""`DemandScheduler` in the place of the scheduler of Ray's autoscaler v2."""

import logging
import time
import uuid
from collections import Counter, defaultdict
from typing import Any

from schedref.engine.ray._releases import require_ray

TESTED_RELEASES = ("2.61",)
require_ray("schedref's scheduler", TESTED_RELEASES)

# Ray is imported only once the release is known to fit.
# ruff: noqa: E402
from ray.autoscaler.v2 import autoscaler
from ray.autoscaler.v2.scheduler import IResourceScheduler, ResourceDemandScheduler, SchedulingReply
from ray.core.generated.instance_manager_pb2 import Instance, LaunchRequest, TerminationRequest

from schedref.engine.ray._scheduling_request import Problem
from schedref.engine.scheduler import Cause, Plan

__all__ = ["Scheduler", "install"]

# Ray's logging setup sends the loggers under "ray" to the monitor's log.
logger = logging.getLogger("ray.autoscaler.schedref")

# Ray aborts the round when told to stop one of these. The first is stopped once it has a machine
# or is queued again; the second is already leaving.
_UNSTOPPABLE = (Instance.REQUESTED, Instance.RAY_STOP_REQUESTED)


def install() -> None:
    """Every autoscaler that this process builds from now on uses `Scheduler`."""
    autoscaler.ResourceDemandScheduler = Scheduler


class Scheduler(IResourceScheduler):  # type: ignore[misc]
    """Built and called like Ray's own. Threads may not share it.

    `fallbacks` counts the rounds that it has left to Ray's scheduler.
    """

    def __init__(self, event_logger: Any = None) -> None:
        self._event_logger = event_logger
        self._stock = ResourceDemandScheduler(event_logger)
        self._unsupported: str | None = None
        self.fallbacks = 0
        logger.info("The autoscaler uses schedref's scheduler.")

    def schedule(self, request: Any) -> Any:
        try:
            problem = Problem(request)
            plan = problem.plan()
        except (TypeError, ValueError) as error:
            # A cause lasts for many rounds, and is logged when it begins.
            if str(error) != self._unsupported:
                logger.warning("schedref leaves scheduling to Ray's own scheduler: %s.", error)
            self._unsupported = str(error)
            self.fallbacks += 1
            return self._stock.schedule(request)
        self._unsupported = None
        reply = _reply(request, problem, plan)
        self._emit_events(reply)
        return reply

    def _emit_events(self, reply: Any) -> None:
        if self._event_logger is None:
            return
        constraints = reply.infeasible_cluster_resource_constraints
        try:
            self._event_logger.log_cluster_scheduling_update(
                cluster_resources=reply.cluster_resources,
                launch_requests=reply.to_launch,
                terminate_requests=reply.to_terminate,
                infeasible_requests=reply.infeasible_resource_requests,
                infeasible_gang_requests=reply.infeasible_gang_resource_requests,
                infeasible_cluster_resource_constraints=constraints,
            )
        except Exception:
            logger.exception("The scaling events could not be written.")


def _reply(request: Any, problem: Problem, plan: Plan) -> Any:
    reply = SchedulingReply(cluster_resources=_resources_afterwards(request, problem, plan))
    for name, count in plan.launch.items():
        now_ms = time.time_ns() // 1_000_000
        reply.to_launch.append(
            LaunchRequest(instance_type=name, count=count, id=_new_id(), request_ts_ms=now_ms)
        )
    for name, instance in problem.records.items():
        is_stopped = name in plan.stop or name in problem.outdated
        if is_stopped and instance.im_instance.status not in _UNSTOPPABLE:
            reply.to_terminate.append(_termination(request, instance, plan.stop.get(name)))

    tasks = zip(problem.tasks, request.resource_requests, strict=True)
    shapes = {demand._shape: counted.request for demand, counted in tasks}
    gangs = dict(zip(map(id, problem.gangs), request.gang_resource_requests, strict=True))
    for one in plan.unplaced:
        if one.kind == "task":
            reply.infeasible_resource_requests += [shapes[one.demand._shape]] * one.demand.count
        elif one.kind == "gang":
            reply.infeasible_gang_resource_requests.append(gangs[id(one.gang)])
        else:
            reply.infeasible_cluster_resource_constraints += request.cluster_resource_constraints
    return reply


def _new_id() -> str:
    return str(uuid.uuid4())


def _termination(request: Any, instance: Any, cause: Cause | None) -> Any:
    """With no cause from the plan, the instance is outdated."""
    record = instance.im_instance
    config = request.node_type_configs.get(record.instance_type)
    stop = TerminationRequest(
        id=_new_id(),
        instance_id=record.instance_id,
        instance_type=record.instance_type,
        instance_status=record.status,
        ray_node_id=record.node_id,
    )
    if cause is None:
        stop.cause = TerminationRequest.Cause.OUTDATED
        stop.details = f"the config of {record.instance_type} has changed or gone"
    elif cause == "idle":
        limit_s = request.idle_timeout_s if config.idle_timeout_s is None else config.idle_timeout_s
        stop.cause = TerminationRequest.Cause.IDLE
        stop.idle_duration_ms = instance.ray_node.idle_duration_ms
        stop.details = f"idle for {stop.idle_duration_ms / 1000} secs > timeout={limit_s} secs"
    elif cause == "type maximum":
        stop.cause = TerminationRequest.Cause.MAX_NUM_NODE_PER_TYPE
        stop.max_num_nodes_per_type = config.max_worker_nodes
        stop.details = f"its type is above max_num_nodes_per_type={config.max_worker_nodes}"
    else:
        stop.cause = TerminationRequest.Cause.MAX_NUM_NODES
        stop.max_num_nodes = request.max_num_nodes
        stop.details = f"the cluster is above max_num_nodes={request.max_num_nodes}"
    return stop


def _resources_afterwards(request: Any, problem: Problem, plan: Plan) -> dict[str, float]:
    stopped = problem.outdated.union(plan.stop)
    staying = [worker for worker in problem.workers if worker.id not in stopped]
    coming = Counter(worker.type for worker in staying if worker.total is None)
    coming.update(plan.launch)
    parts = [(worker.total, 1) for worker in staying if worker.total is not None]
    parts += [(request.node_type_configs[name].resources, coming[name]) for name in coming]
    resources: dict[str, float] = defaultdict(float)
    for total, nodes in parts:
        for name, amount in total.items():
            resources[name] += amount * nodes
    return resources
