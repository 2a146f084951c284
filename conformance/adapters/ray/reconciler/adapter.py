"""Runs one round of the real `Autoscaler` for each message, on a virtual clock."""

import gc
import importlib
import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import lru_cache
from typing import Any

from schedref.conformance.adapters.ray import importing
from schedref.conformance.adapters.ray.reconciler.gcs import ControlStore
from schedref.conformance.adapters.ray.reconciler.kubernetes import (
    CLUSTER,
    HEAD_GROUP,
    ApiServer,
    Plain,
    ray_cluster,
)
from schedref.conformance.errors import CannotJudge

PACKAGE = "ray.autoscaler.v2"
# Names a file to which Ray's own log lines are appended, stamped with virtual time.
LOG_VARIABLE = "SCHEDREF_RAY_LOG"
EPOCH_NS = 1_750_000_000 * 10**9
TRANSITION = re.compile(r"(?:New|Update) instance (?:(\w+)->)?(\w+) \(id=([^,]*), type=(.*?), cl")


def _load(module: str) -> Any:
    return importlib.import_module(f"{PACKAGE}.{module}")


class _Clock:
    """Stands in for the `time` module. As on a real clock, no two readings are equal."""

    now_ms = 0
    readings = 0

    def time_ns(self) -> int:
        self.readings += 1
        return EPOCH_NS + self.now_ms * 10**6 + self.readings

    def time(self) -> float:
        return self.time_ns() / 10**9

    monotonic = perf_counter = time

    def stamp(self, record: logging.LogRecord) -> bool:
        record.created, record.msecs = (EPOCH_NS // 10**6 + self.now_ms) / 1000, self.now_ms % 1000
        return True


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


class _LogReader(logging.Handler):
    """Ray logs a transition before checking it, and logs the exception that ends a round."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers: dict[str, int] = {}
        self.transitions: list[Plain] = []
        self.error: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.msg, Exception) and record.name == f"{PACKAGE}.autoscaler":
            # An instance's random id would make every run's report differ.
            message = re.sub(r"[0-9a-f-]{36,}", "ID", str(record.msg))
            self.error = f"{type(record.msg).__name__}: {message}"
        elif found := TRANSITION.match(str(record.msg)):
            old, new, instance, group = found.groups()
            if group != HEAD_GROUP:
                number = self.numbers.setdefault(instance, len(self.numbers))
                self.transitions.append(
                    {"instance": number, "group": group, "old": old, "new": new}
                )


def _spare_the_metaschema() -> None:
    """Ray checks each config against its schema. Checking that schema too costs ten rounds."""
    jsonschema: Any = importlib.import_module("jsonschema")
    choose = jsonschema.validators.validator_for
    jsonschema.validate = lambda config, schema: choose(schema)(schema).validate(config)


def _derive(config: Plain) -> Plain:
    kuberay = importlib.import_module("ray.autoscaler._private.kuberay.autoscaling_config")
    derived: Plain = kuberay._derive_autoscaling_config_from_ray_cr(ray_cluster(config))
    # A RayCluster cannot say other speeds, but a cluster launcher's file can.
    if config["speed_percent"] not in (100, 100_000):
        derived["upscaling_speed"] = config["speed_percent"] / 100
    # Only a simulation sends this. No law is judged on it, since KubeRay's provider never meets it.
    if config.get("max_workers") is not None:
        derived["max_workers"] = config["max_workers"]
    return derived


@lru_cache(maxsize=256)
def _autoscaling_config(config_json: str) -> Any:
    """Cached, since checking a config against Ray's schema costs more than a round."""
    derived = _derive(json.loads(config_json))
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
    return bool(_derive(config)["available_node_types"]["a"].get("labels"))


class RayReconciler:
    def __init__(self) -> None:
        self.name = importing.ray_name()
        self._module = _load("autoscaler")
        self._clock, self._log = _Clock(), _LogReader()
        self._reader, self._api = _ConfigReader(), ApiServer()
        self._gcs = ControlStore(importlib.import_module("ray.core.generated.autoscaler_pb2"))
        self._module.KubeRayProvider = self._provider
        _load("instance_manager.subscribers.ray_stopper").ThreadPoolExecutor = _InlineExecutor
        for name, module in list(sys.modules.items()):
            if name.startswith(PACKAGE) and vars(module).get("time") is time:
                vars(module)["time"] = self._clock
        self._capture_log()
        _spare_the_metaschema()
        self.features = ["mixed-gangs", "records", "reports", "timing"]
        self.features += ["labels"] * _reads_group_labels()

    def reset(self, config: Plain) -> None:
        self._clock.readings = 0
        self._log.numbers.clear()
        self._autoscaler: Any = None

    def step(self, view: Plain) -> Plain:
        self._clock.now_ms = view["now_ms"]
        self._log.transitions, self._log.error = [], None
        self._reader.show(view["config"])
        self._api.show(view)
        self._gcs.show(view)
        if self._autoscaler is None:
            self._autoscaler = self._module.Autoscaler("session", self._reader, self._gcs)
        if view["timed"]:
            gc.collect()
        started_ns = time.thread_time_ns()
        state = self._autoscaler.update_autoscaling_state()
        cpu_us = (time.thread_time_ns() - started_ns) // 1000
        tasks = state.infeasible_resource_requests if state else ()
        gangs = state.infeasible_gang_resource_requests if state else ()
        return {
            "scales": self._api.changed_scales(),
            "drains": self._gcs.drains,
            "transitions": self._log.transitions,
            "unplaceable": len(tasks) + len(gangs),
            "error": self._log.error,
            "cpu_us": cpu_us if view["timed"] else None,
        }

    def _provider(self, name: str, provider_config: Plain, **options: Any) -> Any:
        provider = _load("instance_manager.cloud_providers.kuberay.cloud_provider").KubeRayProvider
        return provider(CLUSTER, provider_config, k8s_api_client=self._api, **options)

    def _capture_log(self) -> None:
        logger = logging.getLogger("ray.autoscaler")
        logger.setLevel(logging.INFO)
        logger.propagate = False
        logger.handlers = [self._log]
        if path := os.environ.get(LOG_VARIABLE):
            layout = importlib.import_module("ray._private.ray_constants").LOGGER_FORMAT
            to_file = logging.FileHandler(path, encoding="utf-8")
            to_file.setFormatter(logging.Formatter(layout))
            to_file.addFilter(self._clock.stamp)
            logger.addHandler(to_file)


class RayWithOurScheduler(RayReconciler):
    """Ray's own autoscaler and provider, with the drop-in in the place of its scheduler."""

    def __init__(self) -> None:
        super().__init__()
        try:
            importlib.import_module("schedref.engine.ray.scheduler").install()
        except (ImportError, RuntimeError) as error:
            raise CannotJudge(f"the scheduler drop-in does not load: {error}") from error
        self.name += " with schedref's scheduler"
