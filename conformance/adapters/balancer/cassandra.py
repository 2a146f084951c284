"""The round-robin policy of Cassandra's driver."""

from importlib.metadata import version
from typing import Any

from cassandra.policies import RoundRobinPolicy

from schedref.balancers import Balancer


class RoundRobin(Balancer):
    name = f"cassandra-driver {version('cassandra-driver')} RoundRobinPolicy"
    spreads_ties = True

    def create(self) -> Any:
        self.hosts: list[str] = []
        return RoundRobinPolicy()

    def members(self, policy: Any, names: list[str]) -> None:
        for name in sorted({*self.hosts} ^ {*names}):
            (policy.on_add if name in names else policy.on_remove)(name)
        self.hosts = names

    def pick(self, policy: Any) -> Any:
        return next(iter(policy.make_query_plan()), None)

    def mark_dead(self, policy: Any, name: str) -> None:
        policy.on_down(name)

    def mark_alive(self, policy: Any, name: str) -> None:
        policy.on_up(name)
