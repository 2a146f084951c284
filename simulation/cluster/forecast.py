"""A simulation from start to end: our engine and, beside it, a real autoscaler."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

from attrs import asdict, evolve, frozen

from schedref.conformance import registry
from schedref.conformance.formats.report import FORMAT
from schedref.conformance.running.open import TargetSpec, open_actor
from schedref.conformance.views import ray_releases
from schedref.model.values import UNIT
from schedref.simulation.cluster import _defects, explain
from schedref.simulation.cluster._load import Load
from schedref.simulation.cluster.cluster import Cluster, NodeType, Trap
from schedref.simulation.cluster.demand import work_text
from schedref.simulation.cluster.ramp import Progress, Ramp, Simulation

ENGINE = TargetSpec("engine")
BUDGET_SECONDS = 300.0


@frozen
class Forecast:
    """The engine's ramp comes first."""

    load: Load
    ramps: Sequence[Ramp]
    # The known defects that the cluster's release of Ray would hit.
    hits: tuple[_defects.Hit, ...]

    @property
    def cluster(self) -> Cluster:
        return self.load.cluster

    def plain(self) -> dict[str, Any]:
        ours, *others = map(self._plain_ramp, self.ramps)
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
            "boot_s": self.load.boot_ms / 1000,
            "node_types": {one.name: _plain_type(one) for one in self.cluster.node_types},
            "warnings": [asdict(trap) for trap in self.cluster.traps],
            **({"beside": others[0]} if others else {}),
        }

    def _plain_ramp(self, ramp: Ramp) -> dict[str, Any]:
        unplaced = explain.of_unplaced(self.load, ramp)
        has_capacity = all(one.reason in explain.LIMITS for one in unplaced)
        return {
            "target": ramp.target,
            "nodes": {one.name: ramp.nodes[one.name] for one in self.cluster.workers},
            "unplaced": ramp.unplaced,
            "on_head": ramp.on_head,
            "time_to_capacity_s": ramp.capacity_ms / 1000 if has_capacity else None,
            "limited_by": {wait.value: ms / 1000 for wait, ms in ramp.waits_ms.most_common()},
            "unplaced_demand": [
                {
                    "kind": "held" if one.is_held else "gang" if one.work.gang else "task",
                    "count": one.work.size,
                    "resources": {name: each / UNIT for name, each in one.work.resources.items()},
                    "reason": one.reason,
                    "explanation": one.explanation,
                }
                for one in unplaced
            ],
            "rounds": ramp.rounds,
            "error": ramp.error,
            "cut_short": ramp.cut_short or None,
            "ramp": [
                {"time_s": time_ms / 1000, "nodes": dict(nodes), "waiting": waiting}
                for time_ms, nodes, waiting in ramp.points
            ],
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
    load: Load,
    beside: TargetSpec = ENGINE,
    budget_seconds: float = BUDGET_SECONDS,
    on_progress: Progress = lambda status: None,
) -> Forecast:
    cluster, component, ramps = load.cluster, registry.component("reconciler"), []
    singly = evolve(cluster, workers=tuple(map(_singly, cluster.workers)))
    simulation = Simulation(load)
    with ExitStack() as stack:
        specs = dict.fromkeys((ENGINE, beside))
        autoscalers = [stack.enter_context(closing(open_actor(component, one))) for one in specs]
        for spec, autoscaler in zip(specs, autoscalers, strict=True):
            timed = spec.name in component.adapters
            ramps.append(simulation.run(autoscaler, budget_seconds, on_progress, timed=timed))
        wanted = Simulation(evolve(load, cluster=singly)).first_plan(autoscalers[0])
    spare = Counter(one.group.name for one in ramps[0].hosts if not one.jobs)
    situation = _defects.Situation(load, wanted, ramps[0].nodes, spare)
    cluster = cluster.warned(*_defects.departures(situation), *_uncertainties(situation, ramps))
    return Forecast(evolve(load, cluster=cluster), ramps, _defects.hits(situation))


def _singly(one: NodeType) -> NodeType:
    """As Ray's scheduler sees it, which knows nothing of replicas."""
    return evolve(
        one,
        hosts=1,
        min_replicas=one.min_workers,
        max_replicas=one.max_workers,
        replicas=one.workers_at_start,
    )


def _uncertainties(situation: _defects.Situation, ramps: Sequence[Ramp]) -> Iterator[Trap]:
    told = [one.resources for one in (*ramps[0].waiting, *ramps[0].lacking)]
    for work in dict.fromkeys(situation.load.work):
        if work.resources not in told and (unknown := explain.unknowns(situation.cluster, work)):
            yield Trap("unstated-resources", f"For {work_text(work)},", unknown)
    name, _, version = ramps[-1].target.partition(" ")
    run = ray_releases.Release.find(version) if name == "Ray" else None
    if run and run != situation.release:
        message = f"runs Ray {run}, but the known defects shown are those of {situation.release}."
        yield Trap("release-mismatch", "--target", message)
