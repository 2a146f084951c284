"""Seeded cases for the reconciler. Each case follows one of four workloads."""

from collections.abc import Iterator
from typing import Any

from attrs import evolve

from schedref.conformance.case import Choices
from schedref.conformance.components.reconciler.common import GAPS_MS, HOUR_MS, Workload
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.reconciler.actions import bounds_of
from schedref.invariants.reconciler.ledger import SPACED_ROUNDS_MAX, SPACING_MS
from schedref.invariants.reconciler.needs import Concern, is_over_limit
from schedref.model.reconciler import commands as say
from schedref.model.reconciler.commands import Command, Rounds, Stall
from schedref.model.reconciler.lifecycle import DEFAULT_SPEED_PERCENT, ROUND_INTERVAL_MS
from schedref.model.reconciler.messages import REPLICAS_MAX, Bundles, Config, Group, Strategy, Work
from schedref.model.reconciler.placement import room
from schedref.model.reconciler.world import STALE_MS_MAX
from schedref.model.values import EMPTY, UNIT, Map

EAST, WEST = Map(zone="east"), Map(zone="west")
SELECTORS = (EAST, WEST, *(Map(zone=one) for one in ("!east", "in(east,west)", "!in(east,west)")))


class FailureWorkload(Workload):
    """Anything about the cluster may vary, and anything in the world may go wrong."""

    settling_percent = 20
    WHOLE = (UNIT, UNIT, 2 * UNIT, 3 * UNIT, 4 * UNIT)
    FRACTIONS = (UNIT // 10, UNIT // 5, UNIT // 4, UNIT // 2, 6 * UNIT // 10, 3 * UNIT // 2)
    SPLITS = (UNIT // 10, UNIT // 5, UNIT // 6, 2 * UNIT // 3)

    def bounds(self) -> Bounds:
        faults = {
            one: self.sometimes(one, True, 30, 30) for one in ("cloud_fails", "drains_refused")
        }
        held = self._held
        return bounds_of(
            self._config,
            self.rounds(OneOf(1, 1, 1, 2, 3, 5), **faults),
            Like(say.Submit, work=self._work),
            Like(say.Hold, work=OneOf((held,), (held,), (held,), (), (held, held))),
            Like(say.Limit, min_replicas=OneOf(0, 0, 1, 2), max_replicas=Span(0, 3)),
            Like(
                say.Add,
                group=lambda: self._group(min({*"abcdefg"} - {*self.world.scales}, default="h")),
            ),
            *self.stalls(40, 40, 25, 25),
            self.losses(),
            *map(Like, (say.Finish, say.Remove, say.Restart, say.RestartHead, say.Spoil)),
        )

    def _config(self) -> Config:
        choose = self.choose
        groups = [self._group("a")]
        for name in "bc"[: choose.pick((0, 0, 1, 1, 2))]:
            twin = evolve(groups[-1], name=name, priority=int(self.now_and_then("priorities", 20)))
            groups.append(twin if choose.chance(25) else self._group(name))
        config = Config(tuple(groups), idle_timeout_ms=choose.pick((60_000, 60_000, 0, 900_000)))
        if all(one.hosts == 1 for one in groups) and self.may_use("cluster-maximum"):
            least = sum(group.min_replicas for group in groups)
            config = evolve(config, max_workers=least + choose.integer(0, 4))
        if not self.may("throttle", 40):
            return config
        speed = choose.pick((DEFAULT_SPEED_PERCENT, 100, 0, 50, 250))
        return evolve(config, speed_percent=speed, concurrent_launches=choose.pick((10, 1, 2, 3)))

    def _group(self, name: str) -> Group:
        choose = self.choose
        resources = {"CPU": choose.pick((1, 2, 2, 3, 4, 8)) * UNIT}
        resources |= {kind: choose.pick((1, 2, 4)) * UNIT for kind in self._other_resources(60)}
        hosts = choose.pick((1, 2, 2, 4, 16)) if self.may("multi-host", 25) else 1
        low = choose.integer(0, 2) if self.may("minimum", 30) and hosts < 16 else 0
        high = max(low, choose.pick((1, 2, 3, 5, 12)) if hosts == 1 else 1 + (hosts < 16))
        labels = choose.pick((EMPTY, EAST, WEST)) if self.may_use("labels", 25) else EMPTY
        idle_ms = (
            choose.pick((0, 10_000, 900_000)) if self.now_and_then("idle timeouts", 25) else None
        )
        priority = int(self.now_and_then("priorities", 20))
        return Group(name, Map(resources), low, high, hosts, labels, idle_ms, priority)

    def _other_resources(self, percent: int) -> list[str]:
        return [kind for kind in ("GPU", "disk") if self.now_and_then(kind, 30, percent)]

    def _work(self) -> Work:
        choose, groups = self.choose, self.world.config.groups
        amounts = self.FRACTIONS if self.may("fractions", 30) else self.WHOLE
        resources = {kind: choose.pick(amounts[:3]) for kind in self._other_resources(40)}
        if not resources or choose.chance(70):
            resources["CPU"] = choose.pick(amounts)
        work = Work(choose.pick((1, 1, 2, 3, 5, 10, 20)), Map(resources))
        if not any(room(work, group) for group in groups) and choose.chance(75):
            work = evolve(work, resources=Map(CPU=min(UNIT, choose.pick(amounts))))
        if self.now_and_then("gangs", 40):
            work = evolve(work, gang=choose.pick(tuple(Strategy)))
            if self.may_use("mixed-gangs", 60):
                other = Bundles(choose.integer(1, 2), Map(CPU=choose.pick(amounts)))
                work = evolve(work, count=choose.pick((1, 1, 3)), others=(other,))
        if groups and self.now_and_then("exact fits", 25, 60):
            part = choose.pick(self.SPLITS)
            filling = min(choose.pick(groups).resources["CPU"] // part, 40)
            work = Work(filling, Map(CPU=part), gang=choose.pick((None, Strategy.STRICT_PACK)))
        return self.with_selector(work, SELECTORS, 25)

    def _held(self) -> Work:
        return evolve(self._work(), count=self.choose.pick((1, 1, 2, 3, 8)), gang=None, others=())

    def steer(self) -> Any:
        world = self.world
        is_recent = world.hosts and world.now_ms - world.hosts[-1].created_ms < STALE_MS_MAX
        if not (is_recent and self.now_and_then("stale listing", 35, 30)):
            return None
        stale = self.rounds(OneOf(1, 1, 2), apart_ms=ROUND_INTERVAL_MS, stale_listing=True)
        return self.act("run_rounds", stale)

    def weights(self) -> dict[str, int]:
        world = self.world
        is_empty = not (world.hosts or world.waiting or world.held)
        is_stalled = world.stall != Stall()
        is_booting = any(host.health is None for host in world.hosts)
        is_coming = is_booting or any(map(world.on_order, world.config.groups))
        return {
            "run_rounds": 2 if is_empty else 14,
            "submit": 12 if is_empty else 3,
            "finish": 5 if any(host.jobs for host in world.hosts) else 1,
            "set_limits": 10 if is_stalled and is_coming else 3,
            "stall": 2 if is_stalled else 5,
            "add_group": 1 + 3 * any(host.group.name not in world.scales for host in world.hosts),
            "remove_group": int(self.may("removals", 40)),
        }


class ScaleDownWorkload(Workload):
    """A full cluster must give up machines that are slow to go, while other groups want the room.

    Each group has a resource of its own, so that work says which group must grow.
    """

    RESOURCES = Map(a=Map(CPU=UNIT), b=Map(GPU=UNIT), c=Map(disk=UNIT))

    def bounds(self) -> Bounds:
        choose, is_capped = self.choose, self.may_use("cluster-maximum", 60)
        hosts = 1 if is_capped else choose.integer(1, 3)
        groups = tuple(
            Group(*kind, choose.pick((0, 0, 1)), 3, hosts) for kind in self.RESOURCES.items()
        )
        least = sum(group.min_replicas for group in groups)
        cap = Span(least + 2, least + 3) if is_capped else None
        limits = ((0, 0), (0, 1), (0, 1), (1, 1), (2, 3))
        work = Like(Work, count=OneOf(1, 2, 4, 9), resources=OneOf(*self.RESOURCES.values()))
        return bounds_of(
            Like(
                Config,
                groups=groups,
                concurrent_launches=OneOf(10, 10, 1, 2),
                idle_timeout_ms=0,
                max_workers=cap,
            ),
            self.rounds(Span(1, 3), drains_refused=OneOf(False, True)),
            Like(say.Submit, work=work),
            *(
                Like(say.Limit, group=self._large_group, min_replicas=low, max_replicas=high)
                for low, high in limits
            ),
            *[Like(say.Cap, max_workers=Span(0, 5))] * is_capped,
            *self.stalls(15, 15, 40, 60),
            self.losses(),
            Like(say.Finish),
        )

    def _large_group(self) -> str:
        return self.choose.pick([*(host.group.name for host in self.world.hosts), *self.RESOURCES])

    def steer(self) -> Any:
        choose, world = self.choose, self.world
        if not world.waiting and choose.chance(70):
            return self.act("submit")
        if not any(host.jobs for host in world.hosts) and choose.chance(70):
            return Rounds(3)
        if any(host.name in world.named() for host in world.hosts) and choose.chance(30):
            return say.Restart()
        if any(is_over_limit(world, group) for group in world.config.groups) and choose.chance(75):
            return self.act("submit" if choose.chance(33) else "run_rounds")
        return (
            self.act(choose.pick(("set_limits", "set_limits", "stall")))
            if choose.chance(30)
            else None
        )

    def weights(self) -> dict[str, int]:
        return {"finish": 2, "lose_machine": 2, "stall": 2}


class ChurnWorkload(Workload):
    """One small group, often at a limit, keeps losing and replacing its machines.

    Each step is likely to meet a boot, a drain or a deletion that is still under way.
    """

    def bounds(self) -> Bounds:
        low, hosts = self.choose.integer(0, 1), self.choose.pick((1, 1, 1, 2))
        group = Like(Group, min_replicas=low, max_replicas=Span(low + 1, low + 2), hosts=hosts)
        self._has_run = True
        fails = self.sometimes("cloud fails", True, 30, 40)
        return bounds_of(
            Like(Config, groups=(group,), idle_timeout_ms=OneOf(0, 0, 60_000)),
            self.rounds(OneOf(1, 2, 2, 3), apart_ms=self._long_gap_ms, cloud_fails=fails),
            Like(say.Submit, work=Like(Work, count=OneOf(1, hosts, 2 * hosts, 3 * hosts))),
            Like(say.Limit, min_replicas=Span(0, 1), max_replicas=Span(0, 3)),
            *self.stalls(30, 40, 50, 40),
            self.losses(),
            *map(Like, (say.Finish, say.Restart)),
        )

    def _long_gap_ms(self) -> int:
        return max(GAPS_MS) if self.world.stall.boot and self.choose.chance(70) else self._gap_ms()

    def steer(self) -> Any:
        """Changes and rounds mostly take turns."""
        world = self.world
        self._has_run = not self._has_run and self.choose.chance(75)
        if not self._has_run:
            is_due = self.choose.chance(20)
            return (self.act("stall") if world.stall == Stall() else Stall()) if is_due else None
        if len(world.hosts) > 1 and not world.has_work and self.may_use("slow-drains", 60):
            return Rounds(3, drains_slow=True)
        return self.act("run_rounds")

    def weights(self) -> dict[str, int]:
        world = self.world
        is_leaving = any(host.is_leaving for host in world.hosts)
        return {
            "run_rounds": 0,
            "submit": 12 if is_leaving else 1 if world.has_work else 6,
            "finish": 6 * any(host.jobs for host in world.hosts),
            "lose_machine": 5,
            "stall": 0,
            "set_limits": 10 if world.on_order(world.config.groups[0]) else 2,
        }


class PackingWorkload(Workload):
    """Groups that are nearly alike compete for mixed work, in a world without faults.

    This reaches the order of requests, each part of the score, and ties. What is launched shows
    which group won; with no idle time allowed, what is stopped shows which nodes did. Work may be
    slow to start, so that nodes in part use compete too.
    """

    SIZES = Map(CPU=(2, 3, 4, 4, 6, 8), GPU=(0, 0, 1, 2), disk=(0, 2, 3, 4, 8))
    AMOUNTS = (UNIT // 2, UNIT, UNIT, UNIT, 2 * UNIT, 3 * UNIT)
    KINDS = (("CPU",), ("CPU",), ("CPU",), ("CPU", "disk"), ("CPU", "GPU"), ("disk",), ("GPU",))
    LABELS = (EMPTY, EAST, WEST, WEST.set("spot", "yes"))

    def bounds(self) -> Bounds:
        tasks = self._work
        return bounds_of(
            self._config,
            Like(Rounds, times=OneOf(1, 1, 3)),
            Like(say.Submit, work=lambda: tasks(is_gang=self.now_and_then("gangs", 50, 40))),
            Like(say.Hold, work=OneOf((tasks,), (tasks,) * 2, (tasks,) * 3)),
            Like(say.Limit, min_replicas=OneOf(0, 0, 2, 3), max_replicas=OneOf(1, 2, 6)),
            Like(
                say.Cap,
                max_workers=lambda: max(
                    0, len(self.world.hosts) - self.choose.pick((1, 1, 2, 4, -3))
                ),
            ),
            Like(Stall, placement=lambda: not self.world.stall.placement),
            *map(Like, (say.Finish, say.Remove)),
        )

    def _config(self) -> Config:
        choose = self.choose
        groups = [self._group("a", like=None)]
        for name in "bcd"[: choose.integer(1, 3)]:
            groups.append(self._group(name, like=choose.pick(groups)))
        cap = None
        if self.may_use("cluster-maximum"):
            cap = sum(group.min_replicas for group in groups) + choose.integer(3, 6)
        elif choose.chance(15):
            groups[0] = evolve(groups[0], hosts=2, max_replicas=min(groups[0].max_replicas, 3))
        return Config(tuple(groups), concurrent_launches=100, idle_timeout_ms=0, max_workers=cap)

    def _group(self, name: str, like: Group | None) -> Group:
        choose = self.choose
        resources = dict(like.resources) if like else {}
        for kind in choose.subset(tuple(self.SIZES), 40) if like else self.SIZES:
            resources[kind] = choose.pick(self.SIZES[kind]) * UNIT * self._scale(kind)
        return Group(
            name,
            Map({kind: amount for kind, amount in resources.items() if amount}),
            choose.pick((0, 0, 0, 1)),
            choose.pick((2, 2, 4, 4, 6, 6, 6, REPLICAS_MAX)),
            labels=choose.pick(self.LABELS) if self.may_use("labels", 50) else EMPTY,
            idle_timeout_ms=HOUR_MS if self.now_and_then("idle timeouts", 25) else None,
            priority=int(self.now_and_then("priorities", 30, 33)),
        )

    def _scale(self, kind: str) -> int:
        """Counted in bytes, amounts have cubes that no float or machine word holds."""
        return 2**30 if kind == "disk" and self.may("bytes", 15) else 1

    def _resources(self) -> Map[str, int]:
        pick = self.choose.pick
        amounts = (*self.AMOUNTS, 1, 1) if self.may("least amount", 15) else self.AMOUNTS
        return Map({kind: pick(amounts) * self._scale(kind) for kind in pick(self.KINDS)})

    def _work(self, *, is_gang: bool = False) -> Work:
        choose = self.choose
        gang = choose.pick(tuple(Strategy)) if is_gang else None
        work = Work(choose.integer(1, 3 if gang else 6), self._resources(), gang=gang)
        if gang and self.may_use("mixed-gangs", 60):
            counts = choose.pick(((1,), (2,), (1, 1)))
            work = evolve(work, others=tuple(Bundles(each, self._resources()) for each in counts))
        return self.with_selector(work, (*SELECTORS[:4], WEST.set("spot", "!yes")), 50)

    def steer(self) -> Any:
        return self.act("hold") if self.choose.chance(15) else None

    def weights(self) -> dict[str, int]:
        is_up = bool(self.world.hosts)
        changes = {"stall": 3 * is_up, "set_cluster_maximum": 2 * is_up, "remove_group": is_up}
        return {"run_rounds": 7, "submit": 7, "hold": 0, "set_limits": 2, "finish": 1, **changes}

    def calm(self) -> Iterator[Command]:
        yield Rounds(3)
        if Concern.GANG in self.ledger.concerns:
            yield Rounds(SPACED_ROUNDS_MAX + 1, SPACING_MS)
        if self.may_use("failover", 50):
            yield from self._denial()

    def _denial(self) -> Iterator[Command]:
        """More tasks come than there is room for, and the cloud denies the group that wins them."""
        yield Stall(creation=True)
        if self.world.has_work:
            yield say.Finish()
        yield say.Hold()
        yield say.Submit(Work(1 + sum(room(Work(100), host.group) for host in self.world.hosts)))
        yield Rounds()
        asked = tuple(one.name for one in self.world.config.groups if self.world.on_order(one))
        yield Stall(denied=asked[:1])
        yield Rounds(SPACED_ROUNDS_MAX, SPACING_MS)


class ReconcilerGenerator(Workload):
    """Calling it gives one of the workloads."""

    def __new__(cls, choose: Choices, features: frozenset[str]) -> Any:
        mix: list[Any] = [FailureWorkload] * 5
        mix += [PackingWorkload, ChurnWorkload] * 2 + [ScaleDownWorkload]
        return choose.pick(mix)(choose, features)
