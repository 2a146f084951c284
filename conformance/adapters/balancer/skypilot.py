"""The default policy of SkyServe's load balancer."""

from importlib.metadata import version
from typing import Any

from sky.serve.load_balancing_policies import LeastLoadPolicy

from schedref.balancers import Balancer


class LeastLoad(Balancer):
    name = f"skypilot {version('skypilot')} LeastLoadPolicy"
    least_loaded = spreads_ties = True

    def create(self) -> Any:
        return LeastLoadPolicy()

    def members(self, policy: Any, names: list[str]) -> None:
        policy.set_ready_replicas(names)

    def pick(self, policy: Any) -> Any:
        return policy._select_replica(None)

    def started(self, policy: Any, name: str) -> None:
        policy.pre_execute_hook(name, None)

    def ended(self, policy: Any, name: str, ticket: None) -> None:
        policy.post_execute_hook(name, None)

    def load(self, policy: Any, name: str) -> Any:
        return policy.load_map.get(name, 0)
