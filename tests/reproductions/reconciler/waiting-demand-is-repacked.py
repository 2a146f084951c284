import time

from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.core.generated.autoscaler_pb2 import ResourceRequestByCount


def seconds(nodes):
    waiting = ResourceRequestByCount(request={"resources_bundle": {"CPU": 1}}, count=2 * nodes)
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs={"a": NodeTypeConfig("a", nodes, nodes, resources={"CPU": 2})},
        resource_requests=[waiting],
    )
    started = time.process_time()
    ResourceDemandScheduler().schedule(request)
    return time.process_time() - started


small, large = seconds(8), seconds(128)
print(f"16 times the size takes {large / small:.0f} times as long")
assert large < 3 * 16 * small
