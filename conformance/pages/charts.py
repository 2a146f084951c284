"""Lines, bars and timelines, as inline SVG."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from attrs import frozen
from markupsafe import Markup

from schedref.conformance.pages import svg
from schedref.conformance.pages.markup import Tone, element, tone_of
from schedref.conformance.pages.svg import LETTER, WIDTH, Scale, box, figure, label, line, number

Point = tuple[float, float]
Format = Callable[[float], str]

ROW_HEIGHT = 24
ROWS_MAX = 200
NAME_WIDTH_MAX = 220
PLOT_HEIGHT = 190
RIGHT = WIDTH - 30


@frozen
class Span:
    """A stretch of one row of a timeline or, without an end, a moment."""

    start: float
    end: float | None = None
    tone: Tone = "blue"
    label: str = ""


def in_seconds(milliseconds: float) -> str:
    return f"{number(milliseconds / 1000)} s"


def lines(
    title: str,
    series: Mapping[str, Sequence[Point]],
    *,
    steps: bool = False,
    x_format: Format = number,
    y_format: Format = number,
    whole: bool = False,
) -> Markup:
    """A line chart. Points come in order of x. With `steps`, a value holds until the next point.

    With `whole`, only whole numbers are marked on the y axis.
    """
    xs = [x for points in series.values() for x, _ in points] or [0]
    ys = [0, *(y for points in series.values() for _, y in points)]
    down = Scale(min(ys), max(ys), PLOT_HEIGHT, 12)
    ticks = [tick for tick in down.ticks(4) if not whole or tick % 1 == 0]
    left = 14 + LETTER * max(len(y_format(tick)) for tick in ticks)
    across = Scale(min(xs), max(xs), max(left, 30), RIGHT)
    shapes = list(axis(across, 12, PLOT_HEIGHT, x_format))
    for tick in ticks:
        shapes.append(line(across.start, down(tick), RIGHT, down(tick)))
        shapes.append(label(across.start - 8, down(tick), y_format(tick), "quiet", anchor="end"))
    key = {name: tone_of(index) for index, name in enumerate(series)}
    for name, points in series.items():
        placed = _thin([(across(x), down(y)) for x, y in points])
        if len(placed) == 1:
            shapes.append(svg.dot(*placed[0], key[name], name, radius=3))
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in (_stairs(placed) if steps else placed))
        shapes.append(element("polyline", points=path, class_=key[name]))
    return figure(title, PLOT_HEIGHT + 24, shapes, key)


def _thin(placed: list[Point]) -> list[Point]:
    """At most four points for each column of pixels, which draw the same line."""
    kept = []
    for _, group in groupby(placed, key=lambda point: int(point[0])):
        column = list(group)
        by_height = sorted(range(len(column)), key=lambda index: column[index][1])
        kept += [column[i] for i in sorted({0, by_height[0], by_height[-1], len(column) - 1})]
    return kept


def _stairs(placed: list[Point]) -> Iterator[Point]:
    yield from placed[:1]
    for (_, held), (x, y) in pairwise(placed):
        yield from ((x, held), (x, y))


def bars(
    title: str, rows: Mapping[str, float | Mapping[str, float]], *, value_format: Format = number
) -> Markup:
    """One bar for each row. A row that is a mapping is stacked from its named parts."""
    stacks = {name: row if isinstance(row, Mapping) else {"": row} for name, row in rows.items()}
    parts = dict.fromkeys(part for stack in stacks.values() for part in stack)
    tones = {part: tone_of(index) for index, part in enumerate(parts)}
    longest = max((sum(stack.values()) for stack in stacks.values()), default=0)
    left, places, shapes = _rows(list(stacks))
    across = Scale(0, longest, left, WIDTH - 90)
    for name, y in places.items():
        total = 0.0
        for part, value in stacks[name].items():
            start, total = across(total), total + value
            hint = f"{part or name}: {value_format(value)}"
            shapes.append(box(start, y - 8, max(across(total) - start, 0.0), 16, tones[part], hint))
        shapes.append(label(across(total) + 6, y, value_format(total)))
    key = {part: tone for part, tone in tones.items() if part}
    return figure(title, _height(len(stacks)), shapes, key)


def timeline(
    title: str,
    rows: Mapping[str, Sequence[Span]],
    *,
    key: Mapping[str, Tone] | None = None,
    x_format: Format = number,
) -> Markup:
    """One row of spans and moments for each name. `key` says what the tones mean."""
    left, places, shapes = _rows(list(rows))
    spans = [(span, y) for name, y in places.items() for span in rows[name]]
    times = [time for span, _ in spans for time in (span.start, span.end) if time is not None]
    across = Scale(min(times, default=0), max(times, default=0), left, RIGHT)
    shapes += axis(across, 0, _height(len(rows)), x_format)
    for span, y in spans:
        x = across(span.start)
        if span.end is None:
            shapes.append(svg.dot(x, y, span.tone, span.label, radius=4))
            continue
        width = max(across(span.end) - x, 1.5)
        shapes.append(box(x, y - 9, width, 18, span.tone, span.label))
        if span.label and width > 6 * LETTER:
            shapes.append(label(x + 4, y, span.label, "inverse", room=width - 6))
    return figure(title, _height(len(rows)) + 24, shapes, key or {})


def axis(across: Scale, top: float, bottom: float, x_format: Format = number) -> Iterator[Markup]:
    for tick in across.ticks():
        yield line(across(tick), top, across(tick), bottom)
        yield label(across(tick), bottom + 12, x_format(tick), "quiet", anchor="middle")


def _rows(names: list[str]) -> tuple[float, dict[str, float], list[Markup]]:
    """Where the names end, the middle of each row that is shown, and the names drawn."""
    places = {name: (row + 0.5) * ROW_HEIGHT for row, name in enumerate(names[:ROWS_MAX])}
    room = min(LETTER * (max(map(len, places), default=0) + 1), NAME_WIDTH_MAX)
    shapes = [label(room, y, name, anchor="end", room=room) for name, y in places.items()]
    if len(names) > ROWS_MAX:
        rest = f"and {len(names) - ROWS_MAX:,} more"
        shapes.append(label(room + 14, (ROWS_MAX + 0.5) * ROW_HEIGHT, rest, "quiet"))
    return room + 14, places, shapes


def _height(rows: int) -> int:
    return min(rows, ROWS_MAX + 1) * ROW_HEIGHT
