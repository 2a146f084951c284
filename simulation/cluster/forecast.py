"""A simulation from start to end: our engine and, beside it, a real autoscaler."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

from attrs import Factory, asdict, evolve, frozen

from schedref.conformance import registry
from schedref.conformance.formats.report import FORMAT
from schedref.conformance.running.open import TargetSpec, open_actor
from schedref.conformance.views import ray_releases
from schedref.model.reconciler.messages import Work
from schedref.model.values import UNIT
from schedref.simulation.cluster import _defects, explain
from schedref.simulation.cluster._load import Standing
from schedref.simulation.cluster.cluster import Cluster, NodeType, Trap
from schedref.simulation.cluster.demand import work_text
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
    standing: Standing = Factory(Standing)
    # The known defects that the cluster's release of Ray would hit.
    hits: tuple[_defects.Hit, ...] = ()

    def plain(self) -> dict[str, Any]:
        ours, *others = map(self._plain_ramp, self.ramps)
        node_types = (self.cluster.head, *self.cluster.workers)
        return {
            "format": FORMAT,
            "command": "simulate cluster",
            "ray_version": self.cluster.release and str(self.cluster.release),
            "defects": [
                {**ray_releases.plain(hit.defect), "effect": hit.effect, "remedy": hit.remedy}
                for hit in self.hits
            ],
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
                    "kind": "held" if one.is_held else "gang" if one.work.gang else "task",
                    "count": one.work.size,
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
        return not reasons & {
            "not-launched",
            "cut-short",
            "unknown-resources",
            "split-devices",
            "launch-failed",
        }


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
    standing: Standing | None = None,
) -> Forecast:
    standing, component = standing or Standing(), registry.component("reconciler")
    simulation = Simulation(cluster, demand, boot_ms, standing)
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
        singly = evolve(cluster, workers=tuple(map(_singly, cluster.workers)))
        wanted = Simulation(singly, demand, boot_ms, standing).first_plan(autoscalers[0])
    ends, spare = ramps[0].nodes, Counter(one.group.name for one in ramps[0].hosts if not one.jobs)
    situation = _defects.Situation(cluster, demand, standing.held, boot_ms, wanted, ends, spare)
    traps = (*cluster.traps, *_defects.departures(situation), *_uncertainties(situation, ramps))
    hits = _defects.hits(situation)
    return Forecast(evolve(cluster, traps=traps), demand, boot_ms, ramps, standing, hits)


def _singly(one: NodeType) -> NodeType:
    """As Ray's scheduler sees it, which knows nothing of replicas."""
    return evolve(
        one,
        hosts=1,
        min_replicas=one.min_workers,
        max_replicas=one.max_workers,
        replicas=one.replicas_at_start * one.hosts,
    )


def _uncertainties(situation: _defects.Situation, ramps: Sequence[Ramp]) -> Iterator[Trap]:
    cluster = situation.cluster
    for work in dict.fromkeys((*situation.demand, *situation.held)):
        is_told = any(
            work.resources == one.resources for one in (*ramps[0].waiting, *ramps[0].lacking)
        )
        if not is_told and (unknown := explain.unknowns(cluster, work)):
            yield Trap("unstated-resources", f"For {work_text(work)},", unknown)
    name, _, version = ramps[-1].target.partition(" ")
    run = ray_releases.Release.find(version) if name == "Ray" else None
    if run and run != situation.release:
        message = f"runs Ray {run}, but the known defects shown are those of {situation.release}."
        yield Trap("release-mismatch", "--target", message)
