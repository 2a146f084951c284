"""Runs one round of the real `Autoscaler` of v2 for each message, on a virtual clock."""

import importlib
import json
import logging
import re
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import lru_cache
from typing import Any

from schedref.conformance.adapters.ray.reconciler.kubernetes import (
    CLUSTER,
    HEAD,
    HEAD_GROUP,
    Plain,
)
from schedref.conformance.adapters.ray.reconciler.runner import ErrorReader, RoundRunner, derive
from schedref.conformance.adapters.ray.reconciler.shortcuts import Shortcuts
from schedref.conformance.errors import CannotJudge

PACKAGE = "ray.autoscaler.v2"
PROVIDER = "instance_manager.cloud_providers.kuberay.cloud_provider"
TRANSITION = re.compile(r"(?:New|Update) instance (?:(\w+)->)?(\w+) \(id=([^,]*), type=(.*?), cl")


def _load(module: str) -> Any:
    return importlib.import_module(f"{PACKAGE}.{module}")


class _InlineExecutor:
    def __init__(self, **options: Any) -> None:
        pass

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        done: Future[Any] = Future()
        try:
            done.set_result(function(*arguments))
        except Exception as error:
            done.set_exception(error)
        return done


class _LogReader(ErrorReader):
    """Ray logs a transition before checking it, and logs the exception that ends a round."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers: dict[str, int] = {}
        self.transitions: list[Plain] = []
        # The head has a story to tell only once it has restarted.
        self.shows_head = False

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.msg, Exception) and record.name == f"{PACKAGE}.autoscaler":
            self.note(record.msg)
        elif found := TRANSITION.match(str(record.msg)):
            old, new, instance, group = found.groups()
            if group != HEAD_GROUP or self.shows_head:
                number = self.numbers.setdefault(instance, len(self.numbers))
                self.transitions.append(
                    {"instance": number, "group": group, "old": old, "new": new}
                )


@lru_cache(maxsize=256)
def _autoscaling_config(config_json: str) -> Any:
    """Cached, since checking a config against Ray's schema costs more than a round."""
    derived = derive(json.loads(config_json))
    return _load("instance_manager.config").AutoscalingConfig(derived, skip_content_hash=True)


class _ConfigReader:
    def show(self, config: Plain) -> None:
        self._config = _autoscaling_config(json.dumps(config))
        settings = _load("instance_manager.config")
        settings.AUTOSCALER_MAX_CONCURRENT_LAUNCHES = config["concurrent_launches"]

    def refresh_cached_autoscaling_config(self) -> None:
        pass

    def get_cached_autoscaling_config(self) -> Any:
        return self._config


def _watchers() -> Plain:
    """What Ray's monitor gives its autoscaler. Events go to the log, and no server is started."""
    gauges = importlib.import_module("ray.autoscaler._private.prom_metrics")
    return {
        "event_logger": _load("event_logger").AutoscalerEventLogger(
            logging.getLogger("ray.autoscaler.events")
        ),
        "metrics_reporter": _load("metrics_reporter").AutoscalerMetricsReporter(
            gauges.AutoscalerPrometheusMetrics(session_name="session")
        ),
    }


def _reads_group_labels() -> bool:
    group: Plain = {
        "name": "a",
        "resources": {},
        "labels": {"zone": "east"},
        "idle_timeout_ms": None,
        "min_replicas": 0,
        "max_replicas": 1,
        "hosts": 1,
        "priority": 0,
    }
    config = {"groups": [group], "speed_percent": 100, "idle_timeout_ms": 0}
    return bool(derive(config)["available_node_types"]["a"].get("labels"))


class RayReconciler(RoundRunner):
    def __init__(self) -> None:
        self._module = _load("autoscaler")
        self._log, self._reader = _LogReader(), _ConfigReader()
        super().__init__(self._log)
        self._module.KubeRayProvider = self._provider
        _load("instance_manager.subscribers.ray_stopper").ThreadPoolExecutor = _InlineExecutor
        self._calls.clock.install(PACKAGE)
        self._shortcuts = Shortcuts(PACKAGE)
        self.features += ["options", "records", "reports", "slow-drains"]
        self.features += ["labels"] * _reads_group_labels()

    def reset(self, config: Plain) -> None:
        super().reset(config)
        self._log.numbers.clear()

    def _prepare(self, view: Plain) -> None:
        self._log.transitions, self._log.shows_head = [], bool(view.get("head_restarts"))
        self._shortcuts.are_on = not view["timed"]
        self._reader.show(view["config"])
        if self._autoscaler is None:
            self._start(view["config"].get("options", ()))

    def _start(self, options: Collection[str]) -> None:
        is_watched = "diagnostics" in options
        logging.getLogger("ray.autoscaler").setLevel(logging.DEBUG if is_watched else logging.INFO)
        _load(PROVIDER).RAY_HEAD_POD_NAME = HEAD if "named head" in options else None
        watchers = _watchers() if is_watched else {}
        self._autoscaler = self._module.Autoscaler("session", self._reader, self._gcs, **watchers)

    def _run(self, view: Plain) -> Plain:
        state = self._autoscaler.update_autoscaling_state()
        tasks = state.infeasible_resource_requests if state else ()
        gangs = state.infeasible_gang_resource_requests if state else ()
        return {"transitions": self._log.transitions, "unplaceable": len(tasks) + len(gangs)}

    def _provider(self, name: str, provider_config: Plain, **options: Any) -> Any:
        provider = _load(PROVIDER).KubeRayProvider
        return provider(CLUSTER, provider_config, k8s_api_client=self._api, **options)


class RayWithOurScheduler(RayReconciler):
    """Ray's own autoscaler and provider, with the drop-in in the place of its scheduler."""

    def __init__(self) -> None:
        super().__init__()
        try:
            importlib.import_module("schedref.engine.ray.scheduler").install()
        except (ImportError, RuntimeError) as error:
            raise CannotJudge(f"the scheduler drop-in does not load: {error}") from error
        self.name += " with schedref's scheduler"
