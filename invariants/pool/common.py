"""What the pool's laws share."""

from collections.abc import Iterator

from schedref.invariants.law import Event
from schedref.invariants.pool.ledger import HOLDING, PoolLedger
from schedref.model.pool.messages import Command, Happening, Reply, What

PoolEvent = Event[PoolLedger, Command, Reply]
DECLARED = "The class declares it."


def is_a(event: PoolEvent, *commands: type) -> bool:
    return isinstance(event.command, commands) and not event.before.is_closed


def with_holders(event: PoolEvent) -> Iterator[tuple[Happening, dict[str, int | None]]]:
    """Each thing that happened, with what the other callers held just then."""
    callers = event.before.callers
    held = {name: seen.resource for name, seen in callers.items() if seen.stage == HOLDING}
    for happening in event.reply.events:
        if happening.what is not What.DROPPED:
            held.pop(happening.caller, None)
        yield happening, held
        if happening.what is What.GRANTED:
            held[happening.caller] = happening.resource
