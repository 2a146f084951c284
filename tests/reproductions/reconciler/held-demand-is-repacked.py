import time

from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.schema import AutoscalerInstance
from ray.core.generated.autoscaler_pb2 import ClusterResourceConstraint, NodeState
from ray.core.generated.instance_manager_pb2 import Instance


def running(number):
    # Ray gives every node a resource of its own, named after its address.
    resources = {"CPU": 2, f"node:10.0.0.{number}": 1}
    record = Instance(instance_id=str(number), instance_type="a", status=Instance.RAY_RUNNING)
    node = NodeState(total_resources=resources, available_resources=resources)
    return AutoscalerInstance(im_instance=record, ray_node=node)


def seconds(nodes):
    held = {"request": {"resources_bundle": {"CPU": 1}}, "count": 2 * nodes}
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs={"a": NodeTypeConfig("a", 0, nodes, resources={"CPU": 2})},
        cluster_resource_constraints=[ClusterResourceConstraint(resource_requests=[held])],
        current_instances=[running(number) for number in range(nodes)],
    )
    started = time.process_time()
    ResourceDemandScheduler().schedule(request)
    return time.process_time() - started


small, large = seconds(12), seconds(192)
print(f"16 times the size takes {large / small:.0f} times as long")
assert large < 3 * 16 * small
