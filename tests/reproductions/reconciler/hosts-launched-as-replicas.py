from unittest.mock import MagicMock

from ray.autoscaler.v2.instance_manager.cloud_providers.kuberay.cloud_provider import (
    KubeRayProvider,
)

cluster = {
    "metadata": {},
    "spec": {
        "workerGroupSpecs": [
            {"groupName": "a", "replicas": 0, "minReplicas": 0, "maxReplicas": 10, "numOfHosts": 4}
        ]
    },
}
pods = []
api = MagicMock()
api.get = lambda path: (
    cluster if "rayclusters" in path else {"metadata": {"resourceVersion": "1"}, "items": pods}
)
provider = KubeRayProvider("ray", {"namespace": "default"}, k8s_api_client=api)

provider.launch({"a": 4}, "request")
print("replicas for 4 hosts:", replicas := api.patch.call_args.args[1][0]["value"])
assert replicas == 1
