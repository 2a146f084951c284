"""A forecast in words, for a terminal."""

from collections.abc import Iterator, Sequence

from schedref.conformance.views.terminal import columns, duration, paragraph
from schedref.invariants.text import count, listing, printable
from schedref.simulation.cluster import explain
from schedref.simulation.cluster.cluster import NodeType, Trap
from schedref.simulation.cluster.demand import shape_text
from schedref.simulation.cluster.fields import INT32_MAX
from schedref.simulation.cluster.forecast import Forecast
from schedref.simulation.cluster.ramp import Ramp


def title(forecast: Forecast) -> str:
    return f"{forecast.cluster.kind} {forecast.cluster.name}".strip()


def question(forecast: Forecast) -> str:
    demand = " and ".join(
        f"{count(work.count, 'task')} of {shape_text(work.resources)}" for work in forecast.demand
    )
    return f"Demand: {demand}. A node boots in {duration(forecast.boot_ms)}."


def warning(trap: Trap) -> str:
    return f"{trap.place}{' ' if trap.message[0].islower() else ': '}{trap.message}"


def groups(forecast: Forecast) -> tuple[Sequence[str], list[Sequence[object]]]:
    """The header and the rows of the table of groups."""
    ramps, head = forecast.ramps, forecast.cluster.head
    ends = [f"End ({ramp.target})" for ramp in ramps] if len(ramps) > 1 else ["End"]
    rows: list[Sequence[object]] = [
        (
            one.name,
            shape_text(one.amounts),
            _bounds(one),
            one.replicas_at_start * one.hosts,
            *(ramp.nodes[one.name] for ramp in ramps),
        )
        for one in forecast.cluster.workers
    ]
    head_row = ("(head)", shape_text(head.amounts), "1", 1, *(1 for _ in ramps))
    return ("Group", "Each node", "Nodes allowed", "Start", *ends), [head_row, *rows]


def _bounds(node_type: NodeType) -> str:
    high = "or more" if node_type.max_replicas == INT32_MAX else f"to {node_type.max_workers:,}"
    step = f", by {node_type.hosts}" if node_type.hosts > 1 else ""
    return f"{node_type.min_workers:,} {high}{step}"


def headline(forecast: Forecast, ramp: Ramp) -> str:
    asked = sum(work.count for work in forecast.demand)
    placed = asked - ramp.unplaced
    if not placed:
        return "no task had a node yet." if ramp.cut_short else "no task finds a node."
    which = f"{placed:,} of {count(asked, 'task')}" if ramp.unplaced else count(asked, "task")
    when = f"after {duration(ramp.capacity_ms)}" if ramp.capacity_ms else "at once"
    on_head = f", {ramp.on_head:,} on the head" if ramp.on_head else ""
    return f"{which} running {when}{on_head}."


def details(forecast: Forecast, ramp: Ramp) -> Iterator[str]:
    cluster = forecast.cluster
    for wait, time_ms in ramp.waits_ms.most_common():
        yield f"{wait.value.capitalize()}, {duration(time_ms)}: {explain.of_wait(wait, cluster)}"
    for one in explain.of_unplaced(cluster, ramp):
        tasks = f"{count(one.work.count, 'task')} of {shape_text(one.work.resources)}"
        yield f"No node for {tasks}: {one.explanation}."
    shrunk = [
        f"{one.name} from {peak:,} to {ramp.nodes[one.name]:,}"
        for one in cluster.workers
        if (peak := max(nodes[one.name] for _, nodes, _ in ramp.points)) > ramp.nodes[one.name]
    ]
    if shrunk:
        yield f"Nodes that find no work are removed: {listing(shrunk)}."
    if ramp.error:
        yield f"A round was aborted by {ramp.error}"
    if ramp.cut_short:
        yield f"The run is incomplete: {ramp.cut_short}."


def tell(forecast: Forecast) -> str:
    lines = [title(forecast), *paragraph(question(forecast), "", "  "), ""]
    lines += columns(*groups(forecast))
    for ramp in forecast.ramps:
        lines += ["", f"{ramp.target}: {headline(forecast, ramp)}"]
        for detail in details(forecast, ramp):
            lines += paragraph(detail, "  - ", "    ")
    if forecast.cluster.traps:
        lines += ["", "Warnings"]
    for trap in forecast.cluster.traps:
        lines += paragraph(warning(trap), "  - ", "    ")
    return "\n".join(map(printable, lines))
