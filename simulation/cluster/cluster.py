"""A cluster as its autoscaler sees it, whichever kind of file described it."""

import re

from attrs import Factory, evolve, frozen

from schedref.conformance.views.ray_releases import Release
from schedref.model.reconciler.lifecycle import CONCURRENT_LAUNCHES, ROUND_INTERVAL_MS
from schedref.model.reconciler.messages import Config, Group
from schedref.model.values import UNIT, Map

GROUPS_MAX = 1000


@frozen
class NodeType:
    """Resources are whole numbers, and memory is in bytes. A replica is `hosts` nodes."""

    name: str
    resources: dict[str, int]
    min_replicas: int = 0
    max_replicas: int = 0
    replicas: int = 0
    hosts: int = 1
    labels: dict[str, str] = Factory(dict)
    idle_timeout_ms: int | None = None
    priority: int = 0
    # A pattern for the resources that it may have beyond those stated, which Ray would look up.
    unstated: str = ""
    # Why its launches fail, by a status. It then keeps the size that it starts with.
    launch_failure: str = ""

    def may_have(self, name: str) -> bool:
        return name not in self.resources and bool(re.fullmatch(self.unstated, name))

    @property
    def min_workers(self) -> int:
        return self.min_replicas * self.hosts

    @property
    def max_workers(self) -> int:
        return self.max_replicas * self.hosts

    @property
    def replicas_at_start(self) -> int:
        least = 0 if self.launch_failure else self.min_replicas
        return min(max(self.replicas, least), self.max_replicas)

    @property
    def workers_at_start(self) -> int:
        return self.replicas_at_start * self.hosts

    @property
    def amounts(self) -> Map[str, int]:
        return Map({name: whole * UNIT for name, whole in self.resources.items() if whole})

    def group(self, lowest_priority: int = 0) -> Group:
        most = self.replicas_at_start if self.launch_failure else self.max_replicas
        # No demand here selects by label, and older releases of Ray would refuse the labels.
        return Group(
            self.name,
            self.amounts,
            min(self.min_replicas, most),
            most,
            self.hosts,
            idle_timeout_ms=self.idle_timeout_ms,
            priority=self.priority - lowest_priority,
        )


@frozen
class Trap:
    """Something in the file that will not do what it seems to. `name` is for scripts."""

    name: str
    place: str
    message: str
    # The newest KubeRay refuses the object for it.
    is_rejected: bool = False


@frozen(kw_only=True)
class Cluster:
    kind: str
    name: str
    head: NodeType
    workers: tuple[NodeType, ...]
    speed_percent: int
    idle_timeout_ms: int
    concurrent_launches: int = CONCURRENT_LAUNCHES
    round_interval_ms: int = ROUND_INTERVAL_MS
    max_workers: int | None = None
    is_kuberay: bool = True
    traps: tuple[Trap, ...] = ()
    release: Release | None = None

    @property
    def node_types(self) -> tuple[NodeType, ...]:
        return self.head, *self.workers

    def warned(self, *traps: Trap) -> "Cluster":
        return evolve(self, traps=(*self.traps, *traps))

    @property
    def is_version_one(self) -> bool:
        return any(trap.name == "autoscaler-v1" for trap in self.traps)

    def config(self) -> Config:
        # Only their order matters, and the model has no negative priorities.
        lowest = min([0, *(worker.priority for worker in self.workers)])
        return Config(
            tuple(worker.group(lowest) for worker in self.workers),
            self.speed_percent,
            self.concurrent_launches,
            self.idle_timeout_ms,
            self.max_workers,
        )
