from functools import partial
from unittest.mock import MagicMock

from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr as derive,
)
from ray.autoscaler.v2 import autoscaler
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.core.generated.autoscaler_pb2 import ClusterResourceState

spec = {"rayStartParams": {"num-cpus": "1"}, "template": {"spec": {"containers": [{}]}}}
groups = [{**spec, "groupName": "a", "replicas": 0, "minReplicas": 0, "maxReplicas": 11}]
cluster = {
    "metadata": {"name": "ray", "namespace": "default"},
    "spec": {"headGroupSpec": spec, "workerGroupSpecs": groups},
}
pods, state, api, reader, gcs = [], ClusterResourceState(), MagicMock(), MagicMock(), MagicMock()
api.get = lambda path: (
    cluster if "rayclusters" in path else {"metadata": {"resourceVersion": "1"}, "items": pods}
)
reader.get_cached_autoscaling_config = lambda: AutoscalingConfig(derive(cluster), True)
autoscaler.get_cluster_resource_state = lambda gcs: state
autoscaler.KubeRayProvider = partial(autoscaler.KubeRayProvider, k8s_api_client=api)
one_round = autoscaler.Autoscaler("session", reader, gcs).update_autoscaling_state


def create(group, kind="worker"):
    labels = {"ray.io/node-type": kind, "ray.io/group": group}
    pods.append({"metadata": {"name": group, "labels": labels}, "status": {}})


def join(group, **more):
    names = {"node_id": group.encode(), "instance_id": group, "ray_node_type_name": group}
    state.node_states.add(**{"status": "RUNNING", **names, **more})


create("headgroup", "head")
join("headgroup", total_resources={"node:__internal_head__": 1})
state.pending_resource_requests.add(request={"resources_bundle": {"CPU": 1}}, count=11)
one_round()
for _ in range(10):
    create("a")
    pods[-1]["metadata"]["name"] += str(len(pods))
groups[0]["maxReplicas"] = 0
assert any(one_round() is not None for _ in range(5)), "every round was aborted"
