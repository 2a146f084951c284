"""Cases in a world without faults, where groups that are nearly alike compete for mixed work.

They reach the rules that choose between nodes: the order of requests, each part of the score, and
ties. What is launched shows which group won; with no idle time allowed, what is stopped shows
which nodes did. Work may be slow to start, so that nodes in part use compete too.
"""

from collections.abc import Iterator

from attrs import evolve

from schedref.conformance.case import Generator
from schedref.invariants.reconciler.ledger import SPACED_ROUNDS_MAX, SPACING_MS, ReconcilerLedger
from schedref.invariants.reconciler.needs import Concern, concerns
from schedref.model.reconciler.messages import REPLICAS_MAX, Bundles, Config, Group, Strategy, Work
from schedref.model.reconciler.world import (
    Cap,
    Command,
    Finish,
    Hold,
    Limit,
    Remove,
    Rounds,
    Stall,
    Submit,
)
from schedref.model.values import EMPTY, UNIT, Map

HOUR_MS = 3_600_000
SIZES = {"CPU": (2, 3, 4, 4, 6, 8), "GPU": (0, 0, 1, 2), "disk": (0, 2, 3, 4, 8)}
AMOUNTS = (UNIT // 2, UNIT, UNIT, UNIT, 2 * UNIT, 3 * UNIT)
KINDS = (("CPU",), ("CPU",), ("CPU",), ("CPU", "disk"), ("CPU", "GPU"), ("disk",), ("GPU",))
LABELS = (EMPTY, Map(zone="east"), Map(zone="west"), Map(zone="west", spot="yes"))
SELECTORS = (
    Map(zone="east"),
    Map(zone="west"),
    Map(zone="!east"),
    Map(zone="in(east,west)"),
    Map(zone="west", spot="!yes"),
)


class ContestGenerator(Generator[ReconcilerLedger]):
    def config(self) -> Config:
        choose = self.choose
        groups = [self._group("a", like=None)]
        for name in "bcd"[: choose.integer(1, 3)]:
            groups.append(self._group(name, like=choose.pick(groups)))
        cap = None
        if "cluster-maximum" in self.features and choose.chance(35):
            cap = sum(group.min_replicas for group in groups) + choose.integer(3, 6)
        elif choose.chance(15):
            groups[0] = evolve(groups[0], hosts=2, max_replicas=min(groups[0].max_replicas, 3))
        return Config(tuple(groups), concurrent_launches=100, idle_timeout_ms=0, max_workers=cap)

    def _group(self, name: str, like: Group | None) -> Group:
        choose = self.choose
        resources = dict(like.resources) if like else {}
        for kind in choose.subset(tuple(SIZES), 40) if like else SIZES:
            resources[kind] = choose.pick(SIZES[kind]) * UNIT * self._scale(kind)
        return Group(
            name,
            Map({kind: amount for kind, amount in resources.items() if amount}),
            choose.pick((0, 0, 0, 1)),
            choose.pick((2, 2, 4, 4, 6, 6, 6, REPLICAS_MAX)),
            labels=choose.pick(LABELS) if self._uses_labels() else EMPTY,
            idle_timeout_ms=HOUR_MS
            if choose.enabled("patience", 25) and choose.chance(50)
            else None,
            priority=choose.pick((0, 0, 1)) if choose.enabled("priorities", 30) else 0,
        )

    def _scale(self, kind: str) -> int:
        """Counted in bytes, amounts have cubes that no float or machine word holds."""
        return 2**30 if kind == "disk" and self.choose.enabled("bytes", 15) else 1

    def _uses_labels(self) -> bool:
        return "labels" in self.features and self.choose.enabled("labels", 50)

    def _resources(self) -> Map[str, int]:
        choose = self.choose
        amounts = (*AMOUNTS, 1, 1) if choose.enabled("least amount", 15) else AMOUNTS
        return Map({kind: choose.pick(amounts) * self._scale(kind) for kind in choose.pick(KINDS)})

    def _work(self, gang: Strategy | None = None) -> Work:
        choose = self.choose
        work = Work(choose.integer(1, 3 if gang else 6), self._resources(), gang=gang)
        if gang and "mixed-gangs" in self.features and choose.enabled("mixed gangs", 60):
            counts = choose.pick(((1,), (2,), (1, 1)))
            work = evolve(work, others=tuple(Bundles(each, self._resources()) for each in counts))
        if self._uses_labels() and choose.chance(50):
            work = evolve(work, selector=choose.pick(SELECTORS))
            if not gang and choose.chance(50):
                work = evolve(work, fallback=choose.pick(SELECTORS))
        return work

    def command(self) -> Command:
        choose, world = self.choose, self.ledger.world
        weights = {"rounds": 7, "task": 5, "gang": 3, "hold": 3, "limit": 2, "finish": 1}
        if world.hosts:
            weights |= {"slow start": 3, "remove": int(len(world.config.groups) > 1)}
            weights |= {"cap": 2} if "cluster-maximum" in self.features else {}
        match choose.swarm(weights, always=("rounds", "task", "hold")):
            case "task":
                return Submit(self._work())
            case "gang":
                return Submit(self._work(choose.pick(tuple(Strategy))))
            case "hold":
                return Hold(tuple(self._work() for _ in range(choose.integer(1, 3))))
            case "limit":
                group = choose.pick(world.config.groups)
                return Limit(group.name, choose.pick((0, 0, 2, 3)), choose.pick((1, 2, 6)))
            case "cap":
                return Cap(max(0, len(world.hosts) - choose.pick((1, 1, 2, 4, -3))))
            case "remove":
                return Remove(choose.pick(world.config.groups).name)
            case "slow start":
                return Stall(placement=not world.stall.placement)
            case "finish":
                return Finish(choose.chance(50))
        return Rounds(choose.pick((1, 1, 3)))

    def calm(self) -> Iterator[Command]:
        yield Rounds(3)
        if Concern.GANG in concerns(self.ledger.world):
            yield Rounds(SPACED_ROUNDS_MAX + 1, SPACING_MS)
