"""Cases in which anything about the cluster may vary, and anything in the world may go wrong."""

from collections.abc import Iterator

from attrs import evolve

from schedref.conformance.case import Generator
from schedref.invariants.reconciler.ledger import SPACING_MS, ReconcilerLedger
from schedref.invariants.reconciler.needs import Concern, concerns
from schedref.model.reconciler.lifecycle import (
    DEFAULT_SPEED_PERCENT,
    ROUND_INTERVAL_MS,
    TIMEOUTS_MS,
)
from schedref.model.reconciler.messages import (
    Bundles,
    Call,
    Config,
    Ending,
    Group,
    Strategy,
    Trouble,
    Work,
)
from schedref.model.reconciler.placement import room
from schedref.model.reconciler.world import (
    STALE_MS_MAX,
    Add,
    Command,
    Finish,
    Hold,
    Limit,
    Lose,
    Loss,
    Remove,
    Restart,
    RestartHead,
    Rounds,
    Stall,
    Submit,
)
from schedref.model.values import EMPTY, UNIT, Map

CPU_ASKED = (UNIT, UNIT, 2 * UNIT, 3 * UNIT, 4 * UNIT)
FRACTIONS = (UNIT // 10, UNIT // 5, UNIT // 4, UNIT // 2, 6 * UNIT // 10, 3 * UNIT // 2)
SPLITS = (UNIT // 10, UNIT // 5, UNIT // 6, 2 * UNIT // 3)
CONDITIONS = ("east", "west", "!east", "in(east,west)", "!in(east,west)")
GAPS_MS = (0, 1000, 61_000, SPACING_MS, SPACING_MS, 4_000_000)
# Long enough for an autoscaler to forget its finished records.
DAY_MS = 86_400_000
# A slow ramp can outlast the calm stretch; its laws then simply do not come due.
CALM_ROUNDS_MAX = 40
# Rounds that come too close for a launch request to time out between them.
BRISK = Rounds(2, 120_000)
BRISK_TIMES_MAX = 4
# No time, a client's timeout, and longer than a stop or a launch request may take.
CALL_MS = (0, 0, 60_000, 301_000, SPACING_MS)


class MishapGenerator(Generator[ReconcilerLedger]):
    def config(self) -> Config:
        choose = self.choose
        # Waiting for the cluster to settle takes more rounds than all the rest of a case.
        self._awaits_settling = choose.chance(20)
        groups = [self._group("a")]
        for name in "bc"[: choose.pick((0, 0, 1, 1, 2))]:
            twin = evolve(groups[-1], name=name, priority=self._priority())
            groups.append(twin if choose.chance(25) else self._group(name))
        cap = None
        may_cap = "cluster-maximum" in self.features and all(one.hosts == 1 for one in groups)
        if may_cap and choose.enabled("cluster maximum", 35):
            cap = sum(group.min_replicas for group in groups) + choose.integer(0, 4)
        config = Config(tuple(groups), idle_timeout_ms=choose.pick((60_000, 60_000, 0, 900_000)))
        if choose.enabled("throttle", 40):
            config = evolve(
                config,
                speed_percent=choose.pick((DEFAULT_SPEED_PERCENT, 100, 0, 50, 250)),
                concurrent_launches=choose.pick((10, 1, 2, 3)),
            )
        return evolve(config, max_workers=cap)

    def _group(self, name: str) -> Group:
        choose = self.choose
        resources = {"CPU": choose.pick((1, 2, 2, 3, 4, 8)) * UNIT}
        resources |= {kind: choose.pick((1, 2, 4)) * UNIT for kind in self._other_resources(60)}
        hosts = choose.pick((1, 2, 2, 4, 16)) if choose.enabled("multi-host", 25) else 1
        low = choose.integer(0, 2) if choose.enabled("minimum", 30) and hosts < 16 else 0
        high = max(low, choose.pick((1, 2, 3, 5, 12)) if hosts == 1 else 1 + (hosts < 16))
        zone = choose.pick(("", "east", "west")) if self._uses_labels() else ""
        own_timeout = choose.enabled("idle timeouts", 25) and choose.chance(50)
        return Group(
            name,
            Map(resources),
            low,
            high,
            hosts,
            Map(zone=zone) if zone else EMPTY,
            choose.pick((0, 10_000, 900_000)) if own_timeout else None,
            self._priority(),
        )

    def _priority(self) -> int:
        return self.choose.integer(0, 1) if self.choose.enabled("priorities", 20) else 0

    def _other_resources(self, percent: int) -> list[str]:
        kinds = [kind for kind in ("GPU", "disk") if self.choose.enabled(kind, 30)]
        return self.choose.subset(kinds, percent)

    def _uses_labels(self) -> bool:
        return "labels" in self.features and self.choose.enabled("labels", 25)

    def _work(self) -> Work:
        choose = self.choose
        amounts = FRACTIONS if choose.enabled("fractions", 30) else CPU_ASKED
        resources = {kind: choose.pick(amounts[:3]) for kind in self._other_resources(40)}
        if not resources or choose.chance(70):
            resources["CPU"] = choose.pick(amounts)
        work = Work(choose.pick((1, 1, 2, 3, 5, 10, 20)), Map(resources))
        groups = self.ledger.world.config.groups
        if not any(room(work, group) for group in groups) and choose.chance(75):
            work = evolve(work, resources=Map(CPU=min(UNIT, choose.pick(amounts))))
        if choose.enabled("gangs", 40) and choose.chance(50):
            work = evolve(work, gang=choose.pick(tuple(Strategy)))
            if "mixed-gangs" in self.features and choose.enabled("mixed gangs", 60):
                other = Bundles(choose.integer(1, 2), Map(CPU=choose.pick(amounts)))
                work = evolve(work, count=choose.pick((1, 1, 3)), others=(other,))
        if groups and choose.enabled("exact fits", 25) and choose.chance(60):
            part = choose.pick(SPLITS)
            filling = min(choose.pick(groups).resources["CPU"] // part, 40)
            work = Work(filling, Map(CPU=part), gang=choose.pick((None, Strategy.STRICT_PACK)))
        if self._uses_labels() and choose.chance(60):
            work = evolve(work, selector=Map(zone=choose.pick(CONDITIONS)))
            if not work.gang and choose.chance(30):
                work = evolve(work, fallback=Map(zone=choose.pick(CONDITIONS)))
        return work

    def _held(self) -> Work:
        return evolve(self._work(), count=self.choose.pick((1, 1, 2, 3, 8)), gang=None, others=())

    def _weights(self) -> dict[str, int]:
        """Favours the moves that can change something in the world as it is."""
        world = self.ledger.world
        is_busy = any(host.jobs for host in world.hosts)
        is_empty = not (world.hosts or world.waiting or world.held)
        is_orphaned = any(host.group.name not in world.scales for host in world.hosts)
        is_stalled = world.stall != Stall()
        is_coming = any(host.health is None for host in world.hosts) or any(
            map(world.on_order, world.config.groups)
        )
        return {
            "rounds": 2 if is_empty else 14,
            "submit": 12 if is_empty else 3,
            "finish": 5 if is_busy else len(world.waiting[:1]),
            "hold": 3,
            "limit": 10 if is_stalled and is_coming else 3,
            "stall": 2 if is_stalled else 5,
            "lose": 3 if world.hosts else 0,
            "restart": 1,
            "remove": 1,
            "add": 0 if "added-groups" not in self.features else 1 + 3 * is_orphaned,
            "restart head": int("restarts-in-place" in self.features),
        }

    def command(self) -> Command:
        choose, world = self.choose, self.ledger.world
        move = choose.swarm(self._weights(), always=("rounds", "submit", "finish"))
        group = choose.pick([group.name for group in world.config.groups] or ["a"])
        match move:
            case "submit":
                return Submit(self._work())
            case "finish":
                return Finish(choose.chance(50))
            case "hold":
                return Hold(tuple(self._held() for _ in range(choose.pick((1, 1, 1, 0, 2)))))
            case "limit":
                return Limit(group, choose.pick((0, 0, 1, 2)), choose.integer(0, 3))
            case "stall":
                return self._stall(40, 40, 25, 25)
            case "lose":
                return self._lose()
            case "restart head":
                return RestartHead()
            case "add":
                return Add(
                    self._group(
                        next(one for one in "abcdefgh" if one not in world.scales or one == "h")
                    )
                )
            case "restart":
                return Restart()
            case "remove" if choose.enabled("removals", 40):
                return Remove(group)
        return self._troubled(self._rounds())

    def _stall(self, *percents: int) -> Stall:
        """The chances are those of stalled creation, boots, drains and deletion."""
        choose, world = self.choose, self.ledger.world
        creation, boot, drain, deletion = map(choose.chance, percents)
        stall = Stall(creation, boot, drain, deletion)
        if not (creation and choose.enabled("quotas", 50)):
            return stall
        if len(world.scales) > 1 and choose.chance(50):
            return evolve(stall, creation=False, denied=(choose.pick(tuple(world.scales)),))
        return evolve(stall, creation=False, quota=len(world.hosts) + choose.integer(0, 2))

    def _lose(self) -> Lose:
        """Favours machines that are in the middle of coming or going."""
        choose, hosts = self.choose, self.ledger.world.hosts
        losses = [Loss.VANISHES, Loss.CRASHES, Loss.IS_PREEMPTED]
        if "restarts-in-place" in self.features and choose.enabled("restarts in place", 50):
            losses += [Loss.RESTARTS] * 5
        changing = [at for at, host in enumerate(hosts) if host.health is None or host.is_leaving]
        position = choose.pick(changing) if changing and choose.chance(50) else choose.integer(0, 3)
        return Lose(position, choose.pick(losses))

    def _troubled(self, rounds: Rounds) -> Rounds:
        choose = self.choose
        if "slow-drains" in self.features and choose.enabled("slow drains", 35):
            rounds = evolve(rounds, drains_slow=choose.chance(70))
        if "missing-nodes" in self.features and choose.enabled("gaps", 25) and choose.chance(40):
            return evolve(rounds, times=max(rounds.times, 2), nodes_missing=True)
        if (
            "troubled-calls" in self.features
            and choose.enabled("trouble", 30)
            and choose.chance(40)
        ):
            call, ending = choose.pick(tuple(Call)), choose.pick(tuple(Ending))
            after = 0 if call is Call.CLUSTER else choose.pick((0, 0, 1))
            return evolve(rounds, trouble=Trouble(call, ending, choose.pick(CALL_MS), after))
        return rounds

    def _rounds(self) -> Rounds:
        choose = self.choose
        faults = ("cloud fails", "drains refused")
        fails, refused = (choose.enabled(one, 30) and choose.chance(30) for one in faults)
        world = self.ledger.world
        is_recent = world.hosts and world.now_ms - world.hosts[-1].created_ms < STALE_MS_MAX
        if is_recent and choose.enabled("stale listing", 35) and choose.chance(50):
            return Rounds(choose.pick((1, 1, 2)), ROUND_INTERVAL_MS, fails, refused, True)
        return Rounds(choose.pick((1, 1, 1, 2, 3, 5)), self._gap_ms(), fails, refused)

    def _gap_ms(self) -> int:
        choose, world = self.choose, self.ledger.world
        if choose.enabled("boundaries", 25) and choose.chance(60):
            ends_ms = [at + TIMEOUTS_MS.get(status, 0) for status, at in self.ledger.stays.values()]
            ends_ms += [h.idle_since_ms + world.config.idle_ms_max(h.group) for h in world.hosts]
            if ahead_ms := [end - world.now_ms for end in ends_ms if end > world.now_ms]:
                return choose.pick(ahead_ms) + choose.integer(0, 1)
        if world.stall != Stall() and choose.enabled("long stalls", 40) and choose.chance(50):
            return max(GAPS_MS)
        if choose.enabled("quiet days", 25) and choose.chance(30):
            return DAY_MS
        return choose.pick(GAPS_MS) if choose.chance(40) else ROUND_INTERVAL_MS

    def calm(self) -> Iterator[Command]:
        if self.ledger.world.stall != Stall():
            yield Stall()
        for _ in range(BRISK_TIMES_MAX):
            if Concern.TASKS in concerns(self.ledger.world):
                yield BRISK
        for _ in range(CALM_ROUNDS_MAX // 3):
            was_settled = self.ledger.is_settled
            yield Rounds(3, SPACING_MS)
            is_open = self.ledger.calm.lasted or any(
                status in TIMEOUTS_MS for status, _ in self.ledger.stays.values()
            )
            if was_settled or not (self._awaits_settling or is_open):
                break
