"""The scope in which the model of a pool is searched exhaustively."""

from collections.abc import Hashable, Iterable

from schedref.invariants.pool.ledger import PoolLedger
from schedref.invariants.pool.moves import NAMES, TIMEOUT_MS, arrival, moves
from schedref.invariants.scope import Scope
from schedref.invariants.search import symmetry
from schedref.model.immutable import evolve, frozen
from schedref.model.pool.machine import State
from schedref.model.pool.messages import Calm, Close, Command, Config, Pause, Refill, Resize
from schedref.model.values import Map

PAUSES = (Pause(), Pause(turns=1))


@frozen
class PoolScope(Scope):
    callers: int = 3
    limit: int = 2

    deep = Map(callers=7, limit=3)

    def describe(self) -> str:
        return (
            f"Up to {self.callers} callers ask a new pool with a limit of 1 to {self.limit}. Then "
            "come any moves, of which one races the next, and a refill. A limit of 1 also has a "
            "timeout or a slow server."
        )

    def configs(self) -> Iterable[Config]:
        yield from map(Config, range(1, self.limit + 1))
        yield from (Config(1, TIMEOUT_MS), Config(1, is_slow=True))

    def commands(self, state: State, ledger: PoolLedger) -> Iterable[Command]:
        if ledger.is_closed:
            return
        if state.opened > self.callers:
            yield Close()
            return
        yield from (Calm(), Refill(), Close())
        unused = [name for name in self._names if name not in ledger.callers]
        is_new = not (state.has_raced or state.idle or state.closed or ledger.has_bad_server)
        is_early = state.now_ms < TIMEOUT_MS // 2 and state.limit == state.config.limit
        if is_new and is_early and unused:
            yield arrival(ledger, unused[0])
        for move in moves(ledger, self.limit):
            if isinstance(move, Resize) and ledger.config != Config(ledger.config.limit):
                continue
            yield move
            if not state.has_raced:
                yield from (evolve(move, then=pause) for pause in PAUSES)

    @property
    def _names(self) -> str:
        return NAMES[: self.callers]

    def key(self, state: State, ledger: PoolLedger) -> Hashable:
        return symmetry.standardised((state, ledger), self._names)
