"""The core of Dask's adaptive clusters, with a worker for each task."""

from importlib.metadata import version
from typing import Any

from distributed.deploy.adaptive_core import AdaptiveCore

from schedref.scalers import Cloud, Scaler


class Adaptive(Scaler):
    name = f"distributed {version('distributed')} AdaptiveCore"
    scale_down, fills_minimum = "idle", True

    def create(self, cloud: Cloud) -> Any:
        class Core(AdaptiveCore):
            plan = requested = property(lambda _: set(cloud.workers))
            observed = property(lambda _: set(cloud.ready()))

            async def target(self) -> int:
                return cloud.demand

            async def scale_up(self, n: int) -> None:
                while len(cloud.workers) < n:
                    cloud.launch()

            async def scale_down(self, workers: list[int]) -> None:
                for worker in workers:
                    cloud.stop(worker)

        return Core(cloud.minimum, cloud.maximum, wait_count=round(cloud.delay_s / self.period_s))

    async def tick(self, core: Any, cloud: Cloud) -> None:
        await core.adapt()
