"""Runs an autoscaler on virtual time, in the reconciler's world, until the cluster has settled.

The cloud creates a machine as soon as it is asked, and the machine joins after the boot time.
All demand arrives at time zero and never finishes.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from enum import StrEnum

from attrs import Factory, define, evolve

from schedref.conformance.errors import HANG, InputError, TargetFailed
from schedref.conformance.target import Target
from schedref.model.reconciler import placement
from schedref.model.reconciler.commands import Rounds, Stall
from schedref.model.reconciler.lifecycle import FINAL, Status
from schedref.model.reconciler.messages import Actions, Group, Health, Work
from schedref.model.reconciler.placement import Host, Job
from schedref.model.reconciler.world import World
from schedref.model.values import Map
from schedref.simulation.cluster._devices import by_device
from schedref.simulation.cluster._load import Load

NODES_MAX = 10_000
# The run ends when no task has found a node for this long, beyond boot and idle time.
STALL_MS_MAX = 3_600_000
IDLE_WAIT_MS_MAX = 86_400_000
# While launches go unanswered and nothing else happens, rounds are this far apart.
STANDSTILL_STEP_MS = 60_000
# Timers overflow on an endless budget.
ROUND_SECONDS_MAX = 86_400

Progress = Callable[[str], None]


class Wait(StrEnum):
    """What the waiting tasks are waiting for."""

    CONCURRENCY = "launch concurrency"
    SPEED = "upscaling speed"
    COLD_START = "throttled cold start"
    BOOT = "boot time"
    COMPUTING = "slow rounds"
    UNANSWERED = "unanswered launches"


@define
class Ramp:
    target: str
    # At each change: the time, each group's joined nodes, and the tasks that wait.
    points: list[tuple[int, Counter[str], int]] = Factory(list)
    on_head: int = 0
    waiting: tuple[Work, ...] = ()
    # When the last task that found a node did so, and what the time until then was spent on.
    capacity_ms: int = 0
    waits_ms: Counter[Wait] = Factory(Counter)
    rounds: int = 0
    error: str | None = None
    # Why the run was cut short.
    cut_short: str = ""
    # The nodes at the end, the head among them, and the requested capacity that they lack.
    hosts: tuple[Host, ...] = ()
    lacking: tuple[Work, ...] = ()
    # Of what waits, that for which a node has room, but no single device.
    fragmented: tuple[Work, ...] = ()

    @property
    def nodes(self) -> Counter[str]:
        return self.points[-1][1]

    @property
    def unplaced(self) -> int:
        return sum(work.size for work in (*self.waiting, *self.lacking))


class Simulation:
    def __init__(self, load: Load) -> None:
        self._cluster = cluster = load.cluster
        self._boot_ms = load.boot_ms
        self._check_size(load.work)
        # The world's own head has no resources, so ours is a group of one.
        self._head, config = "head-node", cluster.config()
        while config.group(self._head):
            self._head += "-0"
        heads = (Group(self._head, cluster.head.amounts, 1, 1),) if cluster.head.amounts else ()
        cap = None if config.max_workers is None else config.max_workers + len(heads)
        self._config = evolve(config, groups=(*heads, *config.groups), max_workers=cap)
        starting = (
            evolve(one.group(), min_replicas=one.replicas_at_start) for one in cluster.workers
        )
        world = World.start(evolve(config, groups=(*heads, *starting), max_workers=None))
        jobs = tuple(Job(number, work) for number, work in enumerate(load.demand))
        hosts, waiting = placement.place(self._in_use(world.hosts, load), jobs)
        self._lacking = lacking_on(hosts, load.held)
        # Machines join here and not in the world, which knows no boot time.
        world = evolve(world, config=self._config, stall=Stall(boot=True), held=load.held)
        self._start = evolve(world, hosts=hosts, waiting=waiting)

    def _in_use(self, hosts: tuple[Host, ...], load: Load) -> tuple[Host, ...]:
        busy, occupied = load.busy.copy(), []
        busy[self._head] = min(1, busy[self._cluster.head.name])
        for host in hosts:
            busy[host.group.name] -= 1
            used = {
                name: amount
                for name, part in load.in_use.items()
                if (amount := int(part * host.group.resources.get(name, 0)))
            }
            is_used = used and busy[host.group.name] >= 0
            occupied.append(host.running((Job(-1, Work(1, Map(used))),)) if is_used else host)
        return tuple(occupied)

    def run(
        self, autoscaler: Target, budget_seconds: float, on_progress: Progress, *, timed: bool
    ) -> Ramp:
        """If `timed`, each whole second of CPU that a round takes also passes on the clock."""
        self._world, self._ramp = self._start, Ramp(autoscaler.name, lacking=self._lacking)
        self._boots: deque[tuple[int, set[str]]] = deque()
        self._records: dict[int, Status] = {}
        self._waits_ms: Counter[Wait] = Counter()
        self._note()
        autoscaler.reset(self._config)
        self._ramp.cut_short = self._loop(
            autoscaler, Rounds(timed=timed), budget_seconds, on_progress
        )
        alive = tuple(one for one in self._world.hosts if one.health is Health.ALIVE)
        self._ramp.hosts, hanging = by_device(alive)
        self._ramp.fragmented = tuple(job.work for job in hanging)
        self._world = evolve(self._world, waiting=self._world.waiting + hanging)
        self._ramp.waiting = tuple(job.work for job in self._world.waiting)
        self._note()
        heads = (host for host in self._ramp.hosts if host.group.name == self._head)
        self._ramp.on_head = _tasks(job for one in heads for job in one.jobs if job.number >= 0)
        return self._ramp

    def first_plan(self, autoscaler: Target) -> Counter[str]:
        """The nodes that the first round plans, by group."""
        autoscaler.reset(self._config)
        actions: Actions = autoscaler.step(self._start.view(Rounds()))
        return Counter(one.group for one in actions.transitions if one.new is Status.QUEUED)

    def _loop(
        self, autoscaler: Target, rounds: Rounds, budget_seconds: float, on_progress: Progress
    ) -> str:
        """Returns why it ended early, if it did."""
        deadline, cap = time.monotonic() + budget_seconds, self._config.max_workers
        spent = f"its budget of {budget_seconds:g} s of real time ran out"
        while (left_seconds := deadline - time.monotonic()) > 0:
            autoscaler.timeout_seconds = min(left_seconds, ROUND_SECONDS_MAX)
            try:
                if not self._round(autoscaler, rounds):
                    return ""
            except TargetFailed as failure:
                which = f"round {self._ramp.rounds:,}"
                if failure.kind != HANG:
                    return f"it crashed in {which}: {failure.message}"
                return f"{spent} when {which} alone had taken {left_seconds:.0f} s; raise --budget"
            if cap is not None and len(self._world.hosts) > cap:
                return f"it does not keep to max_workers of {self._cluster.max_workers:,}"
            on_progress(f"{len(self._world.hosts):,} nodes after {self._ramp.rounds:,} rounds")
        return f"{spent} after {self._ramp.rounds:,} rounds; raise --budget"

    def _round(self, autoscaler: Target, rounds: Rounds) -> bool:
        """False once nothing more will happen."""
        self._ramp.rounds += 1
        actions: Actions = autoscaler.step(self._world.view(rounds))
        self._pass((actions.cpu_us or 0) // 10**6 * 1000, Wait.COMPUTING)
        before = self._world
        self._world = before.obey(rounds, actions).move()
        made = self._world.machines_made - before.machines_made
        if made:
            names = {host.name for host in self._world.hosts[-made:]}
            self._boots.append((self._world.now_ms + self._boot_ms, names))
        self._record(actions)
        if self._world is not before:
            self._note()
        is_busy = self._world is not before or (actions.transitions and not actions.error)
        pause_ms = self._cluster.round_interval_ms if is_busy or self._boots else self._lull_ms()
        if pause_ms is None or self._world.now_ms > self._give_up_ms():
            return False
        self._pass(pause_ms, self._reason(has_launched=bool(made)))
        return True

    def _record(self, actions: Actions) -> None:
        self._ramp.error = self._ramp.error or actions.error
        for change in () if actions.error else actions.transitions:
            self._records[change.instance] = change.new
            if change.new is Status.RAY_RUNNING or change.new in FINAL:
                del self._records[change.instance]

    def _lull_ms(self) -> int | None:
        """The time to the first round at which something may have changed."""
        world, interval_ms = self._world, self._cluster.round_interval_ms
        moments = [STANDSTILL_STEP_MS - 1] if self._records else []
        for host in world.hosts:
            idle_ms = host.idle_ms(world.now_ms)
            if host.group.name != self._head and idle_ms is not None:
                moments.append(self._config.idle_ms_max(host.group) - idle_ms)
        soonest = min((one for one in moments if 0 <= one <= IDLE_WAIT_MS_MAX), default=None)
        return None if soonest is None else (soonest // interval_ms + 1) * interval_ms

    def _give_up_ms(self) -> int:
        idle_ms = max(map(self._config.idle_ms_max, self._config.groups), default=0)
        slack_ms = self._boot_ms + min(idle_ms, IDLE_WAIT_MS_MAX) + self._cluster.round_interval_ms
        return self._ramp.capacity_ms + STALL_MS_MAX + slack_ms

    def _reason(self, *, has_launched: bool) -> Wait:
        statuses = Counter(self._records.values())
        if not (has_launched and statuses[Status.QUEUED]):
            return Wait.BOOT if self._boots else Wait.UNANSWERED
        slots = self._config.concurrent_launches
        if statuses[Status.REQUESTED] >= slots:
            return Wait.CONCURRENCY
        if self._config.speed_percent < slots * 100:
            return Wait.SPEED
        return Wait.COLD_START if statuses[Status.REQUESTED] == 1 else Wait.CONCURRENCY

    def _pass(self, duration_ms: int, reason: Wait) -> None:
        end_ms = self._world.now_ms + duration_ms
        while self._boots and self._boots[0][0] <= end_ms:
            due_ms, names = self._boots.popleft()
            self._wait(due_ms, reason)
            self._join(names)
        self._wait(end_ms, reason)

    def _wait(self, until_ms: int, reason: Wait) -> None:
        self._waits_ms[reason] += until_ms - self._world.now_ms
        self._world = evolve(self._world, now_ms=until_ms)

    def _join(self, names: set[str]) -> None:
        world = self._world
        booted = tuple(
            evolve(host, health=Health.ALIVE, idle_since_ms=world.now_ms)
            if host.name in names
            else host
            for host in world.hosts
        )
        # Nothing finishes, so only a placement group may still find room on the older machines.
        if not any(job.work.gang for job in world.waiting):
            booted = tuple(host for host in booted if host.name in names)
        booted, waiting = placement.place(booted, world.waiting)
        by_name = {host.name: host for host in booted}
        hosts = tuple(by_name.get(host.name, host) for host in world.hosts)
        self._world = evolve(world, hosts=hosts, waiting=waiting)
        lacking = lacking_on(hosts, world.held) if self._ramp.lacking else ()
        if waiting != world.waiting or lacking != self._ramp.lacking:
            self._ramp.capacity_ms, self._ramp.waits_ms = world.now_ms, +self._waits_ms
            self._ramp.lacking = lacking
        self._note()

    def _note(self) -> None:
        world, points = self._world, self._ramp.points
        nodes = Counter(host.group.name for host in world.hosts if host.health is Health.ALIVE)
        if len(world.hosts) - nodes.pop(self._head, 0) > NODES_MAX:
            raise _too_large()
        waiting = _tasks(world.waiting) + sum(work.count for work in self._ramp.lacking)
        if not points or points[-1][1:] != (nodes, waiting):
            points.append((world.now_ms, nodes, waiting))

    def _check_size(self, load: Iterable[Work]) -> None:
        config = self._cluster.config()
        sizes = [sum(one.workers_at_start for one in self._cluster.workers)]
        for work in (shape for each in load for shape in each.shapes):
            rooms = [(placement.room(work, group), group) for group in config.groups]
            allowed = sum(group.machines_max for room, group in rooms if room)
            needed = work.count // max([1, *(room for room, _ in rooms)])
            cap = config.max_workers
            sizes.append(min(needed, allowed, allowed if cap is None else cap))
        if max(sizes) > NODES_MAX:
            raise _too_large()


def lacking_on(hosts: Iterable[Host], held: tuple[Work, ...]) -> tuple[Work, ...]:
    """The requested capacity that the nodes do not have, whatever runs on them."""
    if not held:
        return ()
    empty = [host.running(()) for host in hosts]
    jobs = tuple(Job(number, work) for number, work in enumerate(held))
    # First fit in one order alone would miss packings that an autoscaler finds.
    by_size = sorted(empty, key=lambda host: (len(host.free), sorted(host.free.items())))
    tries = (placement.place(tuple(order), jobs)[1] for order in (empty, by_size, by_size[::-1]))
    return tuple(job.work for job in min(tries, key=_tasks))


def _tasks(jobs: Iterable[Job]) -> int:
    return sum(job.work.size for job in jobs)


def _too_large() -> InputError:
    return InputError(f"the cluster would have more than the limit of {NODES_MAX:,} nodes")
