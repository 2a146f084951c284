"""Each replica's tokens against its limit, and the line of waiters."""

from markupsafe import Markup

from schedref.conformance.pages.markup import Tone
from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.picture import Picture, from_ledgers
from schedref.invariants.capacity.ledger import CapacityLedger, Waiter
from schedref.invariants.text import listing, seconds

HELD, UNSURE, UNHELD = "held", "held, but may have lapsed", "counted, but held by nobody"
TONES: dict[str, Tone] = {HELD: "blue", UNSURE: "warn", UNHELD: "bad"}
# So that a single token does not fill the width.
SLOTS_MIN = 6


def _facts(ledger: CapacityLedger) -> dict[str, str]:
    facts = {}
    for replica in _replicas(ledger):
        limit = ledger.limits.get(replica)
        counted = f"{ledger.in_flight.get(replica, 0):,} counted"
        facts[f"replica {replica}"] = f"{counted} of {limit.now:,}" if limit else f"left, {counted}"
    for caller, hold in ledger.holds.items():
        caveat = "" if hold.is_sure else ", which may have lapsed"
        facts[f"caller {caller}"] = f"holds a token of {hold.replica}{caveat}"
    for waiter in ledger.waiters:
        facts[f"caller {waiter.caller}"] = listing(filter(None, ("waits", _time_left(waiter))))
    if ledger.is_down:
        facts["the queue"] = "is down"
    return facts


def _replicas(ledger: CapacityLedger) -> list[str]:
    held = (hold.replica for hold in ledger.holds.values())
    return sorted({*ledger.limits, *ledger.in_flight, *held})


def _time_left(waiter: Waiter) -> str:
    if waiter.left_ms is None:
        return ""
    return f"{seconds(waiter.left_ms)} left" if waiter.left_ms >= 0 else "overdue"


def _tokens(ledger: CapacityLedger, replica: str) -> list[Piece]:
    holders = sorted(ledger.holders(replica), key=lambda caller: not ledger.holds[caller].is_sure)
    pieces = [Piece(1, TONES[HELD if ledger.holds[c].is_sure else UNSURE], c) for c in holders]
    if (unheld := ledger.in_flight.get(replica, 0) - len(holders)) > 0:
        pieces.append(Piece(unheld, TONES[UNHELD], "nobody"))
    return pieces


def _drawing(ledger: CapacityLedger) -> Markup:
    tokens = {replica: _tokens(ledger, replica) for replica in _replicas(ledger)}
    used = [sum(piece.size for piece in pieces) for pieces in tokens.values()]
    busiest = max([SLOTS_MIN, *used])
    full = max([busiest, *(min(limit.now, 3 * busiest) for limit in ledger.limits.values())])
    rows = []
    for replica, pieces in tokens.items():
        limit, counted = ledger.limits.get(replica), ledger.in_flight.get(replica, 0)
        sure = len(ledger.sure_holders(replica))
        remark = f"counts {counted:,} of {limit.now:,}" if limit else "has left"
        is_wrong = limit is not None and sure > limit.highest
        rows.append(Strip(replica, pieces, full, limit.now if limit else 0, remark, is_wrong))
    if ledger.waiters:
        line = [Piece(1, "purple pale", one.caller, _time_left(one)) for one in ledger.waiters]
        rows.append(Strip("waiting", line, max(full, len(line)), remark="first in line at left"))
    styles = {piece.style for pieces in tokens.values() for piece in pieces}
    key = {meaning: tone for meaning, tone in TONES.items() if tone in styles}
    return strips(
        "Tokens of each replica" + ", while the queue is down" * ledger.is_down, rows, key
    )


PICTURE = Picture(_facts, from_ledgers(_drawing))
