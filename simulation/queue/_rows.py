"""The lines of a request log, each a JSON object whose fields are read by type."""

import json
import reprlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from attrs import frozen

from schedref.conformance.errors import InputError
from schedref.conformance.formats import files

REQUESTS_MAX = 2_000_000
LINE_CHARACTERS_MAX = 2**20
LOG_CHARACTERS_MAX = 2**30
NUMBER_MAX = 10**15
EXAMPLE = '{"timestamp": 0, "input_length": 700, "hash_ids": [0, 1]}'
# Other names that Dynamo's reader takes for a field of a Mooncake row.
ALIASES = {
    "timestamp": ("created_time", "not_before_ms"),
    "input_length": ("input_tokens",),
    "output_length": ("output_tokens",),
    "delay": ("delay_ms",),
    "priority_jump": ("priority",),
}
Name = float | str


class Row(dict[str, Any]):
    """A field that is null counts as absent."""

    def __init__(self, value: dict[str, Any]) -> None:
        self.update((key.strip().lower(), each) for key, each in value.items() if each is not None)
        for name, aliases in ALIASES.items():
            for alias in aliases:
                if alias in self and self.setdefault(name, self[alias]) != self[alias]:
                    raise InputError(f"{name} and {alias} are one field, but differ")

    def read(self, key: str, kind: "Kind", default: object = None) -> Any:
        if key not in self:
            return default
        if not kind.is_right(value := self[key]):
            raise InputError(f"{key}: expected {kind.words}, found {reprlib.repr(value)}")
        return kind.convert(value)

    def required(self, key: str, kind: "Kind") -> Any:
        if key not in self:
            raise InputError(f"{key}: missing")
        return self.read(key, kind)


@frozen
class Kind:
    words: str
    is_right: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value


def _number(least: int, to: type = float) -> Kind:
    def is_right(value: Any) -> bool:
        return type(value) in (int, float) and least <= value <= NUMBER_MAX and to(value) == value

    return Kind(f"a {'whole ' * (to is int)}number from {least:g} to {NUMBER_MAX:g}", is_right, to)


def _list_of(*types: type) -> Callable[[Any], bool]:
    return lambda value: type(value) is list and set(map(type, value)).issubset(types)


NUMBER, SIGNED, WHOLE, SIZE = _number(0), _number(-NUMBER_MAX), _number(0, int), _number(1, int)
TEXT = Kind("a name", lambda value: type(value) is str)
ID = Kind("an id", lambda value: type(value) in (int, float, str))
IDS = Kind("a list of ids", _list_of(int, float, str))
ROW = Kind("an object", lambda value: type(value) is dict, Row)
ROWS = Kind("a list of objects", _list_of(dict), lambda values: list(map(Row, values)))


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """With their numbers, and without blank lines and comments."""
    limits = LINE_CHARACTERS_MAX, LOG_CHARACTERS_MAX, REQUESTS_MAX
    # Counting is far faster than parsing. A pipe can be read only once.
    for _ in files.read_lines(path, *limits) if path.is_file() else ():
        pass
    for number, line in enumerate(files.read_lines(path, *limits), 1):
        if line.strip() and not line.lstrip().startswith(("#", "//", "```")):
            yield number, line


def parse(line: str) -> Row:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        found = reprlib.repr(line.strip())
        raise InputError(f"expected one whole JSON object, such as {EXAMPLE}; found {found}")
    return Row(value)
