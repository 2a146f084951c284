"""How the world's cluster runs work: oldest first, on the oldest nodes, and a gang only whole."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from schedref.model.immutable import evolve, frozen
from schedref.model.labels import satisfies
from schedref.model.reconciler.messages import Group, Health, Node, Strategy, Work
from schedref.model.values import Map

# Every way to place a gang of several shapes is tried, if it has at most this many bundles.
SEARCHED_BUNDLES_MAX = 6


@frozen
class Job:
    """A part of the work that was submitted under one number. A running gang knows its `whole`."""

    number: int
    work: Work
    whole: Work | None = None

    def part(self, count: int) -> "Job":
        return Job(self.number, evolve(self.work, count=count), self.whole)


@frozen
class Host:
    """A machine as it truly is. It has no health until it has joined the cluster."""

    name: str
    group: Group
    free: Map[str, int]
    created_ms: int
    health: Health | None = None
    jobs: tuple[Job, ...] = ()
    # For a dead node, when it stopped.
    idle_since_ms: int = 0
    # The cloud deletes a failed machine by itself.
    failed: bool = False
    # How often its node has restarted in place.
    restarts: int = 0
    # Until then, the cluster shows no sign of a drain that it has accepted.
    seems_alive_until_ms: int = 0
    # The name that the hosts of a replica share. A single host has none.
    replica: str | None = None
    # The rounds that have left it standing since its node stopped.
    dead_rounds: int = 0

    @property
    def is_leaving(self) -> bool:
        return self.health in (Health.DRAINING, Health.DEAD)

    def idle_ms(self, now_ms: int) -> int | None:
        return None if self.jobs or self.health is None else now_ms - self.idle_since_ms

    def node(self, now_ms: int) -> Node:
        group, health = self.group, self.health or Health.DEAD
        if health is Health.DRAINING and now_ms < self.seems_alive_until_ms:
            health = Health.ALIVE
        idle_ms = self.idle_ms(now_ms) if health is Health.ALIVE else None
        state = self.free, group.labels, health, idle_ms, self.restarts
        return Node(self.name, group.name, group.resources, *state, self.replica)

    def nodes(self, now_ms: int) -> Iterator[Node]:
        """Its former nodes, which are dead, and then its present one."""
        for restarts in range(self.restarts):
            yield evolve(self.running(()), health=Health.DEAD, restarts=restarts).node(now_ms)
        if self.health:
            yield self.node(now_ms)

    def running(self, jobs: tuple[Job, ...]) -> "Host":
        free = dict(self.group.resources)
        for job in jobs:
            for name, amount in job.work.resources.items():
                free[name] -= amount * job.work.count
        return evolve(self, jobs=jobs, free=Map(free))


Placement = tuple[tuple[Host, ...], tuple[Job, ...]]


def room(work: Work, group: Group, free: Mapping[str, int] | None = None) -> int:
    """How many of the requests one machine can take; an empty one, unless `free` is given."""
    if work.selector and not any(satisfies(group.labels, one) for one in work.selectors):
        return 0
    free = group.resources if free is None else free
    fitting = min(free.get(name, 0) // amount for name, amount in work.resources.items())
    if work.gang is Strategy.STRICT_PACK and fitting < work.count:
        return 0
    return min(fitting, 1 if work.gang is Strategy.STRICT_SPREAD else work.count)


def place(hosts: tuple[Host, ...], waiting: tuple[Job, ...]) -> Placement:
    placed, left_over = list(hosts), []
    for job in waiting:
        if job.work.gang is None:
            if left := _run(placed, job):
                left_over.append(job.part(left))
            continue
        trial = list(placed)
        if not any(_run(trial, Job(job.number, unit, job.work)) for unit in units(job.work)):
            placed = trial
        elif found := _search(placed, job):
            placed = found
        else:
            left_over.append(job)
    return tuple(placed), tuple(left_over)


def is_placed_if_it_fits(work: Work) -> bool:
    """Otherwise an autoscaler may rightly see room where the world finds none."""
    return len(units(work)) == 1 or work.size <= SEARCHED_BUNDLES_MAX


def _search(hosts: list[Host], job: Job) -> list[Host] | None:
    """The hosts with a gang of several shapes on them, where shape by shape did not fit."""
    work = job.work
    if len(units(work)) == 1 or not is_placed_if_it_fits(work):
        return None
    if any(_run(list(hosts), Job(job.number, shape)) for shape in work.shapes):
        return None
    bundles = [Job(job.number, one, work).part(1) for one in work.shapes for _ in range(one.count)]
    # The scarcest first, so that a dead end comes early.
    bundles.sort(key=lambda one: sum(room(one.work, host.group, host.free) for host in hosts))
    return _extend(hosts, bundles)


def _extend(hosts: list[Host], bundles: list[Job]) -> list[Host] | None:
    if not bundles:
        return hosts
    tried = set()
    for position, host in enumerate(hosts):
        trial = [host]
        if (host.group, host.free) in tried or _run(trial, bundles[0]):
            continue
        tried.add((host.group, host.free))
        if found := _extend([*hosts[:position], *trial, *hosts[position + 1 :]], bundles[1:]):
            return found
    return None


def units(work: Work) -> tuple[Work, ...]:
    """The shapes that are placed one after another. Those of a STRICT_PACK go as one."""
    if work.others and work.gang is Strategy.STRICT_PACK:
        return (evolve(work, count=1, resources=work.total, others=()),)
    return work.shapes


def _run(hosts: list[Host], job: Job) -> int:
    """Puts requests of one shape on the hosts, and says how many are left."""
    left, is_spread = job.work.count, job.work.gang is Strategy.STRICT_SPREAD
    for position, host in enumerate(hosts):
        if not left or host.health is not Health.ALIVE:
            continue
        if is_spread and any(other.number == job.number for other in host.jobs):
            continue
        if share := min(left, room(job.work, host.group, host.free)):
            hosts[position] = host.running((*host.jobs, job.part(share)))
            left -= share
    return left


def finish(
    hosts: tuple[Host, ...], waiting: tuple[Job, ...], everything: bool, now_ms: int
) -> Placement:
    running = (job for host in hosts for job in host.jobs)
    oldest = min((job.number for job in (*waiting, *running)), default=0)

    def ends(job: Job) -> bool:
        return everything or job.number == oldest

    kept = tuple(job for job in waiting if not ends(job))
    return tuple(_relieved(host, ends, now_ms) for host in hosts), kept


def evict(hosts: tuple[Host, ...], waiting: tuple[Job, ...], now_ms: int) -> Placement:
    """Takes work off dead nodes."""
    lost = [job for host in hosts if host.health is Health.DEAD for job in host.jobs]
    if not lost:
        return hosts, waiting
    broken = {job.number for job in lost if job.work.gang}
    relieved = tuple(
        host.running(())
        if host.health is Health.DEAD
        else _relieved(host, lambda job: job.number in broken, now_ms)
        for host in hosts
    )
    return relieved, _joined([*waiting, *lost])


def _relieved(host: Host, ends: Callable[[Job], bool], now_ms: int) -> Host:
    kept = tuple(job for job in host.jobs if not ends(job))
    return host if kept == host.jobs else evolve(host.running(kept), idle_since_ms=now_ms)


def _joined(parts: Iterable[Job]) -> tuple[Job, ...]:
    whole: dict[int, Job] = {}
    for part in parts:
        if part.whole:
            whole[part.number] = Job(part.number, part.whole)
        elif other := whole.get(part.number):
            whole[part.number] = part.part(part.work.count + other.work.count)
        else:
            whole[part.number] = part
    return tuple(whole[number] for number in sorted(whole))
