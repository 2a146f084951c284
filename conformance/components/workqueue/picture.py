"""The items that wait in each flow."""

from markupsafe import Markup

from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.picture import Picture, from_ledgers
from schedref.invariants.fields import phrase
from schedref.invariants.workqueue.ledger import WorkQueueLedger


def _facts(ledger: WorkQueueLedger) -> dict[str, str]:
    facts = {"items that wait": str(len(ledger.waiting))}
    for one in ledger.items:
        state = "waits" if one.is_live else "is past its deadline"
        facts[f"item {one.item}"] = state + phrase(one).removeprefix(f"push {one.item}")
    return facts


def _drawing(ledger: WorkQueueLedger) -> Markup:
    flows: dict[str, list[Piece]] = {"a": []}
    for one in ledger.items:
        piece = Piece(1, "blue" if one.is_live else "warn", one.item, phrase(one))
        flows.setdefault(one.flow, []).append(piece)
    full = max(8, len(ledger.items))
    rows = [Strip(f"flow {flow}", pieces, full) for flow, pieces in sorted(flows.items())]
    return strips("The items, oldest first", rows, {"waits": "blue", "past its deadline": "warn"})


PICTURE = Picture(_facts, from_ledgers(_drawing))
