"""The world around an autoscaler: a cloud in the manner of KubeRay, and a cluster that runs work.

The cloud keeps each group at its replicas, within its limits. It deletes machines that are named
to it and machines that have failed, each with its whole replica, but never a mere surplus, nor
those of a removed group. The world moves once after each round, so a machine is created after one
round and joins after the next.
"""

from collections.abc import Iterable

from schedref.model.immutable import evolve, frozen
from schedref.model.reconciler import commands, placement
from schedref.model.reconciler import messages as say
from schedref.model.reconciler.commands import Loss, Rounds, Stall
from schedref.model.reconciler.messages import Config, Group, Health, Scale, Work
from schedref.model.reconciler.placement import Host, Job
from schedref.model.values import Map

# Once it has shown them, the cluster goes on listing this many dead nodes whose machines are gone.
DEPARTED_MAX = 4
# A stale listing is at most this far behind.
STALE_MS_MAX = 60_000
# A slow drain shows after this long.
SLOW_DRAIN_MS = 60_000
# A drained pod runs on until its liveness probe gives up, which KubeRay sets to this long. Rounds
# may be far apart here, so the autoscaler also gets this many of them.
LIVENESS_MS = 600_000
LIVENESS_ROUNDS = 6


@frozen
class World:
    config: Config
    scales: Map[str, Scale]
    hosts: tuple[Host, ...] = ()
    departed: tuple[Host, ...] = ()
    waiting: tuple[Job, ...] = ()
    held: tuple[Work, ...] = ()
    stall: Stall = Stall()
    now_ms: int = 0
    machines_made: int = 0
    jobs_made: int = 0
    head_restarts: int = 0

    @staticmethod
    def start(config: Config) -> "World":
        """The minimum of each group is up and running."""
        scales = Map({group.name: Scale(group.name, group.min_replicas) for group in config.groups})
        return World(config, scales)._create()._boot()

    @property
    def has_work(self) -> bool:
        return bool(self.waiting) or any(host.jobs for host in self.hosts)

    def present(self, group: Group) -> int:
        """The machines that a group has, even those that are to be deleted."""
        return sum(host.group.name == group.name for host in self.hosts)

    def named(self) -> set[str]:
        """The machines that the cloud has been asked to delete, and the rest of their replicas."""
        return self.whole({name for scale in self.scales.values() for name in scale.delete})

    def whole(self, names: set[str]) -> set[str]:
        """The machines, and the other hosts of their replicas."""
        if not names:
            return names
        replicas = {host.replica for host in self.hosts if host.replica and host.name in names}
        return names | {host.name for host in self.hosts if host.replica in replicas}

    def members(self, group: Group) -> list[Host]:
        """The machines of a group that nobody has asked the cloud to delete."""
        named = self.named()
        return [h for h in self.hosts if h.group.name == group.name and h.name not in named]

    def target(self, group: Group) -> int:
        """The number of machines that the cloud works towards."""
        asked = self.scales[group.name].replicas
        return min(max(asked, group.min_replicas), group.max_replicas) * group.hosts

    def on_order(self, group: Group) -> int:
        """The machines that the cloud has yet to create."""
        return max(0, self.target(group) - len(self.members(group)))

    def change(self, command: commands.Change) -> "World":
        match command:
            case commands.Submit(work):
                waiting = (*self.waiting, Job(self.jobs_made, work))
                return evolve(self, waiting=waiting, jobs_made=self.jobs_made + 1)._place()
            case commands.Finish(everything):
                hosts, waiting = placement.finish(self.hosts, self.waiting, everything, self.now_ms)
                return evolve(self, hosts=hosts, waiting=waiting)._place()
            case commands.Hold(work):
                shapes = (shape for each in work for shape in each.shapes)
                return evolve(self, held=tuple(evolve(shape, gang=None) for shape in shapes))
            case commands.Limit():
                return self._limit(command)._create()
            case commands.Cap(max_workers):
                return self._cap(max_workers)
            case commands.Add(group):
                return self._add(group)._create()
            case commands.Remove(name):
                groups = tuple(group for group in self.config.groups if group.name != name)
                config = evolve(self.config, groups=groups)
                return evolve(self, config=config, scales=self.scales.without(name))
            case Stall():
                return evolve(self, stall=command)._place()
            case commands.Lose():
                return self._lose(command)
            case commands.RestartHead():
                return evolve(self, head_restarts=self.head_restarts + 1)

    def with_drains_shown(self) -> "World":
        """For an autoscaler that has lost its memory, and so cannot know what it has drained."""
        hidden = (host for host in self.hosts if host.seems_alive_until_ms)
        return self._replace(evolve(host, seems_alive_until_ms=0) for host in hidden)

    def wait(self, duration_ms: int) -> "World":
        return evolve(self, now_ms=self.now_ms + duration_ms)

    def view(self, rounds: Rounds) -> say.Round:
        listed = self.hosts
        if rounds.stale_listing and listed and self.now_ms - listed[-1].created_ms <= STALE_MS_MAX:
            listed = listed[:-1]
        return say.Round(
            self.now_ms,
            self.config,
            tuple(self.scales[group.name] for group in self.config.groups),
            tuple(say.Listed(host.name, host.group.name, host.replica) for host in listed),
            tuple(node for h in (*self.hosts, *self.departed) for node in h.nodes(self.now_ms)),
            tuple(job.work for job in self.waiting),
            self.held,
            rounds.cloud_fails,
            rounds.drains_refused,
            rounds.timed,
            head_restarts=self.head_restarts,
            trouble=rounds.trouble,
        )

    def obey(self, rounds: Rounds, actions: say.Actions) -> "World":
        """Takes the autoscaler's calls. Nothing has come of them yet."""
        world = self
        if len(self.departed) > DEPARTED_MAX and not rounds.has_failing_call:
            world = evolve(world, departed=self.departed[-DEPARTED_MAX:])
        if actions.scales and not rounds.cloud_fails:
            asked = {one.group: one for one in actions.scales if one.group in self.scales}
            world = evolve(world, scales=Map({**self.scales, **asked}))
        if actions.drains:
            forced = {drain.machine: drain.forced for drain in actions.drains}
            world = world._replace(
                self._drained(host, forced[host.name], rounds)
                for host in self.hosts
                if host.name in forced and host.health is Health.ALIVE
            )
        if rounds.has_failing_call:
            world = world.with_drains_shown()
        return world.wait(rounds.trouble.takes_ms) if rounds.trouble else world

    def move(self) -> "World":
        world = self._end_drains()._delete()._boot()._create()
        return world if world is self else world._place()

    def _drained(self, host: Host, forced: bool, rounds: Rounds) -> Host:
        if rounds.drains_refused:
            # A short task has come and gone since the autoscaler looked.
            return host if forced else evolve(host, idle_since_ms=self.now_ms)
        if host.jobs and not forced:
            return host
        until_ms = self.now_ms + SLOW_DRAIN_MS if rounds.drains_slow else 0
        return evolve(host, health=Health.DRAINING, seems_alive_until_ms=until_ms)

    def _add(self, group: Group) -> "World":
        for host in self.hosts:
            if host.group.name == group.name:
                old = host.group
                group = evolve(group, resources=old.resources, labels=old.labels, hosts=old.hosts)
        if group.name in self.scales or (self.config.max_workers is not None and group.hosts > 1):
            return self
        scales = self.scales.set(group.name, Scale(group.name, group.min_replicas))
        groups = (*self.config.groups, group)
        return evolve(self._with_groups(groups, self.config.max_workers), scales=scales)

    def _limit(self, limit: commands.Limit) -> "World":
        low, high = limit.min_replicas, max(limit.min_replicas, limit.max_replicas)
        groups = tuple(
            evolve(each, min_replicas=low, max_replicas=high) if each.name == limit.group else each
            for each in self.config.groups
        )
        return self._with_groups(groups, self.config.max_workers)

    def _with_groups(self, groups: tuple[Group, ...], cap: int | None) -> "World":
        if cap is not None:
            cap = max(cap, sum(group.machines_min for group in groups))
        return evolve(self, config=evolve(self.config, groups=groups, max_workers=cap))

    def _cap(self, max_workers: int) -> "World":
        if any(group.hosts > 1 for group in self.config.groups):
            return self
        return self._with_groups(self.config.groups, max_workers)

    def _lose(self, lose: commands.Lose) -> "World":
        if not self.hosts:
            return self
        host = self.hosts[lose.position % len(self.hosts)]
        if lose.how is Loss.RESTARTS:
            return self if host.failed else self._restart(host)
        if lose.how is Loss.VANISHES or host.health is None:
            return self._without(self.whole({host.name}))._place()
        failing = evolve(host, failed=True)
        if lose.how is Loss.CRASHES or host.health is Health.DEAD:
            return self._kill([failing])._place()
        return self._replace([evolve(failing, health=Health.DRAINING)])

    def _restart(self, host: Host) -> "World":
        """If it was still booting, its first node came and went between two rounds."""
        fresh = Host(host.name, host.group, host.group.resources, host.created_ms, Health.ALIVE)
        restarts = host.restarts + 1
        fresh = evolve(fresh, idle_since_ms=self.now_ms, restarts=restarts, replica=host.replica)
        return self._kill([host])._replace([fresh])._place()

    def _end_drains(self) -> "World":
        if self.stall.drain:
            return self
        draining = (host for host in self.hosts if host.health is Health.DRAINING)
        return self._kill([host for host in draining if host.seems_alive_until_ms <= self.now_ms])

    def _delete(self) -> "World":
        if self.stall.deletion:
            return self
        dead = [h for h in self.hosts if h.health is Health.DEAD and h.group.name in self.scales]
        world = self._replace(
            evolve(host, dead_rounds=host.dead_rounds + 1)
            for host in dead
            if host.dead_rounds < LIVENESS_ROUNDS
        )
        failed = {host.name for host in dead if host.failed or self._fails_its_probe(host)}
        return world._without(self.named() | self.whole(failed))

    def _fails_its_probe(self, host: Host) -> bool:
        has_had_rounds = host.dead_rounds == LIVENESS_ROUNDS
        return has_had_rounds and self.now_ms - host.idle_since_ms >= LIVENESS_MS

    def _boot(self) -> "World":
        if self.stall.boot:
            return self
        return self._replace(
            evolve(host, health=Health.ALIVE, idle_since_ms=self.now_ms)
            for host in self.hosts
            if host.health is None
        )

    def _create(self) -> "World":
        new: list[Host] = []
        for group in self.config.groups:
            if self.stall.creation or group.name in self.stall.denied:
                continue
            lacking = self.target(group) - self.present(group)
            if self.stall.quota is not None:
                lacking = min(lacking, self.stall.quota - len(self.hosts) - len(new))
            for _ in range(lacking // group.hosts):
                new += self._new_replica(group, self.machines_made + len(new) + 1)
        if not new:
            return self
        return evolve(self, hosts=(*self.hosts, *new), machines_made=self.machines_made + len(new))

    def _new_replica(self, group: Group, number: int) -> list[Host]:
        names = [f"{group.name}-{number + at}" for at in range(group.hosts)]
        replica = names[0] if group.hosts > 1 else None
        return [Host(name, group, group.resources, self.now_ms, replica=replica) for name in names]

    def _place(self) -> "World":
        if self.stall.placement or not self.waiting:
            return self
        hosts, waiting = placement.place(self.hosts, self.waiting)
        return evolve(self, hosts=hosts, waiting=waiting)

    def _kill(self, victims: list[Host]) -> "World":
        """Their tasks wait again. A gang that loses a bundle gives up the others, and waits too."""
        if not victims:
            return self
        world = self._replace(
            evolve(host, health=host.health and Health.DEAD, idle_since_ms=self.now_ms)
            for host in victims
        )
        hosts, waiting = placement.evict(world.hosts, world.waiting, self.now_ms)
        return evolve(world, hosts=hosts, waiting=waiting)

    def _without(self, names: set[str]) -> "World":
        victims = [host for host in self.hosts if host.name in names] if names else []
        if not victims:
            return self
        world = self._kill(victims)
        gone = (host for host in world.hosts if host.name in names and host.health)
        return evolve(
            world,
            hosts=tuple(host for host in world.hosts if host.name not in names),
            departed=(*self.departed, *gone),
        )

    def _replace(self, changed: Iterable[Host]) -> "World":
        by_name = {host.name: host for host in changed}
        if not by_name:
            return self
        return evolve(self, hosts=tuple(by_name.get(host.name, host) for host in self.hosts))
