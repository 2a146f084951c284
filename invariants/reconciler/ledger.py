"""What an observer knows: the world, replayed from the commands and the autoscaler's calls."""

from functools import cached_property
from typing import Self

from attrs import field

from schedref.invariants.reconciler import needs
from schedref.invariants.reconciler.needs import Concern, concerns, leaving
from schedref.model.immutable import evolve, frozen
from schedref.model.reconciler.commands import Add, Command, Restart, Rounds, Spoil, Stall
from schedref.model.reconciler.lifecycle import FINAL, Status
from schedref.model.reconciler.machine import WorldReply, ends_in_restart
from schedref.model.reconciler.messages import Actions, Config, Group, Health
from schedref.model.reconciler.placement import is_placed_if_it_fits
from schedref.model.reconciler.world import World
from schedref.model.values import EMPTY, Map

# Recovery takes both rounds and time, so progress is counted in spaced rounds: those that come
# this long after the last one counted, which is longer than a launch request may take.
SPACING_MS = 660_000
SPACED_ROUNDS_MAX = 12
# Asking the cloud waits for nobody, so it is due sooner: after this many rounds, and this long.
# That is longer than a stop may take, and shorter than a launch request.
UNASKED_ROUNDS_MAX = 5
UNASKED_MS_MAX = 360_000


@frozen
class Calm:
    """The stretch since the last disturbance.

    Counting starts again whenever a group becomes larger or smaller than it has been in the
    stretch, so that a slow ramp is not taken for a standstill. That can happen only finitely often.
    """

    counted_at_ms: int
    rounds: int = 0
    lasted: Map[Concern, int] = EMPTY
    extremes: Map[str, tuple[int, int]] = EMPTY
    # The machines that have been leaving for as long as that concern has lasted.
    lingering: frozenset[str] = frozenset()
    # The latest rounds that left the cloud unasked for a machine, and when the first one ended.
    unasked_rounds: int = 0
    unasked_since_ms: int = 0

    def after_round(self, world: World) -> "Calm":
        extremes = {}
        for group in world.config.groups:
            size = len(world.members(group))
            low, high = self.extremes.get(group.name, (size, size))
            extremes[group.name] = min(low, size), max(high, size)
        if extremes != self.extremes:
            fresh = Map(dict.fromkeys(concerns(world), 0))
            return Calm(world.now_ms, 0, fresh, Map(extremes), leaving(world))
        counts = world.now_ms - self.counted_at_ms >= SPACING_MS
        # One dead machine after another is churn, not a leak.
        lingering = self.lingering & leaving(world)
        before = self.lasted if lingering else self.lasted.without(Concern.DEAD)
        lasted = {concern: before.get(concern, -counts) + counts for concern in concerns(world)}
        unasked = min(self.unasked_rounds + 1, UNASKED_ROUNDS_MAX) if needs.is_unasked(world) else 0
        return Calm(
            world.now_ms if counts else self.counted_at_ms,
            min(self.rounds + counts, rounds_to_settle(world.config)),
            Map({concern: min(rounds, SPACED_ROUNDS_MAX) for concern, rounds in lasted.items()}),
            self.extremes,
            lingering or leaving(world),
            unasked,
            self.unasked_since_ms if unasked > 1 else world.now_ms,
        )


def rounds_to_settle(config: Config) -> int:
    idle_ms = max(map(config.idle_ms_max, config.groups), default=0)
    return SPACED_ROUNDS_MAX + idle_ms // SPACING_MS + 1


@frozen
class Turn:
    """One round: the world that was read, the same with the calls taken, and both ledgers."""

    rounds: Rounds
    actions: Actions
    seen: World
    obeyed: World
    before: "ReconcilerLedger"
    after: "ReconcilerLedger"


