"""The laws about slots and callers. Those about progress come due only in a calm stretch."""

from schedref.invariants.law import HELD, Breach, LawBook, Verdict
from schedref.invariants.pool.common import DECLARED, PoolEvent, is_a, with_holders
from schedref.invariants.pool.ledger import ASKING, DISCARDING, HOLDING, RELEASING
from schedref.invariants.text import count, listing, seconds
from schedref.model.pool.messages import ENDINGS, Calm, Close, Drain, Refill, What

LAWS = LawBook("pool")
LIMIT = "It is what a limit means."
CANCELLATION = "asyncio's manual: a coroutine cleans up, then lets CancelledError through."
# A pool that polls is slow, but not this slow.
GRACE_MS = 10_000
BY_TIME = ". A slot came back with time and no release: a rate limiter is no pool"


@LAWS.must(ground=LIMIT)
def within_limit(event: PoolEvent) -> Verdict:
    """No caller is let in while the limit is already held."""
    if event.after.is_closing:
        return None
    if is_a(event, Refill):
        late, limit = event.reply.admitted_late, event.after.limit
        if (admitted := (event.reply.admitted or 0) + late) <= limit:
            return HELD
        actual = f"{admitted} hold at once" + BY_TIME * (late > 0)
        return Breach(f"at most {count(limit, 'holder')}", actual)
    verdict: Verdict = None
    for happening, held in with_holders(event):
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
    if not is_a(event, Calm, Drain) or after.is_closing:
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
    for happening, held in with_holders(event):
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
    if not is_a(event, Refill) or event.after.is_closing:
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
        if now and is_a(event, Calm, Drain):
            return Breach(expected, f"{name} never ends", "never ends")
        verdict = HELD
    return verdict


@LAWS.must(ground="A release that waits for others is a hang.")
def release_returns(event: PoolEvent) -> Verdict:
    """Once all is calm, every release has returned."""
    if not is_a(event, Calm, Drain):
        return None
    for name in event.after.at(RELEASING, DISCARDING):
        if not event.after.callers[name].is_cancelled:
            return Breach(f"{name} finishes releasing", "the call never returns")
    return HELD


@LAWS.must(ground=DECLARED, needs=["timeout"])
def timeout_ends(event: PoolEvent) -> Verdict:
    """A caller whose time has run out stops waiting."""
    if is_a(event, Calm, Drain):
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
    endings = [each for each in event.reply.events if each.what in ENDINGS]
    if not endings or event.after.is_closing:
        return None
    told = event.before.told(event.command)
    may_fail = event.after.has_bad_server or (told.has_stalled and "connections" in told.features)
    for ending in endings:
        name, seen = ending.caller, told.callers.get(ending.caller)
        # After a long calm, a timeout that the class does not declare may be what has ended it.
        if seen is None or (ending.at_ms and is_a(event, Calm, Drain)):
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
    if not (is_a(event, Calm, Drain) and after.is_closing):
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
    if not is_a(event, Close):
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
