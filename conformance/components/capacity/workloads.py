"""Seeded cases for the capacity queue."""

from collections.abc import Iterator
from typing import Any, get_args

from schedref.conformance.case import ActionGenerator
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.capacity.actions import CapacityActions
from schedref.invariants.capacity.ledger import RECLAIM_TTLS, STALL_MS_MAX, CapacityLedger
from schedref.model.capacity import messages as say
from schedref.model.capacity.messages import Acquire, Cancel, Command, Release, Wait
from schedref.model.values import Map

REPLICAS = ("r1", "r2", "r3")
# The caller who in some cases never releases, and one who comes and goes at once.
LEAKER, VISITOR = "a", "v"
LIMITS = ((1,), (2,), (1, 2), (1, 2, 3, 5))
TTLS_MS = (100, 10_000, 10_000, 3_600_000)
TIMEOUTS_MS = (0, 1, 1000, 2000, 10_000, 7_200_000)
WAITS_MS = (1, 100, 1000, 30_000, 7_200_000)
# A router polls, and a queue may sweep, so their waits cost in proportion.
TTLS_PER_WAIT_MAX = 10
ROUTERS = Like(
    say.Router,
    latency_ms=OneOf(10, 10, 3, 40),
    acquire_timeout_ms=OneOf(500, 0, 30_000),
    lag_ms=OneOf(0, 0, 30, 1000),
)
# For each topic, the percentage of cases that have it.
TOPICS = {"change_limit": 50, "leave": 50, "bad input": 10, "no effect": 10}


