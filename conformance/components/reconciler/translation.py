"""The messages as the engine's values. A wrong type is handed on, for the engine to refuse."""

import copy
import json
from collections.abc import Mapping
from typing import Any, TypeVar

from attrs import evolve

from schedref.engine import Demand, DemandScheduler, Gang, NodeType, Unplaced, Worker
from schedref.model.reconciler import messages as say
from schedref.model.reconciler.invalid_inputs import InvalidInput, Part
from schedref.model.reconciler.messages import REPLICAS_MAX, Config, Reason, Round, Shortage, Work
from schedref.model.values import UNIT, Map

Message = TypeVar("Message")

# A caller writes an even split as a fraction, which Ray's core truncates.
_FRACTIONS = {UNIT // 6: 1 / 6, 2 * UNIT // 3: 2 / 3}
_TRUNCATED = {fraction: amount for amount, fraction in _FRACTIONS.items()}
REASONS = {
    "no type fits": Reason.NO_GROUP_FITS,
    "no label matches": Reason.NO_LABEL_MATCHES,
    "type maximum": Reason.GROUP_MAXIMUM,
    "cluster maximum": Reason.CLUSTER_MAXIMUM,
}


def _divided(value: Any, divisor: int) -> Any:
    return value / divisor if type(value) in (int, float) else value


def _floats(amounts: Any) -> Any:
    if not isinstance(amounts, Mapping):
        return amounts
    return {name: _FRACTIONS.get(one) or _divided(one, UNIT) for name, one in amounts.items()}


def _units(amount: float) -> int:
    return _TRUNCATED.get(amount) or round(amount * UNIT)


def _node_type(group: say.Group) -> NodeType:
    return NodeType(
        group.name,
        _floats(group.resources),
        group.machines_min,
        # No case reaches the highest maximum, so it stands for none.
        None if group.max_replicas == REPLICAS_MAX else group.machines_max,
        labels=group.labels,
        hosts=group.hosts,
        idle_timeout_s=_divided(group.idle_timeout_ms, 1000),
        priority=group.priority,
    )


def scheduler(config: Config) -> DemandScheduler:
    types, idle_s = map(_node_type, config.groups), _divided(config.idle_timeout_ms, 1000)
    return DemandScheduler(types, max_workers=config.max_workers, idle_timeout_s=idle_s)


def worker(node: say.Node) -> Worker:
    total, free, idle_s = _floats(node.total), _floats(node.free), (node.idle_ms or 0) / 1000
    return Worker(
        node.machine,
        node.group,
        total,
        free,
        labels=node.labels,
        idle_s=idle_s,
        replica=node.replica,
    )


def demand(work: Work) -> Demand:
    selectors = work.selectors if work.fallback else work.selector
    return Demand(_floats(work.resources), work.count, selectors)


def gang(work: Work) -> Gang:
    strategy: Any = work.gang.value if isinstance(work.gang, say.Strategy) else work.gang
    return Gang([demand(shape) for shape in work.shapes], strategy)


def shortage(unplaced: Unplaced) -> Shortage:
    left: Any = unplaced.demand
    resources = Map({name: _units(amount) for name, amount in left.resources.items()})
    selectors = tuple(map(Map, left.selectors))
    return Shortage(
        say.Kind(unplaced.kind), REASONS[unplaced.reason], resources, left.count, selectors
    )


def invalidated(view: Round, flaw: InvalidInput) -> Round:
    """The round with the flaw in its place, past the checks that the messages make themselves."""
    fields, config = json.loads(flaw.fields), view.config

    def first_of(values: tuple[Message, ...]) -> tuple[Message, ...]:
        return _unchecked(values[0], fields), *values[1:]

    match flaw.part:
        case Part.CONFIG:
            return evolve(view, config=_unchecked(config, fields))
        case Part.GROUP:
            return evolve(view, config=_unchecked(config, {"groups": first_of(config.groups)}))
        case Part.NODE:
            return evolve(view, nodes=first_of(view.nodes))
        case Part.WORK:
            return evolve(view, waiting=first_of(view.waiting))


def _unchecked(message: Message, fields: Mapping[str, object]) -> Message:
    changed = copy.copy(message)
    for name, value in fields.items():
        object.__setattr__(changed, name, value)
    return changed
