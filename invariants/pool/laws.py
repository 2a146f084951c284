"""The laws of a pool. Those about progress come due only in a calm stretch."""

from collections.abc import Iterator

from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict
from schedref.invariants.pool.ledger import ASKING, DISCARDING, HOLDING, RELEASING, PoolLedger
from schedref.invariants.text import count, listing, seconds
from schedref.model.pool.messages import (
    ENDINGS,
    Calm,
    Close,
    Command,
    Drain,
    Happening,
    Refill,
    Reply,
    What,
)

PoolEvent = Event[PoolLedger, Command, Reply]

LAWS = LawBook("pool")
LIMIT = "It is what a limit means."
CANCELLATION = "asyncio's manual: a coroutine cleans up, then lets CancelledError through."
DECLARED = "The class declares it."
# A pool that polls is slow, but not this slow.
GRACE_MS = 10_000


def _is(event: PoolEvent, *commands: type) -> bool:
    return isinstance(event.command, commands) and not event.before.is_closed


def _with_holders(event: PoolEvent) -> Iterator[tuple[Happening, dict[str, int | None]]]:
    """Each thing that happened, with what the other callers held just then."""
    callers = event.before.callers
    held = {name: seen.resource for name, seen in callers.items() if seen.stage == HOLDING}
    for happening in event.reply.events:
        held.pop(happening.caller, None)
        yield happening, held
        if happening.what is What.GRANTED:
            held[happening.caller] = happening.resource


@LAWS.must("within-limit", "No caller is let in while the limit is already held.", ground=LIMIT)
def within_limit(event: PoolEvent) -> Verdict:
    if _is(event, Refill):
        admitted, limit = event.reply.admitted or 0, event.after.limit
        if admitted <= limit:
            return HELD
        return Breach(f"at most {count(limit, 'holder')}", f"{admitted} hold at once")
    verdict: Verdict = None
    for happening, held in _with_holders(event):
        if happening.what is What.GRANTED:
            if len(held) >= (ceiling := event.before.told(event.command).ceiling):
                names = listing(sorted((*held, happening.caller)))
                return Breach(f"at most {count(ceiling, 'holder')}", f"{names} hold at once")
            verdict = HELD
    return verdict


@LAWS.must(
    "never-shared",
    "No resource is held by two callers at once.",
    ground="It is what a pool is for.",
    needs=["resources"],
)
def never_shared(event: PoolEvent) -> Verdict:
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


@LAWS.must(
    "discarded-stays-out",
    "A resource that was discarded is never handed out again.",
    ground=DECLARED,
    needs=["resources", "discard"],
)
def discarded_stays_out(event: PoolEvent) -> Verdict:
    if not event.before.discarded:
        return None
    granted = [*event.reply.resources, *(happening.resource for happening in event.reply.events)]
    if again := event.before.discarded.intersection(granted):
        return Breach("another resource", f"number {min(again)} is handed out again")
    return HELD if any(granted) else None


@LAWS.must(
    "interrupted-stays-out",
    "A resource whose block ended by an exception is never handed out again.",
    ground=DECLARED,
    needs=["resources", "drops-interrupted"],
)
def interrupted_stays_out(event: PoolEvent) -> Verdict:
    # The ledger learns of one as its block ends, so only a later grant in the step counts.
    ledger = event.before
    verdict: Verdict = None
    grants = (Happening("a newcomer", What.GRANTED, each) for each in event.reply.resources)
    for happening in (*event.reply.events, *grants):
        if happening.what is What.GRANTED and ledger.interrupted:
            if happening.resource in ledger.interrupted:
                actual = f"{happening.caller} gets #{happening.resource}, whose block had raised"
                return Breach("another resource", actual)
            verdict = HELD
        if event.after.interrupted != ledger.interrupted:
            ledger = ledger.after(happening)
    return verdict


@LAWS.must(
    "no-idle-wait",
    "Once all is calm, nobody waits while a slot is free.",
    ground="A waiter that nothing will wake is a hang.",
)
def no_idle_wait(event: PoolEvent) -> Verdict:
    after = event.after
    if not _is(event, Calm, Drain) or after.resizing or not event.before.at(ASKING):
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


@LAWS.must(
    "no-lost-slot",
    "Once all is calm and nobody holds, the full limit can be acquired.",
    ground=LIMIT,
)
def no_lost_slot(event: PoolEvent) -> Verdict:
    if not _is(event, Refill):
        return None
    admitted, limit = event.reply.admitted or 0, event.after.limit
    if admitted >= limit:
        return HELD
    rest = f"gets {event.reply.error}" if event.reply.error else "waits for ever"
    return Breach(f"room for {count(limit, 'holder')}", f"room for {admitted}; the next {rest}")


