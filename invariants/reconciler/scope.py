"""The scope in which the reconciler is searched exhaustively."""

from collections.abc import Hashable, Iterable
from typing import ClassVar

from schedref.invariants.reconciler.ledger import SPACING_MS, ReconcilerLedger
from schedref.invariants.reconciler.needs import Concern
from schedref.invariants.scope import Progress, Scope
from schedref.model.immutable import frozen
from schedref.model.reconciler.lifecycle import TIMEOUTS_MS, Status
from schedref.model.reconciler.messages import Config, Group, Work
from schedref.model.reconciler.stage import State
from schedref.model.reconciler.world import (
    Command,
    Finish,
    Hold,
    Limit,
    Lose,
    Loss,
    Remove,
    Restart,
    Rounds,
    Stall,
    Submit,
)
from schedref.model.values import Map

ROUND = Rounds(apart_ms=SPACING_MS)


def _awaiting(law: str, *awaited: Concern) -> Progress:
    return Progress(
        f"reconciler.{law}",
        lambda ledger: ledger.concerns.intersection(awaited),
        phrase="still not dealt with: {}",
    )


def _unrest(ledger: ReconcilerLedger) -> list[str]:
    coming_or_going = any(host.health is None or host.is_leaving for host in ledger.world.hosts)
    managed = bool(ledger.world.scales) and ledger.world.stall == Stall()
    return ["a machine comes or goes"] if coming_or_going and managed else []


@frozen
class ReconcilerScope(Scope):
    machines: int = 2
    disturbances: int = 3

    deep = Map(machines=6, disturbances=5)
    progress: ClassVar[tuple[Progress, ...]] = (
        _awaiting("demand-is-met", Concern.TASKS, Concern.GANG, Concern.HELD),
        _awaiting("no-leaked-machine", Concern.DEAD, Concern.IDLE),
        _awaiting("limits-kept", Concern.EXCESS),
        Progress("reconciler.settles", _unrest, and_stays=True, phrase="{}"),
    )
    fairness: ClassVar[str] = "Rounds go on for ever; changes, faults and stalls come to an end."

    def describe(self) -> str:
        return (
            f"One group of up to {self.machines} machines, as single hosts or as one replica; any "
            f"number of rounds 11 minutes apart; and any {self.disturbances} of: tasks, held "
            "capacity, their end, new limits, a removed group, blocked creation, a crash, a "
            "restart, a failing cloud and refused drains."
        )

    def configs(self) -> Iterable[Config]:
        yield Config((Group(max_replicas=self.machines),))
        yield Config((Group(max_replicas=1, hosts=self.machines),))

    def commands(self, state: State, ledger: ReconcilerLedger) -> Iterable[Command]:
        yield ROUND
        world = ledger.world
        if world.stall.creation:
            yield Stall()
        if ledger.disturbances >= self.disturbances or not world.scales:
            return
        has_work = world.waiting or any(host.jobs for host in world.hosts)
        yield Finish() if has_work else Submit(Work(self.machines))
        if not has_work:
            yield Hold(() if world.held else (Work(1),))
        yield from (Limit("a", 0, 0), Limit("a", 1, world.config.groups[0].max_replicas))
        if world.waiting:
            yield from (Stall(creation=True), Rounds(1, SPACING_MS, cloud_fails=True))
        if world.hosts:
            yield from (Lose(0, Loss.CRASHES), Restart(), Remove())
            yield Rounds(1, SPACING_MS, drains_refused=True)

    def key(self, state: State, ledger: ReconcilerLedger) -> Hashable:
        """Machines and records count by position, and times by age, up to what a rule can see."""
        world, calm, now_ms = ledger.world, ledger.calm, ledger.world.now_ms
        place = {host.name: position for position, host in enumerate(world.hosts)}
        named = world.named()

        def age(status: Status, since_ms: int) -> int:
            return min(now_ms - since_ms, TIMEOUTS_MS.get(status, 0) + SPACING_MS)

        hosts = tuple(
            (
                h.health,
                h.failed,
                h.dead_rounds,
                bool(h.jobs),
                bool(h.idle_ms(now_ms)),
                h.name in named,
                h.name in ledger.overdue,
                h.name in calm.lingering,
            )
            for h in world.hosts
        )
        records = tuple(
            (one.status, one.requests, place.get(one.machine or ""), age(one.status, one.since_ms))
            if one.status in TIMEOUTS_MS
            else (one.status, place.get(one.machine or ""))
            for one in state.records.unfinished
        )
        return (
            (world.config, world.stall, world.held, tuple(job.work for job in world.waiting)),
            (hosts, tuple(scale.replicas for scale in world.scales.values()), records),
            (calm.rounds, calm.lasted, calm.extremes, calm.unasked_rounds),
            (ledger.is_cold, min(ledger.disturbances, self.disturbances)),
        )

    def fair_action(self, command: Command) -> Hashable | None:
        return "round" if command == ROUND else "recovery" if command == Stall() else None

    def is_calm(self, command: Command) -> bool:
        return command in (ROUND, Stall())
