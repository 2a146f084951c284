"""A log's lines, in bounded memory, out of the JSON that runtimes and log services wrap them in."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from schedref.conformance.formats import files

LOG_BYTES_MAX = 16 * 2**30
LINE_BYTES_MAX = 64 * 2**20
# Ray prints whole scale requests on one line. All that an audit needs stands at the start.
LINE_PREFIX = 4096
_OBJECT = re.compile(r'[^{}"]{0,300}?(?=\{\s*")')
# Where container runtimes, log services and Ray's JSON logging usually put the line.
_USUAL = ("log", "textPayload", "message")
_DEPTH_MAX = 8


def read_lines(log: str) -> Iterator[str]:
    # An excerpt may be cut in the middle of a character.
    for line in files.read_lines(log, LINE_BYTES_MAX, LOG_BYTES_MAX, errors="replace"):
        yield line[:LINE_PREFIX]


def unwrapped(lines: Iterable[str], is_rays: Callable[[str], object]) -> Iterator[tuple[int, str]]:
    """Each line with its number. One JSON record may hold several, such as a traceback."""
    field = ""
    for number, line in enumerate(lines, 1):
        line = line.replace("\xa0", " ")
        before, brace, _ = line.partition("{")
        fields = _fields(line) if brace and not is_rays(before) else {}
        if not fields:
            yield number, line
            continue
        # A line of a traceback looks like nothing, so it is sought where the last record was.
        known = next((name for name, text in fields.items() if is_rays(text)), "")
        usual = next((name for name in (field, *_USUAL) if name in fields), "")
        name = known or usual or max(fields, key=lambda each: len(fields[each]))
        field, text = known or field, fields[name]
        if "asctime" in fields:
            place = f"{fields.get('levelname', 'INFO')} {fields.get('filename')}:0"
            text = f"{fields['asctime']} {place} -- {fields.get('message', text)}"
            text += "\n" + fields.get("exc_text", "")
        yield from ((number, part) for part in text.replace("\xa0", " ").splitlines())


def _fields(line: str) -> dict[str, str]:
    start = _OBJECT.match(line)
    try:
        record = json.JSONDecoder().raw_decode(line, start.end())[0] if start else {}
    except (ValueError, RecursionError):
        return {}
    return dict(_strings(record, _DEPTH_MAX))


def _strings(record: dict[str, Any], depth: int) -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, str):
            yield name, value
        elif isinstance(value, dict) and depth:
            yield from _strings(value, depth - 1)
