"""The laws of the capacity queue and its router. One with no `_about` mark is about both."""

from collections.abc import Callable, Iterator
from functools import wraps

from attrs import asdict

from schedref.invariants.bad_input import add_bad_input_law
from schedref.invariants.capacity.ledger import (
    FAILED_CALLS,
    LEASE_MAX_MS,
    RECLAIM_TTLS,
    STALL_MS_MAX,
    CapacityLedger,
    Limit,
    ObservedAnswer,
)
from schedref.invariants.law import HELD, Breach, Event, Judge, LawBook, Verdict, first_breach
from schedref.invariants.text import count, listing, seconds
from schedref.model.capacity.messages import Acquire, Command, Release, Reply, Wait

CapacityEvent = Event[CapacityLedger, Command, Reply]

LAWS = LawBook("capacity")
TOKENS = "Ray Serve's CapacityQueueRouter documents a token as a guarantee of room on its replica."
REAPER = "Ray Serve's CapacityQueue documents that it reclaims the tokens older than token_ttl_s."

# What one waiting request may ask: a few times at once, then once in this long.
QUICK_ASKS = 10
ASK_INTERVAL_MS = 100


def _about(*, router: bool) -> Callable[[Judge], Judge]:
    def narrow(judge: Judge) -> Judge:
        return wraps(judge)(lambda e: judge(e) if bool(e.after.config.router) == router else None)

    return narrow


_about_the_queue, _about_the_router = _about(router=False), _about(router=True)


def _sharing(ledger: CapacityLedger) -> str:
    return "shared request id" if ledger.has_shared_ids else ""


def _way(ledger: CapacityLedger) -> str:
    """The kind of a breach, where the queue and the router each have their own ways to fail."""
    return _sharing(ledger) or ("through the router" if ledger.config.router else "")


def _admissions(event: CapacityEvent) -> Iterator[tuple[ObservedAnswer, Limit]]:
    for outcome in event.after.outcomes:
        if outcome.waiter and outcome.limit and not outcome.is_unsure:
            yield outcome, outcome.limit


def _too_many(outcome: ObservedAnswer, limit: Limit, kind: str) -> Breach:
    answer, holders = outcome.answer, list(outcome.sure_holders)
    return Breach(
        f"at most {count(limit.now, 'token')} out for {answer.replica}",
        f"{answer.caller} got one while it was held by {listing(holders)}",
        kind,
        asdict(answer) | {"holders": holders, "limit": limit.now},
    )


def _all_counted(ledger: CapacityLedger, replica: str, holders: list[str], kind: str) -> Verdict:
    if (counted := ledger.in_flight.get(replica, 0)) >= len(holders):
        return HELD
    expected = f"{count(len(holders), 'slot')} of {replica} still taken, by {listing(holders)}"
    subjects = {"replica": replica, "holders": holders}
    return Breach(expected, f"the queue counts {counted}", kind, subjects)


def _unserved(event: CapacityEvent) -> str | None:
    """A caller who would have a token by now if there were room."""
    after = event.after
    if after.config.router and after.quiet_ms < STALL_MS_MAX:
        return None
    if after.waiters:
        return after.waiters[0].caller
    if isinstance(event.command, Acquire):
        return next((one.caller for one in event.reply.answers if one.replica is None), None)
    return None


def _taken(ledger: CapacityLedger, replica: str) -> int:
    """A router may be probing, and then sees holders that the queue no longer counts."""
    counted = ledger.in_flight.get(replica, 0)
    return max(counted, len(ledger.holders(replica))) if ledger.config.router else counted


def _stranded(
    event: CapacityEvent, has_room: Callable[[int, Limit], bool], kind: str, otherwise: Verdict
) -> Verdict:
    """A breach if somebody is unserved beside room, and `otherwise` if nobody is unserved."""
    ledger = event.after
    if (caller := _unserved(event)) is None:
        return otherwise
    since = f" for {seconds(STALL_MS_MAX)}" if ledger.config.router else ""
    for replica, limit in sorted(ledger.limits.items()):
        if has_room(taken := _taken(ledger, replica), limit):
            room = f"{replica} has had room{since} ({taken} of {limit.now} taken)"
            about = {"caller": caller, "replica": replica, "limit": limit.now}
            expected = f"{caller} is served, since {room}"
            return Breach(expected, f"{caller} has no replica", kind, about)
    return HELD


