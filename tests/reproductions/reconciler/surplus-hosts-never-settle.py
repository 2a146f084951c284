from unittest.mock import MagicMock

from ray.autoscaler.v2.instance_manager.cloud_providers.kuberay.cloud_provider import (
    KubeRayProvider,
)

group = {"groupName": "a", "replicas": 1, "minReplicas": 0, "maxReplicas": 10, "numOfHosts": 2}
cluster = {"metadata": {}, "spec": {"workerGroupSpecs": [group]}}
labels = {"ray.io/node-type": "worker", "ray.io/group": "a"}
pods = [{"metadata": {"name": name, "labels": labels}, "status": {}} for name in ("busy", "idle")]
api = MagicMock()
api.get = lambda path: (
    cluster if "rayclusters" in path else {"metadata": {"resourceVersion": "1"}, "items": pods}
)
provider = KubeRayProvider("ray", {"namespace": "default"}, k8s_api_client=api)

provider.terminate(["idle"], "request")
group |= {one["path"].split("/")[-1]: one["value"] for one in api.patch.call_args.args[1]}
left = len(pods) - len(group["scaleStrategy"]["workersToDelete"])
print("pods left:", left, "pods asked for:", asked := group["replicas"] * group["numOfHosts"])
assert asked <= left, "KubeRay will replace the idle pod that it was told to delete"
