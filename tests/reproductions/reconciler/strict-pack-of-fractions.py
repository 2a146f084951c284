from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.core.generated.autoscaler_pb2 import GangResourceRequest

bundle = {
    "resources_bundle": {"CPU": 0.1},
    "placement_constraints": [{"affinity": {"label_name": "group"}}],
}
request = SchedulingRequest(
    disable_launch_config_check=True,
    node_type_configs={"a": NodeTypeConfig("a", 0, 10, resources={"CPU": 2})},
    gang_resource_requests=[GangResourceRequest(requests=[bundle] * 20)],
)
reply = ResourceDemandScheduler().schedule(request)
print("infeasible gangs:", len(reply.infeasible_gang_resource_requests))
assert reply.to_launch
