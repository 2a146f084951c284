"""Prints one cluster's status with Ray's own formatter. Usage: rays_status.py v1|v2"""

import sys

from ray.autoscaler._private.autoscaler import AutoscalerSummary
from ray.autoscaler._private.node_provider_availability_tracker import (
    NodeAvailabilityRecord,
    NodeAvailabilitySummary,
    UnavailableNodeInformation,
)
from ray.autoscaler._private.util import LoadMetricsSummary, format_info_string
from ray.autoscaler.v2 import schema
from ray.autoscaler.v2.utils import ClusterStatusFormatter

DETAILS = "allocated unassigned cloud instance demo-gpu-worker-x7k2p"
IN_A_GROUP = {"CPU_group_" + "4482dec0faaf5ead891ff1659a9501000000": 1.0}
DEMAND = [({"GPU": 1.0}, 2), (IN_A_GROUP, 20)]


def version_one():
    failure = UnavailableNodeInformation("InsufficientInstanceCapacity", "no capacity")
    record = NodeAvailabilityRecord("spot", False, 0, failure)
    nodes = AutoscalerSummary(
        active_nodes={"head": 1},
        idle_nodes=None,
        pending_nodes=[("10.0.0.1", "gpu", "waiting-for-ssh")],
        pending_launches={"gpu": 2},
        failed_nodes=[],
        node_availability_summary=NodeAvailabilitySummary({"spot": record}),
    )
    load = LoadMetricsSummary({"CPU": (2.0, 8.0)}, DEMAND, [], [({"CPU": 1}, 9)], [])
    return format_info_string(load, nodes, verbose=True)


def version_two():
    def counted(pairs):
        return [schema.ResourceRequestByCount(bundle, count) for bundle, count in pairs]

    def launch(state, group, count):
        return schema.LaunchRequest("", group, count, state, 0, details="no capacity")

    usage = [schema.ResourceUsage("CPU", total=8.0, used=2.0)]
    head = schema.NodeInfo(
        "", "head", "i0", "", node_id="n0", resource_usage=schema.NodeUsage(usage, 0)
    )
    status = schema.ClusterStatus(
        active_nodes=[head],
        pending_nodes=[schema.NodeInfo("", "gpu", f"i{at}", "", details=DETAILS) for at in (1, 2)],
        pending_launches=[launch(schema.LaunchRequest.Status.PENDING, "gpu", 1)],
        failed_launches=[launch(schema.LaunchRequest.Status.FAILED, "spot", 1)],
        cluster_resource_usage=usage,
        resource_demands=schema.ResourceDemandSummary(
            [],
            [schema.RayTaskActorDemand(counted(DEMAND))],
            [schema.ClusterConstraintDemand(counted([({"CPU": 1}, 9)]))],
        ),
        stats=schema.Stats(gcs_request_time_s=0.1),
    )
    return ClusterStatusFormatter.format(status, verbose=True)


print({"v1": version_one, "v2": version_two}[sys.argv[1]]())
