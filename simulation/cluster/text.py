"""A forecast in words, for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from schedref.conformance.views import ray_releases
from schedref.conformance.views.terminal import columns, duration, paragraph
from schedref.invariants.text import count, listing, printable
from schedref.model.reconciler.messages import Work
from schedref.simulation.cluster import explain
from schedref.simulation.cluster._load import Load
from schedref.simulation.cluster.cluster import NodeType, Trap
from schedref.simulation.cluster.demand import shape_text, work_text
from schedref.simulation.cluster.fields import INT32_MAX
from schedref.simulation.cluster.forecast import Forecast
from schedref.simulation.cluster.ramp import Ramp


def title(forecast: Forecast) -> str:
    return f"{forecast.cluster.kind} {forecast.cluster.name}".strip()


def question(load: Load) -> str:
    parts = [_times(work_text(work), times) for work, times in Counter(load.demand).items()]
    parts += [work_text(work, "requested bundle") for work in load.held]
    return f"Demand: {' and '.join(parts)}. A node boots in {duration(load.boot_ms)}."


def _times(text: str, times: int) -> str:
    return f"{text} ({times:,} times)" if times > 1 else text


def verdicts(forecast: Forecast) -> Iterator[tuple[str, list[list[str]]]]:
    """What outweighs the simulated ramp: headings, each over items of a few paragraphs."""
    cluster = forecast.cluster
    if rejections := [[warning(trap)] for trap in cluster.traps if trap.is_rejected]:
        yield "KubeRay rejects this manifest, at least in its newest release:", rejections
    ray = f"Ray {cluster.release or ray_releases.judged()[1]}"
    items = [
        [
            f"{ray} {hit.effect}.",
            f"Known defect: {ray_releases.describe(hit.defect)}",
            f"{'Until you upgrade' if hit.defect.mended_in else 'What to do'}: {hit.remedy}",
        ]
        for hit in forecast.hits
    ]
    number = len({hit.defect.id for hit in forecast.hits})
    heading = f"{ray} would hit {count(number, 'known defect') if number else 'no known defect'}"
    if cluster.is_version_one:
        heading = f"This cluster does not run autoscaler v2. With v1, {heading}"
    elif any(trap.name == "autoscaling-off" for trap in cluster.traps):
        heading = f"This cluster does not run autoscaler v2. If it did, {heading}"
    if not cluster.release:
        heading = f"The file names no release of Ray; give --ray-version. {heading}"
    yield heading + (":" if items else "."), items


def label(forecast: Forecast, ramp: Ramp) -> str:
    is_ideal = forecast.hits and ramp is forecast.ramps[0]
    return f"{ramp.target} (without those defects)" if is_ideal else ramp.target


def warning(trap: Trap) -> str:
    return f"{trap.place}{' ' if trap.message[0].islower() else ': '}{trap.message}"


def groups(forecast: Forecast) -> tuple[Sequence[str], list[Sequence[object]]]:
    """The header and the rows of the table of groups."""
    ramps, head = forecast.ramps, forecast.cluster.head
    ends = [f"End ({ramp.target})" for ramp in ramps] if len(ramps) > 1 else ["End"]
    rows: list[Sequence[object]] = [
        (
            one.name,
            _resources(one),
            _bounds(one),
            one.workers_at_start,
            *(ramp.nodes[one.name] for ramp in ramps),
        )
        for one in forecast.cluster.workers
    ]
    head_row = ("(head)", _resources(head), "1", 1, *(1 for _ in ramps))
    return ("Group", "Each node", "Nodes allowed", "Start", *ends), [head_row, *rows]


def _resources(node_type: NodeType) -> str:
    if node_type.may_have("CPU"):
        return f"{shape_text(node_type.amounts)}, more unknown".replace("none, more ", "")
    return shape_text(node_type.amounts)


def _bounds(node_type: NodeType) -> str:
    high = "or more" if node_type.max_replicas == INT32_MAX else f"to {node_type.max_workers:,}"
    step = f", by {node_type.hosts}" if node_type.hosts > 1 else ""
    return f"{node_type.min_workers:,} {high}{step}"


def headline(forecast: Forecast, ramp: Ramp) -> str:
    load = forecast.load
    asked, left = _amounts(load.demand, load.held), _amounts(ramp.waiting, ramp.lacking)
    if asked == left:
        if any(one.reason == "unknown-resources" for one in explain.of_unplaced(load, ramp)):
            return "the outcome is unknown."
        what = "no task" if set(asked) == {"task"} else "nothing"
        return f"{what} had a node yet." if ramp.cut_short else f"{what} finds a node."
    which = " and ".join(
        f"{number - left[noun]:,} of {count(number, noun)}" if left[noun] else count(number, noun)
        for noun, number in asked.items()
    )
    when = f"after {duration(ramp.capacity_ms)}" if ramp.capacity_ms else "at once"
    on_head = f", {ramp.on_head:,} on the head" if ramp.on_head else ""
    return f"{which} {'provided for' if load.held else 'running'} {when}{on_head}."


def _amounts(demand: Sequence[Work], held: Sequence[Work]) -> Counter[str]:
    amounts = {
        "task": sum(work.count for work in demand if not work.gang),
        "placement group": sum(work.gang is not None for work in demand),
        "requested bundle": sum(work.count for work in held),
    }
    return +Counter(amounts)


def details(forecast: Forecast, ramp: Ramp) -> Iterator[str]:
    cluster = forecast.cluster
    for wait, time_ms in ramp.waits_ms.most_common():
        yield f"{wait.value.capitalize()}, {duration(time_ms)}: {explain.of_wait(wait, cluster)}"
    for one, times in Counter(explain.of_unplaced(forecast.load, ramp)).items():
        what = _times(work_text(one.work, "requested bundle" if one.is_held else "task"), times)
        opening = "No forecast" if one.reason == "unknown-resources" else "No node"
        yield f"{opening} for {what}: {one.explanation.removesuffix('.')}."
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
    lines = [title(forecast), *paragraph(question(forecast.load), "", "  "), ""]
    for heading, items in verdicts(forecast):
        lines += paragraph(heading, "", "  ")
        for first, *rest in items:
            lines += paragraph(first, "  - ", "    ")
            lines += [line for more in rest for line in paragraph(more, "    ", "      ")]
        lines.append("")
    lines += columns(*groups(forecast))
    for ramp in forecast.ramps:
        lines += ["", f"{label(forecast, ramp)}: {headline(forecast, ramp)}"]
        for detail in details(forecast, ramp):
            lines += paragraph(detail, "  - ", "    ")
    if traps := [trap for trap in forecast.cluster.traps if not trap.is_rejected]:
        lines += ["", "Warnings"]
    for trap in traps:
        lines += paragraph(warning(trap), "  - ", "    ")
    return "\n".join(map(printable, lines))
