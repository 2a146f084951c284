import os
import time
from functools import partial
from unittest.mock import MagicMock

# An hour by default.
os.environ["RAY_AUTOSCALER_RECONCILE_ALLOCATE_STATUS_TIMEOUT_S"] = "1"

from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr as derive,
)
from ray.autoscaler.v2 import autoscaler
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.core.generated.autoscaler_pb2 import ClusterResourceState

spec = {"rayStartParams": {"num-cpus": "1"}, "template": {"spec": {"containers": [{}]}}}
groups = [
    {**spec, "groupName": "a", "replicas": 0, "minReplicas": 0, "maxReplicas": 10},
    {**spec, "groupName": "b", "replicas": 0, "minReplicas": 0, "maxReplicas": 10},
]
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
create("a")
create("b")
join("b")
one_round()
time.sleep(1.5)
# Anything that aborts this one round will do.
removed = groups.pop()
one_round()
groups.append(removed)
join("a")
assert any(one_round() is not None for _ in range(5)), "every round was aborted"
