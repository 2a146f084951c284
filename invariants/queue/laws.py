"""The laws of the policy queue."""

from collections.abc import Iterable

from schedref.invariants.bad_input import add_bad_input_law
from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict, first_breach
from schedref.invariants.queue import shares
from schedref.invariants.queue.ledger import Choice, Look, QueueLedger
from schedref.invariants.text import count, listing
from schedref.model.queue import messages as say
from schedref.model.queue.messages import Command, Reply
from schedref.model.queue.terms import Entry, counters, due_by, matching

QueueEvent = Event[QueueLedger, Command, Reply]

LAWS = LawBook("queue")
GUIDE = "Dynamo's guide to deficit round robin"
KEPT_PER_WAITING, KEPT_ANYWAY = 4, 8


def _names(entries: Iterable[Entry]) -> list[str]:
    return sorted(entry.request for entry in entries)


@LAWS.must()
def leaves_exactly_once(event: QueueEvent) -> Verdict:
    """Only a waiting request leaves, it leaves once, and a drain finds all that have not left."""
    before, after = event.before, event.after
    if after.strangers:
        actual = f"{listing(after.strangers)} left without being in the queue"
        return Breach("each request leaves once", actual, "not-waiting")
    if isinstance(event.command, say.Drain) and before.config.bare and after.entries:
        lost = listing(_names(after.entries))
        return Breach("the drain hands back every request", f"it left out {lost}", "lost")
    return HELD if after.choices or len(after.entries) < len(before.entries) else None


@LAWS.must(ground=f"{GUIDE}: the class's policy determines the order within its lanes.")
def order_within_class(event: QueueEvent) -> Verdict:
    """A class serves its best runnable lane head: by strict priority, then deadline, then the score
    of its policy. FCFS serves equals in order of arrival.
    """
    return first_breach(map(_in_order, event.after.choices))


def _in_order(choice: Choice) -> Verdict:
    entry, ledger = choice.entry, choice.before
    for rival in (choice.lane_heads[0], *choice.runnable):
        if rival.policy_class == entry.policy_class and ledger.outranks(rival, entry):
            kind = "in-lane" if rival.lane == entry.lane else "between-lanes"
            expected = f"{rival.request} before {entry.request}"
            return Breach(expected, f"{entry.request} was served first", kind)
    return HELD if counters(ledger.entries, entry.policy_class)["requests"] > 1 else None


@LAWS.must(ground="Dynamo's router holds a request while every worker that it may use is busy.")
def serves_only_runnable(event: QueueEvent) -> Verdict:
    """A request is served only if it passes the dispatch test, and on a worker that it may use. It
    fails only if there is no such worker.
    """
    for entry in (*event.before.entries, event.before.arrival(event.command)):
        if entry and entry.request in event.reply.failed and event.after.fleet.eligible(entry):
            return Breach(f"{entry.request} is served or waits", "it failed", "failed")
    return first_breach(map(_was_runnable, event.after.choices))


def _was_runnable(choice: Choice) -> Verdict:
    name, ledger = choice.entry.request, choice.before
    if not choice.passed:
        return Breach(f"{name} waits, since it cannot run", "it was served", "blocked")
    if ledger.config.bare or choice.worker in (workers := ledger.fleet.eligible(choice.entry)):
        return HELD
    expected = f"{name} goes to a worker that it may use ({listing(map(str, workers))})"
    return Breach(expected, f"it went to worker {choice.worker}", "wrong-worker")


@LAWS.must(ground=f"{GUIDE} calls it work-conserving across the classes that can dispatch.")
def work_conserving(event: QueueEvent) -> Verdict:
    """A pop gives nothing, and a host comes to rest, only when no lane head can run."""
    if event.after.left_waiting is None or not event.after.entries:
        return None
    for head in event.after.left_waiting:
        if head.lane not in event.before.freed:
            return Breach(f"{head.request} is served, since it can run", "it was left waiting")
    return HELD


@LAWS.must(ground="Later revisions of Dynamo's queue un-park such a lane.", needs=["bare"])
def no_stranded_lane(event: QueueEvent) -> Verdict:
    """When a parked lane's head is removed or expires, a runnable successor can come out on the
    very next pop, with no recheck from the caller.
    """
    freed = event.before.freed
    for head in event.after.left_waiting or ():
        if head.lane in freed:
            expected = f"{head.request} comes out, since the head that parked its lane has gone"
            return Breach(expected, "the pop gave nothing")
    return HELD if any(choice.entry.lane in freed for choice in event.after.choices) else None


