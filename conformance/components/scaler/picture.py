"""The workers against those that the demand needs, tick by tick."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from schedref.conformance.pages import charts
from schedref.conformance.picture import Picture
from schedref.conformance.running.moments import Moment
from schedref.invariants.scaler.ledger import ScalerLedger
from schedref.model.scaler.messages import Demand

POINTS_MAX = 150


def _facts(ledger: ScalerLedger) -> dict[str, str]:
    return {"workers": str(len(ledger.idle)), "the most that were needed": str(ledger.peak)}


def _draw(moments: Sequence[Moment]) -> Iterator[Markup]:
    workers, needed, now = [(0, 0)], [(0, 0)], 0
    for moment in moments:
        if isinstance(demand := moment.command, Demand):
            changes = moment.reply.changes if moment.reply else ()
            workers += [(now + change.tick, change.workers) for change in changes]
            needed.append((now, moment.ledger.config.needed(demand.tasks)))
            now += demand.ticks
        workers.append((now, len(moment.ledger.idle)))
        needed.append((now, needed[-1][1]))
        series = {"workers": workers[-POINTS_MAX:], "needed": needed[-POINTS_MAX:]}
        yield charts.lines("Workers at each tick", series, steps=True, whole=True)


PICTURE = Picture(_facts, _draw)
