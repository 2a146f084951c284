"""SkyServe's autoscaler. A task is one request a second, and a slot serves one."""

from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from sky.serve.autoscalers import RequestRateAutoscaler
from sky.serve.serve_state import ReplicaStatus

from schedref.scalers import Cloud, Scaler


class RequestRate(Scaler):
    name = f"skypilot {version('skypilot')} RequestRateAutoscaler"
    period_s, scale_down = 20, "lasting"
    has_slots = fills_minimum = True

    def create(self, cloud: Cloud) -> Any:
        spec = SimpleNamespace(min_replicas=cloud.minimum, max_replicas=cloud.maximum)
        spec.target_qps_per_replica, spec.num_overprovision = cloud.slots, None
        spec.upscale_delay_seconds, spec.downscale_delay_seconds = 0, cloud.delay_s
        return RequestRateAutoscaler("service", spec)

    def tick(self, scaler: Any, cloud: Cloud) -> None:
        scaler.request_timestamps = [cloud.now] * cloud.demand * scaler.qps_window_size
        replicas = [self.replica(each, each in cloud.ready()) for each in cloud.workers]
        for decision in scaler._generate_scaling_decisions(replicas):
            if decision.operator.name == "SCALE_UP":
                cloud.launch()
            else:
                cloud.stop(decision.target)

    def replica(self, worker: int, is_ready: bool) -> Any:
        status = ReplicaStatus.READY if is_ready else ReplicaStatus.PROVISIONING
        facts = {"version": 1, "is_terminal": False, "cluster_name": str(worker)}
        return SimpleNamespace(replica_id=worker, status=status, **facts)
