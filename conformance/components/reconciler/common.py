"""What the reconciler's workloads share."""

from collections.abc import Iterator
from typing import Any, get_args

from attrs import evolve

from schedref.conformance.case import ActionGenerator
from schedref.invariants.bounds import Like, OneOf
from schedref.invariants.reconciler.actions import ReconcilerActions
from schedref.invariants.reconciler.ledger import SPACED_ROUNDS_MAX, SPACING_MS, ReconcilerLedger
from schedref.invariants.reconciler.needs import Concern
from schedref.model.reconciler import commands as say
from schedref.model.reconciler.commands import Command, Loss, Rounds, Stall
from schedref.model.reconciler.lifecycle import ROUND_INTERVAL_MS, TIMEOUTS_MS
from schedref.model.reconciler.messages import Call, Config, Ending, Option, Trouble, Work
from schedref.model.reconciler.world import World
from schedref.model.values import EMPTY, Map

HOUR_MS = 3_600_000
GAPS_MS = (0, 1000, 61_000, SPACING_MS, SPACING_MS, 4_000_000)
# No time, a client's timeout, and longer than a stop or a launch request may take.
CALL_MS = (0, 0, 60_000, 301_000, SPACING_MS)


class Workload(ActionGenerator[ReconcilerLedger]):
    """A subclass gives the bounds, and may steer and weigh the actions."""

    actions = ReconcilerActions
    steps_max = 24
    # The share of cases that wait for the cluster to settle, which takes most of a case's rounds.
    settling_percent = 0

    def weights(self) -> dict[str, int]:
        """Where they are not the actions' own, in the world as it is now."""
        return {}

    def steer(self) -> Any:
        """A command that the world as it is calls for, or None."""
        return None

    @property
    def world(self) -> World:
        return self.ledger.world

    def config(self) -> Config:
        config: Config = super().config()
        self._awaits_settling = self.choose.chance(self.settling_percent)
        if self.may_use("options", 20):
            return evolve(config, options=frozenset(self.choose.subset(get_args(Option))))
        return config

    def workload(self) -> Any:
        if self.may_use("refusals", 15) and self.choose.chance(25):
            return self.act("send_invalid_input")
        if command := self.steer():
            return command
        if self.chosen and self.choose.chance(50):
            return None
        weights = {name: one.weight for name, one in self._kinds.items()} | self.weights()
        always = [name for name, one in self._kinds.items() if one.always]
        return self.act(self.choose.swarm(weights, always))

    def has_failed(self, command: Command, reply: object) -> bool:
        return isinstance(command, Rounds) and command.is_faulty

    def now_and_then(self, switch: str, cases: int, draws: int = 50) -> bool:
        return self.may(switch, cases) and self.choose.chance(draws)

    def rounds(self, times: Any, **fields: Any) -> Like:
        calls = Like(
            Trouble,
            ending=OneOf(*Ending),
            takes_ms=OneOf(*CALL_MS),
            call=OneOf(*Call),
            after=OneOf(0, 0, 0, 1),
        )
        usual = {
            "apart_ms": self._gap_ms,
            "drains_slow": self.sometimes("slow drains", True, 35, 70),
            "nodes_missing": self.sometimes("missing nodes", True, 25, 40),
            "trouble": self.sometimes("trouble", calls, 30, 45),
        }
        return Like(Rounds, times=times, **usual | fields)

    def _gap_ms(self) -> int:
        choose, world = self.choose, self.world
        if self.now_and_then("boundaries", 25, 60):
            ends_ms = [at + TIMEOUTS_MS.get(status, 0) for status, at in self.ledger.stays.values()]
            ends_ms += [h.idle_since_ms + world.config.idle_ms_max(h.group) for h in world.hosts]
            if ahead_ms := [end - world.now_ms for end in ends_ms if end > world.now_ms]:
                return choose.pick(ahead_ms) + choose.integer(0, 1)
        if world.stall != Stall() and self.now_and_then("long stalls", 40):
            return max(GAPS_MS)
        if self.now_and_then("quiet days", 25, 30):
            # That is long enough for an autoscaler to forget its finished records.
            return 24 * HOUR_MS
        return choose.pick(GAPS_MS) if choose.chance(40) else ROUND_INTERVAL_MS

    def stalls(self, *percents: int) -> tuple[Like, ...]:
        """The chances are those of stalled creation, boots, drains and deletion."""
        parts = zip(("creation", "boot", "drain", "deletion"), percents, strict=True)
        chances = {part: self.sometimes(part, True, 100, percent) for part, percent in parts}
        if not self.may("quotas"):
            return (Like(Stall, **chances),)
        del chances["creation"]
        quota = self.sometimes(
            "quota", lambda: len(self.world.hosts) + self.choose.integer(0, 2), 100, 2 * percents[0]
        )
        denied = self.sometimes("denial", (OneOf("a", "b"),), 100, percents[0])
        return Like(Stall, **chances, quota=quota), Like(Stall, **chances, denied=denied)

    def losses(self) -> Like:
        ways = [Loss.VANISHES, Loss.CRASHES, Loss.IS_PREEMPTED]
        ways += [Loss.RESTARTS] * 5 * self.may_use("restarts-in-place", 50)
        return Like(say.Lose, position=self._position, how=OneOf(*ways))

    def _position(self) -> int:
        """Favours machines that are in the middle of coming or going."""
        hosts = self.world.hosts
        changing = [at for at, host in enumerate(hosts) if host.health is None or host.is_leaving]
        return self.choose.pick(changing if changing and self.choose.chance(50) else range(4))

    def with_selector(self, work: Work, selectors: tuple[Map[str, str], ...], percent: int) -> Work:
        choose = self.choose
        if not (self.may_use("labels", percent) and choose.chance(55)):
            return work
        fallback = choose.pick(selectors) if not work.gang and choose.chance(40) else EMPTY
        return evolve(work, selector=choose.pick(selectors), fallback=fallback)

    def calm(self) -> Iterator[Command]:
        if self.world.stall != Stall():
            yield Stall()
        for _ in range(4):
            if Concern.TASKS in self.ledger.concerns:
                # These rounds come too close for a launch request to time out between them.
                yield Rounds(2, 120_000)
        # A slow ramp can outlast these rounds; its laws then simply do not come due.
        for _ in range(SPACED_ROUNDS_MAX + 1):
            was_settled = self.ledger.is_settled
            yield Rounds(3, SPACING_MS)
            is_timed = any(status in TIMEOUTS_MS for status, _ in self.ledger.stays.values())
            if was_settled or not (self._awaits_settling or self.ledger.calm.lasted or is_timed):
                break
