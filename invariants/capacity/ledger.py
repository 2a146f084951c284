"""What an observer knows about a capacity queue.

A token is *sure* if every right queue must still count it. It stops being sure at the TTL, when its
replica leaves, and when the queue dies. Releasing such a token may free another's slot in a queue
whose tokens have no identity; one law says so, and the others no longer rely on that replica's
tokens. So a replica's count must lie between its sure tokens and all of them.
"""

from itertools import groupby
from typing import Self

from attrs import field

from schedref.model.capacity import messages as say
from schedref.model.capacity.messages import Action, Answer, Command, Config, Reply, Wait
from schedref.model.immutable import evolve, frozen
from schedref.model.values import EMPTY, Map

# A router gets this many latencies to tell the queue what has happened,
SLACK_LATENCIES = 4
# and this long to find room that is there.
STALL_MS_MAX = 5000
# A queue gets this long to take back what a dead router had.
LEASE_MAX_MS = 10_000
# A queue that sweeps now and then gets this many TTLs to reclaim a token.
RECLAIM_TTLS = 2
# A request makes this many calls to a dead queue before it probes.
FAILED_CALLS = 3


@frozen
class Limit:
    """A replica's limit, and the lowest and highest since it registered."""

    now: int
    lowest: int
    highest: int


@frozen
class Waiter:
    caller: str
    # Negative once overdue; None without a timeout.
    left_ms: int | None = None
    # It has waited through an outage, so it may be routed without a token.
    may_probe: bool = False
    request_id: str = ""


@frozen
class Hold:
    replica: str
    is_sure: bool
    # Counted only under a TTL, and only until the token is overdue.
    age_ms: int = 0
    request_id: str = ""


@frozen
class ObservedAnswer:
    """An answer, and how things stood at its instant."""

    answer: Answer
    waiter: Waiter | None
    limit: Limit | None
    sure_holders: tuple[str, ...]
    # Who asked earlier, and goes on waiting.
    ahead: tuple[str, ...]
    # The replica changed at about this time, so the grant may be older than the change.
    is_unsure: bool


@frozen
class CapacityLedger:
    config: Config
    limits: Map[str, Limit]
    waiters: tuple[Waiter, ...] = ()
    holds: Map[str, Hold] = EMPTY
    in_flight: Map[str, int] = EMPTY
    # The rest matters only with a router. For each replica, how long its grants stay unsure.
    unsure_ms: Map[str, int] = EMPTY
    is_down: bool = False
    calls_hang: bool = False
    quiet_ms: int = 0
    has_shared_ids: bool = False
    # What is left of a dead router's longest lease, or None if none has died.
    lease_ms: int | None = None
    # The calls for a request that came during an outage, while it has been the only one.
    lone_calls: int | None = None
    # Those of the latest step.
    outcomes: tuple[ObservedAnswer, ...] = field(default=(), eq=False)

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        limits = {replica: Limit(n, n, n) for replica, n in config.replicas.items()}
        return cls(config, Map(limits))

    def record(self, command: Command, reply: Reply) -> "CapacityLedger":
        step = _RouterStep(self) if self.config.router else _QueueStep(self)
        end_ms = command.ms if isinstance(command, Wait) else 0
        answers = sorted(reply.answers, key=lambda answer: answer.at_ms)
        for at_ms, group in groupby((a for a in answers if a.at_ms < end_ms), lambda a: a.at_ms):
            step.advance(at_ms - step.now_ms)
            step.hear(list(group))
        step.advance(end_ms - step.now_ms)
        step.obey(command)
        step.hear([answer for answer in answers if answer.at_ms >= end_ms])
        return step.close(command, reply)

    @property
    def slack_ms(self) -> int:
        return SLACK_LATENCIES * self.config.router.latency_ms if self.config.router else 0

    @property
    def callers(self) -> list[str]:
        return [waiter.caller for waiter in self.waiters]

    def holders(self, replica: str) -> list[str]:
        return sorted(caller for caller, hold in self.holds.items() if hold.replica == replica)

    def sure_holders(self, replica: str) -> list[str]:
        return [caller for caller in self.holders(replica) if self.holds[caller].is_sure]


