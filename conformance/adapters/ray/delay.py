"""Ray Serve's delay logic, on a virtual clock."""

import importlib
from types import SimpleNamespace
from typing import Any

from schedref.conformance.adapters.ray import importing


def load_policy() -> Any:
    importing.import_ray()
    importing.skip_initialisers("ray.serve")
    importing.stub_out("ray.serve.config", "ray.serve._private.common")
    policy = importlib.import_module("ray.serve.autoscaling_policy")
    if not hasattr(policy, "_apply_delay_logic"):
        raise importing.too_old("the delay as a function of its own", "2.54")
    return policy


class RayDelay:
    # Serve's controller sleeps 0.1 s between passes, so it promises nothing finer.
    features = ("slow-calls",)

    def __init__(self) -> None:
        self._policy = load_policy()
        self._policy.time = SimpleNamespace(time=self._read_clock)
        self.name = importing.ray_name()

    def reset(self, config: dict[str, Any]) -> None:
        to_zero_ms = config["downscale_to_zero_delay_ms"]
        self._now_ms: int = 0
        self._replicas = config["replicas"]
        self._state: dict[str, Any] = {}
        self._config = SimpleNamespace(
            upscale_delay_s=config["upscale_delay_ms"] / 1000,
            downscale_delay_s=config["downscale_delay_ms"] / 1000,
            downscale_to_zero_delay_s=None if to_zero_ms is None else to_zero_ms / 1000,
        )

    def step(self, command: dict[str, Any]) -> dict[str, Any]:
        self._reading_ms = self._now_ms + command["after_ms"]
        self._now_ms = self._reading_ms + command.get("takes_ms", 0)
        self._replicas, self._state = self._policy._apply_delay_logic(
            command["replicas"], self._replicas, self._config, self._state
        )
        return {"replicas": self._replicas}

    def _read_clock(self) -> float:
        reading_ms, self._reading_ms = self._reading_ms, self._now_ms
        return float(reading_ms / 1000)
