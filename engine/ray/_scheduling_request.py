"""Reads Ray's `SchedulingRequest` into the engine's values.

Whatever cannot be said in those values raises ValueError, with words for the log.
"""

from collections import Counter, defaultdict
from typing import Any

from ray.autoscaler._private.constants import AUTOSCALER_CONSERVE_GPU_NODES
from ray.autoscaler.v2.scheduler import SchedulingNode
from ray.core.generated.common_pb2 import LabelSelectorOperator
from ray.core.generated.instance_manager_pb2 import Instance, NodeKind

from schedref.engine._inputs import UNIT
from schedref.engine.scheduler import DemandScheduler
from schedref.engine.scheduler._values import (
    IMPLICIT_PREFIX,
    Demand,
    Gang,
    NodeType,
    Plan,
    Strategy,
    Worker,
)

# No node type has this name, so the engine neither counts nor stops the head.
_HEAD = ""
# The label and its value that Ray puts on each node that runs a bundle of a STRICT_SPREAD group.
Mark = tuple[str, str]
_NEGATIONS = {
    LabelSelectorOperator.LABEL_OPERATOR_IN: "",
    LabelSelectorOperator.LABEL_OPERATOR_NOT_IN: "!",
}


class Problem:
    """`records` holds Ray's record of each instance that could run work, by its id."""

    def __init__(self, request: Any) -> None:
        _refuse_unsupported_settings(request)
        self.records: dict[str, Any] = {}
        self.workers: list[Worker] = []
        self.outdated: set[str] = set()
        self._draining: set[str] = set()
        heads: Counter[str] = Counter()
        for instance in filter(SchedulingNode.is_schedulable, request.current_instances):
            record = instance.im_instance
            if record.status == Instance.RAY_RUNNING and instance.ray_node is None:
                continue
            self.records[record.instance_id] = instance
            if worker := _worker(instance, request):
                self.workers.append(worker)
            if record.node_kind == NodeKind.HEAD:
                heads[record.instance_type] += bool(worker)
                continue
            if record.status == Instance.RAY_STOP_REQUESTED:
                self._draining.add(record.instance_id)
            if not request.disable_launch_config_check and _is_outdated(record, request):
                self.outdated.add(record.instance_id)
        self.scheduler = _scheduler(request, heads)
        self.tasks = [_counted(one) for one in request.resource_requests]
        self.held = [
            _counted(one)
            for constraint in request.cluster_resource_constraints
            for one in constraint.resource_requests
        ]
        marked: dict[Mark, list[Any]] = defaultdict(list)
        for worker in self.workers if request.gang_resource_requests else ():
            for mark in worker.labels.items():
                marked[mark].append(worker.id)
        taken = {name for config in request.node_type_configs.values() for name in config.labels}
        self.gangs = [_gang(gang, marked, taken) for gang in request.gang_resource_requests]

    def plan(self) -> Plan:
        return self.scheduler._plan(
            self.workers, self.tasks, self.gangs, self.held, self._draining, self.outdated
        )


def _is_outdated(record: Any, request: Any) -> bool:
    """A record without a hash is not known to be outdated. Ray stops those too."""
    if (config := request.node_type_configs.get(record.instance_type)) is None:
        return True
    wanted, launched = config.launch_config_hash, record.launch_config_hash
    return bool(wanted and launched and wanted != launched)


def _refuse_unsupported_settings(request: Any) -> None:
    if request.pending_idle_timeout_s is not None:
        raise ValueError("pending nodes have an idle timeout")
    if not AUTOSCALER_CONSERVE_GPU_NODES:
        raise ValueError("AUTOSCALER_CONSERVE_GPU_NODES is off")
    if request.ippr_specs and request.ippr_specs.groups:
        raise ValueError("pods may be resized in place")
    if len(request.cluster_resource_constraints) > 1:
        raise ValueError("there are several cluster constraints")