@LAWS.must(ground=TOKENS)
def no_over_admission(event: CapacityEvent) -> Verdict:
    """No token is granted for a replica whose limit is taken up by tokens within their TTL."""
    verdict: Verdict = None
    for outcome, limit in _admissions(event):
        # Between a lowered limit and an earlier one, limits-followed is the judge.
        if len(outcome.sure_holders) >= limit.highest:
            return _too_many(outcome, limit, _sharing(event.after))
        verdict = HELD
    return verdict


@LAWS.must(ground="Ray Serve's CapacityQueue serves its waiters first come, first served.")
@_about_the_queue
def waiters_in_order(event: CapacityEvent) -> Verdict:
    """The queue serves callers in the order in which they asked, so none waits for ever while
    tokens keep coming back.
    """
    if not event.before.waiters:
        return None
    grants = [outcome for outcome in event.after.outcomes if outcome.answer.replica is not None]
    for grant in grants:
        if grant.ahead:
            first, caller = grant.ahead[0], grant.answer.caller
            about = {"first": first, "caller": caller}
            return Breach(f"{first} is served first", f"{caller}, who asked later, was", "", about)
    return HELD if grants else None


@LAWS.must(
    ground="Ray Serve's CapacityQueueRouter gives tokens back on cancellation and on completion, "
    "so that no capacity leaks."
)
def tokens_conserved(event: CapacityEvent) -> Verdict:
    """Every slot that the queue counts as taken has a holder, even if a grant races a cancel."""
    return _all_held(event) if event.after.lease_ms is None else None


@LAWS.must(
    "dead-router-reclaimed",
    f"Within {seconds(LEASE_MAX_MS)} of a router's death, every slot that is taken has a living "
    "holder.",
    needs=["leases"],
)
def dead_router_reclaimed(event: CapacityEvent) -> Verdict:
    return _all_held(event) if event.after.lease_ms == 0 else None


def _all_held(event: CapacityEvent) -> Verdict:
    after = event.after
    if after.quiet_ms < after.slack_ms or not (after.in_flight or event.before.in_flight):
        return None
    travelling = len(after.waiters) if after.config.router else 0
    for replica, counted in sorted(after.in_flight.items()):
        holders = after.holders(replica)
        if counted > len(holders) + travelling:
            return Breach(
                f"{count(len(holders), 'slot')} of {replica} taken (holders: {listing(holders)})",
                f"the queue counts {counted}",
                _way(after),
                {"replica": replica, "travelling": travelling},
            )
    return HELD


@LAWS.must(ground=REAPER)
def no_early_reclaim(event: CapacityEvent) -> Verdict:
    """A token keeps its slot until it is released, reaches the TTL, or its replica leaves."""
    after = event.after
    replicas = sorted({hold.replica for hold in after.holds.values() if hold.is_sure})
    return first_breach(
        _all_counted(after, one, after.sure_holders(one), _sharing(after)) for one in replicas
    )


@LAWS.must(
    "leaks-reclaimed",
    f"A token that is never released loses its slot within {RECLAIM_TTLS} TTLs, "
    "whatever other traffic its replica has.",
    ground=REAPER,
    needs=["ttl"],
)
@_about_the_queue
def leaks_reclaimed(event: CapacityEvent) -> Verdict:
    after, ttl_ms = event.after, event.after.config.ttl_ms
    if ttl_ms is None:
        return None
    overdue = {c: hold for c, hold in after.holds.items() if hold.age_ms > RECLAIM_TTLS * ttl_ms}
    for caller, hold in sorted(overdue.items()):
        holders, counted = after.holders(hold.replica), after.in_flight.get(hold.replica, 0)
        # A count above all holders is for tokens-conserved to judge.
        fresh = [holder for holder in holders if holder not in overdue]
        if len(fresh) < counted <= len(holders):
            return Breach(
                f"{caller}'s token, over {seconds(RECLAIM_TTLS * ttl_ms)} old, is reclaimed",
                f"the queue still counts {counted} on {hold.replica}",
                subjects={"replica": hold.replica, "holders": fresh + after.callers},
            )
    return HELD if overdue else None


