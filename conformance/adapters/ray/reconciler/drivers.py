"""The jobs that Ray's global control store lists: one driver for as long as there is work."""

from types import SimpleNamespace
from typing import Any

from schedref.conformance.adapters.ray.reconciler.calls import EPOCH_NS
from schedref.conformance.adapters.ray.reconciler.kubernetes import Plain

# Ray's dashboard is a job too, and never ends.
DASHBOARD = "_ray_internal_dashboard"


def _job(namespace: str, end_ms: int | None) -> Any:
    config = SimpleNamespace(ray_namespace=namespace)
    return SimpleNamespace(config=config, is_dead=end_ms is not None, end_time=end_ms or 0)


class Drivers:
    def __init__(self) -> None:
        self._has_work = False
        self._ends_ms: list[int] = []

    def show(self, view: Plain) -> None:
        is_busy = any(n["health"] != "dead" and n["idle_ms"] is None for n in view["nodes"])
        has_work = bool(is_busy or view["waiting"] or view["held"])
        if self._has_work and not has_work:
            self._ends_ms.append(EPOCH_NS // 10**6 + view["now_ms"])
        self._has_work = has_work

    def jobs(self) -> dict[int, Any]:
        ends_ms = [*self._ends_ms, *[None] * self._has_work]
        return dict(enumerate([_job(DASHBOARD, None), *(_job("user", end) for end in ends_ms)]))