def _scheduler(request: Any, heads: Counter[str]) -> DemandScheduler:
    """Ray's limits include the head, and ours do not."""
    preferences = {
        name: (
            request.recoverable_resource_availabilities.get(name, 1.0),
            config.priority,
            request.cloud_resource_availabilities.get(name, 1.0),
        )
        for name, config in request.node_type_configs.items()
    }
    ranks = {value: rank for rank, value in enumerate(sorted(set(preferences.values())))}
    # The engine gives the head priority 0.
    zero = next((ranks[preferences[name]] for name in heads if name in preferences), 0)
    types = [
        NodeType(
            name,
            config.resources,
            max(0, config.min_worker_nodes - heads[name]),
            max(0, config.max_worker_nodes - heads[name]),
            labels=config.labels,
            idle_timeout_s=config.idle_timeout_s,
            priority=ranks[preferences[name]] - zero,
        )
        for name, config in request.node_type_configs.items()
    ]
    cap = None if request.max_num_nodes is None else request.max_num_nodes - heads.total()
    return DemandScheduler(types, max_workers=cap, idle_timeout_s=request.idle_timeout_s)


def _worker(instance: Any, request: Any) -> Worker | None:
    record, node = instance.im_instance, instance.ray_node
    is_head = record.node_kind == NodeKind.HEAD
    if record.status == Instance.RAY_RUNNING:
        total = dict(node.total_resources)
        return Worker(
            record.instance_id,
            _HEAD if is_head else record.instance_type,
            total,
            _within(total, dict(node.available_resources)),
            labels={**node.labels, **node.dynamic_labels},
            idle_s=node.idle_duration_ms / 1000,
        )
    if (config := request.node_type_configs.get(record.instance_type)) is None:
        return None
    if is_head:
        return Worker(record.instance_id, _HEAD, config.resources, labels=config.labels)
    return Worker(record.instance_id, record.instance_type)


def _within(total: dict[str, float], free: dict[str, float]) -> dict[str, float]:
    """A node that is oversubscribed, or is being resized, must not cost the round."""
    for name, amount in free.items():
        if not 0 <= amount <= total.get(name, 0):
            free[name] = max(0, min(amount, total.get(name, int(name.startswith(IMPLICIT_PREFIX)))))
    return free


def _counted(one: Any) -> Demand:
    if one.request.placement_constraints:
        raise ValueError("a request outside a placement group has a placement constraint")
    return _demand(one.request, one.count)


def _demand(request: Any, count: int) -> Demand:
    resources = {
        name: 1 / UNIT if 0 < amount < 1 / UNIT else amount
        for name, amount in request.resources_bundle.items()
    }
    return Demand(resources, count, [_selector(one) for one in request.label_selectors])


def _selector(selector: Any) -> dict[str, str]:
    conditions = {}
    for constraint in selector.label_constraints:
        key, values = constraint.label_key, constraint.label_values
        if key in conditions or constraint.operator not in _NEGATIONS or "," in "".join(values):
            raise ValueError(f"the conditions on label {key!r} do not make a label selector")
        conditions[key] = f"{_NEGATIONS[constraint.operator]}in({','.join(values)})"
    return conditions


def _gang(gang: Any, marked: dict[Mark, list[Any]], taken: set[str]) -> Gang:
    """`marked` gives the workers with each label. `taken` holds labels that cannot be a mark."""
    bundles = gang.bundle_selectors[0].resource_requests if gang.bundle_selectors else gang.requests
    constraints = list(bundles[0].placement_constraints) if bundles else []
    if len(constraints) > 1 or any(list(b.placement_constraints) != constraints for b in bundles):
        raise ValueError("a placement group has several different placement constraints")
    strategy: Strategy = "PACK"
    avoid = []
    if constraints and constraints[0].HasField("affinity"):
        strategy = "STRICT_PACK"
    elif constraints:
        strategy, apart = "STRICT_SPREAD", constraints[0].anti_affinity
        if apart.label_name in taken:
            raise ValueError("a STRICT_SPREAD group shares its label with a group or a node type")
        taken.add(apart.label_name)
        avoid = marked[apart.label_name, apart.label_value]
    return Gang([_demand(bundle, 1) for bundle in bundles], strategy, avoid=avoid)
