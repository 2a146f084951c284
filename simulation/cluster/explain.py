"""Why a ramp took as long as it did, and why some demand never found a node."""

from attrs import evolve, frozen

from schedref.invariants.text import count, listing, quantity
from schedref.model.reconciler import placement
from schedref.model.reconciler.messages import Health, Strategy, Work
from schedref.model.reconciler.placement import Host, Job
from schedref.model.values import UNIT
from schedref.simulation.cluster._load import Load
from schedref.simulation.cluster.cluster import Cluster, NodeType
from schedref.simulation.cluster.demand import amount_text
from schedref.simulation.cluster.ramp import NODES_MAX, Ramp, Wait, lacking_on
from schedref.simulation.cluster.traps import LAUNCHES

# With only these reasons left, all that the limits allow to run is running.
LIMITS = ("no-group-fits", "group-maximum", "cluster-maximum")


@frozen
class Unplaced:
    """`reason` is for scripts."""

    work: Work
    reason: str
    explanation: str
    # It was asked for by `request_resources`.
    is_held: bool = False


def of_wait(wait: Wait, cluster: Cluster) -> str:
    if wait is Wait.CONCURRENCY:
        where = "in autoscalerOptions.env" if cluster.is_kuberay else "in the head's environment"
        nodes = count(cluster.concurrent_launches, "node")
        return f"A round launches at most {nodes}. Raise {LAUNCHES} {where}."
    if wait is Wait.SPEED:
        speed = quantity(cluster.speed_percent * UNIT // 100)
        setting = (
            "upscalingMode: Conservative" if cluster.is_kuberay else f"upscaling_speed: {speed}"
        )
        return f"With `{setting}`, a round launches at most {speed} for each running node, or one."
    return {
        Wait.COLD_START: "One node was launched where the limits allow more.",
        Wait.BOOT: "All nodes had been launched, and were booting.",
        Wait.COMPUTING: "The autoscaler was computing; that is its real CPU time on this machine.",
        Wait.UNANSWERED: "Launches were under way for which the cloud had not been asked.",
    }[wait]


def of_unplaced(load: Load, ramp: Ramp) -> list[Unplaced]:
    reasons = {work: _why(load, ramp, work, is_held=False) for work in set(ramp.waiting)}
    return [
        *(Unplaced(work, *reasons[work]) for work in ramp.waiting),
        *(Unplaced(work, *_why(load, ramp, work, is_held=True), True) for work in ramp.lacking),
    ]


def _units(work: Work) -> tuple[Work, ...]:
    """What must each fit on one node."""
    if work.gang is Strategy.STRICT_PACK:
        return (Work(1, work.total),)
    return tuple(evolve(shape, gang=None) for shape in work.shapes)


def _fits(work: Work, node_type: NodeType) -> bool:
    has = node_type.resources
    return all(has.get(name, 0) * UNIT >= amount for name, amount in work.resources.items())


def unknowns(cluster: Cluster, work: Work) -> str:
    """The workers that the work fits only if they have resources that the file leaves out."""
    unknown: dict[str, list[str]] = {}
    for unit in _units(work):
        for one in cluster.workers:
            has = one.amounts
            lacks = [name for name, amount in unit.resources.items() if has.get(name, 0) < amount]
            if one.max_replicas and lacks and all(map(one.may_have, lacks)):
                unknown[one.name] = sorted(lacks)
    if not unknown:
        return ""
    group, names = next(iter(unknown.items()))
    return (
        f"it is unknown whether it fits {listing(unknown)}, since Ray fills resources in from the "
        f"instance type; give them, as in --resources {group}:{'=...,'.join(names)}=..."
    )


def _is_within_maximums(load: Load, ramp: Ramp, work: Work, *, is_held: bool) -> bool:
    """For what comes whole or not at all."""
    size = sum(one.count for one in load.held) if is_held else work.size
    hosts = list(ramp.hosts)
    for one in load.cluster.workers:
        group, more = one.group(), min(one.max_workers - ramp.nodes[one.name], size, NODES_MAX)
        hosts += [Host("", group, group.resources, 0, Health.ALIVE)] * more
    if is_held:
        return not lacking_on(hosts, load.held)
    return not placement.place(tuple(hosts), (Job(-2, work),))[1]


def _why(load: Load, ramp: Ramp, work: Work, *, is_held: bool) -> tuple[str, str]:
    cluster = load.cluster
    fitting = [one for one in cluster.workers if any(_fits(unit, one) for unit in _units(work))]
    if work in ramp.fragmented:
        return "split-devices", (
            "it hangs, since a fraction must fit on one device, while the autoscaler adds up what "
            "is free on all of a node's and so launches nothing (ray#39987); use fractions that "
            "fill a device, such as 0.5 or 0.25"
        )
    if fitting and cluster.max_workers is not None and ramp.nodes.total() >= cluster.max_workers:
        return "cluster-maximum", f"the cluster is at its max_workers of {cluster.max_workers:,}"
    if unknown := unknowns(cluster, work):
        return "unknown-resources", unknown
    for unit in _units(work):
        if not any(_fits(unit, one) for one in cluster.workers):
            is_for_head = _fits(unit, cluster.head)
            opening = "it fits only the head, which is full" if is_for_head else "it can never fit"
            return "no-group-fits", f"{opening}; {_lack(cluster.workers, unit)}"
    if failing := [f"{one.name} ({one.launch_failure})" for one in fitting if one.launch_failure]:
        return "launch-failed", f"by the status, launches fail for {listing(failing)}"
    with_room = [one for one in fitting if ramp.nodes[one.name] < one.max_workers]
    field = "maxReplicas" if cluster.is_kuberay else "max_workers"
    limits = listing(f"{one.name} has {field} {one.max_replicas:,}" for one in fitting)
    if not with_room:
        return "group-maximum", f"every group that fits it is at its maximum: {limits}"
    if work.gang or is_held:
        whole = "nothing is launched unless all of it fits"
        if not _is_within_maximums(load, ramp, work, is_held=is_held):
            return "group-maximum", f"{whole}, and {limits}"
        if cluster.max_workers is not None and not ramp.cut_short:
            return "cluster-maximum", f"{whole} within max_workers of {cluster.max_workers:,}"
    if ramp.cut_short:
        return "cut-short", "it still waited when the run was cut short"
    names = listing(one.name for one in with_room)
    is_sliced = any(one.hosts > 1 for one in with_room)
    cause = "; a launch of fewer nodes than numOfHosts adds no replica" if is_sliced else ""
    return "not-launched", f"{names} could grow, but the autoscaler got no more nodes{cause}"


def _lack(workers: tuple[NodeType, ...], work: Work) -> str:
    if not workers:
        return "there is no worker group"
    lacks = []
    for name, amount in work.resources.items():
        most, group = max((one.resources.get(name, 0) * UNIT, one.name) for one in workers)
        if not most:
            lacks.append(f"no worker group has {name}")
        elif most < amount:
            lacks.append(f"a worker has at most {name}={amount_text(name, most)} (in {group})")
    return "; ".join(lacks) or "no one group has enough of all these resources together"
