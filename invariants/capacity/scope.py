"""The scope in which the capacity queue is searched exhaustively."""

from collections.abc import Hashable, Iterable, Iterator
from string import ascii_lowercase

from schedref.invariants.capacity.ledger import PATIENCE_MS, CapacityLedger
from schedref.invariants.scope import Progress, Scope
from schedref.invariants.search import symmetry
from schedref.model.capacity.callers import State
from schedref.model.capacity.messages import (
    Acquire,
    BadInput,
    Cancel,
    Command,
    Config,
    QueueDies,
    QueueRestarts,
    Race,
    Register,
    Release,
    Router,
    RouterDies,
    Unregister,
    Wait,
)
from schedref.model.immutable import frozen
from schedref.model.values import Map

SECOND = 1000
ROUTER = Router(latency_ms=100, acquire_timeout_ms=0)
DYING = Router(latency_ms=100, acquire_timeout_ms=SECOND)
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
class CapacityScope(Scope):
    callers: int = 3
    limit: int = 2
    ttl_seconds: int = 2
    routed_callers: int = 1

    deep = Map(callers=6, limit=3, ttl_seconds=6)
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

    def describe(self) -> str:
        return (
            f"Any number of steps in four worlds. Order: {self.callers} callers who ask, time out, "
            "cancel and release, also in races, for one slot. Limits: "
            f"{self.callers - 1} callers, and two replicas of which one comes, goes and has any "
            f"limit up to {self.limit}. Expiry: {self.callers - 1} callers, a replica with a limit "
            f"of 1 to {self.limit}, and a TTL of {self.ttl_seconds} s in whole seconds. Router: "
            f"{self.routed_callers} of the callers, one slot, and a queue that dies and restarts, "
            "or a router that dies."
        )

    def configs(self) -> Iterable[Config]:
        yield Config(Map({"r1": 1}))
        yield Config(Map({"r1": 1, "r2": 1}))
        for limit in range(1, self.limit + 1):
            yield Config(Map({"r1": limit}), self.ttl_seconds * SECOND)
        yield Config(Map({"r1": 1}), router=ROUTER)
        yield Config(Map({"r1": 1}), router=DYING)

    def commands(self, state: State, ledger: CapacityLedger) -> Iterable[Command]:
        config = ledger.config
        if config.router == DYING:
            moves = [*_moves(ledger, self.routed_callers), RouterDies()]
            return [Wait(PATIENCE_MS), *moves * (len(state.messages) <= 1)]
        if config.router:
            return self._router(state, ledger)
        if config.ttl_ms:
            return self._expiry(ledger)
        return self._limits(ledger) if len(config.replicas) > 1 else self._order(ledger)

    def _order(self, ledger: CapacityLedger) -> Iterator[Command]:
        yield Wait(SECOND)
        for move in _moves(ledger, self.callers):
            yield move
            if isinstance(move, Acquire):
                yield from (Acquire(move.caller, timeout_ms) for timeout_ms in (0, SECOND))
            elif isinstance(move, Release):
                yield Wait(SECOND, move)
                yield from (Race(move, Cancel(waiter.caller)) for waiter in ledger.waiters)

    def _limits(self, ledger: CapacityLedger) -> Iterator[Command]:
        yield from _moves(ledger, self.callers - 1)
        yield from (Register("r1", limit) for limit in range(1, self.limit + 1))
        yield from (Unregister(replica) for replica in ("r1", "r2") if replica in ledger.limits)

    def _expiry(self, ledger: CapacityLedger) -> Iterator[Command]:
        yield from (Wait(SECOND), BadInput("negative_timeout"))
        yield from _moves(ledger, self.callers - 1)

    def _router(self, state: State, ledger: CapacityLedger) -> Iterator[Command]:
        yield from (Wait(ms) for ms in (ROUTER.latency_ms, PATIENCE_MS))
        # Any number of messages can be sent in one instant, which would never end.
        if len(state.messages) <= 1:
            yield from _moves(ledger, self.routed_callers)
            yield QueueRestarts() if ledger.is_down else QueueDies()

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
        return not isinstance(command, Register | Unregister | QueueDies | RouterDies)


def _moves(ledger: CapacityLedger, callers: int) -> Iterator[Acquire | Release | Cancel]:
    waiting = [waiter.caller for waiter in ledger.waiters]
    for caller in ascii_lowercase[:callers]:
        if caller in ledger.holds:
            yield Release(caller)
        else:
            yield Cancel(caller) if caller in waiting else Acquire(caller)
