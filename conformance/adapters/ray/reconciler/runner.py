"""What it takes to put a round to either of Ray's autoscalers."""

import asyncio
import gc
import importlib
import logging
import os
import re
import time
import traceback
from abc import ABC, abstractmethod
from typing import Any

from schedref.conformance.adapters.ray import importing
from schedref.conformance.adapters.ray.reconciler.calls import Calls
from schedref.conformance.adapters.ray.reconciler.gcs import ControlStore
from schedref.conformance.adapters.ray.reconciler.kubernetes import ApiServer, Plain, ray_cluster

# Names a file to which Ray's own log lines are appended, stamped with virtual time.
LOG_VARIABLE = "SCHEDREF_RAY_LOG"


def spare_the_metaschema() -> None:
    """Ray checks each config against its schema. Checking that schema too costs ten rounds."""
    jsonschema: Any = importlib.import_module("jsonschema")
    choose = jsonschema.validators.validator_for
    jsonschema.validate = lambda config, schema: choose(schema)(schema).validate(config)


def derive(config: Plain) -> Plain:
    kuberay = importlib.import_module("ray.autoscaler._private.kuberay.autoscaling_config")
    derived: Plain = kuberay._derive_autoscaling_config_from_ray_cr(ray_cluster(config))
    # A RayCluster cannot say other speeds, but a cluster launcher's file can.
    if config["speed_percent"] not in (100, 100_000):
        derived["upscaling_speed"] = config["speed_percent"] / 100
    # Only a simulation sends this. No law is judged on it, since KubeRay's provider never meets it.
    if config.get("max_workers") is not None:
        derived["max_workers"] = config["max_workers"]
    return derived


class ErrorReader(logging.Handler):
    """Ray logs the exception that ends a round, and goes on."""

    error: str | None = None

    def note(self, error: BaseException) -> None:
        # An instance's random id would make every run's report differ.
        message = re.sub(r"[0-9a-f-]{36,}", "ID", str(error))
        message = message or f"in {traceback.extract_tb(error.__traceback__)[-1].name}"
        self.error = f"{type(error).__name__}: {message}"


class RoundRunner(ABC):
    def __init__(self, errors: ErrorReader, store: type[ControlStore] = ControlStore) -> None:
        self.name = importing.ray_name()
        self.features = [
            "added-groups",
            "mixed-gangs",
            "restarts-in-place",
            "timing",
            "troubled-calls",
        ]
        self._errors, self._calls = errors, Calls()
        self._api = ApiServer(self._calls)
        self._gcs = store(importlib.import_module("ray.core.generated.autoscaler_pb2"), self._calls)
        self._capture_log()
        spare_the_metaschema()
        # Otherwise every full collection goes through all that Ray has imported.
        gc.freeze()

    def reset(self, config: Plain) -> None:
        self._calls.clock.readings = 0
        self._autoscaler: Any = None
        self._api.reset()
        self._gcs.reset()

    def step(self, view: Plain) -> Plain:
        self._errors.error = None
        for fake in (self._calls, self._api, self._gcs):
            fake.show(view)
        self._prepare(view)
        if view["timed"]:
            gc.collect()
        started_ns = time.thread_time_ns()
        try:
            reports = self._run(view)
        except asyncio.CancelledError as error:
            # That ends Ray's process, and Kubernetes starts another.
            self._errors.note(error)
            self._autoscaler, reports = None, {}
        cpu_us = (time.thread_time_ns() - started_ns) // 1000
        return {
            "scales": self._api.changed_scales(),
            "drains": self._gcs.drains,
            "error": self._errors.error,
            "cpu_us": cpu_us if view["timed"] else None,
            **reports,
        }

    @abstractmethod
    def _prepare(self, view: Plain) -> None:
        """Shows the config, and starts the autoscaler if there is none."""

    @abstractmethod
    def _run(self, view: Plain) -> Plain:
        """Runs the round, and gives the reply's further fields."""

    def _capture_log(self) -> None:
        logger = logging.getLogger("ray.autoscaler")
        logger.setLevel(logging.INFO)
        logger.propagate = False
        logger.handlers = [self._errors]
        if path := os.environ.get(LOG_VARIABLE):
            layout = importlib.import_module("ray._private.ray_constants").LOGGER_FORMAT
            to_file = logging.FileHandler(path, encoding="utf-8")
            to_file.setFormatter(logging.Formatter(layout))
            to_file.addFilter(self._calls.clock.stamp)
            logger.addHandler(to_file)
