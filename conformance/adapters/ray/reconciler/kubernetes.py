"""A round's groups and listing, as the Kubernetes API shows them."""

import json
from typing import Any

from schedref.conformance.adapters.ray.reconciler.calls import Calls
from schedref.model.values import UNIT

Plain = dict[str, Any]

CLUSTER = "cluster"
HEAD = "head"
HEAD_GROUP = "headgroup"
CONSERVATIVE_SPEED_PERCENT = 100
START_PARAMETERS = {"CPU": "num-cpus", "GPU": "num-gpus", "memory": "memory"}
# Up to 2.47, Ray reads these for any group that has TPUs.
NO_TPU_SLICE = {"cloud.google.com/gke-tpu-topology": "", "cloud.google.com/gke-tpu-accelerator": ""}


def _pod_spec(resources: dict[str, int]) -> Plain:
    parameters, custom = {"num-cpus": "0"}, {}
    for name, amount in resources.items():
        if name in START_PARAMETERS:
            parameters[START_PARAMETERS[name]] = str(amount // UNIT)
        else:
            custom[name] = amount // UNIT
    if custom:
        parameters["resources"] = json.dumps(json.dumps(custom))
    pod = {"containers": [{}], "nodeSelector": NO_TPU_SLICE}
    return {"rayStartParams": parameters, "template": {"spec": pod}}


def _worker_group(group: Plain) -> Plain:
    spec = {
        "groupName": group["name"],
        "minReplicas": group["min_replicas"],
        "maxReplicas": group["max_replicas"],
        "numOfHosts": group["hosts"],
        "labels": group["labels"],
        "priority": group["priority"],
        **_pod_spec(group["resources"]),
    }
    if group["idle_timeout_ms"] is not None:
        spec["idleTimeoutSeconds"] = group["idle_timeout_ms"] / 1000
    return spec


def ray_cluster(config: Plain) -> Plain:
    conservative = config["speed_percent"] == CONSERVATIVE_SPEED_PERCENT
    return {
        "metadata": {"name": CLUSTER, "namespace": "default"},
        "spec": {
            "autoscalerOptions": {
                "idleTimeoutSeconds": config["idle_timeout_ms"] / 1000,
                "upscalingMode": "Conservative" if conservative else "Default",
            },
            "headGroupSpec": _pod_spec({}),
            "workerGroupSpecs": [_worker_group(group) for group in config["groups"]],
        },
    }


def _pod(name: str, group: str, booted: bool) -> Plain:
    kind = "head" if group == HEAD_GROUP else "worker"
    return {
        "metadata": {"name": name, "labels": {"ray.io/node-type": kind, "ray.io/group": group}},
        "status": {
            "podIP": name,
            "containerStatuses": [{"state": {"running": {}}}] if booted else [],
        },
    }


class ApiServer:
    """Patches change its copy of the RayCluster, which is read back at the end of the round."""

    def __init__(self, calls: Calls | None = None) -> None:
        self._calls = calls or Calls()

    def show(self, view: Plain) -> None:
        self._view = view
        self._scales = {scale["group"]: dict(scale) for scale in view["scales"]}

    def get(self, path: str) -> Plain:
        if path.startswith("rayclusters/"):
            return self._ray_cluster()
        booted = {node["machine"] for node in self._view["nodes"]}
        pods = [_pod(HEAD, HEAD_GROUP, True)]
        pods += [
            _pod(machine["name"], machine["group"], machine["name"] in booted)
            for machine in self._view["listing"]
        ]
        with self._calls.making("listing"):
            return {"metadata": {"resourceVersion": "1"}, "items": pods}

    def patch(self, path: str, payload: list[Plain], **options: Any) -> Plain:
        if self._view["cloud_fails"]:
            raise ConnectionError("the API server refused the patch")
        scales = {name: dict(scale) for name, scale in self._scales.items()}
        for operation in payload:
            *_, index, field = operation["path"].split("/")
            scale = scales[self._view["config"]["groups"][int(index)]["name"]]
            if field == "replicas":
                scale["replicas"] = operation["value"]
            else:
                scale["delete"] = list(operation["value"]["workersToDelete"])
        if scales != self._scales:
            with self._calls.making("scale"):
                self._scales = scales
        return self._ray_cluster()

    def changed_scales(self) -> list[Plain]:
        return [scale for scale in self._scales.values() if scale not in self._view["scales"]]

    def _ray_cluster(self) -> Plain:
        cluster = ray_cluster(self._view["config"])
        for group in cluster["spec"]["workerGroupSpecs"]:
            scale = self._scales[group["groupName"]]
            group["replicas"] = scale["replicas"]
            group["scaleStrategy"] = {"workersToDelete": list(scale["delete"])}
        return cluster
