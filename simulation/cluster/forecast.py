"""A simulation from start to end: our engine and, beside it, a real autoscaler."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any

from attrs import asdict, frozen

from schedref.conformance import registry
from schedref.conformance.formats.report import FORMAT
from schedref.conformance.running.open import TargetSpec, open_actor
from schedref.model.reconciler.messages import Work
from schedref.model.values import UNIT
from schedref.simulation.cluster import explain
from schedref.simulation.cluster.cluster import Cluster, NodeType
from schedref.simulation.cluster.ramp import Ramp, Simulation

ENGINE = TargetSpec("engine")
BUDGET_SECONDS = 300.0


@frozen
class Forecast:
    """The engine's ramp comes first."""

    cluster: Cluster
    demand: tuple[Work, ...]
    boot_ms: int
    ramps: Sequence[Ramp]

    def plain(self) -> dict[str, Any]:
        ours, *others = map(self._plain_ramp, self.ramps)
        node_types = (self.cluster.head, *self.cluster.workers)
        return {
            "format": FORMAT,
            "command": "simulate cluster",
            **ours,
            "cluster": {"kind": self.cluster.kind, "name": self.cluster.name},
            "boot_s": self.boot_ms / 1000,
            "node_types": {one.name: _plain_type(one) for one in node_types},
            "warnings": [asdict(trap) for trap in self.cluster.traps],
            **({"beside": others[0]} if others else {}),
        }

    def _plain_ramp(self, ramp: Ramp) -> dict[str, Any]:
        names = [one.name for one in self.cluster.workers]
        return {
            "target": ramp.target,
            "nodes": {name: ramp.nodes[name] for name in names},
            "unplaced": ramp.unplaced,
            "on_head": ramp.on_head,
            "time_to_capacity_s": ramp.capacity_ms / 1000 if self.has_capacity(ramp) else None,
            "limited_by": {wait.value: ms / 1000 for wait, ms in ramp.waits_ms.most_common()},
            "unplaced_demand": [
                {
                    "count": one.work.count,
                    "resources": {name: each / UNIT for name, each in one.work.resources.items()},
                    "reason": one.reason,
                    "explanation": one.explanation,
                }
                for one in explain.of_unplaced(self.cluster, ramp)
            ],
            "rounds": ramp.rounds,
            "error": ramp.error,
            "cut_short": ramp.cut_short or None,
            "ramp": [
                {"time_s": time_ms / 1000, "nodes": dict(nodes), "waiting": waiting}
                for time_ms, nodes, waiting in ramp.points
            ],
        }

    def has_capacity(self, ramp: Ramp) -> bool:
        """All that the limits allow to run is running."""
        reasons = {one.reason for one in explain.of_unplaced(self.cluster, ramp)}
        return not reasons & {"not-launched", "cut-short"}


def _plain_type(node_type: NodeType) -> dict[str, Any]:
    return {
        "resources": node_type.resources,
        "min_workers": node_type.min_workers,
        "max_workers": node_type.max_workers,
        "hosts": node_type.hosts,
        "labels": node_type.labels,
    }


def forecast(
    cluster: Cluster,
    demand: tuple[Work, ...],
    boot_ms: int,
    beside: TargetSpec = ENGINE,
    budget_seconds: float = BUDGET_SECONDS,
    on_progress: Callable[[str], None] = lambda status: None,
) -> Forecast:
    simulation, component = Simulation(cluster, demand, boot_ms), registry.component("reconciler")
    with ExitStack() as stack:
        specs = dict.fromkeys((ENGINE, beside))
        autoscalers = [stack.enter_context(closing(open_actor(component, one))) for one in specs]
        ramps = [
            simulation.run(
                autoscaler,
                budget_seconds,
                timed=spec.name in component.adapters,
                on_progress=on_progress,
            )
            for spec, autoscaler in zip(specs, autoscalers, strict=True)
        ]
    return Forecast(cluster, demand, boot_ms, ramps)
