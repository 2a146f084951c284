"""A forecast as one page, with the ramp plotted."""

from markupsafe import Markup

from schedref.conformance.pages import charts, shell
from schedref.conformance.views.terminal import duration
from schedref.simulation.cluster import text
from schedref.simulation.cluster.forecast import Forecast


def render(forecast: Forecast) -> str:
    blocks = [
        shell.section(heading, *(shell.paragraph(" ".join(item)) for item in items))
        for heading, items in text.verdicts(forecast)
    ]
    blocks.append(shell.table(*text.groups(forecast)))
    for ramp in forecast.ramps:
        details = map(shell.paragraph, text.details(forecast, ramp))
        heading = f"{text.label(forecast, ramp)}: {text.headline(forecast, ramp)}"
        blocks.append(shell.section(heading, *details))
    blocks.append(shell.section("The ramp", *_charts(forecast)))
    traps = [trap for trap in forecast.cluster.traps if not trap.is_rejected]
    if warnings := [shell.paragraph(text.warning(trap)) for trap in traps]:
        blocks.append(shell.section("Warnings", *warnings))
    return shell.page(text.title(forecast), *blocks, subtitle=text.question(forecast.load))


def _charts(forecast: Forecast) -> list[Markup]:
    # The lines run on a little, so that the last step shows.
    end_ms = max(ramp.points[-1][0] for ramp in forecast.ramps) * 21 // 20 or forecast.load.boot_ms
    nodes: dict[str, list[charts.Point]] = {}
    waiting: dict[str, list[charts.Point]] = {}
    for ramp in forecast.ramps:
        points = ramp.points if ramp.cut_short else [*ramp.points, (end_ms, *ramp.points[-1][1:])]
        waiting[ramp.target] = [(time_ms / 1000, tasks) for time_ms, _, tasks in points]
        for group in dict.fromkeys(name for _, joined, _ in points for name in joined):
            name = f"{group} ({ramp.target})" if len(forecast.ramps) > 1 else group
            nodes[name] = [(time_ms / 1000, joined[group]) for time_ms, joined, _ in points]
    return [
        charts.lines(title, series, steps=True, x_format=_elapsed, whole=True)
        for title, series in (("Nodes that have joined", nodes), ("Tasks waiting", waiting))
    ]


def _elapsed(seconds: float) -> str:
    return duration(seconds * 1000)
