"""A forecast as a page."""

from markupsafe import Markup

from schedref.conformance.pages import charts, shell
from schedref.simulation.queue import text
from schedref.simulation.queue.forecast import Forecast, figures
from schedref.simulation.queue.replay import Run


def render(forecast: Forecast) -> str:
    warnings = [shell.paragraph(shell.badge("warning", "warn"), " ", w) for w in forecast.warnings]
    sections = [_section(title, run) for title, run in forecast.runs()]
    return shell.page("Policy queue", *warnings, *sections, subtitle=text.setting(forecast))


def _section(title: str, run: Run) -> Markup:
    classes = figures(run)
    shares = {
        heading: {name: each[share] or 0 for name, each in classes.items()}
        for share, heading in text.SHARES.items()
    }
    waits = {name: _by_percentile(one.waits_s) for name, one in run.tallies.items()}
    first_tokens = {name: _by_percentile(one.first_tokens_s) for name, one in run.tallies.items()}
    backlogs = {name: tally.backlog for name, tally in run.tallies.items()}
    rejected = {name: each["rejected"] for name, each in classes.items()}
    return shell.section(
        title,
        shell.table(text.HEADER, text.rows(run)),
        shell.paragraph(text.LEGEND),
        shell.table(text.TIMES_HEADER, text.time_rows(run)),
        charts.bars("Shares", shares, value_format=text.percent),
        charts.lines("Time to first token by percentile", first_tokens, y_format=text.wait),
        charts.lines("Wait by percentile", waits, y_format=text.wait),
        charts.lines("Requests waiting", backlogs, steps=True, x_format=text.wait),
        *([charts.bars("Rejected requests", rejected)] if any(rejected.values()) else []),
    )


def _by_percentile(waits_s: list[float]) -> list[tuple[float, float]]:
    return [(100 * rank / len(waits_s), one) for rank, one in enumerate(sorted(waits_s), 1)]