@LAWS.must(ground="Dynamo's queue charges credit only for what it dispatches.")
def removal_is_free(event: QueueEvent) -> Verdict:
    """A removal hands back exactly the matching requests, spends no credit, and leaves the
    survivors' deadlines and order alone. A class that it empties loses its credit.
    """
    before, command, reply = event.before, event.command, event.reply
    if before.look and before.look.removed and reply.view:
        return first_breach(_unharmed(before.look, view) for view in reply.view.classes)
    wanted: list[str] = []
    if isinstance(command, say.Removal) and not (
        isinstance(command, say.Retain) or before.is_void(command)
    ):
        wanted = _names(matching(before.entries, command))
    if sorted(reply.removed) != wanted:
        actual = f"it removed {listing(reply.removed)}"
        return Breach(f"it removes {listing(wanted)}", actual, "wrong-requests")
    return HELD if wanted else None


def _unharmed(look: Look, now: say.ClassView) -> Verdict:
    then = next((view for view in look.view.classes if view.name == now.name), None)
    if then is None or not then.waiting:
        return None
    survivors = tuple(each for each in then.waiting if each.request not in look.removed)
    if now.waiting != survivors:
        expected = f"class {now.name} still holds {_lineup(survivors)}"
        return Breach(expected, f"it holds {_lineup(now.waiting)}", "survivors")
    if now.credit != (credit := then.credit if survivors else 0):
        kind = "credit-changed" if survivors else "credit-kept"
        return Breach(f"class {now.name} has credit {credit}", f"it has {now.credit}", kind)
    return HELD


def _lineup(waiting: Iterable[say.Waiting]) -> str:
    return listing(
        each.request + ("" if each.due_s is None else f" (due at {each.due_s} s)")
        for each in waiting
    )


@LAWS.must(
    "shares-follow-weights",
    "While two classes stay backlogged and runnable, their tokens served divided by their quanta "
    f"differ by at most {shares.ROUNDS_OF_SLACK} laps and one largest request of each, however "
    "capacity comes back.",
    ground=f"{GUIDE}: quantum 4096 earns four times the credit of 1024, and this weighting "
    "controls token service.",
)
def shares_follow_weights(event: QueueEvent) -> Verdict:
    return first_breach(
        _within_allowance(choice.before, *pair, lead)
        for choice in event.after.choices
        for pair, lead in choice.leads.items()
    )


def _within_allowance(ledger: QueueLedger, ahead: str, behind: str, lead: shares.Lead) -> Verdict:
    if lead.amount <= (allowance := ledger.allowance(ahead, behind)):
        return HELD
    quanta = ledger.policy_class(ahead).quantum, ledger.policy_class(behind).quantum
    most = (allowance + lead.behind_tokens * quanta[0]) // quanta[1]
    return Breach(
        f"with quanta {quanta[1]}:{quanta[0]}, while {behind} is served "
        f"{count(lead.behind_tokens, 'token')}, {ahead} is served at most {most:,}",
        f"{ahead} was served {lead.ahead_tokens:,}, though {behind} could run all along",
        "small-requests" if ledger.largest[behind] < quanta[1] else "large-requests",
    )


@LAWS.must(ground="Dynamo's policy file sets each limit per worker, on what is already queued.")
def limits_hold(event: QueueEvent) -> Verdict:
    """A request is refused exactly when its class already holds a limit's worth, and the refusal
    names the first such limit.
    """
    entry, refusal = event.before.arrival(event.command), event.reply.refusal
    expected = _refusal_due(event.before, entry) if entry else None
    if refusal == expected:
        limits = event.before.policy_class(entry.policy_class).limits if entry else {}
        return HELD if any(limit is not None for limit in limits.values()) else None
    kind = "admitted" if not refusal else "wrong-figures" if expected else "refused"
    return Breach(describe_refusal(expected), describe_refusal(refusal), kind)


def _refusal_due(ledger: QueueLedger, entry: Entry) -> say.Refusal | None:
    policy_class = ledger.policy_class(entry.policy_class)
    workers = len(ledger.fleet.batch_tokens)
    never_queues = 0 in policy_class.limits.values() or not workers
    if never_queues and not ledger.config.bare and ledger.fleet.can_run(entry, policy_class):
        return None
    held = counters(ledger.entries, entry.policy_class)
    reached = (
        say.Refusal(kind, held[kind], limit * workers)
        for kind, limit in policy_class.limits.items()
        if limit is not None and held[kind] >= limit * workers
    )
    return None if entry.due_s == ledger.now_s else next(reached, None)