class _QueueStep:
    """Works through one step of a bare queue, in the order of time."""

    def __init__(self, before: CapacityLedger) -> None:
        self.before = before
        self.limits = dict(before.limits)
        self.waiters = {waiter.caller: waiter for waiter in before.waiters}
        self.holds = dict(before.holds)
        self.unsure_ms = dict(before.unsure_ms)
        self.now_ms = 0
        self.cancelled: set[str] = set()
        self.outcomes: list[ObservedAnswer] = []

    def advance(self, ms: int) -> None:
        self.now_ms += ms
        for caller, waiter in self.waiters.items():
            if waiter.left_ms is not None:
                self.waiters[caller] = Waiter(caller, max(waiter.left_ms - ms, -1))
        if ttl_ms := self.before.config.ttl_ms:
            for caller, hold in self.holds.items():
                age_ms = min(hold.age_ms + ms, RECLAIM_TTLS * ttl_ms + 1)
                is_sure = hold.is_sure and self.lives(age_ms)
                self.holds[caller] = Hold(hold.replica, is_sure, age_ms, hold.request_id)

    def lives(self, age_ms: int) -> bool:
        ttl_ms = self.before.config.ttl_ms
        return ttl_ms is None or bool(age_ms + self.before.slack_ms < ttl_ms)

    def obey(self, command: Command) -> None:
        is_unheard = isinstance(command, say.Race) and command.is_unheard
        for action in say.possible_actions(command, self.before.callers, self.before.holds):
            self.act(action, is_blurred=isinstance(command, say.Race | Wait) and not is_unheard)

    def act(self, action: Action, is_blurred: bool) -> None:
        if is_blurred and isinstance(action, say.Register | say.Unregister):
            self.unsure_ms[action.replica] = self.before.slack_ms
        match action:
            case say.Register(replica, limit):
                old = self.limits.get(replica, Limit(limit, limit, limit))
                self.limits[replica] = Limit(limit, min(old.lowest, limit), max(old.highest, limit))
            case say.Unregister(replica):
                self.limits.pop(replica, None)
                self.unsettle(replica)
            case say.Acquire(caller, timeout_ms):
                self.waiters[caller] = Waiter(caller, timeout_ms)
            case say.Cancel(caller):
                self.cancelled.add(caller)
            case say.Release(caller):
                hold = self.holds.pop(caller)
                if not hold.is_sure:
                    self.unsettle(hold.replica)
                    self.unsure_ms[hold.replica] = self.before.slack_ms

    def unsettle(self, replica: str) -> None:
        for caller, hold in self.holds.items():
            if hold.replica == replica:
                self.holds[caller] = evolve(hold, is_sure=False)

    def hear(self, answers: list[Answer]) -> None:
        """All the answers of one instant, whose order does not matter."""
        leaving = self.cancelled | {answer.caller for answer in answers}
        for answer in answers:
            line, replica = list(self.waiters), answer.replica
            waiter = self.waiters.pop(answer.caller, None)
            earlier = line[: line.index(answer.caller)] if waiter else []
            sure = (c for c, hold in self.holds.items() if hold.replica == replica and hold.is_sure)
            outcome = ObservedAnswer(
                answer,
                waiter,
                None if replica is None else self.limits.get(replica),
                tuple(sorted(sure)),
                tuple(caller for caller in earlier if caller not in leaving),
                is_unsure=replica in self.unsure_ms or bool(waiter and waiter.may_probe),
            )
            self.outcomes.append(outcome)
            if waiter and replica is not None:
                is_sure = bool(outcome.limit) and not outcome.is_unsure and self.lives(0)
                self.hold(waiter, Hold(replica, is_sure, 0, waiter.request_id))

    def hold(self, waiter: Waiter, hold: Hold) -> None:
        self.holds[waiter.caller] = hold

    def close(self, command: Command, reply: Reply) -> CapacityLedger:
        return CapacityLedger(
            self.before.config,
            Map(self.limits),
            tuple(one for one in self.waiters.values() if one.caller not in self.cancelled),
            Map(self.holds),
            Map({replica: count for replica, count in reply.in_flight.items() if count}),
            outcomes=tuple(self.outcomes),
        )


