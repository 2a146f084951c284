"""The `scaler` component."""

from schedref.conformance import staged
from schedref.conformance.harness.scaler import ScalerWorld
from schedref.engine import Demand, DemandScheduler, NodeType, Worker
from schedref.scalers import Cloud, Scaler


class Engine(Scaler):
    """The engine's `DemandScheduler`, described as any user's autoscaler would be."""

    has_slots = fills_minimum = True
    scale_down = "idle"

    def create(self, cloud: Cloud) -> DemandScheduler:
        total = {"CPU": cloud.slots}
        node = NodeType("node", total, min_workers=cloud.minimum, max_workers=cloud.maximum)
        return DemandScheduler([node], idle_timeout_s=cloud.delay_s)

    def tick(self, scheduler: DemandScheduler, cloud: Cloud) -> None:
        ready, total = cloud.ready(), {"CPU": cloud.slots}
        workers = [Worker(each, "node") for each in cloud.workers if each not in ready]
        for each in ready:
            free = {"CPU": cloud.slots - cloud.running(each)}
            workers.append(Worker(each, "node", total, free, idle_s=cloud.idle_s(each)))
        waiting = cloud.demand - sum(map(cloud.running, ready))
        plan = scheduler.schedule(workers, [Demand({"CPU": 1}, count=waiting)] if waiting else [])
        for _ in range(plan.launch.get("node", 0)):
            cloud.launch()
        for each in cloud.workers:
            if each in plan.stop:
                cloud.stop(each)


COMPONENT = staged.component(
    "scaler",
    "Any autoscaler: it launches and stops workers to follow a demand.",
    ScalerWorld,
    Engine,
    {
        "celery": "celery:Autoscale",
        "dask-adaptive": "dask:Adaptive",
        "parsl": "parsl:HtexAutoScale",
        "skypilot-scaler": "skypilot:RequestRate",
    },
)
