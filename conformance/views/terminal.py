"""Durations, columns and paragraphs for a terminal."""

from collections.abc import Iterator, Sequence
from textwrap import wrap

from schedref.invariants.text import printable

WIDTH = 100


def duration(milliseconds: float) -> str:
    whole = round(milliseconds / 1000)
    if whole < 120:
        return f"{round(milliseconds / 1000, 1):g} s"
    if whole < 7200:
        return f"{whole // 60} min" + (f" {whole % 60} s" if whole % 60 else "")
    return f"{whole // 3600:,} h {whole // 60 % 60} min"


def columns(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    cells = [[f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    for row in (header, *cells):
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def paragraph(text: str, first: str = "  ", rest: str = "  ") -> list[str]:
    return wrap(
        printable(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