@LAWS.should(ground="Our own, stricter promise: it takes tokens that have an identity.")
@_about_the_queue
def late_release_harmless(event: CapacityEvent) -> Verdict:
    """Releasing a token that has expired, or whose replica has left since, frees no other's
    slot.
    """
    before, command = event.before, event.command
    if not isinstance(command, Release):
        return None
    hold = before.holds.get(command.caller)
    if hold is None or hold.is_sure:
        return None
    others = before.sure_holders(hold.replica)
    if not others or before.in_flight.get(hold.replica, 0) < len(others):
        return None
    others += [answer.caller for answer in event.reply.answers if answer.replica == hold.replica]
    has_expired = before.config.ttl_ms is not None and hold.age_ms >= before.config.ttl_ms
    kind = "expired" if has_expired else "replica came back"
    return _all_counted(event.after, hold.replica, others, kind)


@LAWS.must(
    ground="Ray Serve changes max_ongoing_requests in place, and sends it with the replica list."
)
def limits_followed(event: CapacityEvent) -> Verdict:
    """A replica's new limit holds from then on: a lower one stops grants, a higher one allows
    them.
    """
    after = event.after
    if all(limit.lowest == limit.highest for limit in after.limits.values()):
        return None
    verdict: Verdict = None
    for outcome, limit in _admissions(event):
        if limit.now <= len(outcome.sure_holders) < limit.highest:
            return _too_many(outcome, limit, "lowered")
        verdict = HELD
    if after.is_down:
        return verdict
    return _stranded(event, lambda n, limit: limit.lowest <= n < limit.now, "raised", verdict)


@LAWS.must(
    "no-stranded-waiter",
    f"Nobody waits while a replica has room; through a router, not for {seconds(STALL_MS_MAX)}.",
    ground="Ray Serve's CapacityQueue documents that acquire blocks only if there is no capacity.",
)
def no_stranded_waiter(event: CapacityEvent) -> Verdict:
    if event.after.is_down:
        return None
    # Room that a raised limit has made is for limits-followed to judge.
    return _stranded(event, lambda taken, limit: taken < limit.lowest, _way(event.after), None)


@LAWS.must(
    ground="Ray Serve's CapacityQueue documents that acquire returns None when its timeout ends."
)
def timeouts_on_time(event: CapacityEvent) -> Verdict:
    """A caller times out when its timeout ends: no sooner, and it waits no longer."""
    answered = [(one.waiter, one.answer) for one in event.after.outcomes if one.waiter]
    for waiter, answer in answered:
        if answer.replica is None and (waiter.left_ms is None or waiter.left_ms > 0):
            more = "" if waiter.left_ms is None else f" for another {seconds(waiter.left_ms)}"
            expected = f"{waiter.caller} goes on waiting{more}"
            return Breach(expected, "it timed out", "early", asdict(answer))
    waiters = (*(waiter for waiter, _ in answered), *event.after.waiters)
    timed = [(one.caller, one.left_ms) for one in waiters if one.left_ms is not None]
    for caller, left_ms in timed:
        if left_ms < 0:
            due_ms = next((w.left_ms for w in event.before.waiters if w.caller == caller), 0)
            about = {"caller": caller, "at_ms": due_ms}
            return Breach(f"{caller} times out", "it waited past its timeout", "late", about)
    return HELD if timed else None


@LAWS.must()
def answers_are_valid(event: CapacityEvent) -> Verdict:
    """Only a waiting caller gets an answer, only one, and only for a registered replica."""
    for outcome in event.after.outcomes:
        caller, replica = outcome.answer.caller, outcome.answer.replica
        about = {"caller": caller, "replica": replica}
        if outcome.waiter is None:
            expected = f"no answer to {caller}, who is not waiting"
            return Breach(expected, "one came", "not waiting", about)
        if replica is not None and outcome.limit is None and not outcome.is_unsure:
            actual = f"{caller} got {replica}"
            return Breach("a registered replica", actual, "unknown replica", about)
    return HELD if event.after.outcomes else None


