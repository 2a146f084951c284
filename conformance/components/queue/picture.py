"""Lanes with their waiting requests, each class's credit, and the workers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from markupsafe import Markup

from schedref.conformance.pages.markup import Tone, tone_of
from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.picture import Picture
from schedref.conformance.running.moments import Moment
from schedref.invariants.queue.ledger import QueueLedger
from schedref.invariants.text import count, listing
from schedref.model.queue.terms import Entry, Lane

# So that a single request does not fill the width.
SLOTS_MIN = 4


def _lanes(ledger: QueueLedger) -> dict[Lane, list[Entry]]:
    """Each class's shared lane, then its pinned ones. The head comes first."""
    lanes: dict[Lane, list[Entry]] = {(each.name, None): [] for each in ledger.config.classes}
    for entry in sorted(ledger.entries, key=lambda entry: entry.rank):
        lanes.setdefault(entry.lane, []).append(entry)
    places = {each.name: place for place, each in enumerate(ledger.config.classes)}
    return dict(sorted(lanes.items(), key=lambda lane: (places[lane[0][0]], lane[0][1] or 0)))


def _lane_name(lane: Lane) -> str:
    name, worker = lane
    return f"{name} · {'shared' if worker is None else f'worker {worker}'}"


def _standing(ledger: QueueLedger, lane: Lane) -> str:
    if lane in ledger.maybe_parked:
        return "may be parked"
    return "its blocked head left" if lane in ledger.freed else ""


def _running(ledger: QueueLedger) -> dict[int, list[tuple[str, int]]]:
    running = defaultdict(list)
    for each in ledger.fleet.running:
        running[each.worker].append((each.request, each.tokens))
    return {} if ledger.config.bare else {w: running[w] for w in sorted(ledger.fleet.batch_tokens)}


def _facts(ledger: QueueLedger) -> dict[str, str]:
    facts = {}
    for lane, entries in _lanes(ledger).items():
        if entries:
            waiting = listing(f"{entry.request} (cost {entry.cost:,})" for entry in entries)
            standing = _standing(ledger, lane)
            facts[f"lane {_lane_name(lane)}"] = f"{waiting}; {standing}" if standing else waiting
    for worker, requests in _running(ledger).items():
        names = listing(name for name, _ in requests)
        facts[f"worker {worker}"] = f"runs {names}" if requests else "idle"
    if ledger.now_s:
        facts["the clock"] = f"{ledger.now_s:,} s"
    return facts


def _waiting(ledger: QueueLedger, tones: Mapping[str, Tone]) -> Markup:
    lanes = _lanes(ledger)
    full = max(SLOTS_MIN, *map(len, lanes.values()))
    left_runnable = {entry.lane for entry in ledger.left_waiting or ()}
    rows = []
    for lane, entries in lanes.items():
        style = tones[lane[0]] + " pale dashed" * (lane in ledger.maybe_parked)
        pieces = [Piece(1, style, f"{entry.request}: cost {entry.cost:,}") for entry in entries]
        is_wrong = lane in left_runnable
        remark = "could run, yet waits" if is_wrong else _standing(ledger, lane)
        remark = remark if entries else "empty"
        rows.append(Strip(_lane_name(lane), pieces, full, None, remark, is_wrong))
    return strips("Lanes, head first", rows)


def _credit(moment: Moment, tones: Mapping[str, Tone]) -> Markup:
    """A target shows its credit only when it is inspected."""
    classes = moment.ledger.config.classes
    view = moment.reply.view if moment.reply else None
    reported = {each.name: each.credit for each in view.classes} if view else {}
    own = dict(zip(tones, moment.model_state.ring.credits, strict=True))
    credits = {each.name: (reported or own).get(each.name, 0) for each in classes}
    full = max(*credits.values(), *(each.quantum for each in classes))
    rows = [
        Strip(
            each.name,
            [Piece(credits[each.name], tones[each.name])] if credits[each.name] else [],
            full,
            each.quantum,
            f"{credits[each.name]:,}, quantum {each.quantum:,}",
        )
        for each in classes
    ]
    return strips(f"Credit, {'as reported' if reported else 'in the reference model'}", rows)


def _shares(served: Mapping[str, int], tones: Mapping[str, Tone]) -> Markup:
    most = max(served.values())
    rows = [
        Strip(name, [Piece(cost, tones[name])] * (cost > 0), most, remark=count(cost, "token"))
        for name, cost in served.items()
    ]
    return strips("Served so far", rows if most and rows[1:] else [])


def _workers(ledger: QueueLedger) -> Markup:
    running = _running(ledger)
    loads = {worker: sum(tokens for _, tokens in running[worker]) for worker in running}
    full = max([SLOTS_MIN, *loads.values()])
    rows = [
        Strip(
            f"worker {worker}",
            [Piece(tokens, "quiet", name) for name, tokens in requests],
            full,
            remark=count(loads[worker], "token") if requests else "idle",
        )
        for worker, requests in running.items()
    ]
    return strips("Running", rows)


def _draw(moments: Sequence[Moment]) -> Iterator[Markup]:
    classes = moments[0].ledger.config.classes
    tones = {each.name: tone_of(place) for place, each in enumerate(classes)}
    served = dict.fromkeys(tones, 0)
    for moment in moments:
        ledger = moment.ledger
        for choice in ledger.choices if moment.reply else ():
            served[choice.entry.policy_class] += choice.entry.cost
        shares = _shares(served, tones)
        yield _waiting(ledger, tones) + _credit(moment, tones) + shares + _workers(ledger)


PICTURE = Picture(_facts, _draw)
