"""The laws of a pool. Those about progress come due only in a calm stretch."""

from collections.abc import Iterator

from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict
from schedref.invariants.pool.ledger import ASKING, DISCARDING, HOLDING, RELEASING, PoolLedger
from schedref.invariants.text import count, listing, seconds
from schedref.model.pool import messages as say
from schedref.model.pool.messages import Calm, Close, Drain, Happening, Refill, What

PoolEvent = Event[PoolLedger, say.Command, say.Reply]
LAWS = LawBook("pool")
DECLARED = "The class declares it."
LIMIT = "It is what a limit means."
CANCELLATION = "asyncio's manual: a coroutine cleans up, then lets CancelledError through."
# A pool that polls is slow, but not this slow.
GRACE_MS = 10_000
BY_TIME = ". A slot came back with time and no release: a rate limiter is no pool"
PURPOSE = "It is what a pool is for."
SERVER = "A server has only so many connections to give."


def _is_a(event: PoolEvent, *commands: type) -> bool:
    return isinstance(event.command, commands) and not event.before.is_closed


def _with_holders(event: PoolEvent) -> Iterator[tuple[Happening, dict[str, int | None]]]:
    """Each thing that happened, with what the other callers held just then."""
    callers = event.before.callers
    held = {name: seen.resource for name, seen in callers.items() if seen.stage == HOLDING}
    for happening in event.reply.events:
        if happening.what is not What.DROPPED:
            held.pop(happening.caller, None)
        yield happening, held
        if happening.what is What.GRANTED:
            held[happening.caller] = happening.resource


# Slots and callers


@LAWS.must(ground=LIMIT)
def within_limit(event: PoolEvent) -> Verdict:
    """No caller is let in while the limit is already held."""
    if event.after.is_closing:
        return None
    if _is_a(event, Refill):
        late, limit = event.reply.admitted_late, event.after.limit
        if (admitted := (event.reply.admitted or 0) + late) <= limit:
            return HELD
        actual = f"{admitted} hold at once" + BY_TIME * (late > 0)
        return Breach(f"at most {count(limit, 'holder')}", actual)
    verdict: Verdict = None
    for happening, held in _with_holders(event):
        if happening.what is What.GRANTED:
            if len(held) >= (ceiling := event.before.told(event.command).ceiling):
                is_by_time = happening.at_ms > 0 and happening == event.reply.events[0]
                actual = f"{listing(sorted((*held, happening.caller)))} hold at once"
                return Breach(f"at most {count(ceiling, 'holder')}", actual + BY_TIME * is_by_time)
            verdict = HELD
    return verdict


@LAWS.must(ground="A waiter that nothing will wake is a hang.")
def no_idle_wait(event: PoolEvent) -> Verdict:
    """Once all is calm, nobody waits while a slot is free."""
    after = event.after
    if not _is_a(event, Calm, Drain) or after.is_closing:
        return None
    if after.resizing or not event.before.at(ASKING):
        return None
    for name in after.at(ASKING):
        is_free = len(after.at(HOLDING, RELEASING, DISCARDING)) < after.limit
        if is_free and not after.callers[name].is_cancelled:
            return Breach(f"{name} gets the free slot", f"{name} waits for ever")
    if after.has_bad_server or event.before.resizing:
        return HELD
    quiet_since_ms = 0
    for happening, held in _with_holders(event):
        name, quiet_ms = happening.caller, happening.at_ms - quiet_since_ms
        gave_up = happening.what in (What.TIMED_OUT, What.FAILED) and quiet_ms >= GRACE_MS
        if gave_up and len(held) < after.limit and not after.at(RELEASING, DISCARDING):
            actual = f"{name} waits beside it for {seconds(quiet_ms)}, and gives up"
            return Breach(f"{name} gets the free slot", actual)
        quiet_since_ms = happening.at_ms
    return HELD


@LAWS.must(ground=LIMIT)
def no_lost_slot(event: PoolEvent) -> Verdict:
    """Once all is calm and nobody holds, the full limit can be acquired."""
    if not _is_a(event, Refill) or event.after.is_closing:
        return None
    admitted, limit = event.reply.admitted or 0, event.after.limit
    if admitted >= limit:
        return HELD
    rest = f"gets {event.reply.error}" if event.reply.error else "waits for ever"
    return Breach(f"room for {count(limit, 'holder')}", f"room for {admitted}; the next {rest}")


@LAWS.must(ground=CANCELLATION, needs=["cancel"])
def cancellation_ends(event: PoolEvent) -> Verdict:
    """A cancelled caller ends, and no cancellation is swallowed."""
    verdict: Verdict = None
    for name, seen in event.before.told(event.command).callers.items():
        # A holder that is cancelled and at rest has been reported already.
        was = event.before.callers.get(name)
        is_known = event.before.is_idle and was and was.is_cancelled and was.stage == HOLDING
        if not seen.is_cancelled or is_known:
            continue
        expected, now = f"{name} ends with CancelledError", event.after.callers.get(name)
        if any(each.caller == name and each.what is What.DONE for each in event.reply.events):
            kind = "swallowed in acquire" if seen.stage == ASKING else "swallowed in release"
            return Breach(expected, f"{name} goes on as if it had not been cancelled", kind)
        if now and now.stage == HOLDING and event.after.is_idle:
            return Breach(expected, f"{name} gets a slot and goes on", "swallowed in acquire")
        if now and _is_a(event, Calm, Drain):
            return Breach(expected, f"{name} never ends", "never ends")
        verdict = HELD
    return verdict


