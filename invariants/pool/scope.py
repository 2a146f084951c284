"""The scope in which the model of a pool is searched exhaustively."""

from collections.abc import Hashable, Iterable
from itertools import product

from schedref.invariants.pool.ledger import PoolLedger
from schedref.invariants.pool.moves import NAMES, TIMEOUT_MS, closing, moves
from schedref.invariants.scope import Scope
from schedref.model.immutable import evolve, frozen
from schedref.model.pool.machine import State
from schedref.model.pool.messages import Ask, Command, Config, Pause, Refill, Resize

# Between them, these stop the loop after any callback.
PAUSES = (Pause(), Pause(callbacks=1))


@frozen
class PoolScope(Scope):
    callers: int = 2
    limit: int = 2

    def describe(self) -> str:
        return (
            f"Up to {self.callers} callers at a time, a limit of 1 to {self.limit}, and any number "
            "of moves between any two callbacks, until one connection more than the limit has been "
            "opened or the clock has moved: plain, with a timeout, or with a slow server."
        )

    def configs(self) -> Iterable[Config]:
        for limit in range(1, self.limit + 1):
            yield from (Config(limit), Config(limit, TIMEOUT_MS), Config(limit, is_slow=True))

    def commands(self, state: State, ledger: PoolLedger) -> Iterable[Command]:
        if ledger.is_closed:
            return
        is_over = state.opened > self.limit or ledger.now_ms or ledger.discarded
        yield from (each for each in closing(ledger.features) if not isinstance(each, Refill))
        if state.opened <= 2 * self.limit:
            yield Refill()
        if is_over:
            return
        unused = [name for name in NAMES[: self.callers] if name not in ledger.callers]
        options = [*map(Ask, unused[:1]), *moves(ledger, self.limit)]
        is_plain = ledger.config.timeout_ms is None and not ledger.config.is_slow
        for move, pause in product(options, (None, *PAUSES)):
            if is_plain or not isinstance(move, Resize):
                yield evolve(move, then=pause)

    def key(self, state: State, ledger: PoolLedger) -> Hashable:
        """Whether there has been a race matters only when a target is compared with the model."""
        return evolve(state, has_raced=False), ledger
