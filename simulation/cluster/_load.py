"""All that is asked of a cluster: tasks, placement groups, `request_resources`, a pasted status."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from attrs import Factory, evolve, frozen

from schedref.conformance.errors import InputError, reading
from schedref.conformance.formats import files
from schedref.conformance.formats.ray_status import ROWS_MAX, RayStatus
from schedref.invariants.text import count, listing
from schedref.model.reconciler.messages import Bundles, Strategy, Work
from schedref.model.values import UNIT, Map
from schedref.simulation.cluster import demand
from schedref.simulation.cluster.cluster import Cluster, NodeType, Trap

STATUS_CHARACTERS_MAX = 16 * 2**20
GANGS_MAX = 1000
# The autoscaler plans for SPREAD as it does for PACK.
STRATEGIES = {one.value: one for one in Strategy} | {"SPREAD": Strategy.PACK}
HEAD_RESOURCE = "node:__internal_head__"
# Every node has one of each, as for Serve's max_replicas_per_node.
IMPLICIT_RESOURCE = "node:__internal_implicit_resource_"


@frozen
class Load:
    """A cluster as it stands, and all that is asked of it."""

    cluster: Cluster
    demand: tuple[Work, ...]
    boot_ms: int
    # Capacity that `request_resources` asks for, used or not.
    held: tuple[Work, ...] = ()
    # By group, the nodes that have work already; and the part of each resource that it takes.
    busy: Counter[str] = Factory(Counter)
    in_use: dict[str, Fraction] = Factory(dict)

    @property
    def work(self) -> tuple[Work, ...]:
        return *self.demand, *self.held


def read_load(
    cluster: Cluster,
    boot_ms: int,
    tasks: Sequence[str] = (),
    gangs: Sequence[str] = (),
    held: Sequence[str] = (),
    status_file: str | None = None,
) -> Load:
    """Placement groups come first in the work, as they do for Ray's autoscaler."""
    status = _read_status(status_file) if status_file else RayStatus()
    waiting = (
        *_gangs(gangs, status, cluster),
        *demand.joined(demand.counted(tasks, cluster, "--demand") + status.tasks),
    )
    requested = demand.joined(demand.counted(held, cluster, "--request-resources") + status.held)
    if not waiting and not requested:
        shown = _about_grouped_tasks(status) or "shows no pending demand."
        raise InputError(
            f"{status_file}: it {shown} Add some demand with --demand"
            if status_file
            else "give --demand, --placement-group, --request-resources or --status"
        )
    if sum(work.size for work in (*waiting, *requested)) > demand.TASKS_MAX:
        raise InputError(f"above the limit of {demand.TASKS_MAX:,} tasks and bundles")
    cluster = _with_rays_own_resources(cluster, (*waiting, *requested))
    load = _as_it_stands(Load(cluster, waiting, boot_ms, requested), status)
    return evolve(load, cluster=_with_what_is_under_way(load.cluster, status))


def _about_grouped_tasks(status: RayStatus) -> str:
    tasks = count(number := status.tasks_in_groups.total(), "task")
    return f"shows {tasks} waiting in a placement group, which no new node helps." * bool(number)


def _with_what_is_under_way(cluster: Cluster, status: RayStatus) -> Cluster:
    failed = {
        group: cause for group, cause in status.failures.items() if "NodeTerminated" not in cause
    }
    failures = listing(f"{group} ({cause})" for group, cause in failed.items())
    pending = listing(f"{number:,} of {group}" for group, number in status.launching.items())
    told = {
        "launch-failed": failed
        and f"shows that launches fail for {failures}. The simulation adds no node there.",
        "nodes-pending": status.launching
        and f"shows pending nodes: {pending}. The forecast holds only if they do start.",
        "tasks-in-placement-group": _about_grouped_tasks(status),
    }
    traps = (Trap(name, "--status", str(message)) for name, message in told.items() if message)
    workers = (evolve(one, launch_failure=failed.get(one.name, "")) for one in cluster.workers)
    return evolve(cluster, workers=tuple(workers)).warned(*traps)


