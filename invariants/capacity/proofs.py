"""Proofs of the capacity queue: the bare queue's inductions, and with them the router's."""

from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.capacity import router_proofs
from schedref.invariants.capacity.actions import CHANGES
from schedref.invariants.capacity.ledger import RECLAIM_TTLS, CapacityLedger, Hold, Limit
from schedref.invariants.capacity.ledger import Waiter as SeenWaiter
from schedref.invariants.proving.proof import Induction, deep
from schedref.invariants.proving.symbolic import Path, every
from schedref.model.capacity import messages as say
from schedref.model.capacity.callers import Holding, Request, State
from schedref.model.capacity.messages import Config
from schedref.model.capacity.queue import Queue, Token, Waiter
from schedref.model.immutable import frozen
from schedref.model.values import Map

REPLICAS = ("r1", "r2", "r3")
CALLERS = "abcd"
ASSUMPTIONS = ("callers are interchangeable",)


@frozen(kw_only=True)
class Shape:
    callers: int
    replicas: int = 1
    has_timeouts: bool = False
    has_ttl: bool = False
    has_changes: bool = False
    has_races: bool = False

    def bounds(self) -> Bounds:
        limits = Map(dict.fromkeys(REPLICAS[: self.replicas], Span(1)))
        config = Like(Config, replicas=limits, ttl_ms=Span(1) if self.has_ttl else None)
        values = (
            Like(say.Acquire, timeout_ms=OneOf(None, Span()) if self.has_timeouts else None),
            Like(say.Wait, ms=Span()),
            Like(say.Register, replica="r1", limit=Span(1)),
            Like(say.Unregister, replica="r1"),
        )
        topics = ("time", "bad input", "no effect", *CHANGES * self.has_changes)
        return Bounds(config, values, topics + ("races",) * self.has_races, self.callers)

    def states(self, path: Path, config: Config) -> tuple[State, CapacityLedger]:
        limits = self._limits(path, config)
        live = path.choice("tokens", range(self.callers + 1 if limits else 1))
        can_lapse = self.has_ttl or self.has_changes
        lapsed = path.choice("lapsed", range(self.callers - live + 1 if can_lapse else 1))
        waiting = path.choice("waiting", range(self.callers - live - lapsed + 1))
        holds = {c: self._live(path, config, c, limits) for c in CALLERS[:live]}
        tokens = tuple(
            Token(caller, hold.replica, config.ttl_ms and config.ttl_ms - hold.age_ms)
            for caller, hold in holds.items()
        )
        holds |= {c: self._lapsed(path, config, c) for c in CALLERS[live : live + lapsed]}
        line = {
            caller: path.optional(f"left {caller}", 1) if self.has_timeouts else None
            for caller in CALLERS[live + lapsed :][:waiting]
        }
        counts = Map({r: sum(token.replica == r for token in tokens) for r in limits})
        path.assume(not line or every(counts[r] >= limits[r].now for r in limits))
        now = Map({replica: limit.now for replica, limit in limits.items()})
        state = State(
            config,
            Queue(config.ttl_ms, now, counts, tokens, tuple(Waiter(*one) for one in line.items())),
            Map({caller: Request(caller, caller) for caller in line}),
            Map({caller: Holding(caller, hold.replica) for caller, hold in holds.items()}),
            config.replicas,
        )
        seen = tuple(SeenWaiter(*one) for one in line.items())
        taken = Map({replica: count for replica, count in counts.items() if count})
        return state, CapacityLedger(config, Map(limits), seen, Map(holds), taken)

    def _limits(self, path: Path, config: Config) -> dict[str, Limit]:
        limits = {replica: Limit(n, n, n) for replica, n in config.replicas.items()}
        if self.has_changes and path.flag("has left"):
            del limits["r1"]
        elif self.has_changes:
            now = path.integer("limit", 1)
            limits["r1"] = Limit(now, path.integer("lowest", 1, now), path.integer("highest", now))
        return limits

    def _live(self, path: Path, config: Config, caller: str, limits: dict[str, Limit]) -> Hold:
        """The ledger may have stopped relying on a token that the queue still counts."""
        age_ms = path.integer(f"age {caller}", 0, config.ttl_ms - 1) if config.ttl_ms else 0
        is_sure = not (self.has_ttl or self.has_changes) or path.flag(f"sure {caller}")
        return Hold(path.choice(f"replica {caller}", limits), is_sure, age_ms)

    def _lapsed(self, path: Path, config: Config, caller: str) -> Hold:
        oldest_ms = RECLAIM_TTLS * config.ttl_ms + 1 if config.ttl_ms else 0
        return Hold("r1", False, path.integer(f"age {caller}", 0, oldest_ms))


def _in_order(state: State, ledger: CapacityLedger) -> dict[str, str]:
    """Those whose tokens count, then the other holders, then the line."""
    tickets = [token.ticket for token in state.queue.tokens]
    line = [waiter.ticket for waiter in state.queue.waiters]
    return dict(zip(dict.fromkeys([*tickets, *state.holding, *line]), CALLERS, strict=False))


def induction(name: str, shape: Shape, laws: str) -> Induction:
    always = "no-over-admission waiters-in-order tokens-conserved no-early-reclaim"
    always += " no-stranded-waiter answers-are-valid no-abandoned-waiters bad-input-refused"
    return router_proofs.OF.induction(
        name,
        f"{always} {laws}",
        shape.bounds(),
        invariant="Each count is the number of tokens out, the ledger knows every token's age and "
        "every waiter's time, and somebody waits only if every replica is full.",
        assumptions=ASSUMPTIONS,
        states=shape.states,
        rename=_in_order,
    )


PROOFS = (
    induction("line", Shape(callers=4, has_timeouts=True), "timeouts-on-time"),
    induction(
        "expiry",
        Shape(callers=2, has_timeouts=True, has_ttl=True),
        "timeouts-on-time leaks-reclaimed late-release-harmless",
    ),
    induction(
        "expiry-in-a-line",
        Shape(callers=3, has_ttl=True),
        "leaks-reclaimed late-release-harmless",
    ),
    induction(
        "changes",
        Shape(callers=3, replicas=2, has_changes=True),
        "limits-followed least-loaded late-release-harmless",
    ),
    induction(
        "races",
        Shape(callers=2, has_timeouts=True, has_changes=True, has_races=True),
        "limits-followed timeouts-on-time late-release-harmless",
    ),
    induction(
        "races-with-expiry",
        Shape(callers=2, has_ttl=True, has_changes=True, has_races=True),
        "limits-followed leaks-reclaimed late-release-harmless",
    ),
    deep(
        induction(
            "three-replicas",
            Shape(callers=4, replicas=3, has_changes=True),
            "limits-followed least-loaded late-release-harmless",
        )
    ),
    *router_proofs.PROOFS,
)
