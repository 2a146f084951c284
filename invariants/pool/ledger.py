"""What an observer knows about a pool and its callers."""

from typing import Self

from schedref.model.immutable import evolve, frozen
from schedref.model.pool import messages as say
from schedref.model.pool.messages import Command, Config, Happening, Reply, What
from schedref.model.values import EMPTY, Map

ASKING, HOLDING, RELEASING, DISCARDING = "asking", "holding", "releasing", "discarding"


@frozen
class Seen:
    """A caller whose task has not ended."""

    stage: str = ASKING
    is_cancelled: bool = False
    deadline_ms: int | None = None
    resource: int | None = None
    # Those who were surely in line when it came, and one who came later and was served.
    ahead: frozenset[str] = frozenset()
    is_in_line: bool = False
    passed_by: str = ""


@frozen
class PoolLedger:
    config: Config
    features: frozenset[str]
    # The limit last asked for, and the highest under which a slot may have been set aside.
    limit: int
    ceiling: int
    # A pool need not close its connections when the limit is lowered.
    highest_limit: int
    resizing: int = 0
    callers: Map[str, Seen] = EMPTY
    discarded: frozenset[int] = frozenset()
    # What was held by a block that ended by an exception.
    interrupted: frozenset[int] = frozenset()
    # What the server dropped at a time when the pool was sure to look at it again before lending.
    dropped: frozenset[int] = frozenset()
    has_spare: bool = False
    connecting: int = 0
    now_ms: int = 0
    is_idle: bool = True
    ready: tuple[str, ...] = ()
    is_closing: bool = False
    is_closed: bool = False
    # A connect has failed or was kept waiting while the clock moved, or a connection was dropped.
    has_bad_server: bool = False
    # The clock moved in the middle of some work, so a timer of the pool's own may have fired.
    has_stalled: bool = False

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        return cls(config, features, config.limit, config.limit, config.limit)

    def at(self, *stages: str) -> list[str]:
        return sorted(name for name, seen in self.callers.items() if seen.stage in stages)

    def is_overdue(self, seen: Seen) -> bool:
        return seen.deadline_ms is not None and seen.deadline_ms <= self.now_ms

    @property
    def is_full(self) -> bool:
        """Every slot is visibly held, so none can have been set aside for a waiter."""
        return self.is_idle and not self.resizing and len(self.at(HOLDING)) >= self.ceiling

    def record(self, command: Command, reply: Reply) -> Self:
        if self.is_closed:
            return self
        ledger = self.told(command)
        for event in reply.events:
            ledger = ledger.after(event)
        if isinstance(command, say.Drop) and self._is_sure_to_be_seen(command):
            numbers = (each.resource or 0 for each in reply.events if each.what is What.DROPPED)
            ledger = evolve(ledger, dropped=self.dropped.union(numbers))
        if isinstance(command, (say.Refill, say.Close)):
            is_closed = isinstance(command, say.Close)
            ledger = evolve(ledger, callers=EMPTY, resizing=0, is_closed=is_closed)
        ledger = evolve(
            ledger,
            now_ms=self.now_ms + reply.took_ms,
            connecting=reply.connecting,
            is_idle=reply.is_idle,
            ready=reply.ready,
            has_spare=reply.spare > 0 and "drops" in self.features,
        )
        return ledger._at_rest() if reply.is_idle else ledger

    def told(self, command: Command) -> Self:
        """With the command given, and nothing yet come of it."""
        if isinstance(command, say.Resize) and not self.is_closing:
            return evolve(
                self,
                limit=command.limit,
                ceiling=max(self.ceiling, command.limit),
                highest_limit=max(self.highest_limit, command.limit),
                resizing=self.resizing + 1,
            )
        if isinstance(command, say.Shutdown):
            return evolve(self, is_closing=True)
        if isinstance(command, say.Calm) and command.wait_ms:
            return evolve(self, now_ms=self.now_ms + command.wait_ms)
        if isinstance(command, say.Answer) and command.fails and command.position < self.connecting:
            return evolve(self, has_bad_server=True)
        if isinstance(command, say.Ask):
            return self._at_time(self.now_ms + command.after_ms)._with_new(command.caller)
        if isinstance(command, (say.Cancel, say.Expire)) and (
            seen := self.callers.get(command.caller)
        ):
            if isinstance(command, say.Cancel):
                return self._with(command.caller, evolve(seen, is_cancelled=True))
            if seen.deadline_ms is not None:
                return self._at_time(seen.deadline_ms)
        return self

    def _is_sure_to_be_seen(self, drop: say.Drop) -> bool:
        """No caller can have checked the connection already, and any notice of it has come."""
        return self.is_idle and drop.then is None and bool(drop.caller or not self.at(ASKING))

    def _with(self, name: str, seen: Seen) -> Self:
        return evolve(self, callers=self.callers.set(name, seen))

    def _at_time(self, now_ms: int) -> Self:
        if now_ms <= self.now_ms:
            return self
        return evolve(
            self,
            now_ms=now_ms,
            has_bad_server=self.has_bad_server or self.connecting > 0,
            has_stalled=self.has_stalled or not self.is_idle,
        )

    def _with_new(self, name: str) -> Self:
        if name in self.callers or self.is_closing:
            return self
        timeout_ms = self.config.timeout_ms
        deadline_ms = None if timeout_ms is None else self.now_ms + timeout_ms
        ahead = frozenset(other for other, seen in self.callers.items() if seen.is_in_line)
        return self._with(name, Seen(deadline_ms=deadline_ms, ahead=ahead))

    def after(self, event: Happening) -> Self:
        name, what = event.caller, event.what
        if what is What.RESIZED:
            return evolve(self, resizing=max(0, self.resizing - 1))
        if what is What.DROPPED:
            return evolve(self, has_bad_server=True)
        if (seen := self.callers.get(name)) is None:
            return self
        if what in (What.RELEASING, What.DISCARDING):
            ledger = self._with(name, evolve(seen, stage=what.value))
            if event.error and seen.resource is not None and "drops-interrupted" in self.features:
                return evolve(ledger, interrupted=self.interrupted | {seen.resource})
            return ledger
        callers = dict(self.callers)
        for other, each in self.callers.items():
            if name in each.ahead:
                callers[other] = evolve(each, ahead=each.ahead - {name})
            elif other in seen.ahead and what is What.GRANTED:
                callers[other] = evolve(each, passed_by=name)
        discarded = self.discarded
        if what is What.GRANTED:
            callers[name] = Seen(HOLDING, seen.is_cancelled, resource=event.resource)
        else:
            del callers[name]
            if what is What.DONE and seen.stage == DISCARDING and seen.resource is not None:
                discarded |= {seen.resource}
        return evolve(self, callers=Map(callers), discarded=discarded)

    def _at_rest(self) -> Self:
        ledger, is_full = self, self.is_full
        if is_full and "first-come" in self.features:
            for name in self.at(ASKING):
                ledger = ledger._with(name, evolve(self.callers[name], is_in_line=True))
        if self.ceiling != self.limit and (is_full or not (self.resizing or self.at(ASKING))):
            return evolve(ledger, ceiling=self.limit)
        return ledger
