"""Proofs of the router in front of the queue: by induction while the queue is up, else bounded.

The invariant follows each ask from the router to the queue and back. It is at one stage at a time,
and what a cancel or a release sets off is over within three latencies.
"""

from collections.abc import Iterable, Mapping
from itertools import permutations

from attrs import define, field

from schedref.invariants.capacity.ledger import PATIENCE_MS, CapacityLedger, Hold, Limit
from schedref.invariants.capacity.ledger import Waiter as SeenWaiter
from schedref.invariants.proving.proof import Bounded, Induction
from schedref.invariants.proving.symbolic import Path, every, implies
from schedref.model.capacity import messages as say
from schedref.model.capacity.callers import Holding, Message, Request, State
from schedref.model.capacity.machine import Capacity
from schedref.model.capacity.messages import Command, Config, Router
from schedref.model.capacity.queue import Queue, Token, Waiter
from schedref.model.capacity.router import BACKOFFS_MS
from schedref.model.values import Map

_CALLERS, _TICKETS, _REPLICA, _SHARED_ID = "ab", "01", "r1", "x"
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


def _config(path: Path) -> Config:
    router = Router(path.integer("latency", 1, 100), path.integer("timeout"))
    return Config(Map({_REPLICA: path.integer("limit", 1)}), router=router)


def _states(path: Path, config: Config) -> tuple[State, CapacityLedger]:
    router, limit = config.router or Router(), config.replicas[_REPLICA]
    drawn, fates = _Drawing(path, router, path.integer("quiet", 0, PATIENCE_MS)), list(_STAGES)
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


def _moves(ledger: CapacityLedger, may_ask: bool) -> list[Command]:
    waiting = [waiter.caller for waiter in ledger.waiters]
    absent = [caller for caller in _CALLERS if may_ask and caller not in (*waiting, *ledger.holds)]
    asks = (say.Acquire(caller, request_id=_SHARED_ID) for caller in absent[:1])
    return [*asks, *map(say.Cancel, waiting), *map(say.Release, ledger.holds)]


def _commands(path: Path, state: State, ledger: CapacityLedger) -> Command:
    if not path.flag("waits"):
        is_free = len(_asks(state, ledger)) < len(_CALLERS)
        may_ask = is_free and not _under_way(state.waiting, state.messages)
        return path.choice("move", _moves(ledger, may_ask))
    ms = path.integer("ms")
    path.assume(every(ms <= due for due in Capacity().router.deadlines(state) if due is not None))
    return say.Wait(ms)


def _lagging(path: Path, lag_ms: int = 1000) -> Config:
    router = Router(latency_ms=100, acquire_timeout_ms=0, lag_ms=lag_ms)
    return Config(Map({_REPLICA: path.integer("limit", 1)}), router=router)


def _outages(path: Path, state: State, ledger: CapacityLedger) -> Command:
    outage: Command = say.QueueRestarts() if ledger.is_down else say.QueueDies()
    commands = [*_moves(ledger, may_ask=True), outage, say.Wait(PATIENCE_MS)]
    if "r2" not in ledger.limits:
        commands.append(say.Register("r2", path.integer("limit", 1)))
    return path.choice("command", commands)


def _hanging_outage(path: Path, config: Config) -> list[Command]:
    gap = say.Wait(path.choice("gap", (0, 100)))
    end: Command = say.QueueRestarts() if path.flag("restarts") else say.QueueDies()
    return [say.Acquire("a"), gap, say.QueueDies("hang"), say.Wait(PATIENCE_MS), end]


def _changes(path: Path, state: State, ledger: CapacityLedger) -> Command:
    replica = path.choice("replica", (_REPLICA, "r2", None))
    if replica is None:
        return path.choice("command", [*_moves(ledger, may_ask=True), say.Wait(600)])
    if replica in ledger.limits:
        return say.Unregister(replica)
    return say.Register(replica, path.integer("limit", 1))


def _patient(path: Path) -> Config:
    return Config(Map({_REPLICA: 1}), router=Router(latency_ms=100, acquire_timeout_ms=60_000))


def _calm_moves(path: Path, state: State, ledger: CapacityLedger) -> Command:
    waits = say.Wait(200), say.Wait(PATIENCE_MS)
    return path.choice("command", [*_moves(ledger, may_ask=True), *waits])


def _laws(*others: str) -> tuple[str, ...]:
    names = "no-over-admission tokens-conserved no-early-reclaim no-stranded-waiter"
    names += " answers-are-valid no-abandoned-waiters"
    return tuple(f"capacity.{law}" for law in (*names.split(), *others))


PROOFS = (
    Induction(
        name="router",
        laws=_laws(),
        shape="one caller asks at a time, while another with the same request id may hold or "
        "release; one replica, of a queue that stays up; any limit and timeout; "
        "any latency up to its maximum of 100 ms",
        invariant="Each token belongs to one ask, an abandoned ask is gone within three latencies, "
        "and a caller is served within six latencies and one sleep if there is room.",
        assumptions=("callers are interchangeable", "a wait ends by the next thing that is due"),
        config=_config,
        states=_states,
        commands=_commands,
        rename=_in_order,
    ),
    Bounded(
        name="router-in-outages",
        laws=_laws("falls-back-to-probing", "retries-before-probing"),
        shape="after a first ask: 2 callers, a second replica that joins, a queue that dies and "
        "restarts, and waits of 5 s; any limits",
        assumptions=("a latency of 100 ms, a lag of 1 s, and asks that do not wait at the queue",),
        config=_lagging,
        opening=lambda path, config: [say.Acquire("a")],
        commands=_outages,
        length=4,
    ),
    Bounded(
        name="router-after-hanging-calls",
        laws=_laws("falls-back-to-probing"),
        shape="after a first ask, 5 s in which calls to a dead queue hang, and a new queue or "
        "failing calls: as in an outage, and then 5 s",
        assumptions=("a latency of 100 ms, no lag, and asks that do not wait at the queue",),
        config=lambda path: _lagging(path, lag_ms=0),
        opening=_hanging_outage,
        commands=_outages,
        length=3,
        closing=(say.Wait(PATIENCE_MS),),
    ),
    Bounded(
        name="router-with-a-line",
        laws=_laws("falls-back-to-probing"),
        shape="after one caller holds the only slot and another waits at the queue: as in an "
        "outage, and then 5 s",
        assumptions=("a latency of 100 ms, no lag, and asks that wait a minute at the queue",),
        config=_patient,
        opening=lambda path, config: [*map(say.Acquire, _CALLERS), say.Wait(200)],
        commands=_outages,
        length=3,
        closing=(say.Wait(PATIENCE_MS),),
    ),
    Bounded(
        name="router-behind-the-news",
        laws=_laws(),
        shape="2 callers, 2 replicas that come and go, and waits of 0.6 s; then a last ask and "
        "5 s; any limits",
        assumptions=("a latency of 100 ms, a lag of 1 s, and asks that do not wait at the queue",),
        config=_lagging,
        commands=_changes,
        length=3,
        closing=(say.Acquire("c"), say.Wait(PATIENCE_MS)),
    ),
    Bounded(
        name="router-turned-away",
        laws=_laws(),
        shape="after a first ask whose reservation is turned away: 2 callers, and waits of 0.2 or "
        "5 s; any limit",
        assumptions=("a latency of 100 ms, and asks that do not wait at the queue",),
        config=_lagging,
        opening=lambda path, config: [say.Acquire("a", is_turned_away=True)],
        commands=_calm_moves,
        length=3,
    ),
)
