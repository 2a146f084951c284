"""Seeded cases for a pool: more callers, higher limits and longer races than the sweep has."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

from schedref.conformance.case import ActionGenerator
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.pool.actions import (
    NAMES,
    TIMEOUT_MS,
    WAIT_MS,
    NextMove,
    PoolActions,
    closing,
    is_threaded,
)
from schedref.invariants.pool.ledger import ASKING, DISCARDING, RELEASING, PoolLedger
from schedref.model.pool.messages import Ask, Calm, Cancel, Command, Config, Drop, Pause, Resize

LIMIT_MAX = 3
# A few cases go far past the exhaustive bound, to about a hundred uses of a larger pool.
LONG_PERCENT = 2
LONG_LIMITS = (2, 5, 10)
LONG_STEPS = 320
# In these cases a thread can be stopped at any line of the pool, which finds a missing lock.
LINES_PERCENT = 20
WAITS_MS = (1000, 90_000, WAIT_MS)
# A pool may wait twice as long after each failure, and calm lasts only so long.
FAILURES_MAX = 3
# What may happen while callers wait. After each, a pool must wake just the right ones.
DISTURBANCES = (
    *[("release", "cancel")] * 3,
    *[("drop", "release", "fail_to_connect")] * 2,
    ("discard", "cancel"),
    ("release", "ask"),
    ("resize", "resize"),
    ("expire",),
    ("shutdown",),
)


class PoolGenerator(ActionGenerator[PoolLedger]):
    actions = PoolActions
    steps_max = 16

    def bounds(self) -> Bounds:
        self._failures, self._names = 0, cycle(NAMES)
        # The actions that come next.
        self._plan: list[str] = []
        self._is_long = self.choose.chance(LONG_PERCENT)
        limits = LONG_LIMITS if self._is_long else (1, 1, 2, 2, LIMIT_MAX)
        limit = self.choose.pick(limits) if "many" in self.features else 1
        has_timeout = self.may_use("timeout")
        config = Config(
            limit,
            TIMEOUT_MS if has_timeout else None,
            is_slow=self.may_use("connections", 40),
            # It matters to a pool that counts down a timeout.
            clock_creeps=has_timeout and self.may_use("creeping-clock", 40),
            switches_at_lines=is_threaded(self.features) and self.choose.chance(LINES_PERCENT),
        )
        values = (
            Like(NextMove, at=self._pause),
            Like(Ask, caller=self._new_name),
            Like(Resize, limit=Span(1, max(limit, LIMIT_MAX))),
            Like(Calm, wait_ms=self.sometimes("waits", OneOf(*WAITS_MS), 60, 70)),
        )
        topics = ["calm", "resizing", "repeats", "drops", *["shutdown"] * (not self._is_long)]
        topics += ["threads"] * is_threaded(self.features)
        return Bounds(config, values, tuple(topics), at_once=limit + 4)

    def length(self) -> int:
        if self._is_long:
            return LONG_STEPS
        return self.steps_max if self.may("crowded", 30) else super().length()

    def workload(self) -> Any:
        if self._is_long and self.choose.chance(80):
            kind = self.choose.pick(("ask", "ask", "release"))
            return self.act("connect") or self.act(kind) or self.act("release")
        if (
            not is_threaded(self.features)
            and self.may("crowded", 30)
            and (command := self._crowd())
        ):
            return command
        if self.may_use("drops", 30) and self.choose.chance(85) and (command := self._go_stale()):
            return command
        # Most bugs need a cancellation that meets a caller in the middle of the pool's code.
        inside = self.ledger.at(ASKING, RELEASING, DISCARDING)
        if self.may("cancel", 85) and not self.ledger.is_idle and self.choose.chance(35):
            return self.act("cancel", Like(Cancel, caller=OneOf(*inside), then=self._pause))
        return None

    def _go_stale(self) -> Any:
        """A connection is used, comes back, and is dropped before the next caller asks."""
        if self.ledger.has_spare and self.choose.chance(50):
            return self.act("drop", Like(Drop, caller=""))
        return self.act("connect") or self.act("release") or self.act("ask")

    def _crowd(self) -> Any:
        """Two callers wait, and are disturbed. Calm follows, or a release would hide the harm."""
        ledger = self.ledger
        if not self._plan and len(ledger.callers) < ledger.limit + 2:
            return self.act("connect") or self.act("ask", Like(Ask, caller=self._new_name))
        self._plan = self._plan or [*self.choose.pick(DISTURBANCES), "calm"]
        match name := self._plan.pop(0):
            case "release" if "ask" in self._plan:
                return self.act(name, Like(NextMove, at=Pause()))
            case "release" | "discard" if "cancel" in self._plan:
                return self.act(name, Like(NextMove, at=Like(Pause, turns=OneOf(1, 1, 2, 3))))
            case "cancel":
                return self.act(name, Like(Cancel, caller=OneOf(*ledger.at(ASKING)[:1])))
        return self.act(
            name, Like(Resize, limit=Span(1, LIMIT_MAX)), Like(Ask, caller=self._new_name)
        )

    def act(self, name: str, *values: Like) -> Any:
        is_failure = name == "fail_to_connect"
        if is_failure and self._failures == FAILURES_MAX:
            return None
        command = super().act(name, *values)
        self._failures += is_failure and command is not None
        return command

    def command_after(self, last: Command, reply: object) -> Any:
        """Failures are counted, so none is just repeated."""
        is_failure = getattr(last, "fails", False)
        return self.command() if is_failure else super().command_after(last, reply)

    def _new_name(self) -> str:
        """A name comes round again only after all the others."""
        return next(name for name in self._names if name not in self.ledger.callers)

    def _pause(self) -> Pause | None:
        choose = self.choose
        if not self.may("races", 90) or choose.chance(25 if self.may("rush") else 60):
            return None
        if is_threaded(self.features):
            return Pause(points=choose.integer(1, choose.pick((3, 8, 20, 40))))
        turns = choose.integer(0, choose.pick((1, 2, 4, 12)))
        return Pause(turns, choose.integer(1, 2) if choose.chance(20) else 0)

    def calm(self) -> Iterable[Command]:
        return closing(self.features)