class CapacityGenerator(ActionGenerator[CapacityLedger]):
    actions = CapacityActions
    steps_max = 30

    def bounds(self) -> Bounds:
        choose, is_routed = self.choose, self.may_use("router", 30)
        # The commands that come next, whatever happens.
        self._plan: list[Command] = []
        if is_routed and choose.chance(10):
            self._plan = [say.QueueDies(), Acquire("a"), Wait(STALL_MS_MAX)]
        self._replicas = REPLICAS[: choose.pick((1, 2, 2, 3) if is_routed else (1, 1, 1, 2, 3))]
        replica, limit = OneOf(*self._replicas), OneOf(*choose.pick(LIMITS))
        has_ttl = self.may_use("ttl", 30 if is_routed else 60)
        config = Like(
            say.Config,
            replicas=Map(dict.fromkeys(choose.subset(self._replicas, 85), limit)),
            ttl_ms=OneOf(*TTLS_MS[is_routed:]) if has_ttl else None,
            router=ROUTERS if is_routed else None,
            clock_creeps=has_ttl and self.may_use("creeping-clock", 15),
        )
        direct = Like(Acquire, timeout_ms=self.sometimes("timeouts", OneOf(*TIMEOUTS_MS), 50, 70))
        routed = Like(
            Acquire,
            request_id=self.sometimes("shared ids", "x", 40, 85),
            is_turned_away=self.sometimes("turned away", True, 40),
            is_never_sent=self.sometimes("never sent", True, 30),
        )
        endings = self.sometimes("endings", OneOf(*get_args(say.CallEnding)), 50, 100)
        values = (
            routed if is_routed else direct,
            Like(say.Register, replica=replica, limit=limit),
            Like(say.Unregister, replica=replica),
            Like(say.Race, turns=OneOf(0, 0, 1, 2, 3)),
            Like(Wait, ms=self._wait_ms),
            Like(say.QueueDies, calls=endings),
        )
        topics = [topic for topic, percent in TOPICS.items() if self.may(topic, percent)]
        topics += ["time"] * (is_routed or has_ttl or self.may("time"))
        topics += ["outages"] * is_routed + ["leases"] * (is_routed and self.may("leases", 40))
        return Bounds(config, values, ("join", "races", *topics), at_once=choose.pick((3, 4, 8)))

    def has_failed(self, command: Command, reply: say.Reply) -> bool:
        return reply.invalid or any(answer.replica is None for answer in reply.answers)

    def command(self) -> Command:
        if self._plan:
            return self._plan.pop(0)
        command: Command = super().command()
        ledger, router = self.ledger, self.ledger.config.router
        if command == Release(LEAKER) and self.may("leak", 35):
            return Wait(self._wait_ms())
        if isinstance(command, Wait) and ledger.config.ttl_ms and self.may("prompt holders"):
            # No holder outlasts the TTL, so that every token stays sure.
            for caller, hold in sorted(ledger.holds.items()):
                is_leaked = caller == LEAKER and self.may("leak", 35)
                if hold.age_ms + command.ms >= ledger.config.ttl_ms and not is_leaked:
                    return Release(caller)
        if isinstance(command, Acquire) and router and self.choose.chance(25):
            # Until its grant, if it gets one, is on the way back.
            self._plan = [Wait(router.latency_ms)]
        return command

    def workload(self) -> Any:
        if not self.ledger.config.router:
            return self._lost_grant() if self.ledger.waiters else self._visits()
        if (failure := self._failure()) and self.choose.chance(60):
            # A router that has lost its way shows it only if nothing else happens for a while.
            self._plan = [Wait(STALL_MS_MAX)]
        return failure

    def _visits(self) -> Command | None:
        """A visitor comes and goes: once, or again and again while a holder outstays the TTL."""
        ttl_ms, visit = self.ledger.config.ttl_ms, (Acquire(VISITOR), Release(VISITOR))
        if ttl_ms and self.ledger.holds and self.may("traffic", 15) and self.choose.chance(40):
            self._plan = [Wait(ttl_ms * 7 // 10), *visit] * 3
        elif self.may("visit") and self.choose.chance(12):
            self._plan = [*visit]
        return self._plan.pop(0) if self._plan else None

    def _lost_grant(self) -> Command | None:
        """Room is made for a waiter, and just then it is cancelled or the replica leaves."""
        choose, replica = self.choose, self.choose.pick(self._replicas)
        moves: list[say.Action] = [*map(Release, self.ledger.holders(replica))]
        moves.append(say.Register(replica, choose.pick((1, 2, 5))))
        if self.may_use("revocation", 40) and choose.chance(40):
            return say.Race(choose.pick(moves), say.Unregister(replica), is_unheard=True)
        if self.may("race") and choose.chance(15):
            cancel = Cancel(self.ledger.waiters[0].caller)
            return say.Race(moves[0], cancel, choose.pick((0, 0, 1, 2, 3)))
        return None

    def _failure(self) -> Any:
        """Something that goes wrong while a request is on its way."""
        choose, ledger = self.choose, self.ledger
        if not ledger.waiters:
            return None
        for replica, taken in sorted(ledger.in_flight.items()):
            if taken > len(ledger.holders(replica)) and choose.chance(50):
                return choose.pick((say.Unregister(replica), Cancel(ledger.waiters[0].caller)))
        percent = 30 * ledger.calls_hang if ledger.is_down else 15 * self.may("outages")
        return self.act("queue_dies_or_restarts") if choose.chance(percent) else None

    def _wait_ms(self) -> int:
        choose, ledger = self.choose, self.ledger
        ttl_ms, router = ledger.config.ttl_ms, ledger.config.router
        if router:
            if choose.chance(50 if ledger.lease_ms else 15):
                return STALL_MS_MAX
            return choose.pick((1, 1, 2, 2, 3, 5, 60)) * router.latency_ms - choose.chance(10)
        deadlines = [waiter.left_ms for waiter in ledger.waiters if waiter.left_ms]
        if ttl_ms:
            deadlines += [ttl_ms - hold.age_ms for _, hold in sorted(ledger.holds.items())]
        if deadlines and self.may("boundaries") and choose.chance(60):
            ms = max(0, choose.pick(deadlines) + choose.pick((0, 0, 0, -1, 1)))
        elif ttl_ms and choose.chance(85):
            ms = ttl_ms * choose.pick((3, 4, 6, 7, 9, 9, 14)) // 10
        else:
            ms = choose.pick(WAITS_MS)
        return min(ms, TTLS_PER_WAIT_MAX * ttl_ms) if ttl_ms else ms

    def calm(self) -> Iterator[Command]:
        """Everybody gets time to be served. Then all leave, and every slot must be free."""
        ledger = self.ledger
        if ledger.calls_hang:
            yield say.QueueRestarts()
        if ledger.config.router:
            yield Wait(ledger.slack_ms + (ledger.lease_ms or 0))
            if self.ledger.waiters:
                yield Wait(STALL_MS_MAX)
        elif ledger.config.ttl_ms and ledger.holds:
            oldest_ms = max(hold.age_ms for hold in ledger.holds.values())
            yield Wait(RECLAIM_TTLS * ledger.config.ttl_ms + 1 - oldest_ms)
        for waiter in self.ledger.waiters:
            yield Cancel(waiter.caller)
        for caller in sorted(self.ledger.holds):
            yield Release(caller)
        if ledger.config.router:
            yield Wait(ledger.slack_ms)
