"""A forecast for a terminal. The page shows the same tables."""

from schedref.conformance.views.terminal import columns, duration, paragraph
from schedref.invariants.text import count
from schedref.simulation.queue.forecast import Forecast, figures
from schedref.simulation.queue.replay import Run

# The heading of each share among a class's figures.
SHARES = {"weight": "weight", "share": "served", "contested_due": "due*", "contested_share": "got*"}
HEADER = ("class", *SHARES.values(), "requests", "rejected")
TIMES_HEADER = (
    *("class", "first token p50", "p90", "p99", "max"),
    *("in queue p50", "p90", "p99", "max"),
)
LEGEND = (
    "Shares are of uncached tokens. * counts only the dispatches that two classes or more could "
    "have had: due is what the quanta of those classes promise, and got is what was served."
)


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def wait(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1000:.0f} ms" if 0 < seconds < 1 else duration(seconds * 1000)


def rows(run: Run) -> list[list[object]]:
    return [
        [name, *(percent(each[share]) for share in SHARES), each["requests"], each["rejected"]]
        for name, each in figures(run).items()
    ]


def time_rows(run: Run) -> list[list[object]]:
    return [
        [name, *map(wait, (*each["first_token_s"].values(), *each["wait_s"].values()))]
        for name, each in figures(run).items()
    ]


def setting(forecast: Forecast) -> str:
    workers = forecast.workers
    return (
        f"{count(forecast.requests, 'request')} on {count(workers.count, 'worker')}, each "
        f"prefilling {workers.tokens_per_second:,.10g} tokens a second"
    )


def tell(forecast: Forecast) -> str:
    lines = [setting(forecast)]
    for title, run in forecast.runs():
        lines += ["", f"{title}: done after {wait(run.duration_s)}", *columns(HEADER, rows(run))]
        lines += ["", *columns(TIMES_HEADER, time_rows(run))]
    lines += ["", *paragraph(LEGEND)]
    for warning in forecast.warnings:
        lines += ["", *paragraph(warning, "Warning: ")]
    return "\n".join(lines)
