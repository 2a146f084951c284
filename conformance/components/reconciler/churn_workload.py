"""Cases in which one small group, often at a limit, keeps losing and replacing its machines.

Each step is likely to meet a boot, a drain or a deletion that is still under way.
"""

from schedref.conformance.components.reconciler.failure_workload import GAPS_MS, MishapGenerator
from schedref.model.reconciler.messages import Config, Group, Work
from schedref.model.reconciler.world import (
    Command,
    Finish,
    Limit,
    Restart,
    Rounds,
    Stall,
    Submit,
)


class TurnoverGenerator(MishapGenerator):
    def config(self) -> Config:
        choose = self.choose
        self._awaits_settling = False
        self._has_run = True
        low = choose.integer(0, 1)
        group = Group(
            "a",
            min_replicas=low,
            max_replicas=low + choose.integer(1, 2),
            hosts=choose.pick((1, 1, 1, 2)),
        )
        return Config((group,), idle_timeout_ms=choose.pick((0, 0, 60_000)))

    def command(self) -> Command:
        choose, world = self.choose, self.ledger.world
        is_busy = any(host.jobs for host in world.hosts)
        if not self._has_run and choose.chance(75):
            self._has_run = True
            if len(world.hosts) > 1 and not is_busy and self._drains_may_be_slow():
                return Rounds(3, drains_slow=True)
            is_long = world.stall.boot and choose.chance(70)
            gap_ms = max(GAPS_MS) if is_long else self._gap_ms()
            fails = choose.enabled("cloud fails", 30) and choose.chance(40)
            return self._troubled(Rounds(choose.pick((1, 2, 2, 3)), gap_ms, fails))
        self._has_run = False
        is_leaving = any(host.is_leaving for host in world.hosts)
        weights = {
            "submit": 12 if is_leaving else 1 if is_busy or world.waiting else 6,
            "finish": 6 if is_busy else 0,
            "lose": 5 if world.hosts else 0,
            "stall": 3,
            "limit": 10 if world.on_order(world.config.groups[0]) else 2,
            "restart": 1,
        }
        match choose.swarm(weights, always=("submit", "finish", "stall")):
            case "submit":
                return Submit(Work(choose.integer(1, 3) * world.config.groups[0].hosts))
            case "finish":
                return Finish(choose.chance(60))
            case "lose":
                return self._lose()
            case "stall":
                return self._stall(30, 40, 50, 40) if world.stall == Stall() else Stall()
            case "limit":
                return Limit("a", choose.integer(0, 1), choose.integer(0, 3))
        return Restart()

    def _drains_may_be_slow(self) -> bool:
        return "slow-drains" in self.features and self.choose.enabled("slow drains", 60)
