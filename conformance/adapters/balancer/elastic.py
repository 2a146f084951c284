"""The node pool of Elasticsearch's client. Its first nodes are fixed, so each list gets a pool."""

from importlib.metadata import version
from typing import Any

from elastic_transport import BaseNode, NodeConfig, NodePool

from schedref.balancers import Balancer


class RoundRobin(Balancer):
    name = f"elastic-transport {version('elastic-transport')} NodePool"
    spreads_ties = True

    def create(self) -> None:
        pass

    def members(self, _: None, names: list[str]) -> None:
        configs = [NodeConfig("http", name, 9200) for name in names]
        # A dead node is tried again after an hour.
        self.pool = NodePool(configs, BaseNode, 3600, 3600)
        self.nodes = {node.config.host: node for node in self.pool.all()}

    def pick(self, _: None) -> Any:
        return self.pool.get().config.host

    def mark_dead(self, _: None, name: str) -> None:
        self.pool.mark_dead(self.nodes[name])

    def mark_alive(self, _: None, name: str) -> None:
        self.pool.mark_live(self.nodes[name])
