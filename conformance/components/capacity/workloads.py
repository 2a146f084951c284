"""Cases for the capacity queue."""

from collections.abc import Iterator
from typing import get_args

from schedref.conformance.case import Generator
from schedref.invariants.capacity.ledger import (
    LEASE_MAX_MS,
    PATIENCE_MS,
    RECLAIM_TTLS,
    CapacityLedger,
)
from schedref.model.capacity.messages import (
    Acquire,
    Action,
    BadInput,
    BadQueueCall,
    CallEnding,
    Cancel,
    Command,
    Config,
    QueueDies,
    QueueRestarts,
    Race,
    Register,
    Release,
    Reply,
    Router,
    RouterDies,
    Unregister,
    Wait,
)
from schedref.model.values import Map

REPLICAS = ("r1", "r2", "r3")
CALLERS = tuple("abcdefgh")
# Comes and goes at once.
VISITOR = "v"
LIMITS = ((1,), (2,), (1, 2), (1, 2, 3, 5))
TTLS_MS = (100, 10_000, 10_000, 3_600_000)
TIMEOUTS_MS = (0, 1, 1000, 2000, 10_000, 7_200_000)
WAITS_MS = (1, 100, 1000, 30_000, 7_200_000)
# A router polls, and a queue may sweep, so their waits cost in proportion.
TTLS_PER_WAIT_MAX = 10
MOVES = {"acquire": 10, "release": 7, "cancel": 3, "register": 2, "limit": 2, "unregister": 2}
STEPS = {"action": 12, "wait": 6, "race": 4, "racing wait": 2, "outage": 1, "visit": 3}


