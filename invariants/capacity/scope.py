"""The scope in which the capacity queue is searched exhaustively."""

from collections.abc import Hashable
from string import ascii_lowercase
from typing import Any

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.capacity.actions import CHANGES, CapacityActions
from schedref.invariants.capacity.ledger import STALL_MS_MAX, CapacityLedger
from schedref.invariants.scope import Progress
from schedref.invariants.search import symmetry
from schedref.model.capacity import messages as say
from schedref.model.capacity.callers import State
from schedref.model.capacity.messages import Command, Config, Release, Router, Wait
from schedref.model.immutable import frozen
from schedref.model.values import Map

SECOND = 1000
LATENCY_MS = 100
# The caller who need never release.
LEAKER = "a"
# The search for endless waits follows these two by name. The others are like the second.
_FOLLOWED = (LEAKER, "b")


def _unserved(ledger: CapacityLedger) -> list[str]:
    """A router promises no order, and without a TTL nothing takes back a leaked slot."""
    is_blocked = ledger.config.ttl_ms is None and LEAKER in ledger.holds
    if ledger.config.router or is_blocked or not ledger.limits:
        return []
    return [waiter.caller for waiter in ledger.waiters if waiter.caller in _FOLLOWED]


def _unreturned(ledger: CapacityLedger) -> list[str]:
    """The replicas that count more tokens than they have holders within the TTL."""
    if (ttl_ms := ledger.config.ttl_ms) is None:
        return []
    young = [hold.replica for hold in ledger.holds.values() if hold.age_ms < ttl_ms]
    return [replica for replica, taken in ledger.in_flight.items() if taken > young.count(replica)]


@frozen
class CapacityScope(BoundedScope):
    callers: int = 3
    limit: int = 2
    ttl_seconds: int = 2
    routed_callers: int = 1

    actions = CapacityActions
    restrictions = (
        "Only a release races, with a cancel or the clock. "
        "While two messages travel, only time passes."
    )
    deep = Map(callers=5, limit=3, ttl_seconds=4)
    progress = (
        Progress("capacity.waiters-in-order", _unserved),
        Progress(
            "capacity.leaks-reclaimed",
            _unreturned,
            phrase="{} still counts a token that has outlived its TTL",
        ),
    )
    fairness = (
        f"Time goes on, every holder but {LEAKER} releases in the end, "
        "and replicas stop leaving and changing."
    )

    def worlds(self) -> list[Bounds]:
        one, limit, fewer = Map(r1=1), Span(1, self.limit), self.callers - 1
        second, long_wait = Like(Wait, ms=SECOND), Like(Wait, ms=STALL_MS_MAX)
        timeouts = OneOf(None, 0, SECOND)
        expiring = Like(Config, replicas=Map(r1=limit), ttl_ms=self.ttl_seconds * SECOND)
        changes = (
            Like(say.Register, replica="r1", limit=limit),
            Like(say.Unregister, replica=OneOf("r1", "r2")),
        )
        bad_input = Like(say.BadInput, flaw="negative_timeout")
        quick, slow = (Config(one, router=Router(LATENCY_MS, ms)) for ms in (0, SECOND))
        steps = Like(Wait, ms=OneOf(LATENCY_MS, STALL_MS_MAX))
        return [
            _world(Config(one), self.callers, ("time", "races"), second, timeout_ms=timeouts),
            _world(Config(Map(r1=1, r2=1)), fewer, CHANGES, *changes),
            _world(expiring, fewer, ("time", "bad input"), second, bad_input),
            _world(quick, self.routed_callers, ("time", "outages"), steps),
            _world(slow, self.routed_callers, ("time", "leases"), long_wait),
        ]

    def admits(self, state: State, ledger: CapacityLedger, command: Command) -> bool:
        if isinstance(command, say.Race):
            return isinstance(command.first, Release) and isinstance(command.second, say.Cancel)
        if isinstance(command, Wait):
            return isinstance(command.racing, Release | None)
        # Any number of messages can be sent in one instant, which would never end.
        return len(state.messages) <= 1

    def key(self, state: State, ledger: CapacityLedger) -> Hashable:
        names = self._interchangeable(ledger.config)
        return symmetry.standardised((state, ledger), names) if names else (state, ledger)

    def _interchangeable(self, config: Config) -> str:
        is_about_order = len(config.replicas) == 1 and not config.ttl_ms
        callers = self.routed_callers if config.router else self.callers - (not is_about_order)
        names = ascii_lowercase[len(_FOLLOWED) : callers]
        return names if len(names) > 1 else ""

    def fair_action(self, command: Command) -> Hashable | None:
        if isinstance(command, Wait):
            return "time"
        if not isinstance(command, Release) or command.caller == LEAKER:
            return None
        return command if command.caller in _FOLLOWED else "another's release"

    def is_calm(self, command: Command) -> bool:
        return not isinstance(
            command, say.Register | say.Unregister | say.QueueDies | say.RouterDies
        )


def _world(config: Any, callers: int, topics: tuple[str, ...], *values: Like, **ask: Any) -> Bounds:
    """Any idle caller may ask, since the search for endless waits tells callers apart."""
    asks = Like(say.Acquire, caller=OneOf(*ascii_lowercase[:callers]), **ask)
    return Bounds(config, (asks, *values), topics, callers)