@LAWS.must(
    "cancellation-ends",
    "A cancelled caller ends, and no cancellation is swallowed.",
    ground=CANCELLATION,
)
def cancellation_ends(event: PoolEvent) -> Verdict:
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
        if now and _is(event, Calm, Drain):
            return Breach(expected, f"{name} never ends", "never ends")
        verdict = HELD
    return verdict


@LAWS.must(
    "release-returns",
    "Once all is calm, every release has returned.",
    ground="A release that waits for others is a hang.",
)
def release_returns(event: PoolEvent) -> Verdict:
    if not _is(event, Calm, Drain):
        return None
    for name in event.after.at(RELEASING, DISCARDING):
        if not event.after.callers[name].is_cancelled:
            return Breach(f"{name} finishes releasing", "the call never returns")
    return HELD


@LAWS.must(
    "timeout-ends",
    "A caller whose time has run out stops waiting.",
    ground=DECLARED,
    needs=["timeout"],
)
def timeout_ends(event: PoolEvent) -> Verdict:
    if _is(event, Calm, Drain):
        for name in event.after.at(ASKING):
            seen = event.before.callers.get(name)
            if seen and event.before.is_overdue(seen) and not seen.is_cancelled:
                return Breach(f"{name} gets a slot or a timeout", f"{name} waits for ever")
    return HELD if any(each.what is What.TIMED_OUT for each in event.reply.events) else None


@LAWS.must(
    "fails-for-a-reason",
    "A caller gets CancelledError only if it was cancelled, a timeout only when its time has run "
    "out, and any other error only after trouble with connecting.",
    ground="One caller's mishap is not another's.",
)
def fails_for_a_reason(event: PoolEvent) -> Verdict:
    endings = [each for each in event.reply.events if each.what in ENDINGS]
    if not endings:
        return None
    told = event.before.told(event.command)
    may_fail = told.has_bad_server or (told.has_stalled and "connections" in told.features)
    for ending in endings:
        name, seen = ending.caller, told.callers.get(ending.caller)
        # After a long calm, a timeout that the class does not declare may be what has ended it.
        if seen is None or (ending.at_ms and _is(event, Calm, Drain)):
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


@LAWS.must(
    "no-lost-connection",
    "Every connection that was opened is pooled or closed, and closing the pool closes them all.",
    ground="A server has only so many connections to give.",
    needs=["connections"],
)
def no_lost_connection(event: PoolEvent) -> Verdict:
    if not _is(event, Refill, Close):
        return None
    if not event.reply.unclosed:
        return HELD
    lost = count(event.reply.unclosed, "connection")
    if isinstance(event.command, Close):
        return Breach("no open connection", f"{lost} still open")
    return Breach("every open connection in the pool", f"{lost} dropped without being closed")


@LAWS.must(
    "no-task-left",
    "Once the pool is closed, none of its tasks is left running.",
    ground=DECLARED,
    needs=["close"],
)
def no_task_left(event: PoolEvent) -> Verdict:
    if not _is(event, Close):
        return None
    if not event.reply.tasks:
        return HELD
    return Breach("no task", f"still running: {listing(event.reply.tasks)}")


@LAWS.must(
    "first-come",
    "Nobody is left waiting for a slot that went to a later caller.",
    ground=DECLARED,
    needs=["first-come"],
)
def first_come(event: PoolEvent) -> Verdict:
    after = event.after
    # A caller whose connect has failed may rightly have gone to the back.
    if not after.is_full or after.has_bad_server:
        return None
    verdict: Verdict = None
    for name, seen in after.callers.items():
        if seen.is_in_line and not seen.is_cancelled and not after.is_overdue(seen):
            if seen.passed_by:
                later = seen.passed_by
                return Breach(f"{name} before {later}", f"{later} was served, and {name} waits")
            verdict = HELD
    return verdict


@LAWS.must(
    "true-free-count",
    "Once all is calm, the pool's count of free slots is the limit less the holders.",
    ground=DECLARED,
    needs=["free"],
)
def true_free_count(event: PoolEvent) -> Verdict:
    after, reported = event.after, event.reply.free
    if reported is None or after.resizing or after.at(ASKING, RELEASING, DISCARDING):
        return None
    free = max(0, after.limit - len(after.at(HOLDING)))
    if max(0, reported) == free:
        return HELD
    return Breach(count(free, "free slot"), f"it reports {reported}")
