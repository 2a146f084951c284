from unittest.mock import MagicMock

from ray.autoscaler.v2.instance_manager.cloud_providers.kuberay.cloud_provider import (
    KubeRayProvider,
)

cluster = {
    "metadata": {},
    "spec": {
        "workerGroupSpecs": [{"groupName": "a", "replicas": 1, "minReplicas": 1, "maxReplicas": 10}]
    },
}
pods = []
api = MagicMock()
api.get = lambda path: (
    cluster if "rayclusters" in path else {"metadata": {"resourceVersion": "1"}, "items": pods}
)
provider = KubeRayProvider("ray", {"namespace": "default"}, MagicMock(), api)

# The only pod has gone, and the reconciler asks for its replacement.
provider.launch({"a": 1}, "request")
print("patches:", api.patch.call_args_list)
assert not api.patch.called, "replicas is 1 already"