@LAWS.should(
    ground="Ray Serve's CapacityQueue removes such waiters, and its router cancels their calls.",
    needs=["line-length"],
)
def no_abandoned_waiters(event: CapacityEvent) -> Verdict:
    """A caller that is cancelled or times out leaves the line, and does not pile up in it."""
    after, in_line = event.after, event.reply.in_line
    if after.quiet_ms < after.slack_ms or not (event.before.waiters or after.config.router):
        return None
    if in_line <= len(after.waiters):
        return HELD
    return Breach(f"at most {len(after.waiters)} in line", f"the queue has {in_line}")


@LAWS.should(ground="Ray Serve's CapacityQueue documents that it picks the least loaded replica.")
@_about_the_queue
def least_loaded(event: CapacityEvent) -> Verdict:
    """Of the replicas with room, a token is for one with the fewest tokens out."""
    before = event.before
    if not isinstance(event.command, Acquire):
        return None
    chosen = next((one.replica for one in event.reply.answers if one.replica is not None), None)
    if chosen is None or len(before.limits) < 2:
        return None
    load = before.in_flight.get(chosen, 0)
    for replica, limit in sorted(before.limits.items()):
        if (other := before.in_flight.get(replica, 0)) < min(load, limit.lowest):
            about = {"caller": event.command.caller, "replica": replica, "limit": limit.lowest}
            return Breach(f"{replica}, with {other} out", f"{chosen}, with {load} out", "", about)
    return HELD


@LAWS.must(
    "falls-back-to-probing",
    f"While calls to the queue fail, no request waits for {seconds(STALL_MS_MAX)} beside a replica "
    "that has room.",
    ground="Ray Serve's CapacityQueueRouter documents a fallback to power of two choices.",
    needs=["router"],
)
@_about_the_router
def falls_back_to_probing(event: CapacityEvent) -> Verdict:
    after = event.after
    if not after.is_down or after.calls_hang:
        return None
    all_served = HELD if after.outcomes else None
    return _stranded(event, lambda taken, limit: taken < limit.now, _way(after), all_served)


@LAWS.should(
    "retries-back-off",
    f"During a wait, a router asks for each request at most {QUICK_ASKS} times, "
    f"and once more for each {ASK_INTERVAL_MS} ms.",
    ground="Ray Serve's CapacityQueueRouter documents exponential backoff.",
    needs=["router"],
)
@_about_the_router
def retries_back_off(event: CapacityEvent) -> Verdict:
    command, waiting = event.command, len(event.before.waiters)
    if not (waiting and isinstance(command, Wait)):
        return None
    allowed = (waiting + bool(command.racing)) * (QUICK_ASKS + command.ms // ASK_INTERVAL_MS)
    if event.reply.asked <= allowed:
        return HELD
    expected = f"at most {count(allowed, 'call')} to the queue"
    return Breach(expected, f"{event.reply.asked:,}", subjects={"calls": allowed})


@LAWS.should(
    "retries-before-probing",
    f"A request calls a queue that is down {FAILED_CALLS} times, over at least "
    f"{ASK_INTERVAL_MS} ms, before it does without.",
    ground="Ray Serve's CapacityQueueRouter documents backoff, and max_fault_retries of 3.",
    needs=["router"],
)
@_about_the_router
def retries_before_probing(event: CapacityEvent) -> Verdict:
    so_far, command = event.before.lone_calls, event.command
    if so_far is None or not isinstance(command, Wait) or command.racing or event.after.waiters:
        return None
    if (calls := so_far + event.reply.asked) != FAILED_CALLS:
        about = {"calls": FAILED_CALLS - so_far}
        actual = "more" if calls > FAILED_CALLS else f"only {calls}"
        return Breach(f"{FAILED_CALLS} calls to the queue", actual, "calls", about)
    for answer in event.reply.answers:
        if (waited_ms := event.before.quiet_ms + answer.at_ms) < ASK_INTERVAL_MS:
            actual = f"it gave up in {waited_ms} ms"
            return Breach("pauses between the calls", actual, "pauses", asdict(answer))
    return HELD


add_bad_input_law(LAWS)
