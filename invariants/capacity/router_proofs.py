"""Proofs of the router in front of the queue: by induction while the queue is up, else bounded.

The invariant follows each ask from the router to the queue and back. It is at one stage at a time,
and what a cancel or a release sets off is over within three latencies.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import permutations
from typing import Any

from attrs import define, field

from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.capacity.actions import CapacityActions
from schedref.invariants.capacity.ledger import STALL_MS_MAX, CapacityLedger, Hold, Limit
from schedref.invariants.capacity.ledger import Waiter as SeenWaiter
from schedref.invariants.proving.proof import ProofsOf
from schedref.invariants.proving.symbolic import Path, every, implies
from schedref.model.capacity import messages as say
from schedref.model.capacity.callers import Holding, Message, Request, State
from schedref.model.capacity.machine import Capacity
from schedref.model.capacity.messages import Command, Config, Router
from schedref.model.capacity.queue import Queue, Token, Waiter
from schedref.model.capacity.router import BACKOFFS_MS
from schedref.model.values import Map

OF = ProofsOf("capacity", CapacityActions)
_CALLERS, _TICKETS, _REPLICA, _SHARED_ID = "ab", "01", "r1", "x"
_ANY_LIMIT = Span(1)
_PAUSE = say.Wait(STALL_MS_MAX)
_LAGGING = Router(latency_ms=100, acquire_timeout_ms=0, lag_ms=1000)
_PATIENT = Router(latency_ms=100, acquire_timeout_ms=60_000)
_ON_ITS_WAY = ("asking", "in line", "granted", "refused")
# By what has become of the caller, in the order in which `_in_order` lists them.
_STAGES = {
    "waits": (*_ON_ITS_WAY, "asleep"),
    "holds": ("held",),
    "has left": (*_ON_ITS_WAY, "released", "withdrawn"),
    "never came": (),
}


@define
class _Drawing:
    """The parts of a state, as one ask after another adds to them."""

    path: Path
    router: Router
    quiet_ms: int
    waiting: dict[str, Request] = field(factory=dict)
    holding: dict[str, Holding] = field(factory=dict)
    messages: list[Message] = field(factory=list)
    tokens: list[Token] = field(factory=list)
    line: list[Waiter] = field(factory=list)
    # For each waiting caller, the latest time at which it is served if there is room.
    served_at_ms: list[int] = field(factory=list)

    def add(self, caller: str, ticket: str, fate: str) -> None:
        path, stage = self.path, self.path.choice(f"stage {ticket}", _STAGES[fate])
        left_ms = path.integer(f"left {ticket}", 1) if stage not in ("held", "withdrawn") else 0
        if stage in ("granted", "held", "released"):
            self.tokens.append(Token(ticket, _REPLICA, None))
        if stage == "in line":
            self.line.append(Waiter(ticket, left_ms))
        elif stage == "asking":
            self.messages.append(Message("ask", ticket, None, left_ms))
        elif stage in ("granted", "refused"):
            replica = _REPLICA if stage == "granted" else None
            self.messages.append(Message("answer", ticket, replica, left_ms))
        elif stage == "released":
            self.messages.append(Message("release", ticket, _REPLICA, left_ms))
        if fate == "waits":
            self._waits(caller, ticket, stage, left_ms)
        elif fate == "holds":
            self.holding[caller] = Holding(ticket, _REPLICA, _SHARED_ID)
        else:
            self._has_left(ticket, stage, left_ms)

    def _waits(self, caller: str, ticket: str, stage: str, left_ms: int) -> None:
        refusals = self.path.integer(f"refusals {ticket}", 0, len(BACKOFFS_MS) - 1)
        asleep, trip_ms = stage == "asleep", 2 * self.router.latency_ms
        self.waiting[caller] = Request(
            caller, "" if asleep else ticket, _SHARED_ID, 0, refusals, left_ms if asleep else None
        )
        self.path.assume(not asleep or left_ms <= BACKOFFS_MS[-1])
        afterwards_ms = {
            "refused": BACKOFFS_MS[-1] + trip_ms,
            "asleep": trip_ms,
            "asking": self.router.latency_ms,
        }
        self.served_at_ms.append(self.quiet_ms + left_ms + afterwards_ms.get(stage, 0))

    def _has_left(self, ticket: str, stage: str, left_ms: int) -> None:
        path, latency_ms = self.path, self.router.latency_ms
        if stage != "in line" and stage != "withdrawn":
            path.assume(self.quiet_ms + left_ms <= (3 if stage == "released" else 2) * latency_ms)
        if stage in ("asking", "in line", "withdrawn") or path.flag(f"withdrawing {ticket}"):
            withdrawn_ms = path.integer(f"withdrawal {ticket}", 1, latency_ms - self.quiet_ms)
            self.messages.append(Message("withdraw", ticket, None, withdrawn_ms))

    def in_flight(self) -> tuple[Message, ...]:
        """They arrive in the order of their sending, so none overtakes its own ask."""
        messages = self.path.choice("order", permutations(self.messages))
        for at, message in enumerate(messages):
            later = messages[at + 1 :]
            self.path.assume(all((m.kind, m.ticket) != ("ask", message.ticket) for m in later))
            latest_ms = later[0].left_ms if later else self.router.latency_ms
            self.path.assume(message.left_ms <= latest_ms)
        return messages


def _under_way(waiting: Mapping[str, Request], messages: Iterable[Message]) -> int:
    """The asks that have come neither to a token nor to their end."""
    asleep = sum(not request.ticket for request in waiting.values())
    tickets = {request.ticket for request in waiting.values() if request.ticket}
    return asleep + len(tickets | {one.ticket for one in messages if one.kind != "release"})


def _states(path: Path, config: Config) -> tuple[State, CapacityLedger]:
    router, limit = config.router or Router(), config.replicas[_REPLICA]
    drawn, fates = _Drawing(path, router, path.integer("quiet", 0, STALL_MS_MAX)), list(_STAGES)
    for caller, ticket in zip(_CALLERS, _TICKETS, strict=True):
        fates = fates[fates.index(path.choice(f"fate {ticket}", fates)) :]
        if _STAGES[fates[0]]:
            drawn.add(caller, ticket, fates[0])
    path.assume(_under_way(drawn.waiting, drawn.messages) <= 1)
    taken, latest_ms = len(drawn.tokens), 6 * router.latency_ms + BACKOFFS_MS[-1]
    path.assume(limit == taken if drawn.line else limit >= taken)
    path.assume(implies(limit > taken, every(ms <= latest_ms for ms in drawn.served_at_ms)))
    tokens = path.choice("token order", permutations(drawn.tokens))
    queue = Queue(None, config.replicas, Map({_REPLICA: taken}), tokens, tuple(drawn.line))
    waiting, holding = Map(drawn.waiting), Map(drawn.holding)
    state = State(config, queue, waiting, holding, config.replicas, messages=drawn.in_flight())
    return state, CapacityLedger(
        config,
        Map({_REPLICA: Limit(limit, limit, limit)}),
        tuple(SeenWaiter(caller, request_id=_SHARED_ID) for caller in waiting),
        Map({caller: Hold(_REPLICA, True, 0, _SHARED_ID) for caller in holding}),
        queue.in_flight if taken else Map(),
        quiet_ms=drawn.quiet_ms,
        has_shared_ids=path.flag("shared"),
    )


def _asks(state: State, ledger: CapacityLedger) -> list[tuple[str | None, str | None]]:
    """The caller and ticket of each ask: those that wait, those that hold, and the abandoned."""
    waiting = [one.caller for one in ledger.waiters if one.caller in state.waiting]
    asks: list[tuple[str | None, str | None]] = [(c, state.waiting[c].ticket) for c in waiting]
    asks += [(caller, held.ticket) for caller, held in state.holding.items()]
    abandoned = {one.ticket for one in state.messages} - {ticket for _, ticket in asks}
    return asks + [(None, ticket) for ticket in sorted(abandoned)]


def _in_order(state: State, ledger: CapacityLedger) -> dict[str, str]:
    places = zip(_asks(state, ledger), zip(_CALLERS, _TICKETS, strict=True), strict=False)
    return {old: new for ask, names in places for old, new in zip(ask, names, strict=True) if old}


def _bounds(router: Any, ms: Any, *topics: str, limit: Any = _ANY_LIMIT) -> Bounds:
    config = Like(Config, replicas=Map({_REPLICA: limit}), router=router)
    replica = OneOf(_REPLICA, "r2") if "leave" in topics else "r2"
    values = (
        Like(say.Acquire, request_id=_SHARED_ID),
        Like(say.Wait, ms=ms),
        *[Like(say.Register, replica=replica, limit=_ANY_LIMIT)] * ("join" in topics),
        *[Like(say.Unregister, replica=replica)] * ("leave" in topics),
    )
    return Bounds(config, values, ("time", *topics), len(_CALLERS))


_STEADY = _bounds(Like(Router, latency_ms=Span(1, 100), acquire_timeout_ms=Span()), Span())


def _commands(path: Path, state: State, ledger: CapacityLedger) -> Command:
    command: Command = CapacityActions.within(_STEADY)(path, state, ledger)
    if isinstance(command, say.Acquire):
        is_free = len(_asks(state, ledger)) < len(_CALLERS)
        path.assume(is_free and not _under_way(state.waiting, state.messages))
    if isinstance(command, say.Wait):
        deadlines = Capacity().router.deadlines(state)
        path.assume(every(command.ms <= due for due in deadlines if due is not None))
    return command


_LAWS = (
    "no-over-admission tokens-conserved no-early-reclaim no-stranded-waiter answers-are-valid "
    "no-abandoned-waiters"
)
_IN_OUTAGES = f"{_LAWS} falls-back-to-probing"
_bounded = partial(OF.bounded, length=3)

PROOFS = (
    OF.induction(
        "router",
        _LAWS,
        _STEADY,
        invariant="Each token belongs to one ask, an abandoned ask is gone within three latencies, "
        "and a caller is served within six latencies and one sleep if there is room.",
        assumptions=("callers are interchangeable", "a wait ends by the next thing that is due"),
        states=_states,
        commands=_commands,
        rename=_in_order,
    ),
    _bounded(
        "router-in-outages",
        f"{_IN_OUTAGES} retries-before-probing",
        _bounds(_LAGGING, STALL_MS_MAX, "outages", "join"),
        say.Acquire("a"),
        length=4,
    ),
    _bounded(
        "router-after-hanging-calls",
        _IN_OUTAGES,
        _bounds(Router(latency_ms=100, acquire_timeout_ms=0), STALL_MS_MAX, "outages", "join"),
        (say.Acquire("a"), Like(say.Wait, ms=OneOf(0, 100)), say.QueueDies("hang"), _PAUSE),
        OneOf(say.QueueDies(), say.QueueRestarts()),
        closing=(_PAUSE,),
    ),
    _bounded(
        "router-with-a-line",
        _IN_OUTAGES,
        _bounds(_PATIENT, STALL_MS_MAX, "outages", "join", limit=1),
        (*map(say.Acquire, _CALLERS), say.Wait(200)),
        closing=(_PAUSE,),
    ),
    _bounded(
        "router-with-late-reports",
        _LAWS,
        _bounds(_LAGGING, 600, "join", "leave"),
        closing=(say.Acquire("c"), _PAUSE),
    ),
    _bounded(
        "router-with-reservations",
        _LAWS,
        _bounds(_LAGGING, OneOf(200, STALL_MS_MAX)),
        OneOf(say.Acquire("a", is_turned_away=True), say.Acquire("a", is_never_sent=True)),
    ),
    _bounded(
        "router-dies",
        f"{_LAWS} dead-router-reclaimed",
        _bounds(_PATIENT, OneOf(100, STALL_MS_MAX), "leases"),
        say.Acquire("a"),
        closing=(_PAUSE,) * 3,
    ),
)
