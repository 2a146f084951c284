"""Names the step and the field at which a trace stops being JSON."""

import json
import re

from attrs import Factory, define

from schedref.invariants.text import printable

# A string, with its colon if it is a key, or one mark of structure.
TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*+:)?|[][{},]')
PATH_LENGTH_MAX = 120


@define
class _Open:
    """An object, at a key, or a list, at an index."""

    at: str | int
    keys: set[str] = Factory(set)


def syntax_error(error: json.JSONDecodeError) -> str:
    """Words to follow the parser's own, which give only a line and a column."""
    place = place_in(error.doc[: error.pos])
    is_cut = error.msg.startswith("Unterminated") or re.fullmatch(r"[\w-]*", error.doc[error.pos :])
    remarks = [f"at {place}"] * bool(place) + ["the file seems cut short"] * bool(is_cut)
    return f" ({'; '.join(remarks)})" if remarks else ""


def place_in(text: str) -> str:
    """Where the text ends or, before that, first repeats a key. It must be JSON up to there."""
    stack = [_Open("")]
    for token in TOKEN.finditer(text):
        if token[0] in "[{":
            stack.append(_Open(0 if token[0] == "[" else ""))
        elif token[0] in "]}":
            stack.pop()
        elif token[0] == ",":
            stack[-1].at = stack[-1].at + 1 if isinstance(stack[-1].at, int) else ""
        elif token[2]:
            stack[-1].at = token[1]
            if token[1] in stack[-1].keys:
                break
            stack[-1].keys.add(token[1])
    path = [one.at for one in stack if one.at != ""]
    if path[:1] == ["steps"] and path[1:] and isinstance(path[1], int):
        return ": ".join(filter(None, (f"step {path[1] + 1}", _dotted(path[2:]))))
    return _dotted(path)


def _dotted(path: list[str | int]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return printable("".join(parts).removeprefix(".")[:PATH_LENGTH_MAX])