def describe_refusal(refusal: say.Refusal | None) -> str:
    if refusal is None:
        return "not refused"
    what = refusal.limit_kind.replace("_", " ")
    return f"refused: {what} waiting {refusal.current:,}, limit {refusal.limit:,}"


@LAWS.must(ground="Dynamo's limits and its load report rest on these counters.")
def counters_add_up(event: QueueEvent) -> Verdict:
    """The counts of requests and tokens are those of the requests that wait."""
    if not isinstance(event.command, say.Inspect):
        return None
    ledger, view = event.before, event.reply.view
    if view is None:
        return Breach("a view", "the reply has none", "no-view")
    totals = len(ledger.entries), sum(entry.raw_tokens for entry in ledger.entries)
    if (view.requests, view.raw_tokens) != totals:
        return Breach(_figures(totals), _figures((view.requests, view.raw_tokens)), "totals")
    shown = {c.name: (c.requests, c.raw_tokens, c.cached_tokens) for c in view.classes}
    shows_classes = "class-view" in ledger.features and not ledger.config.awaited
    for each in ledger.config.classes if shows_classes else ():
        held = tuple(counters(ledger.entries, each.name).values())
        if shown.get(each.name) != held:
            actual = _figures(shown.get(each.name, ()))
            return Breach(f"in class {each.name}, {_figures(held)}", actual, "class")
    return HELD


def _figures(figures: Iterable[int]) -> str:
    return listing(map(count, figures, ("request", "token", "cached token")))


@LAWS.must(
    ground="Dynamo's queue expires an entry when it is due, at any depth, parked or not.",
    needs=["clock"],
)
def expires_on_time(event: QueueEvent) -> Verdict:
    """A request expires as soon as its deadline is reached, wherever it waits, and no sooner."""
    command, now_s = event.command, event.after.now_s
    due = _names(due_by(event.before.entries, now_s))
    if isinstance(command, say.Submit) and command.timeout_s == 0 and event.before.arrival(command):
        due.append(command.request)
    if early := sorted(set(event.reply.expired).difference(due)):
        return Breach(f"{listing(early)} is not due at {now_s} s", "it expired", "early")
    if late := sorted(set(due).difference(event.reply.expired)):
        return Breach(f"{listing(late)} expires at {now_s} s", "it did not", "late")
    return HELD if due or (isinstance(command, say.Advance) and event.before.entries) else None


@LAWS.must(
    ground="Shreedhar and Varghese's deficit round robin, whose fairness rests on it.",
    needs=["class-view"],
)
def credit_is_bounded(event: QueueEvent) -> Verdict:
    """A class's credit is never negative, and stays below its quantum plus its largest request. An
    empty class has none.
    """
    ledger, view = event.before, event.reply.view
    for each in view.classes if view else ():
        largest = ledger.largest.get(each.name)
        most = ledger.policy_class(each.name).quantum + largest - 1 if largest else 0
        if not 0 <= each.credit <= most:
            expected = f"class {each.name} has credit from 0 to {most:,}"
            return Breach(expected, f"it has {each.credit:,}", "backlogged" if largest else "empty")
    return HELD if view and any(each.credit for each in view.classes) else None


@LAWS.should(
    "memory-is-bounded",
    f"Of the requests that have left, the queue keeps at most {KEPT_ANYWAY} in memory, and "
    f"{KEPT_PER_WAITING} more for each that waits.",
    needs=["memory"],
)
def memory_is_bounded(event: QueueEvent) -> Verdict:
    if (view := event.reply.view) is None:
        return None
    most = KEPT_ANYWAY + KEPT_PER_WAITING * len(event.before.entries)
    if view.kept > most:
        return Breach(
            f"it keeps at most {most:,} requests that have left", f"it keeps {view.kept:,}"
        )
    return HELD


@LAWS.should(needs=["by-load"])
def least_loaded_with_room(event: QueueEvent) -> Verdict:
    """A host books a request on the least loaded of the workers that it may use and that have
    room.
    """
    return first_breach(map(_well_placed, () if event.before.config.bare else event.after.choices))


def _well_placed(choice: Choice) -> Verdict:
    fleet, own = choice.before.fleet, choice.before.policy_class(choice.entry.policy_class)
    roomy = [each for each in fleet.eligible(choice.entry) if not fleet.is_busy(each, own)]
    best = [each for each in roomy if fleet.load(each) == min(map(fleet.load, roomy))]
    if best and choice.worker not in best:
        expected = f"{choice.entry.request} goes to worker {' or '.join(map(str, best))}"
        return Breach(expected, f"it went to worker {choice.worker}")
    return HELD if best else None


add_bad_input_law(LAWS)
