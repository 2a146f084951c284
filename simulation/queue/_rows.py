"""The lines of a request log, each a JSON object whose fields are read by type."""

import json
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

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


@frozen
class Row:
    """A field that is null counts as absent."""

    fields: dict[str, Any]

    @classmethod
    def of(cls, value: dict[str, Any]) -> "Row":
        fields = {key.strip().lower(): each for key, each in value.items() if each is not None}
        for name, aliases in ALIASES.items():
            for alias in aliases:
                if alias in fields and fields.setdefault(name, fields[alias]) != fields[alias]:
                    raise InputError(f"{name} and {alias} are one field, but differ")
        return cls(fields)

    def __contains__(self, key: str) -> bool:
        return key in self.fields

    def number(self, key: str, default: float | None = None, least: int = 0) -> float:
        value = self._get(key, default)
        if type(value) not in (int, float) or not least <= value <= NUMBER_MAX:
            raise self._wrong(key, f"a number from {least:g} to {NUMBER_MAX:g}")
        return float(value)

    def whole(self, key: str, default: int | None = None, least: int = 0) -> int:
        if not (number := self.number(key, default, least)).is_integer():
            raise self._wrong(key, "a whole number")
        return int(number)

    def text(self, key: str) -> str:
        if type(value := self._get(key, "")) is not str:
            raise self._wrong(key, "a name")
        return value

    def id(self, key: str) -> Name:
        value: Name = self._get(key, "")
        if type(value) not in (int, float, str):
            raise self._wrong(key, "an id")
        return value

    def ids(self, key: str) -> list[Name]:
        value = self._get(key, [])
        if type(value) is not list or not set(map(type, value)) <= {int, float, str}:
            raise self._wrong(key, "a list of ids")
        return value

    def section(self, key: str) -> "Row":
        if type(value := self._get(key, None)) is not dict:
            raise self._wrong(key, "an object")
        return Row.of(value)

    def sections(self, key: str) -> list["Row"]:
        value = self._get(key, [])
        if type(value) is not list or not all(type(each) is dict for each in value):
            raise self._wrong(key, "a list of objects")
        return list(map(Row.of, value))

    def _get(self, key: str, default: Any) -> Any:
        if (value := self.fields.get(key, default)) is None:
            raise InputError(f"{key}: missing")
        return value

    def _wrong(self, key: str, expected: str) -> InputError:
        return InputError(f"{key}: expected {expected}, found {reprlib.repr(self.fields[key])}")


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """With their numbers, and without blank lines and comments."""
    if path.is_file():
        # Counting is a hundred times as fast as parsing. A pipe can be read only once.
        with files.streamed_text(path) as text:
            for _ in _blocks(text):
                pass
    with files.streamed_text(path) as text:
        number = 0
        for block in _blocks(text):
            for line in block.split("\n"):
                number += 1
                if line.strip() and not line.lstrip().startswith(("#", "//", "```")):
                    yield number, line


def _blocks(text: IO[str]) -> Iterator[str]:
    """Whole lines, many at a time and without the last line end, within the limits."""
    unfinished, finished, characters = "", 0, 0
    while read := text.read(LINE_CHARACTERS_MAX - len(unfinished)):
        block, line_end, unfinished = (unfinished + read).rpartition("\n")
        finished, characters = finished + read.count("\n"), characters + len(read)
        if finished + bool(unfinished) > REQUESTS_MAX:
            raise InputError(f"past the limit of {REQUESTS_MAX:,} lines")
        if characters > LOG_CHARACTERS_MAX:
            raise InputError(f"past the limit of {LOG_CHARACTERS_MAX:,} characters")
        if len(unfinished) == LINE_CHARACTERS_MAX:
            limit = f"the limit of {LINE_CHARACTERS_MAX:,} characters"
            raise InputError(f"line {finished + 1}: longer than {limit}")
        if line_end:
            yield block
    yield unfinished


def parse(line: str) -> Row:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        found = reprlib.repr(line.strip())
        raise InputError(f"expected one whole JSON object, such as {EXAMPLE}; found {found}")
    return Row.of(value)