def _read_status(name: str) -> RayStatus:
    status = RayStatus()
    with reading(name):
        lines = files.read_lines(name, STATUS_CHARACTERS_MAX, STATUS_CHARACTERS_MAX)
        for number, line in enumerate(lines, 1):
            is_read = status.read(" ".join(line[:4096].split()))
            if not is_read and "{" in line and re.search(r"\+\spending|from\srequest_", line):
                raise InputError(f"line {number}: not whole, or past the limit of {ROWS_MAX:,}")
        if not status.is_seen:
            raise InputError("expected the output of `ray status`, with its demands")
    return status


def _gangs(written: Iterable[str], status: RayStatus, cluster: Cluster) -> Iterator[Work]:
    if status.gangs.total() + len(written := list(written)) > GANGS_MAX:
        raise InputError(f"above the limit of {GANGS_MAX:,} placement groups")
    for text in written:
        strategy, _, bundles = text.partition(":")
        if strategy.strip()[:1].isdigit():
            strategy, bundles = "PACK", text
        shapes = demand.counted(bundles.split("+"), cluster, "--placement-group")
        yield _gang(strategy, shapes)
    for gang in status.gangs.elements():
        shapes = sum((Counter({shape: number}) for shape, number in gang.bundles), Counter())
        yield _gang(gang.strategy, shapes)


def _gang(strategy: str, shapes: Counter[Map[str, int]]) -> Work:
    name = strategy.strip().upper().replace("-", "_")
    if name not in STRATEGIES:
        raise InputError(f"a placement group's strategy is one of {listing(STRATEGIES)}")
    if not (parts := demand.joined(shapes)):
        raise InputError("a placement group must ask for some resource")
    others = tuple(Bundles(part.count, part.resources) for part in parts[1:])
    return evolve(parts[0], gang=STRATEGIES[name], others=others)


def _with_rays_own_resources(cluster: Cluster, load: Iterable[Work]) -> Cluster:
    names = {name for work in load for name in work.total}
    everywhere = {name: 1 for name in sorted(names) if name.startswith(IMPLICIT_RESOURCE)}

    def having(node_type: NodeType, more: dict[str, int]) -> NodeType:
        return evolve(node_type, resources=more | node_type.resources)

    return evolve(
        cluster,
        head=having(cluster.head, everywhere | dict.fromkeys(names & {HEAD_RESOURCE}, 1)),
        workers=tuple(having(one, everywhere) for one in cluster.workers),
    )


def _as_it_stands(load: Load, status: RayStatus) -> Load:
    """A status lists the nodes and their total usage, which is spread evenly over the active."""
    cluster, nodes = load.cluster, status.active + status.idle
    if not nodes:
        return load
    heads = {cluster.head.name, "head-group"}
    if strangers := sorted(nodes.keys() - heads - {one.name for one in cluster.workers}):
        message = f"lists nodes of {listing(strangers[:5])}, which this cluster lacks."
        trap = Trap("status-of-another-cluster", "--status", f"{message} Only its demand is used.")
        return evolve(load, cluster=cluster.warned(trap))
    busy = Counter({one.name: status.active[one.name] for one in cluster.workers})
    if heads & status.active.keys():
        busy[cluster.head.name] = max(1, busy[cluster.head.name])
    types = {one.name: one for one in cluster.node_types}
    in_use = {}
    for name, (used, total) in status.usage.items():
        idle = sum(types[g].amounts.get(name, 0) * n for g, n in status.idle.items() if g in types)
        if used > 0:
            in_use[name] = min(Fraction(used, max(total - idle, UNIT)), Fraction(1))
    workers = tuple(
        evolve(one, replicas=-(-nodes[one.name] // one.hosts)) for one in cluster.workers
    )
    return evolve(load, cluster=evolve(cluster, workers=workers), busy=busy, in_use=in_use)
