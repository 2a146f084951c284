"""The requests in flight on each member."""

from markupsafe import Markup

from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.picture import Picture, from_ledgers
from schedref.invariants.balancer.ledger import BalancerLedger
from schedref.invariants.text import count


def _standing(ledger: BalancerLedger) -> dict[str, str]:
    return {
        name: "live" if name in ledger.live else "dead" if name in ledger.members else "has left"
        for name in sorted({*ledger.members, *ledger.flights.values()})
    }


def _facts(ledger: BalancerLedger) -> dict[str, str]:
    return {
        f"member {name}": f"{standing}, with {count(ledger.load(name), 'request')}"
        for name, standing in _standing(ledger).items()
    }


def _drawing(ledger: BalancerLedger) -> Markup:
    rows, full = [], max(8, len(ledger.flights))
    limit = ledger.config.limit if ledger.config.limit <= full else None
    for name, standing in _standing(ledger).items():
        pieces = [Piece(1, "blue", one) for one, host in ledger.flights.items() if host == name]
        rows.append(Strip(name, pieces, full, limit, standing))
    return strips("The requests in flight", rows)


PICTURE = Picture(_facts, from_ledgers(_drawing))