@frozen
class ReconcilerLedger:
    world: World
    calm: Calm = Calm(0)
    # No round has yet met a machine or any demand.
    is_cold: bool = True
    # Each unfinished record's status, and when it was entered.
    stays: Map[int, tuple[Status, int]] = EMPTY
    # The quickest timed round at each size.
    cpu_us_by_size: Map[int, int] = EMPTY
    disturbances: int = 0
    # Machines whose deletion may have been rightly decided in a round that could not ask for it.
    overdue: frozenset[str] = frozenset()
    # The machine that was deleted last had never joined.
    gave_up_on_a_boot: bool = False
    # The autoscaler decides each round afresh, as Ray's v1 does.
    is_stateless: bool = False
    # The spaced rounds since a machine was last created, while a group that is not denied had room.
    denied_rounds: int = 0
    # The rounds of the latest command, for the laws to go through.
    turns: tuple[Turn, ...] = field(default=(), eq=False, repr=False)

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        if "stateless" not in features or "records" in features:
            return cls(World.start(config))
        groups = tuple(map(_without_own_timeout, config.groups))
        return cls(World.start(evolve(config, groups=groups)), is_stateless=True)

    def record(self, command: Command, reply: WorldReply) -> Self:
        ledger = evolve(self, turns=())
        if ends_in_restart(command, reply):
            return evolve(ledger._disturbed(self.world.with_drains_shown()), stays=EMPTY)
        if isinstance(command, Restart | Spoil):
            return ledger
        if isinstance(command, Add) and self.is_stateless:
            command = Add(_without_own_timeout(command.group))
        if not isinstance(command, Rounds):
            return ledger._disturbed(self.world.change(command))
        turns = []
        for played in reply.rounds:
            seen = ledger.world.wait(command.apart_ms)
            obeyed = seen.obey(command, played.actions)
            after = ledger._after_round(command, played.actions, seen, obeyed.move())
            turns.append(Turn(command, played.actions, seen, obeyed, ledger, after))
            ledger = after
        return evolve(ledger, turns=tuple(turns))

    @cached_property
    def concerns(self) -> frozenset[Concern]:
        return concerns(self.world)

    @property
    def is_settled(self) -> bool:
        return self.calm.rounds >= rounds_to_settle(self.world.config)

    def _disturbed(self, world: World) -> Self:
        calm, disturbances = Calm(world.now_ms), self.disturbances + 1
        return evolve(self, world=world, calm=calm, disturbances=disturbances, denied_rounds=0)

    def _after_round(self, rounds: Rounds, actions: Actions, seen: World, world: World) -> Self:
        is_decided = all(is_placed_if_it_fits(job.work) for job in world.waiting)
        is_calm = not rounds.is_faulty and world.stall == Stall() and is_decided
        timings = self.cpu_us_by_size
        if rounds.timed and actions.cpu_us is not None and actions.error is None:
            size = size_of(seen)
            timings = timings.set(size, min(actions.cpu_us, timings.get(size, actions.cpu_us)))
        return type(self)(
            world,
            self.calm.after_round(world) if is_calm else Calm(world.now_ms),
            self.is_cold and not (seen.hosts or seen.waiting or seen.held or actions.scales),
            self._stays_after(actions, world.now_ms),
            timings,
            self.disturbances + rounds.is_faulty,
            self._overdue_after(rounds, seen),
            self._gave_up_after(seen, world),
            self.is_stateless,
            self._denied_rounds_after(rounds, seen, world),
        )

    def _denied_rounds_after(self, rounds: Rounds, seen: World, world: World) -> int:
        has_created = world.machines_made > seen.machines_made
        if rounds.is_faulty or has_created or not needs.has_other_group(world):
            return 0
        return self.denied_rounds + (rounds.apart_ms >= SPACING_MS)

    def _gave_up_after(self, seen: World, world: World) -> bool:
        left = {host.name for host in world.hosts}
        gone = [host for host in seen.hosts if host.name not in left]
        return gone[-1].health is None if gone else self.gave_up_on_a_boot

    def _overdue_after(self, rounds: Rounds, seen: World) -> frozenset[str]:
        names = {host.name for host in seen.hosts}
        overdue = self.overdue & names
        # KubeRay's provider, for one, deletes nothing more while a deletion is under way.
        if rounds.cloud_fails or rounds.has_failing_call or names & seen.named():
            for group in seen.config.groups:
                is_over = needs.stops_allowed(seen, group) > 0
                members = seen.members(group)
                due = {h.name for h in members if is_over or h.health is not Health.ALIVE}
                overdue |= seen.whole(due)
        return overdue

    def _stays_after(self, actions: Actions, now_ms: int) -> Map[int, tuple[Status, int]]:
        if actions.error is not None:
            # There is no telling which of an aborted round's changes were kept.
            return EMPTY
        if not actions.transitions:
            return self.stays
        stays = self.stays | {one.instance: (one.new, now_ms) for one in actions.transitions}
        return Map({number: stay for number, stay in stays.items() if stay[0] not in FINAL})


def _without_own_timeout(group: Group) -> Group:
    return evolve(group, idle_timeout_ms=None)


def size_of(world: World) -> int:
    """Machines and requests together."""
    return len(world.hosts) + sum(
        work.count for work in (*world.held, *needs.waiting_shapes(world))
    )