class CapacityGenerator(Generator[CapacityLedger]):
    steps_max = 30

    def config(self) -> Config:
        choose = self.choose
        self._planned: list[Command] = []
        is_routed = "router" in self.features and choose.chance(30)
        self._replicas = REPLICAS[: choose.pick((1, 2, 2, 3) if is_routed else (1, 1, 1, 2, 3))]
        self._callers = CALLERS[: choose.pick((3, 4, 8))]
        self._limits = choose.pick(LIMITS)
        present = choose.subset(self._replicas, 85)
        replicas = Map({replica: choose.pick(self._limits) for replica in present})
        has_ttl = "ttl" in self.features and choose.chance(30 if is_routed else 60)
        router = None
        if is_routed:
            latency_ms, timeout_ms = choose.pick((10, 10, 3, 40)), choose.pick((500, 0, 30_000))
            router = Router(latency_ms, timeout_ms, lag_ms=choose.pick((0, 0, 30, 1000)))
            if choose.chance(10):
                # The first request meets an outage. The plan is taken from its end.
                self._planned = [Wait(PATIENCE_MS), Acquire(CALLERS[0]), QueueDies()]
        ttl_ms = choose.pick(TTLS_MS[is_routed:]) if has_ttl else None
        creeps = has_ttl and "creeping-clock" in self.features and choose.chance(15)
        return Config(replicas, ttl_ms, router, creeps)

    def has_failed(self, command: Command, reply: Reply) -> bool:
        return reply.invalid or any(answer.replica is None for answer in reply.answers)

    def command(self) -> Command:
        is_routed = self.ledger.config.router is not None
        if self._planned:
            return self._planned.pop()
        may_be_bad = "bad-input" in self.features and self.choose.enabled("bad input", 10)
        if may_be_bad and self.choose.chance(20):
            return BadInput(self.choose.pick(get_args(BadQueueCall)))
        may_die = is_routed and "leases" in self.features and self.choose.enabled("dying", 25)
        if may_die and self.ledger.in_flight and self.choose.chance(20):
            self._planned = [Wait(LEASE_MAX_MS)] if self.choose.chance(60) else []
            return RouterDies()
        if is_routed and (blow := self._inject_failure()):
            # A router that has lost its way shows it only if nothing else happens for a while.
            self._planned = [Wait(PATIENCE_MS)] if self.choose.chance(60) else []
            return blow
        if not is_routed and (crash := self._crash()):
            return crash
        if not is_routed and (traffic := self._traffic()):
            return traffic
        has_clock = is_routed or self.ledger.config.ttl_ms is not None
        match self.choose.swarm(STEPS, always=("action", "wait") if has_clock else ("action",)):
            case "wait":
                wait = Wait(self._wait_ms())
                return self._prompt_release(wait) or wait
            case "racing wait":
                return Wait(self._wait_ms(), self._action())
            case "race":
                return self._race()
            case "outage" if is_routed:
                return QueueRestarts() if self.ledger.is_down else self._death()
            case "visit" if not is_routed and not self.ledger.waiters:
                self._planned = [Release(VISITOR)]
                return Acquire(VISITOR)
        action = self._action()
        if (router := self.ledger.config.router) and isinstance(action, Acquire):
            # Until its grant, if it gets one, is on the way back.
            self._planned = [Wait(router.latency_ms)] if self.choose.chance(25) else []
        return action

    def _traffic(self) -> Command | None:
        """While a holder outstays the TTL, a visitor comes and goes again and again."""
        choose, ledger = self.choose, self.ledger
        if not (ledger.config.ttl_ms and ledger.holds) or ledger.waiters:
            return None
        if not (choose.enabled("traffic", 15) and choose.chance(40)):
            return None
        visit: list[Command] = [Release(VISITOR), Acquire(VISITOR)]
        self._planned = [*visit, Wait(ledger.config.ttl_ms * 7 // 10)] * 3
        return self._planned.pop()

    def _prompt_release(self, wait: Wait) -> Release | None:
        """In some cases no holder outlasts the TTL, so that every token stays beyond doubt."""
        ttl_ms = self.ledger.config.ttl_ms
        if ttl_ms and self.choose.enabled("prompt holders"):
            for caller in self._holding():
                if self.ledger.holds[caller].age_ms + wait.ms >= ttl_ms:
                    return Release(caller)
        return None

    def _holding(self) -> list[str]:
        """Those who may release. In some cases the first caller leaks its token."""
        leaker = CALLERS[0] if self.choose.enabled("leak", 35) else None
        return sorted(caller for caller in self.ledger.holds if caller != leaker)

    def _inject_failure(self) -> Command | None:
        """Something that goes wrong while a request is on its way."""
        choose, ledger = self.choose, self.ledger
        if not ledger.waiters:
            return None
        for replica, taken in sorted(ledger.in_flight.items()):
            if taken > len(ledger.holders(replica)) and choose.chance(50):
                return (
                    Unregister(replica) if choose.chance(50) else Cancel(ledger.waiters[0].caller)
                )
        if not ledger.is_down and choose.enabled("outage") and choose.chance(15):
            return self._death()
        return QueueRestarts() if ledger.calls_hang and choose.chance(30) else None

    def _death(self) -> QueueDies:
        if "call-endings" in self.features and self.choose.enabled("call endings"):
            return QueueDies(self.choose.pick(get_args(CallEnding)))
        return QueueDies()

    def _crash(self) -> Race | None:
        """A replica makes room for a waiter, and leaves before the waiter wakes."""
        choose, ledger = self.choose, self.ledger
        if not ("revocation" in self.features and ledger.waiters):
            return None
        if not (choose.enabled("crashes", 40) and choose.chance(40)):
            return None
        replica = choose.pick(self._replicas)
        moves: list[Action] = [Register(replica, choose.pick((1, 2, 5)))]
        moves += map(Release, ledger.holders(replica))
        return Race(choose.pick(moves), Unregister(replica), is_unheard=True)

    def _race(self) -> Command:
        first = self._action()
        second = self._action()
        if self.choose.chance(40):
            if isinstance(first, Acquire):
                second = Cancel(first.caller)
            elif self.ledger.waiters:
                second = Cancel(self.ledger.waiters[0].caller)
        try:
            return Race(first, second, self.choose.pick((0, 0, 1, 2, 3)))
        except ValueError:
            return first

    def _action(self) -> Action:
        choose, ledger = self.choose, self.ledger
        waiting = [waiter.caller for waiter in ledger.waiters]
        idle = [c for c in self._callers if c not in waiting and c not in ledger.holds]
        holding = self._holding()
        present = sorted(ledger.limits)
        absent = [replica for replica in self._replicas if replica not in ledger.limits]
        subjects = {"acquire": idle, "release": holding, "cancel": waiting, "register": absent}
        possible = {move: n for move, n in MOVES.items() if subjects.get(move, present)}
        always = [move for move in possible if move in ("acquire", "release", "register")]
        if not always:
            return Cancel(choose.pick(self._callers))
        move = choose.swarm(possible, always)
        if move == "acquire":
            return self._acquire(idle[0])
        subject = choose.pick(subjects.get(move, present))
        if move in ("register", "limit"):
            return Register(subject, choose.pick(self._limits))
        if move == "unregister":
            return Unregister(subject)
        return Release(subject) if move == "release" else Cancel(subject)

    def _acquire(self, caller: str) -> Acquire:
        choose = self.choose
        if self.ledger.config.router:
            is_shared = choose.enabled("shared ids", 40) and choose.chance(85)
            may_refuse = "reservations" in self.features and choose.enabled("reservations", 40)
            is_turned_away = may_refuse and choose.chance(50)
            may_drop = "unsent-reservations" in self.features and choose.enabled("unsent", 30)
            is_never_sent = may_drop and choose.chance(50)
            return Acquire(caller, None, "x" if is_shared else "", is_turned_away, is_never_sent)
        if choose.enabled("timeouts") and choose.chance(70):
            return Acquire(caller, choose.pick(TIMEOUTS_MS))
        return Acquire(caller)

    def _wait_ms(self) -> int:
        choose, ledger = self.choose, self.ledger
        ttl_ms, router = ledger.config.ttl_ms, ledger.config.router
        if router:
            if choose.chance(15):
                return PATIENCE_MS
            return choose.pick((1, 1, 2, 2, 3, 5, 60)) * router.latency_ms - choose.chance(10)
        deadlines = [waiter.left_ms for waiter in ledger.waiters if waiter.left_ms]
        if ttl_ms:
            deadlines += [ttl_ms - hold.age_ms for _, hold in sorted(ledger.holds.items())]
        if deadlines and choose.enabled("boundaries") and choose.chance(60):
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
            yield QueueRestarts()
        if ledger.config.router:
            yield Wait(ledger.slack_ms + (ledger.lease_ms or 0))
            if self.ledger.waiters:
                yield Wait(PATIENCE_MS)
        elif ledger.config.ttl_ms and ledger.holds:
            oldest_ms = max(hold.age_ms for hold in ledger.holds.values())
            yield Wait(RECLAIM_TTLS * ledger.config.ttl_ms + 1 - oldest_ms)
        for waiter in self.ledger.waiters:
            yield Cancel(waiter.caller)
        for caller in sorted(self.ledger.holds):
            yield Release(caller)
        if ledger.config.router:
            yield Wait(ledger.slack_ms)
