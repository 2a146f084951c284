"""The scope in which the reconciler is searched exhaustively."""

from collections.abc import Hashable
from typing import ClassVar

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.reconciler.actions import ReconcilerActions, bounds_of
from schedref.invariants.reconciler.ledger import SPACING_MS, ReconcilerLedger
from schedref.invariants.reconciler.needs import Concern
from schedref.invariants.scope import Progress
from schedref.model.immutable import frozen
from schedref.model.reconciler import commands as say
from schedref.model.reconciler.commands import Command, Stall
from schedref.model.reconciler.lifecycle import TIMEOUTS_MS, Status
from schedref.model.reconciler.machine import State
from schedref.model.reconciler.messages import Config, Group, Work
from schedref.model.values import Map

ROUND = say.Rounds(apart_ms=SPACING_MS)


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
class ReconcilerScope(BoundedScope):
    machines: int = 2
    disturbances: int = 3

    actions = ReconcilerActions
    deep = Map(machines=6, disturbances=5)
    instead_of_proofs = Map(machines=2, disturbances=3)
    progress: ClassVar[tuple[Progress, ...]] = (
        _awaiting("demand-is-met", Concern.TASKS, Concern.GANG, Concern.HELD),
        _awaiting("no-leaked-machine", Concern.DEAD, Concern.IDLE),
        _awaiting("limits-kept", Concern.EXCESS),
        Progress("reconciler.settles", _unrest, and_stays=True, phrase="{}"),
    )
    fairness: ClassVar[str] = "Rounds go on for ever; changes, faults and stalls come to an end."

    def worlds(self) -> list[Bounds]:
        groups = OneOf(
            Group(max_replicas=self.machines), Group(max_replicas=1, hosts=self.machines)
        )
        faults: list[dict[str, bool]] = [{}, {"cloud_fails": True}, {"drains_refused": True}]
        bounds = bounds_of(
            Like(Config, groups=(groups,)),
            *(Like(say.Rounds, apart_ms=SPACING_MS, **fault) for fault in faults),
            Like(say.Submit, work=Work(self.machines)),
            Like(say.Finish, everything=True),
            Like(say.Hold, work=OneOf((), (Work(1),))),
            Like(say.Limit, max_replicas=0),
            Like(say.Limit, min_replicas=1, max_replicas=OneOf(0, 1, self.machines)),
            Like(Stall, creation=OneOf(False, True)),
            Like(say.Lose, how=say.Loss.CRASHES),
            *map(Like, (say.Restart, say.Remove)),
            one_job=True,
        )
        return [bounds]

    def describe(self) -> str:
        limit = f"All but {self.disturbances} commands are calm rounds, or end a stall."
        return f"{super().describe()} {limit}"

    def admits(self, state: State, ledger: ReconcilerLedger, command: Command) -> bool:
        world = ledger.world
        if self.is_calm(command):
            return command == ROUND or world.stall.creation
        if ledger.disturbances >= self.disturbances or not world.scales:
            return False
        match command:
            case say.Hold(work):
                return not world.has_work and work != world.held
            case say.Limit(_, low, high):
                return not low or high == world.config.groups[0].max_replicas
            case Stall() | say.Rounds(cloud_fails=True):
                return bool(world.waiting)
        return bool(world.hosts) or isinstance(command, say.Submit | say.Finish)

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
