"""The laws of any queue."""

from schedref.invariants.described import DescribedLaws, judge_shares
from schedref.invariants.law import HELD, Breach, Event, Verdict
from schedref.invariants.text import count, listing
from schedref.invariants.workqueue.ledger import WorkQueueLedger
from schedref.model.workqueue import messages as say
from schedref.model.workqueue.messages import COSTLY_FACTOR, Command, Flood, Push, Reply

QueueEvent = Event[WorkQueueLedger, Command, Reply]

LAWS = DescribedLaws("workqueue")
# Up to this backlog, even a single line for all flows keeps none of them waiting long.
SHORT_BACKLOG = 10


def _asks_for_an_item(event: QueueEvent) -> bool:
    return isinstance(event.command, say.Pop | say.Peek) and not event.before.has_lost_track


def _names(items: list[Push]) -> str:
    return listing(each.item for each in items)


@LAWS.always()
def leaves_once(event: QueueEvent) -> Verdict:
    """Only an item that waits comes out: not one that has left already, or was removed."""
    item = event.reply.item
    if item is None or event.before.has_lost_track:
        return None
    if event.before.find(item):
        return HELD
    waiting = event.before.waiting
    due = f"an item that waits: {_names(waiting)}" if waiting else "no item but one that waits"
    return Breach(due, f"it gave {item}, which does not wait")


@LAWS.always()
def work_conserving(event: QueueEvent) -> Verdict:
    """It gives an item whenever one waits."""
    if event.reply.is_cut_short and event.reply.item is None:
        return Breach("an item at each pop", "it gave nothing, though items waited")
    if not (_asks_for_an_item(event) and event.before.waiting):
        return None
    if event.reply.item is not None:
        return HELD
    return Breach(f"an item that waits: {_names(event.before.waiting)}", "it gave nothing")


@LAWS.always("peek")
def peek_is_pop(event: QueueEvent) -> Verdict:
    """`peek` gives what `pop` then gives."""
    peeked = event.before.peeked
    if peeked is None or not _asks_for_an_item(event):
        return None
    if peeked.item == event.reply.item:
        return HELD
    return Breach(f"{peeked.item or 'nothing'}, as `peek` said", event.reply.item or "nothing")


@LAWS.always("size")
def true_size(event: QueueEvent) -> Verdict:
    """`size` is the number of items that wait. It may still count those past their deadline."""
    before, size = event.before, event.reply.size
    if not isinstance(event.command, say.Size) or before.has_lost_track:
        return None
    if size is not None and len(before.waiting) <= size <= len(before.items):
        return HELD
    return Breach(f"a size of {len(before.waiting)}", f"it said {size}")


def _popped(event: QueueEvent) -> tuple[Push | None, list[Push]]:
    """The item that came out, and those of its flow that waited, itself among them."""
    out = event.before.find(event.reply.item) if isinstance(event.command, say.Pop) else None
    if out is None or not out.is_live:
        return None, []
    return out, [each for each in event.before.waiting if each.flow == out.flow]


@LAWS.declared("by-priority")
def priority_first(event: QueueEvent) -> Verdict:
    """Within a flow, the item of the highest priority goes first."""
    out, peers = _popped(event)
    if out is None or len(peers) == 1:
        return None
    best = max(peers, key=lambda each: each.priority)
    if best.priority <= out.priority:
        return HELD
    due, given = (f"{each.item}, of priority {each.priority}" for each in (best, out))
    return Breach(due, given)


@LAWS.declared("first-come")
def first_come(event: QueueEvent) -> Verdict:
    """Of the items with one flow, one priority and no deadline, the oldest goes first."""
    out, peers = _popped(event)
    if out is None or out.timeout_ms is not None:
        return None
    equals = [one for one in peers if one.timeout_ms is None and one.priority == out.priority]
    if len(equals) == 1:
        return None
    if equals[0].item == out.item:
        return HELD
    return Breach(f"{equals[0].item}, which has waited longest", f"{out.item} went before it")


def _flood(event: QueueEvent) -> Flood | None:
    """One that has run to its end, among several flows."""
    command = event.command
    return command if isinstance(command, Flood) and len(event.reply.served) > 1 else None


def _starvation(event: QueueEvent, *, is_short: bool) -> Verdict:
    flood, served = _flood(event), event.reply.served
    if not flood or is_short != all(one.backlog <= SHORT_BACKLOG for one in flood.streams):
        return None
    starved = [flow for flow in sorted(served) if not served[flow]]
    if not starved:
        return HELD
    pops = count(sum(served.values()), "pop")
    return Breach("a turn for every flow", f"flow {starved[0]} waited through {pops} in a row")


@LAWS.declared("fair")
def no_starved_flow(event: QueueEvent) -> Verdict:
    """A flow that waits is served, however many items the others go on pushing."""
    return _starvation(event, is_short=True)


@LAWS.should(
    ground="Round robin and fair queueing do so; a single line for all flows does not.",
    needs=["fair"],
)
def backlog_holds_up_no_other(event: QueueEvent) -> Verdict:
    """A flow does not wait for the whole backlog of another."""
    return _starvation(event, is_short=False)


@LAWS.declared("weighted")
def weighted_shares(event: QueueEvent) -> Verdict:
    """Flows with a backlog are served in proportion to their weights."""
    flood, served = _flood(event), event.reply.served
    # A flow of one item is empty after each pop, which may cost it the rest of its turn.
    if not flood or any(one.backlog == 1 for one in flood.streams):
        return None
    weights = {flow: event.before.config.weights.get(flow, 1) for flow in flood.flows}
    if not event.before.shares_by_cost:
        return judge_shares(served, weights)
    factors = {flow: 1 if one.is_costly else COSTLY_FACTOR for flow, one in flood.flows.items()}
    return judge_shares(served, {flow: weights[flow] * factors[flow] for flow in weights})


@LAWS.declared("has-capacity")
def within_capacity(event: QueueEvent) -> Verdict:
    """An item is refused when the queue is full, and only then."""
    before, capacity = event.before, event.before.config.capacity
    if not isinstance(event.command, Push) or before.find(event.command.item):
        return None
    filled = f"with {len(before.waiting)} of {capacity} places taken"
    if event.reply.refused and len(before.items) < capacity and not before.has_lost_track:
        return Breach(f"room, {filled}", "it refused the item", "refuses early")
    if not event.reply.refused and len(before.waiting) >= capacity:
        return Breach(f"a refusal, {filled}", "it took the item", "overfills")
    return HELD


@LAWS.declared("has-deadlines")
def never_late(event: QueueEvent) -> Verdict:
    """An item whose deadline has passed does not come out."""
    if not _asks_for_an_item(event) or len(event.before.waiting) == len(event.before.items):
        return None
    out = event.before.find(event.reply.item)
    if out is None or out.is_live:
        return HELD
    return Breach(f"not {out.item}, whose deadline has passed", f"it gave {out.item}")
