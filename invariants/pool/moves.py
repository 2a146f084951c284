"""The moves that make sense next. Every kind of search picks from these."""

from collections.abc import Iterator

from schedref.invariants.pool.ledger import ASKING, HOLDING, PoolLedger
from schedref.model.pool.messages import (
    Answer,
    Ask,
    Calm,
    Cancel,
    Close,
    Command,
    Drain,
    Expire,
    Move,
    Refill,
    Release,
    Resize,
)

NAMES = "ABCDEFGH"
TIMEOUT_MS = 100_000
# Callers with a timeout come this far apart, so that one can run out of time alone.
SPACING_MS = 20_000


def arrival(ledger: PoolLedger, name: str) -> Ask:
    timeout_ms = ledger.config.timeout_ms
    deadlines = [seen.deadline_ms for seen in ledger.callers.values() if seen.deadline_ms]
    if timeout_ms is None or ledger.now_ms + timeout_ms not in deadlines:
        return Ask(name)
    return Ask(name, SPACING_MS if ledger.now_ms + SPACING_MS < min(deadlines) else 0)


def moves(ledger: PoolLedger, limit_max: int) -> Iterator[Move]:
    """All but a new caller's arrival."""
    features = ledger.features
    for name in ledger.at(HOLDING):
        yield Release(name)
        if "discard" in features:
            yield Release(name, is_broken=True)
        if "raising" in features:
            yield Release(name, raises=True)
    yield from map(Cancel, sorted(ledger.callers))
    for name in ledger.at(ASKING):
        if (seen := ledger.callers[name]).deadline_ms is not None and not ledger.is_overdue(seen):
            yield Expire(name)
    for position in range(ledger.connecting):
        yield from (Answer(position=position), Answer(fails=True, position=position))
    if "resize" in features and "many" in features:
        yield from (Resize(limit) for limit in range(1, limit_max + 1) if limit != ledger.limit)


def closing(features: frozenset[str]) -> tuple[Command, ...]:
    return (Calm(), Drain(), Refill(), *([Close()] if "close" in features else []))
