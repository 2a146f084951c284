"""Laws about calls, ticks and the demand that is sent."""

from collections import Counter
from collections.abc import Sequence

from schedref.invariants.coordinator.common import REQUEST_DOC, CoordinatorEvent, bundle_text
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


def _succeeds(event: CoordinatorEvent, kind: str = "") -> Verdict:
    error = event.reply.error
    return HELD if error is None else Breach("the call succeeds", f"it raised {error}", kind)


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


@LAWS.must()
def valid_calls_succeed(event: CoordinatorEvent) -> Verdict:
    """A well-formed request, a cancel or a read raises no error while the autoscaler is
    reachable.
    """
    before = event.before
    if not _is_valid_call(event) or before.world.is_troubled or before.unsure or before.refusals:
        return None
    return _succeeds(event)


@LAWS.must(
    ground="Ray's coordinator validates before it writes, so that a rejected call leaves no mark."
)
def refusal_changes_nothing(event: CoordinatorEvent) -> Verdict:
    """A refused request affects nobody."""
    before, after, command = event.before, event.after, event.command
    if isinstance(command, Request) and before.is_refusal(command, event.reply):
        if not before.steady or before.world.lag_ms:
            return None
        if before.held == after.held:
            return _same_demand(before, after, "at-once")
        return Breach("grants stay as they were", "the refused request changed them", "at-once")
    if not before.refusals or before.world.is_troubled or before.world.lag_ms or before.unsure:
        return None
    if after.ticked and before.steady:
        return _same_demand(before, after, "at-the-next-tick")
    culprits = [job for job in before.refusals if job != getattr(command, "job", None)]
    if not (_is_valid_call(event) and culprits):
        return None
    if event.reply.error is None:
        return HELD
    return Breach(
        f"this valid call succeeds, since the bad request of {listing(culprits)} was refused",
        "it failed too: the refused request was kept, and blocks other jobs",
        "blocks-others",
    )


def _same_demand(before: CoordinatorLedger, after: CoordinatorLedger, kind: str) -> Verdict:
    if _is_same(before.demand, after.demand):
        return HELD
    was, now = _demand_text(before.demand), _demand_text(after.demand)
    return Breach(f"the demand stays {was}", f"it became {now}", kind)


@LAWS.should()
def bad_requests_refused(event: CoordinatorEvent) -> Verdict:
    """Negative or NaN amounts, malformed labels or arguments, and selectors that clash are
    refused.
    """
    request = event.command
    if not isinstance(request, Request) or request.is_well_formed:
        return None
    if event.reply.error is not None:
        return HELD
    kind = "amount" if any(bundle.has_bad_amount for bundle in request.bundles) else "other"
    return Breach("an error", "the request was accepted", kind)


@LAWS.must(ground="Raised in the review of Ray's coordinator, and fixed in Ray 2.56.")
def arguments_untouched(event: CoordinatorEvent) -> Verdict:
    """The caller's lists stay as they were."""
    if event.reply.arguments_changed:
        return Breach("the bundles that the caller passed stay as they were", "they were changed")
    return HELD if isinstance(event.command, Request) else None


@LAWS.must(
    ground="From Ray 2.60, the tick's docstring promises that it never raises, for this reason."
)
def ticks_survive_errors(event: CoordinatorEvent) -> Verdict:
    """An error in one tick does not end the ticking."""
    if not isinstance(event.command, Tick):
        return None
    if not event.reply.ticking:
        return Breach("the next tick is still due", "the tick loop has ended for good")
    return HELD if event.before.world.is_troubled else None


@LAWS.should()
def failed_send_blocks_nothing(event: CoordinatorEvent) -> Verdict:
    """While sends fail, valid calls still succeed and ticks still drop dead nodes."""
    before, world = event.before, event.before.world
    if not world.sends_fail or world.listings_fail or before.unsure or before.refusals:
        return None
    if _is_valid_call(event):
        return _succeeds(event, "call")
    if not (isinstance(event.command, Tick) and event.reply.ticking):
        return None
    for job, node in event.after.held:
        if node in before.world.dead:
            return Breach(f"nothing is granted on dead node {node}", f"{job} holds it", "tick")
    return HELD


@LAWS.must(ground=f"{REQUEST_DOC}; the coordinator's first duty is to merge and send requests.")
def demand_is_sent(event: CoordinatorEvent) -> Verdict:
    """After a tick, the autoscaler holds every live bundle with its selector, and nothing else."""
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
