from unittest.mock import MagicMock

from ray.autoscaler.v2.instance_manager.cloud_providers.kuberay.cloud_provider import (
    KubeRayProvider,
)

cluster = {
    "metadata": {},
    "spec": {
        "workerGroupSpecs": [{"groupName": "a", "replicas": 1, "minReplicas": 0, "maxReplicas": 10}]
    },
}
pods = [
    {
        "metadata": {"name": name, "labels": {"ray.io/node-type": "worker", "ray.io/group": name}},
        "status": {},
    }
    for name in ("a", "removed")
]
api = MagicMock()
api.get = lambda path: (
    cluster if "rayclusters" in path else {"metadata": {"resourceVersion": "1"}, "items": pods}
)
provider = KubeRayProvider("ray", {"namespace": "default"}, MagicMock(), api)

provider.terminate(["a", "removed"], "request")
print("failed to delete:", failed := [error.cloud_instance_id for error in provider.poll_errors()])
assert "a" not in failed
