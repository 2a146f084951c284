"""A round's groups and listing, as the Kubernetes API shows them."""

import importlib
import json
from types import SimpleNamespace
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
WHEN_UNUSED = {"suspend when unused": "Suspend", "delete when unused": "Delete"}
UNUSED_SECONDS = 60
DELETED = {"deletionTimestamp": "2025-06-15T15:06:40Z"}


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
        "metadata": {"name": CLUSTER, "namespace": "default", "resourceVersion": "1"},
        "spec": {
            "autoscalerOptions": {
                "idleTimeoutSeconds": config["idle_timeout_ms"] / 1000,
                "upscalingMode": "Conservative" if conservative else "Default",
            },
            "headGroupSpec": _pod_spec({}),
            "workerGroupSpecs": [_worker_group(group) for group in config["groups"]],
        },
    }


def _pod(name: str, group: str, state: str | None, **metadata: str) -> Plain:
    labels = {
        "ray.io/node-type": "head" if group == HEAD_GROUP else "worker",
        "ray.io/group": group,
    }
    return {
        "metadata": {"name": name, "labels": labels, "resourceVersion": "1", **metadata},
        "status": {
            "podIP": name,
            "containerStatuses": [{"state": {state: {}}}] if state else [],
        },
    }


class ApiServer:
    """Patches change its copy of the RayCluster, which is read back at the end of the round.

    It notes a request to suspend or delete the whole cluster, but the operator never gets to it.
    """

    def __init__(self, calls: Calls | None = None) -> None:
        self._calls = calls or Calls()
        self.reset()

    def reset(self) -> None:
        self._metadata: Plain = {}
        self._spec: Plain = {}

    def show(self, view: Plain) -> None:
        self._view = view
        self._scales = {scale["group"]: dict(scale) for scale in view["scales"]}

    def get(self, path: str) -> Plain:
        if path.startswith("rayclusters/"):
            return self._ray_cluster()
        head = _pod(HEAD, HEAD_GROUP, "running")
        if path == f"pods/{HEAD}":
            return head
        pods = [head, *self._workers()]
        with self._calls.making("listing"):
            return {"metadata": {"resourceVersion": "1"}, "items": pods}

    def patch(self, path: str, payload: Any, **options: Any) -> Plain:
        if isinstance(payload, dict) or any("/metadata/" in one["path"] for one in payload):
            return self._mark(payload)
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

    def delete(self, path: str) -> None:
        self._refuse_if_failing()
        self._metadata |= DELETED

    def _mark(self, payload: Any) -> Plain:
        """A merge patch of the spec, or a JSON patch that adds a finalizer."""
        self._refuse_if_failing()
        if isinstance(payload, dict):
            self._spec |= payload["spec"]
        else:
            added = next(one["value"] for one in payload if "/finalizers" in one["path"])
            self._metadata["finalizers"] = added if isinstance(added, list) else [added]
        return self._ray_cluster()

    def _refuse_if_failing(self) -> None:
        if self._view["cloud_fails"]:
            refusal = importlib.import_module("requests").HTTPError
            raise refusal(response=SimpleNamespace(status_code=500))

    def _workers(self) -> list[Plain]:
        """The newest pod has no container yet, and one that is gone lingers as deleted."""
        nodes, listing = self._view["nodes"], self._view["listing"]
        states = {machine["name"]: "waiting" for machine in listing[:-1]}
        states |= {node["machine"]: "running" for node in nodes}
        listed = {machine["name"] for machine in listing}
        gone = {n["machine"]: n["group"] for n in nodes if n["health"] == "dead"}
        return [
            *(_pod(one["name"], one["group"], states.get(one["name"])) for one in listing),
            *(
                _pod(name, gone[name], "terminated", **DELETED)
                for name in gone
                if name not in listed
            ),
        ]

    def _ray_cluster(self) -> Plain:
        cluster = ray_cluster(self._view["config"])
        cluster["metadata"] |= self._metadata
        cluster["spec"] |= self._spec
        for option, policy in WHEN_UNUSED.items():
            if option in self._view["config"].get("options", ()):
                settings = {"timeoutSeconds": UNUSED_SECONDS, "policy": policy}
                cluster["spec"]["idleTerminationOptions"] = settings
        for group in cluster["spec"]["workerGroupSpecs"]:
            scale = self._scales[group["groupName"]]
            group["replicas"] = scale["replicas"]
            group["scaleStrategy"] = {"workersToDelete": list(scale["delete"])}
        return cluster