class _RouterStep(_QueueStep):
    """What a router adds: every change takes time to be known, and the queue may be down."""

    def __init__(self, before: CapacityLedger) -> None:
        super().__init__(before)
        self.is_down, self.quiet_ms = before.is_down, before.quiet_ms
        self.calls_hang, self.has_shared_ids = before.calls_hang, before.has_shared_ids
        self.lease_ms = before.lease_ms

    def advance(self, ms: int) -> None:
        super().advance(ms)
        # While a dead router's lease runs, the queue may change at any moment.
        leased_ms = min(self.lease_ms, ms) if self.lease_ms else 0
        self.lease_ms = self.lease_ms and self.lease_ms - leased_ms
        self.quiet_ms = min(self.quiet_ms + ms - leased_ms, STALL_MS_MAX)
        self.unsure_ms = {
            replica: left - ms for replica, left in self.unsure_ms.items() if left >= ms
        }

    def obey(self, command: Command) -> None:
        if isinstance(command, say.QueueDies | say.QueueRestarts):
            self.is_down, self.quiet_ms = isinstance(command, say.QueueDies), 0
            self.calls_hang = command == say.QueueDies("hang")
        if isinstance(command, say.QueueDies):
            self.holds = {caller: evolve(h, is_sure=False) for caller, h in self.holds.items()}
            self.waiters = {c: evolve(one, may_probe=True) for c, one in self.waiters.items()}
        if isinstance(command, say.RouterDies):
            self.waiters, self.holds, self.quiet_ms, self.lease_ms = {}, {}, 0, LEASE_MAX_MS
        super().obey(command)

    def act(self, action: Action, is_blurred: bool) -> None:
        self.quiet_ms = 0
        super().act(action, is_blurred=True)
        if isinstance(action, say.Acquire):
            caller = action.caller
            self.waiters[caller] = Waiter(caller, None, self.is_down, action.request_id)

    def hear(self, answers: list[Answer]) -> None:
        self.quiet_ms = 0 if answers else self.quiet_ms
        super().hear(answers)

    def hold(self, waiter: Waiter, hold: Hold) -> None:
        others: tuple[Waiter | Hold, ...] = (*self.waiters.values(), *self.holds.values())
        if hold.request_id and any(other.request_id == hold.request_id for other in others):
            self.has_shared_ids = True
        super().hold(waiter, hold)

    def close(self, command: Command, reply: Reply) -> CapacityLedger:
        before, after = self.before, super().close(command, reply)
        # A token may have expired a moment ago, and the router be asleep.
        may_have_expired = before.config.ttl_ms is not None and after.in_flight != before.in_flight
        is_counted = after.waiters and not self.lease_ms
        return evolve(
            after,
            unsure_ms=Map(self.unsure_ms),
            is_down=self.is_down,
            calls_hang=self.calls_hang,
            quiet_ms=min(self.quiet_ms, before.slack_ms) if may_have_expired else self.quiet_ms,
            has_shared_ids=self.has_shared_ids,
            lease_ms=self.lease_ms,
            lone_calls=self.lone_calls(command, reply) if is_counted else None,
        )

    def lone_calls(self, command: Command, reply: Reply) -> int | None:
        if isinstance(command, say.Acquire) and self.before.is_down and not self.before.waiters:
            return None if command.is_turned_away or self.calls_hang else reply.asked
        if self.before.lone_calls is None or not isinstance(command, Wait) or command.racing:
            return None
        # Beyond that the law is broken whatever follows.
        return min(self.before.lone_calls + reply.asked, FAILED_CALLS + 1)
