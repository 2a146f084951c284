"""Celery's `--autoscale`. Its tasks are short, so one arrives at each tick with any demand."""

from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from celery.worker.autoscale import Autoscaler

from schedref.scalers import Cloud, Scaler


class Autoscale(Scaler):
    name = f"celery {version('celery')} Autoscaler"
    scale_down = "lasting"

    def create(self, cloud: Cloud) -> Any:
        self.patch(Autoscaler, "qty", property(lambda _: cloud.demand))
        self.patch(Autoscaler, "processes", property(lambda _: len(cloud.workers)))
        pool = SimpleNamespace(
            grow=lambda count: [cloud.launch() for _ in range(count)],
            shrink=lambda count: list(map(cloud.stop, cloud.workers[-count:])),
            maintain_pool=lambda: None,
        )
        return Autoscaler(pool, cloud.maximum, cloud.minimum, keepalive=cloud.delay_s)

    def tick(self, scaler: Any, cloud: Cloud) -> None:
        scaler.maybe_scale("a task" if cloud.demand else None)
