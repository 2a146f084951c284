"""The commands that may come next."""

from collections.abc import Iterable
from copy import copy
from string import ascii_lowercase
from typing import Any, TypeVar, get_args

from schedref.invariants.actions import Actions, action
from schedref.invariants.bounds import OneOf
from schedref.invariants.capacity.ledger import CapacityLedger
from schedref.model.capacity import messages as say

Message = TypeVar("Message")
# The topics under which replicas change.
CHANGES = ("join", "change_limit", "leave")
_RACERS = ("acquire", "release", "cancel", *CHANGES)


class CapacityActions(Actions[CapacityLedger]):
    """`at_once` counts callers, who are a, b, c and so on. The bounds name the replicas."""

    # While an action is drawn for a race: its place there, and the action before it.
    _place = ""
    _rival: Any = None

    @action(weight=14, always=True)
    def acquire(self) -> say.Acquire:
        busy = (*self._waiting(), *self.ledger.holds)
        idle = self._unraced(c for c in ascii_lowercase[: self.bounds.at_once] if c not in busy)
        command = self._fill(say.Acquire, caller=OneOf(*idle[:1]))
        self.draw.assume(command.caller in idle)
        return command

    @action(weight=8, always=True)
    def release(self) -> say.Release:
        return self._fill(say.Release, caller=OneOf(*self._unraced(sorted(self.ledger.holds))))

    @action(weight=3)
    def cancel(self) -> say.Cancel:
        asking = [self._rival.caller] if isinstance(self._rival, say.Acquire) else []
        return self._fill(say.Cancel, caller=OneOf(*self._unraced(self._waiting()), *asking))

    @action(weight=4, topic="join", always=True)
    def join(self) -> say.Register:
        command = self._fill(say.Register)
        self.draw.assume(command.replica not in self.ledger.limits)
        return command

    @action(weight=2, topic="change_limit")
    def change_limit(self) -> say.Register:
        command = self._fill(say.Register)
        self.draw.assume(command.replica in self.ledger.limits)
        return command

    @action(weight=2, topic="leave")
    def leave(self) -> say.Unregister:
        return self._fill(say.Unregister)

    @action(weight=9, topic="time", always=True)
    def wait(self) -> say.Wait:
        return self.fill(say.Wait)

    @action(weight=3, topic="races")
    def racing_wait(self) -> say.Wait:
        return self.fill(say.Wait, racing=self._racer("racing"))

    @action(weight=9, topic="races")
    def race(self) -> say.Race:
        first = self._racer("first")
        return self.fill(say.Race, first=first, second=self._racer("second", first))

    @action(weight=2, topic="races")
    def unheard_race(self) -> say.Race:
        self.draw.assume(self.has("revocation"))
        return say.Race(self._racer("first"), self._racer("second", kinds=("leave",)), 0, True)

    @action(topic="outages")
    def queue_dies_or_restarts(self) -> say.QueueDies | say.QueueRestarts:
        return say.QueueRestarts() if self.ledger.is_down else self.fill(say.QueueDies)

    @action(weight=2, topic="leases", always=True)
    def router_dies(self) -> say.RouterDies:
        return self.fill(say.RouterDies)

    @action(weight=8, topic="bad input", always=True)
    def bad_input(self) -> say.BadInput:
        return self.fill(say.BadInput, flaw=OneOf(*get_args(say.BadQueueCall)))

    @action(topic="no effect")
    def no_effect(self) -> say.Action:
        waiter, holder = self._waiting()[:1], sorted(self.ledger.holds)[:1]
        asks = map(say.Acquire, waiter + holder)
        commands: list[say.Action] = [*asks, *map(say.Release, waiter), *map(say.Cancel, holder)]
        return self.draw.choice("command", commands)

    def _waiting(self) -> list[str]:
        return [waiter.caller for waiter in self.ledger.waiters]

    def _unraced(self, callers: Iterable[str]) -> list[str]:
        return [caller for caller in callers if caller != getattr(self._rival, "caller", None)]

    def _fill(self, kind: type[Message], **patterns: Any) -> Message:
        return self.fill(kind, self._place, **patterns)

    def _racer(self, place: str, rival: Any = None, kinds: tuple[str, ...] = _RACERS) -> Any:
        racer = copy(self)
        racer._place, racer._rival = place, rival
        possible = [kind for name, kind in self.kinds_in(self.bounds).items() if name in kinds]
        return self.draw.choice(f"{place} kind", possible).make(racer)
