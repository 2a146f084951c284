"""The laws about what a pool lends."""

from collections.abc import Iterator

from schedref.invariants.law import HELD, Breach, LawBook, Verdict
from schedref.invariants.pool.common import DECLARED, PoolEvent, is_a, with_holders
from schedref.invariants.pool.ledger import HOLDING
from schedref.invariants.text import count
from schedref.model.pool.messages import Close, Happening, Refill, What

LAWS = LawBook("pool")
PURPOSE = "It is what a pool is for."
SERVER = "A server has only so many connections to give."


def _grants(event: PoolEvent) -> Iterator[Happening]:
    yield from (each for each in event.reply.events if each.what is What.GRANTED)
    yield from (Happening("a newcomer", What.GRANTED, each) for each in event.reply.resources)


def _stays_out(event: PoolEvent, barred: frozenset[int], why: str) -> Verdict:
    verdict: Verdict = None
    for grant in _grants(event) if barred else ():
        if grant.resource in barred:
            actual = f"{grant.caller} gets #{grant.resource}, which {why}"
            return Breach("another resource", actual, subjects={"resource": grant.resource})
        verdict = HELD
    return verdict


@LAWS.must(ground=PURPOSE, needs=["resources"])
def never_shared(event: PoolEvent) -> Verdict:
    """No resource is held by two callers at once."""
    expected, resources = "a resource for each holder", event.reply.resources
    if len(set(resources)) < len(resources):
        return Breach(expected, "two newcomers hold the same one")
    verdict: Verdict = HELD if resources else None
    for happening, held in with_holders(event):
        if happening.what is What.GRANTED and happening.resource is not None:
            for other, resource in held.items():
                if resource == happening.resource:
                    return Breach(expected, f"{other} and {happening.caller} hold the same one")
            verdict = HELD
    return verdict


@LAWS.must(ground=DECLARED, needs=["resources", "discard"])
def discarded_stays_out(event: PoolEvent) -> Verdict:
    """A resource that was discarded is never handed out again."""
    return _stays_out(event, event.before.discarded, "was discarded")


@LAWS.must(ground=DECLARED, needs=["resources", "drops-interrupted"])
def interrupted_stays_out(event: PoolEvent) -> Verdict:
    """A resource whose block ended by an exception is never handed out again."""
    barred = event.before.interrupted
    if event.after.interrupted != barred:
        # One that was lent and then interrupted within this step was lent rightly.
        ledger = event.before
        for happening in event.reply.events:
            if happening.what is What.GRANTED and happening.resource in ledger.interrupted:
                barred = ledger.interrupted
                break
            ledger = ledger.after(happening)
    return _stays_out(event, barred, "was in a block that raised")


@LAWS.must(ground=DECLARED, needs=["drops"])
def dropped_stays_out(event: PoolEvent) -> Verdict:
    """A connection that the server has dropped is never handed out again."""
    return _stays_out(event, event.before.dropped, "the server has dropped")


@LAWS.must(ground=PURPOSE, needs=["lent-connections"])
def never_lends_closed(event: PoolEvent) -> Verdict:
    """A connection that the pool has closed is never handed out."""
    # Closing may come between a hand-over and the waking of the waiter.
    if event.after.is_closing:
        return None
    for name in event.reply.lent_closed:
        return Breach("an open connection", f"{name} gets one that is closed")
    return HELD if any(_grants(event)) else None


@LAWS.must(ground=PURPOSE, needs=["lent-connections"])
def open_while_held(event: PoolEvent) -> Verdict:
    """No connection is closed under its holder, unless the pool itself is being closed."""
    if event.after.is_closing:
        return None
    for name in event.reply.closed_in_use:
        return Breach(f"{name} keeps its connection", f"it is closed while {name} uses it")
    return HELD if event.reply.resources or event.before.at(HOLDING) else None


@LAWS.must(ground=SERVER, needs=["connections"])
def connection_limit(event: PoolEvent) -> Verdict:
    """No more connections are open or opening than the limit, apart from those being discarded or
    closed.
    """
    most, limit = event.reply.most_open, event.after.highest_limit
    if not most or event.after.is_closing:
        return None
    if most <= limit:
        return HELD
    return Breach(f"at most {count(limit, 'connection')}", f"{most} are open or opening")


@LAWS.must(ground=SERVER, needs=["connections"])
def no_lost_connection(event: PoolEvent) -> Verdict:
    """Every connection that was opened is pooled or closed, and closing the pool closes them
    all.
    """
    if not is_a(event, Refill, Close):
        return None
    if not event.reply.unclosed:
        return HELD
    lost = count(event.reply.unclosed, "connection")
    if isinstance(event.command, Close):
        return Breach("no open connection", f"{lost} still open")
    return Breach("every open connection in the pool", f"{lost} dropped without being closed")
