"""Laws about calls, ticks and the demand that is sent."""

from collections import Counter
from collections.abc import Sequence

from schedref.invariants.coordinator.common import OURS, REQUEST_DOC, CoordinatorEvent, bundle_text
from schedref.invariants.coordinator.ledger import CoordinatorLedger
from schedref.invariants.law import HELD, Breach, LawBook, Verdict
from schedref.invariants.text import listing
from schedref.model.coordinator.messages import Bundle, Cancel, Read, Request, Tick, total

LAWS = LawBook("coordinator")


def _is_valid_call(event: CoordinatorEvent) -> bool:
    if isinstance(event.command, Request):
        known = event.command.job not in event.before.unsure
        return known and not event.before.may_refuse(event.command)
    return isinstance(event.command, Cancel | Read)


def _refused_others(event: CoordinatorEvent) -> list[str]:
    return [job for job in event.before.refusals if job != getattr(event.command, "job", None)]


def _merged(demand: Sequence[Bundle]) -> list[Bundle]:
    """As `tally` does it, but by comparing: the amounts in a proof cannot be keys."""
    shapes = [(total([bundle.resources]), bundle.selector) for bundle in demand]
    counts: Counter[int] = Counter()
    for shape, bundle in zip(shapes, demand, strict=True):
        counts[shapes.index(shape)] += bundle.count
    return [Bundle(shapes[at][0], n, shapes[at][1]) for at, n in counts.items() if shapes[at][0]]


def _is_same(one: Sequence[Bundle], other: Sequence[Bundle]) -> bool:
    if tuple(one) == tuple(other):
        return True
    one, other = _merged(one), _merged(other)
    return len(one) == len(other) and all(bundle in other for bundle in one)


def _demand_text(demand: Sequence[Bundle]) -> str:
    return listing(map(bundle_text, _merged(demand)))


@LAWS.must(
    "valid-calls-succeed",
    "A well-formed request, a cancel or a read raises no error while the autoscaler is reachable.",
    ground=OURS,
)
def valid_calls_succeed(event: CoordinatorEvent) -> Verdict:
    before = event.before
    if not _is_valid_call(event) or before.world.is_troubled or before.unsure or before.refusals:
        return None
    if event.reply.error is None:
        return HELD
    return Breach("the call succeeds", f"it raised {event.reply.error}")


@LAWS.must(
    "refusal-changes-nothing",
    "A refused request affects nobody.",
    ground="Ray's coordinator validates before it writes, so that a rejected call leaves no mark.",
)
def refusal_changes_nothing(event: CoordinatorEvent) -> Verdict:
    before, after, command = event.before, event.after, event.command
    if isinstance(command, Request) and before.is_refusal(command, event.reply):
        is_steady = before.steady and not before.world.lag_ms
        return _unchanged(before, after, "at-once") if is_steady else None
    if not before.refusals or before.world.is_troubled or before.world.lag_ms or before.unsure:
        return None
    if after.ticked and before.steady:
        return _same_demand(before, after, "at-the-next-tick")
    if not (_is_valid_call(event) and (culprits := _refused_others(event))):
        return None
    if event.reply.error is None:
        return HELD
    return Breach(
        f"this valid call succeeds, since the bad request of {listing(culprits)} was refused",
        "it failed too: the refused request was kept, and blocks other jobs",
        "blocks-others",
    )


def _unchanged(before: CoordinatorLedger, after: CoordinatorLedger, kind: str) -> Verdict:
    if before.held != after.held:
        return Breach("grants stay as they were", "the refused request changed them", kind)
    return _same_demand(before, after, kind)


def _same_demand(before: CoordinatorLedger, after: CoordinatorLedger, kind: str) -> Verdict:
    if _is_same(before.demand, after.demand):
        return HELD
    was, now = _demand_text(before.demand), _demand_text(after.demand)
    return Breach(f"the demand stays {was}", f"it became {now}", kind)


@LAWS.should(
    "bad-requests-refused",
    "Negative or NaN amounts, malformed labels or arguments, and selectors that clash are refused.",
    ground=OURS,
)
def bad_requests_refused(event: CoordinatorEvent) -> Verdict:
    request = event.command
    if not isinstance(request, Request) or request.is_well_formed:
        return None
    if event.reply.error is not None:
        return HELD
    kind = "amount" if any(bundle.has_bad_amount for bundle in request.bundles) else "other"
    return Breach("an error", "the request was accepted", kind)


@LAWS.must(
    "arguments-untouched",
    "The caller's lists stay as they were.",
    ground="Raised in the review of Ray's coordinator, and fixed in Ray 2.56.",
)
def arguments_untouched(event: CoordinatorEvent) -> Verdict:
    if event.reply.arguments_changed:
        return Breach("the bundles that the caller passed stay as they were", "they were changed")
    return HELD if isinstance(event.command, Request) else None


@LAWS.must(
    "ticks-survive-errors",
    "An error in one tick does not end the ticking.",
    ground="From Ray 2.60, the tick's docstring promises that it never raises, for this reason.",
)
def ticks_survive_errors(event: CoordinatorEvent) -> Verdict:
    if not isinstance(event.command, Tick):
        return None
    if not event.reply.ticking:
        return Breach("the next tick is still due", "the tick loop has ended for good")
    return HELD if event.before.world.is_troubled else None


@LAWS.should(
    "failed-send-blocks-nothing",
    "While sends fail, valid calls still succeed and ticks still drop dead nodes.",
    ground=OURS,
)
def failed_send_blocks_nothing(event: CoordinatorEvent) -> Verdict:
    before = event.before
    if (
        not before.world.sends_fail
        or before.world.listings_fail
        or before.unsure
        or before.refusals
    ):
        return None
    if _is_valid_call(event):
        error = event.reply.error
        return HELD if error is None else Breach("the call succeeds", f"it raised {error}", "call")
    if not (isinstance(event.command, Tick) and event.reply.ticking):
        return None
    for job, node in event.after.held:
        if node in before.world.dead:
            return Breach(f"nothing is granted on dead node {node}", f"{job} holds it", "tick")
    return HELD


@LAWS.must(
    "demand-is-sent",
    "After a tick, the autoscaler holds every live bundle with its selector, and nothing else.",
    ground=f"{REQUEST_DOC}; the coordinator's first duty is to merge and send requests.",
)
def demand_is_sent(event: CoordinatorEvent) -> Verdict:
    after = event.after
    if not after.is_due:
        return None
    if _is_same(after.demand, after.due_demand):
        return HELD
    return Breach(
        f"the autoscaler is asked for {_demand_text(after.due_demand)}",
        f"it is asked for {_demand_text(after.demand)}",
        "selectors" if after.demand_adds_up else "amounts",
    )
