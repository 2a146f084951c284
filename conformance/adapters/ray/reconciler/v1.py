"""Runs one round of the real `StandardAutoscaler`, Ray's v1, for each message."""

import importlib
import json
import logging
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from schedref.conformance.adapters.ray.reconciler.gcs import ControlStore, floats
from schedref.conformance.adapters.ray.reconciler.kubernetes import CLUSTER, Plain
from schedref.conformance.adapters.ray.reconciler.runner import ErrorReader, RoundRunner, derive

PACKAGE = "ray.autoscaler._private"


def _load(module: str) -> Any:
    return importlib.import_module(f"{PACKAGE}.{module}")


def _each(work: Plain) -> list[dict[str, float]]:
    shapes = work, *work.get("others", ())
    return [floats(shape["resources"]) for shape in shapes for _ in range(shape["count"])]


class _UsageStore(ControlStore):
    """Up to 2.60, v1 reads nodes and demand from a message of its own."""

    def _complete(self, state: Any, view: Plain) -> None:
        live = [one for one in state.node_states if one.status != self._messages.DEAD]
        tasks = [work for work in view["waiting"] if not work["gang"]]
        gangs = [
            {"strategy": work["gang"], "bundles": [{"unit_resources": one} for one in _each(work)]}
            for work in view["waiting"]
            if work["gang"]
        ]
        self._usage = importlib.import_module("ray.core.generated.gcs_pb2").ResourceUsageBatchData(
            batch=[
                {
                    "node_id": node.node_id,
                    "node_manager_address": node.node_ip_address,
                    "resources_total": node.total_resources,
                    "resources_available": node.available_resources,
                }
                for node in live
            ],
            resource_load_by_shape={
                "resource_demands": [
                    {"shape": floats(work["resources"]), "backlog_size": work["count"]}
                    for work in tasks
                ]
            },
            placement_group_load={"placement_group_data": gangs},
        )
        if hasattr(state, "placement_group_load"):
            state.placement_group_load.CopyFrom(self._usage.placement_group_load)

    def get_all_resource_usage(self, **options: Any) -> Any:
        return SimpleNamespace(resource_usage_data=self._usage)


class _AbortReader(ErrorReader):
    def emit(self, record: logging.LogRecord) -> None:
        if "Error during autoscaling" in str(record.msg) and record.exc_info and record.exc_info[1]:
            self.note(record.exc_info[1])


@lru_cache(maxsize=256)
def _config_json(config_json: str) -> str:
    return json.dumps(derive(json.loads(config_json)))


class RayV1Reconciler(RoundRunner):
    def __init__(self) -> None:
        self._module, self._monitors = _load("autoscaler"), _load("monitor")
        self._providers = _load("kuberay.node_provider")
        super().__init__(_AbortReader(), _UsageStore)
        self.name += " (autoscaler v1)"
        self.features.append("stateless")
        # It reads seconds as floats, which cannot tell nanoseconds apart.
        self._calls.clock.tick_ns = 1000
        self._providers.KubernetesHttpApiClient = lambda *arguments: self._api
        self._module._get_node_provider = self._provider
        self._calls.clock.install(PACKAGE)
        self._metrics = _load("prom_metrics").AutoscalerPrometheusMetrics(session_name="session")

    def _prepare(self, view: Plain) -> None:
        self._config = _config_json(json.dumps(view["config"]))
        if self._autoscaler is not None:
            return
        self._autoscaler = self._module.StandardAutoscaler(
            lambda: json.loads(self._config),
            _load("load_metrics").LoadMetrics(),
            self._gcs,
            update_interval_s=0,
            prom_metrics=self._metrics,
        )
        # This world leaves a stopped node's machine to the autoscaler, as a cloud of VMs does. So
        # the check that deletes it stays on, which is v1's default, though KubeRay turns it off.
        self._autoscaler.worker_liveness_check = True
        # A monitor's constructor would connect to a cluster.
        self._monitor = object.__new__(self._monitors.Monitor)
        vars(self._monitor).update(
            gcs_client=self._gcs,
            load_metrics=self._autoscaler.load_metrics,
            autoscaler=self._autoscaler,
            readonly_config=None,
        )

    def _run(self, view: Plain) -> Plain:
        held = [one for work in view["held"] for one in _each(work)]
        try:
            self._monitor.update_load_metrics()
            self._monitor.load_metrics.set_resource_requests(held)
            self._autoscaler.update()
        except Exception as error:
            # The monitor's default is to try again in the next round.
            self._errors.note(error)
        self._autoscaler.event_summarizer.clear()
        return {}

    def _provider(self, provider_config: Plain, name: str) -> Any:
        return self._providers.KubeRayNodeProvider(provider_config, CLUSTER)
