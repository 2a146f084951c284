"""The replica count against the wishes, and how far the present wish has come."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from markupsafe import Markup

from schedref.conformance.pages import charts
from schedref.conformance.pages.svg import WIDTH, Scale, box, figure, label, line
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
    across = Scale(0, max(lasted_ms, delay_ms), 1, WIDTH - 30)
    due = across(delay_ms)
    side = "end" if due > WIDTH / 2 else "start"
    shapes = [
        box(1, 4, across.end - 1, 16, "quiet pale"),
        box(1, 4, across(lasted_ms) - 1, 16, "bad" if lasted_ms > delay_ms else "orange"),
        line(due, 0, due, 28, "quiet"),
        label(due, 36, f"due after {seconds(delay_ms)}", anchor=side),
    ]
    return figure(f"The wish has lasted {seconds(lasted_ms)}", 44, shapes, {})


PICTURE = Picture(_facts, _draw)
