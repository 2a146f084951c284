"""Cases in which a full cluster must give up machines that are slow to go.

Drains are refused or hang, and deletions stall, while other groups want the room. So a plan that
counted on a stop meets the limits without it.
"""

from schedref.conformance.components.reconciler.failure_workload import MishapGenerator
from schedref.invariants.reconciler.needs import is_over_limit
from schedref.model.reconciler.messages import Config, Group, Work
from schedref.model.reconciler.world import (
    Cap,
    Command,
    Finish,
    Limit,
    Restart,
    Rounds,
    Submit,
)
from schedref.model.values import UNIT, Map

# Each group has a resource of its own, so that work says which group must grow.
RESOURCES = {"a": "CPU", "b": "GPU", "c": "disk"}
# A minimum and a maximum.
LIMITS = ((0, 0), (0, 1), (0, 1), (1, 1), (2, 3))


class SqueezeGenerator(MishapGenerator):
    def config(self) -> Config:
        choose = self.choose
        self._awaits_settling = False
        is_capped = "cluster-maximum" in self.features and choose.chance(60)
        hosts = 1 if is_capped else choose.pick((1, 2, 3))
        groups = tuple(
            Group(name, Map({resource: UNIT}), choose.pick((0, 0, 1)), 3, hosts)
            for name, resource in RESOURCES.items()
        )
        cap = sum(group.min_replicas for group in groups) + choose.integer(2, 3)
        return Config(
            groups,
            concurrent_launches=choose.pick((10, 10, 1, 2)),
            idle_timeout_ms=0,
            max_workers=cap if is_capped else None,
        )

    def command(self) -> Command:
        choose, world = self.choose, self.ledger.world
        if not world.waiting and choose.chance(70):
            return self._submit()
        if not any(host.jobs for host in world.hosts) and choose.chance(70):
            return Rounds(3)
        if any(host.name in world.named() for host in world.hosts) and choose.chance(30):
            return Restart()
        if any(is_over_limit(world, group) for group in world.config.groups) and choose.chance(75):
            return (
                self._submit()
                if choose.chance(33)
                else self._troubled(Rounds(drains_refused=choose.chance(60)))
            )
        weights = {"rounds": 8, "submit": 2, "limit": 4, "stall": 2, "lose": 1, "finish": 1}
        weights |= {} if world.config.max_workers is None else {"cap": 2}
        match choose.swarm(weights, always=("rounds", "submit", "limit", "stall")):
            case "submit":
                return self._submit()
            case "limit":
                names = [host.group.name for host in world.hosts]
                return Limit(choose.pick((*names, *RESOURCES)), *choose.pick(LIMITS))
            case "cap":
                return Cap(choose.integer(0, 5))
            case "stall":
                return self._stall(15, 15, 40, 60)
            case "lose":
                return self._lose()
            case "finish":
                return Finish(choose.chance(50))
        rounds = Rounds(choose.pick((1, 2, 3)), self._gap_ms(), drains_refused=choose.chance(50))
        return self._troubled(rounds)

    def _submit(self) -> Submit:
        resource = self.choose.pick(tuple(RESOURCES.values()))
        return Submit(Work(self.choose.pick((1, 2, 4, 9)), Map({resource: UNIT})))
