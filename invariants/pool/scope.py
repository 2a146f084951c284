"""The scope in which the model of a pool is searched exhaustively."""

from collections.abc import Hashable

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.pool.actions import NAMES, TIMEOUT_MS, WAIT_MS, NextMove, PoolActions
from schedref.invariants.pool.ledger import PoolLedger
from schedref.invariants.search import symmetry
from schedref.model.immutable import frozen
from schedref.model.pool.machine import State
from schedref.model.pool.messages import Ask, Close, Command, Config, Pause, Refill, Resize
from schedref.model.values import Map


@frozen
class PoolScope(BoundedScope):
    callers: int = 3
    limit: int = 2

    actions = PoolActions
    deep = Map(callers=4, limit=3)
    instead_of_proofs = Map(callers=2, limit=2)
    restrictions = "Callers ask only while the pool is new, and only one move races the next."

    def worlds(self) -> list[Bounds]:
        races, limits = Like(NextMove, at=OneOf(None, Pause(), Pause(1))), Span(1, self.limit)
        resizing, topics = (races, Like(Resize, limit=limits)), ("calm", "closing")
        waits = Like(Refill, wait_ms=OneOf(0, WAIT_MS))
        troubled = OneOf(Config(1, TIMEOUT_MS), Config(1, is_slow=True))
        return [
            Bounds(Like(Config, limit=limits), resizing, (*topics, "resizing"), self.callers),
            Bounds(troubled, (races,), (*topics, "shutdown"), self.callers),
            Bounds(Config(2, TIMEOUT_MS), (waits,), (*topics, "drops", "repeats"), self.callers),
        ]

    def admits(self, state: State, ledger: PoolLedger, command: Command) -> bool:
        if ledger.is_closed or state.opened > self.callers or state.now_ms >= WAIT_MS:
            return isinstance(command, Close) and not ledger.is_closed
        if isinstance(command, Ask):
            is_new = not (state.has_raced or state.idle or state.closed or ledger.has_bad_server)
            is_early = state.now_ms < TIMEOUT_MS // 2 and state.limit == state.config.limit
            return is_new and is_early and command.then is None
        return not (state.has_raced and getattr(command, "then", None))

    def key(self, state: State, ledger: PoolLedger) -> Hashable:
        return symmetry.standardised((state, ledger), NAMES[: self.callers])
