import time

from ray.data._internal.cluster_autoscaler import default_autoscaling_coordinator as module

send_s = 0
actor = module._AutoscalingCoordinatorActor(
    send_resources_request=lambda bundles: time.sleep(send_s),
    get_cluster_nodes=lambda: [{"NodeID": "n1", "Alive": True, "Resources": {"CPU": 4}}],
)
actor.request_resources("A", [{"CPU": 4}], 0.5)
send_s = 1
actor.request_resources("B", [{"CPU": 4}], 60)
granted = [held["CPU"] for job in "AB" for held in actor.get_reserved_resources(job).values()]
print("CPUs granted, of 4:", granted)
assert sum(granted) <= 4
