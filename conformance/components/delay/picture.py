"""The replica count against the wishes, and how far the present wish has come."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from markupsafe import Markup

from schedref.conformance.pages import charts
from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.picture import Picture
from schedref.conformance.running.moments import Moment
from schedref.invariants.delay.ledger import DelayLedger
from schedref.invariants.text import seconds

RECENT_STEPS = 30


def _facts(ledger: DelayLedger) -> dict[str, str]:
    facts = {"replicas": f"{ledger.replicas:,}"}
    if streak := ledger.streak:
        lasted = f"has lasted {seconds(streak.lasted_ms)} of {seconds(ledger.delay_ms(streak))}"
        facts[f"the wish to go {'up' if streak.upward else 'down'}"] = lasted
    return facts


def _draw(moments: Sequence[Moment]) -> Iterator[Markup]:
    times_ms = list(accumulate(each.command.after_ms if each.number else 0 for each in moments))
    for now in moments:
        recent = moments[max(now.number - RECENT_STEPS, 0) : now.number + 1]
        series = {
            "replicas": [(times_ms[each.number], each.ledger.replicas) for each in recent],
            "wished for": [(times_ms[e.number], e.command.replicas) for e in recent if e.number],
        }
        chart = charts.lines("Replicas", series, steps=True, x_format=charts.in_seconds, whole=True)
        yield chart + _wait(now.ledger)


def _wait(ledger: DelayLedger) -> Markup:
    if ledger.streak is None:
        return Markup()
    lasted_ms, delay_ms = ledger.streak.lasted_ms, ledger.delay_ms(ledger.streak)
    lasted = Piece(lasted_ms, "bad" if lasted_ms > delay_ms else "orange")
    row = Strip("", [lasted], max(lasted_ms, delay_ms), delay_ms, f"due after {seconds(delay_ms)}")
    return strips(f"The wish has lasted {seconds(lasted_ms)}", [row])


PICTURE = Picture(_facts, _draw)
