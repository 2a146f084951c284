"""Where Ray would depart from our engine, for one cluster and one demand.

Each function recognises the conditions of one entry of the catalogue, which alone knows the
releases that have it. The `ray` tests hold these conditions against Ray's own autoscaler.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from attrs import frozen

from schedref.conformance import catalogue
from schedref.conformance.catalogue import Defect
from schedref.conformance.views.ray_releases import Release, judged
from schedref.conformance.views.terminal import duration
from schedref.invariants.text import count
from schedref.model.reconciler import placement
from schedref.model.reconciler.messages import Strategy, Work
from schedref.model.values import UNIT
from schedref.simulation.cluster._load import Load
from schedref.simulation.cluster.cluster import Cluster, NodeType, Trap
from schedref.simulation.cluster.demand import shape_text, work_text
from schedref.simulation.cluster.traps import LAUNCHES

# Microseconds of CPU in one of Ray's rounds, for each request and node or pair of nodes. They are
# fitted to rounds with 3,999 requests on 267 nodes, and give no more than the order of magnitude.
REPACKING_US = 0.77
HELD_US = 0.063
PLANNING_US = 7
CACHED_PLANNING_US = 0.3
CACHED_PLANNING = Release(2, 57)
SLOW_ROUND_US = 700_000
PATIENT_WITH_BOOTS = Release(2, 54)
EARLIER_BOOT_MS_MAX = 300_000


@frozen
class Situation:
    load: Load
    # By group: the nodes that the demand needs beyond the start, were each a replica of its own;
    # those that our engine ends with; and those of them that run nothing.
    wanted: Counter[str]
    ends: Counter[str]
    spare: Counter[str]

    @property
    def cluster(self) -> Cluster:
        return self.load.cluster

    @property
    def release(self) -> Release:
        return self.cluster.release or judged()[1]

    @property
    def requests(self) -> int:
        return sum(work.size for work in self.load.demand)

    def has(self, name: str) -> bool:
        return self.release.has(catalogue.defect(f"reconciler/{name}"))


@frozen
class Hit:
    defect: Defect
    # It follows "Ray 2.61".
    effect: str
    remedy: str


Found = Iterator[tuple[str, str]]


def _launched(situation: Situation, groups: Iterable[NodeType]) -> Counter[str]:
    """Each round's launch is rounded down to replicas, and the rest keeps its launch slots."""
    cluster, queued, groups = situation.cluster, situation.wanted.copy(), list(groups)
    slots, launched = cluster.concurrent_launches, Counter[str]()
    while slots and +queued:
        free = slots
        for group in groups:
            throttle = max(1, -(-cluster.speed_percent * max(1, group.workers_at_start) // 100))
            asked = min(queued[group.name], free, throttle)
            queued[group.name] -= asked
            launched[group.name] += asked - asked % group.hosts
            free, slots = free - asked, slots - asked % group.hosts
    return launched


def _partial_replicas(situation: Situation) -> Found:
    groups = [one for one in situation.cluster.workers if situation.wanted[one.name]]
    sliced = [one for one in groups if one.hosts > 1]
    launched = _launched(situation, groups) & _launched(situation, reversed(groups))
    for group in groups:
        got, wanted = launched[group.name], situation.wanted[group.name]
        if got >= wanted:
            continue
        if group.hosts == 1:
            yield (
                f"may launch only {got:,} of {count(wanted, 'node')} of {group.name}, because "
                f"unanswered launches of {sliced[0].name} hold every launch slot",
                f"Fix {sliced[0].name} first.",
            )
            continue
        effect = f"launches {got:,} of the {wanted:,} nodes of {group.name} and then stalls"
        remedies = [f"ask for whole replicas of {group.hosts} nodes"] * bool(wanted % group.hosts)
        if wanted > situation.cluster.concurrent_launches:
            remedies.append(f"set {LAUNCHES} in autoscalerOptions.env to {wanted:,} or more")
        if situation.cluster.speed_percent * max(1, group.workers_at_start) < wanted * 100:
            remedies.append("leave `upscalingMode: Conservative`")
        remedy = " and ".join(remedies) or f"raise {LAUNCHES} in autoscalerOptions.env"
        yield (
            f"{effect if got else f'never launches a node of {group.name}'}: it rounds each "
            f"launch down to whole replicas of {group.hosts} hosts",
            f"Raise minReplicas, or {remedy}.",
        )


def _hosts_as_replicas(situation: Situation) -> Found:
    for group in situation.cluster.workers:
        wanted = situation.wanted[group.name]
        if group.hosts > 1 and wanted:
            pods = min(wanted * group.hosts, group.max_workers - group.workers_at_start)
            if pods > -(-wanted // group.hosts) * group.hosts:
                effect = f"starts up to {pods:,} pods of {group.name} where {wanted:,} would do"
                yield effect, "Keep maxReplicas close to what you need."
        elif group.hosts > 1 and situation.ends[group.name] < group.workers_at_start:
            effect = f"takes a whole replica of {group.name} away for each idle host"
            yield effect, "Set minReplicas to what must stay."


def _cold_start(situation: Situation) -> Found:
    cluster = situation.cluster
    for group in cluster.workers:
        due = min(
            situation.wanted[group.name], cluster.concurrent_launches, cluster.speed_percent // 100
        )
        if due > 1 and not group.workers_at_start:
            effect = f"starts one node of {group.name} from cold, where the limits allow {due:,}"
            yield effect, "Keep a minimum of one worker in that group."


def _slow(situation: Situation, requests: int, nodes: int, cost_us: float) -> str:
    """The length of a round to one digit, if that is long. The cost is that of a pair of nodes."""
    planning_us = PLANNING_US if situation.release < CACHED_PLANNING else CACHED_PLANNING_US
    round_us = requests * nodes * (nodes * cost_us + planning_us)
    rough_s = float(f"{round_us / 10**6:.1g}")
    return f"roughly {duration(rough_s * 1000)}" if round_us >= SLOW_ROUND_US else ""


def _repacked_demand(situation: Situation) -> Found:
    nodes = situation.wanted.total()
    if length := _slow(situation, situation.requests, nodes, REPACKING_US):
        yield (
            f"stalls while {count(nodes, 'node')} start for {situation.requests:,} waiting "
            f"requests: a round computes for {length}, and launches nothing meanwhile",
            "Submit the work in smaller batches.",
        )


def _repacked_holds(situation: Situation) -> Found:
    bundles, nodes = sum(work.count for work in situation.load.held), situation.ends.total()
    cost_us = REPACKING_US if situation.has("waiting-demand-is-repacked") else HELD_US
    if length := _slow(situation, bundles, nodes, cost_us):
        yield (
            f"computes for {length} in every round while {bundles:,} bundles are requested",
            "Request fewer and larger bundles.",
        )


def _packed_fractions(situation: Situation) -> Found:
    for work in dict.fromkeys(situation.load.demand):
        if work.gang is not Strategy.STRICT_PACK:
            continue
        total: dict[str, float] = dict.fromkeys(work.total, 0.0)
        for shape in work.shapes:
            for name, amount in shape.resources.items():
                for _ in range(shape.count):
                    total[name] += amount / UNIT
        [whole] = placement.units(work)
        for group in (one for one in situation.cluster.workers if situation.wanted[one.name]):
            overflows = any(total[name] > group.resources.get(name, 0) for name in total)
            if placement.room(whole, group.group()) and overflows:
                yield (
                    f"never launches a node of {group.name} for {work_text(work)}, which fits it",
                    "Use amounts such as 0.125 or 0.25, which add up exactly, or a larger node.",
                )


def _no_idle_time(situation: Situation) -> Found:
    if not situation.cluster.idle_timeout_ms and situation.ends.total():
        yield "deletes busy nodes, since the idle timeout is 0", "Set an idle timeout above 0."


def _idle_hosts(situation: Situation) -> Found:
    for group in situation.cluster.workers:
        is_above_minimum = situation.ends[group.name] > group.min_workers
        if situation.spare[group.name] % group.hosts and is_above_minimum:
            effect = f"deletes an idle host of {group.name}, and its busy replica goes with it"
            yield effect, "Set minReplicas to what must stay whole."


RECOGNISERS_V1: dict[str, Callable[[Situation], Found]] = {
    "v1-no-idle-time-stops-busy-nodes": _no_idle_time,
    "v1-strict-pack-of-fractions": _packed_fractions,
    "v1-hosts-launched-as-replicas": _hosts_as_replicas,
    "v1-idle-host-takes-its-replica": _idle_hosts,
}
RECOGNISERS: dict[str, Callable[[Situation], Found]] = {
    "large-replica-never-launches": _partial_replicas,
    "strict-pack-of-fractions": _packed_fractions,
    "hosts-launched-as-replicas": _hosts_as_replicas,
    "one-node-cold-start": _cold_start,
    "waiting-demand-is-repacked": _repacked_demand,
    "held-demand-is-repacked": _repacked_holds,
}


def hits(situation: Situation) -> tuple[Hit, ...]:
    recognisers = RECOGNISERS_V1 if situation.cluster.is_version_one else RECOGNISERS
    return tuple(
        Hit(catalogue.defect(f"reconciler/{name}"), effect, remedy)
        for name, recognise in recognisers.items()
        if situation.has(name)
        for effect, remedy in recognise(situation)
    )


def departures(situation: Situation) -> Iterator[Trap]:
    """Where Ray differs from our engine and breaks no law."""
    cluster, ray, nodes = situation.cluster, f"Ray {situation.release}", situation.wanted.total()
    if cluster.is_version_one:
        others = (
            f"{one.title} ({one.id})"
            for one in catalogue.defects()
            if one.target == "ray-v1" and situation.release.has(one)
            if one.id.partition("/")[2] not in RECOGNISERS_V1
        )
        message = "runs autoscaler v1, whose ramp may differ from the one shown. Its other known "
        message += f"defects depend on events that are not simulated: {'; '.join(others)}."
        yield Trap("other-defects-of-v1", ray, message)
        return
    if (
        nodes
        and situation.load.boot_ms > EARLIER_BOOT_MS_MAX
        and situation.release < PATIENT_WITH_BOOTS
    ):
        message = (
            f"deletes a node that has not joined after {duration(EARLIER_BOOT_MS_MAX)}, so none "
            "ever joins. Raise RAY_AUTOSCALER_RECONCILE_ALLOCATE_STATUS_TIMEOUT_S."
        )
        yield Trap("boot-outlasts-timeout", ray, message)
    is_repacked = situation.has("waiting-demand-is-repacked")
    if not is_repacked and (length := _slow(situation, situation.requests, nodes, 0)):
        yield Trap("slow-rounds", ray, f"computes for {length} a round, which lengthens the ramp.")
    is_throttled = nodes > 1 and cluster.speed_percent < cluster.concurrent_launches * 100
    if is_throttled and situation.has("ended-instances-widen-the-throttle"):
        message = "counts booting nodes too in the upscaling speed, so it ramps faster than shown."
        yield Trap("other-throttle", ray, message)
    for group in cluster.workers:
        is_kept = min(group.workers_at_start, situation.ends[group.name]) > group.min_workers
        if group.hosts > 1 and is_kept and situation.spare[group.name]:
            message = (
                f"removes idle hosts of {group.name} one by one, even from a replica that is in "
                "use. Set minReplicas to what must stay whole."
            )
            yield Trap("hosts-removed-singly", ray, message)
        shapes = (shape for work in situation.load.work for shape in work.shapes)
        short = next((one for one in shapes if _packs_fewer(one, group)), None)
        if short and (situation.wanted[group.name] or situation.load.held):
            message = (
                f"subtracts {shape_text(short.resources)} as floats, so it plans one request "
                f"fewer for each node of {group.name}, and may launch spare nodes."
            )
            yield Trap("float-rounding", ray, message)


def _packs_fewer(work: Work, group: NodeType) -> bool:
    if work.gang in (Strategy.STRICT_PACK, Strategy.STRICT_SPREAD):
        return False
    fitting = placement.room(work, group.group())
    for name, amount in work.resources.items():
        if amount % UNIT and amount * fitting == group.resources.get(name, 0) * UNIT > 0:
            free = float(group.resources[name])
            for _ in range(fitting - 1):
                free -= amount / UNIT
            if free < amount / UNIT:
                return True
    return False
