"""The moves that make sense next, and the calm stretches that end a case."""

from string import ascii_uppercase
from typing import Any

from schedref.invariants.actions import Actions, Message, action
from schedref.invariants.bounds import Bounds, Draw, OneOf
from schedref.invariants.pool.ledger import ASKING, HOLDING, PoolLedger
from schedref.model.immutable import frozen
from schedref.model.pool.messages import (
    Answer,
    Ask,
    Calm,
    Cancel,
    Close,
    Command,
    Drain,
    Drop,
    Expire,
    Pause,
    Refill,
    Release,
    Resize,
    Shutdown,
    Switch,
)

NAMES = ascii_uppercase
TIMEOUT_MS = 100_000
# Callers with a timeout come this far apart, so that one can run out of time alone.
SPACING_MS = 20_000
# Just over an hour, which outlasts the usual lifetimes of connections.
WAIT_MS = 4_000_000


@frozen
class NextMove:
    """In bounds: where the loop may stop after a move. With None, it runs until it is idle."""

    at: Pause | None = None


def is_threaded(features: frozenset[str]) -> bool:
    """The model claims every feature, but no thread can be cancelled."""
    return "threads" in features and "cancel" not in features


def closing(features: frozenset[str], *, refills_again: bool = True) -> tuple[Command, ...]:
    """The first refill lets time pass, and the second shows what that did to the idle pool."""
    refills = [Refill(WAIT_MS), *[Refill()] * refills_again] if "time" in features else [Refill()]
    return (Calm(), Drain(), *refills, *[Close()] * ("close" in features))


class PoolActions(Actions[PoolLedger]):
    """`at_once` counts callers."""

    def __init__(self, draw: Draw, ledger: PoolLedger, bounds: Bounds, *features: Any) -> None:
        super().__init__(draw, ledger, bounds, ledger.features)

    def _move(self, kind: type[Message], **patterns: Any) -> Message:
        return self.fill(kind, **patterns, then=lambda: self.fill(NextMove).at)

    @action(weight=8, always=True)
    def ask(self) -> Ask:
        ledger, timeout_ms = self.ledger, self.ledger.config.timeout_ms
        self.draw.assume(self.has_room(len(ledger.callers)) and not ledger.is_closing)
        deadlines = [seen.deadline_ms for seen in ledger.callers.values() if seen.deadline_ms]
        is_tied = timeout_ms is not None and ledger.now_ms + timeout_ms in deadlines
        is_spaced = is_tied and ledger.now_ms + SPACING_MS < min(deadlines)
        name = next(name for name in NAMES if name not in ledger.callers)
        return self._move(Ask, caller=name, after_ms=SPACING_MS * is_spaced)

    @action(weight=5, always=True)
    def release(self) -> Release:
        return self._move(Release, caller=OneOf(*self.ledger.at(HOLDING)))

    @action(weight=2)
    def discard(self) -> Release:
        self.draw.assume(self.has("discard"))
        return self._move(Release, caller=OneOf(*self.ledger.at(HOLDING)), is_broken=True)

    @action(weight=2)
    def raise_in_the_block(self) -> Release:
        self.draw.assume(self.has("raising"))
        return self._move(Release, caller=OneOf(*self.ledger.at(HOLDING)), raises=True)

    @action(weight=5)
    def cancel(self) -> Cancel:
        return self._move(Cancel, caller=OneOf(*sorted(self.ledger.callers)))

    @action(weight=2, topic="repeats")
    def cancel_at_every_await(self) -> Cancel:
        self.draw.assume(self.has("repeated-cancel"))
        return self._move(Cancel, caller=OneOf(*sorted(self.ledger.callers)), repeats=True)

    @action(weight=3, always=True)
    def expire(self) -> Expire:
        ledger = self.ledger
        self.draw.assume(ledger.config.timeout_ms is not None)
        names = [name for name in ledger.at(ASKING) if not ledger.is_overdue(ledger.callers[name])]
        return self._move(Expire, caller=OneOf(*names))

    @action(weight=8, always=True)
    def connect(self) -> Answer:
        return self._move(Answer, position=OneOf(*range(self.ledger.connecting)))

    @action(weight=3)
    def fail_to_connect(self) -> Answer:
        return self._move(Answer, position=OneOf(*range(self.ledger.connecting)), fails=True)

    @action(weight=2, topic="resizing")
    def resize(self) -> Resize:
        self.draw.assume(self.has("many") and not self.ledger.is_closing)
        resize = self._move(Resize)
        self.draw.assume(resize.limit != self.ledger.limit)
        return resize

    @action(weight=3, topic="drops")
    def drop(self) -> Drop:
        names = [*self.ledger.at(HOLDING), *[""] * self.ledger.has_spare]
        return self._move(Drop, caller=OneOf(*names))

    @action(topic="shutdown")
    def shutdown(self) -> Shutdown:
        self.draw.assume(bool(self.ledger.callers) and not self.ledger.is_closing)
        return self._move(Shutdown)

    @action(weight=8, topic="threads", always=True)
    def switch(self) -> Switch:
        return self._move(Switch, caller=OneOf(*self.ledger.ready[1:]))

    @action(topic="calm", always=True)
    def calm(self) -> Calm:
        return self.fill(Calm)

    @action(topic="closing")
    def refill(self) -> Refill:
        return self.fill(Refill)

    @action(topic="closing")
    def close(self) -> Close:
        return self.fill(Close)
