from unittest.mock import MagicMock

from ray.autoscaler.v2.instance_manager.cloud_providers.kuberay.cloud_provider import (
    KubeRayProvider,
)

cluster = {
    "metadata": {},
    "spec": {
        "workerGroupSpecs": [
            {"groupName": "a", "replicas": 0, "minReplicas": 0, "maxReplicas": 10, "numOfHosts": 16}
        ]
    },
}
pods = []
api = MagicMock()
api.get = lambda path: (
    cluster if "rayclusters" in path else {"metadata": {"resourceVersion": "1"}, "items": pods}
)
provider = KubeRayProvider("ray", {"namespace": "default"}, MagicMock(), api)

# All that the default limit on concurrent launches lets the reconciler ask for.
provider.launch({"a": 10}, "request")
print("patches:", api.patch.call_args_list, "errors:", errors := provider.poll_errors())
assert api.patch.called or errors