@LAWS.must(ground="A release that waits for others is a hang.")
def release_returns(event: PoolEvent) -> Verdict:
    """Once all is calm, every release has returned."""
    if not _is_a(event, Calm, Drain):
        return None
    for name in event.after.at(RELEASING, DISCARDING):
        if not event.after.callers[name].is_cancelled:
            return Breach(f"{name} finishes releasing", "the call never returns")
    return HELD


@LAWS.must(ground=DECLARED, needs=["timeout"])
def timeout_ends(event: PoolEvent) -> Verdict:
    """A caller whose time has run out stops waiting."""
    if _is_a(event, Calm, Drain):
        clock = event.after if getattr(event.command, "wait_ms", 0) else event.before
        for name in event.after.at(ASKING):
            seen = event.before.callers.get(name)
            if seen and clock.is_overdue(seen) and not seen.is_cancelled:
                return Breach(f"{name} gets a slot or a timeout", f"{name} waits for ever")
    return HELD if any(each.what is What.TIMED_OUT for each in event.reply.events) else None


@LAWS.must(ground="One caller's failure is not another's.")
def fails_for_a_reason(event: PoolEvent) -> Verdict:
    """A caller gets CancelledError only if it was cancelled, a timeout only when its time has run
    out, and any other error only after trouble with connecting. Closing the pool lifts all this.
    """
    endings = [each for each in event.reply.events if each.what in say.ENDINGS]
    if not endings or event.after.is_closing:
        return None
    told = event.before.told(event.command)
    may_fail = event.after.has_bad_server or (told.has_stalled and "connections" in told.features)
    for ending in endings:
        name, seen = ending.caller, told.callers.get(ending.caller)
        # After a long calm, a timeout that the class does not declare may be what has ended it.
        if seen is None or (ending.at_ms and _is_a(event, Calm, Drain)):
            continue
        if ending.what is What.CANCELLED and not seen.is_cancelled:
            actual = f"{name} gets CancelledError, though nobody cancelled it"
            return Breach(f"{name} is unharmed", actual, "cancelled")
        if ending.what is What.TIMED_OUT and not (may_fail or told.is_overdue(seen)):
            return Breach(f"{name} has more time", f"{name} gets {ending.error}", "early")
        if ending.what is What.FAILED and not may_fail:
            expected = "ends with CancelledError" if seen.is_cancelled else "gets no such error"
            return Breach(f"{name} {expected}", f"{name} gets {ending.error}", "error")
    return HELD


@LAWS.must(ground="A waiter that nothing will wake is a hang.", needs=["close-in-use"])
def closing_ends_waits(event: PoolEvent) -> Verdict:
    """Once the pool is told to close and nobody holds, nobody is left waiting."""
    after = event.after
    if not (_is_a(event, Calm, Drain) and after.is_closing):
        return None
    if after.at(HOLDING, RELEASING, DISCARDING):
        return None
    for name in after.at(ASKING):
        if not after.callers[name].is_cancelled:
            return Breach(f"{name} gets a slot or an error", f"{name} waits for ever")
    return HELD


@LAWS.must(ground=DECLARED, needs=["close"])
def no_task_left(event: PoolEvent) -> Verdict:
    """Once the pool is closed, none of its tasks is left running."""
    if not _is_a(event, Close):
        return None
    if not event.reply.tasks:
        return HELD
    return Breach("no task", f"still running: {listing(event.reply.tasks)}")


@LAWS.must(ground=DECLARED, needs=["first-come"])
def first_come(event: PoolEvent) -> Verdict:
    """Nobody is left waiting for a slot that went to a later caller."""
    after = event.after
    # A caller whose connect has failed may rightly have gone to the back.
    if not after.is_full or after.has_bad_server or after.is_closing:
        return None
    verdict: Verdict = None
    for name, seen in after.callers.items():
        if seen.is_in_line and not seen.is_cancelled and not after.is_overdue(seen):
            if seen.passed_by:
                later = seen.passed_by
                return Breach(f"{name} before {later}", f"{later} was served, and {name} waits")
            verdict = HELD
    return verdict


@LAWS.must(ground=DECLARED, needs=["free"])
def true_free_count(event: PoolEvent) -> Verdict:
    """Once all is calm, the pool's count of free slots is the limit less the holders."""
    after, reported = event.after, event.reply.free
    if reported is None or after.resizing or after.at(ASKING, RELEASING, DISCARDING):
        return None
    free = max(0, after.limit - len(after.at(HOLDING)))
    if max(0, reported) == free:
        return HELD
    return Breach(count(free, "free slot"), f"it reports {reported}")


# What a pool lends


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
    for happening, held in _with_holders(event):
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
    if not _is_a(event, Refill, Close):
        return None
    if not event.reply.unclosed:
        return HELD
    lost = count(event.reply.unclosed, "connection")
    if isinstance(event.command, Close):
        return Breach("no open connection", f"{lost} still open")
    return Breach("every open connection in the pool", f"{lost} dropped without being closed")
