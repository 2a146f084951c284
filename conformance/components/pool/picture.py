"""The slots against the limit, and the callers that still ask."""

from markupsafe import Markup

from schedref.conformance.pages.markup import Tone
from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.picture import Picture, from_ledgers
from schedref.invariants.pool.ledger import ASKING, DISCARDING, HOLDING, RELEASING, PoolLedger

TONES: dict[str, Tone] = {HOLDING: "blue", RELEASING: "warn", DISCARDING: "warn"}
# So that a single slot does not fill the width.
SLOTS_MIN = 6


def _facts(ledger: PoolLedger) -> dict[str, str]:
    facts = {"the pool": "is closed" if ledger.is_closed else f"has a limit of {ledger.limit}"}
    for name, seen in ledger.callers.items():
        resource = "" if seen.resource is None else f" #{seen.resource}"
        facts[f"caller {name}"] = f"is {seen.stage}{resource}" + ", cancelled" * seen.is_cancelled
    if ledger.connecting:
        facts["connects under way"] = str(ledger.connecting)
    facts["the loop"] = "is idle" if ledger.is_idle else "has callbacks ready"
    return facts


def _drawing(ledger: PoolLedger) -> Markup:
    users = [Piece(1, TONES[ledger.callers[name].stage], name) for name in ledger.at(*TONES)]
    askers = [
        Piece(1, "purple pale", name, "cancelled" * ledger.callers[name].is_cancelled)
        for name in ledger.at(ASKING)
    ]
    full, holders = max(SLOTS_MIN, ledger.limit, len(users), len(askers)), len(ledger.at(HOLDING))
    remark = f"{holders} of {ledger.limit} held"
    rows = [Strip("slots", users, full, ledger.limit, remark, holders > ledger.ceiling)]
    if askers:
        rows.append(Strip("asking", askers, full))
    return strips("The slots of the pool", rows, {HOLDING: "blue", RELEASING: "warn"})


PICTURE = Picture(_facts, from_ledgers(_drawing))
