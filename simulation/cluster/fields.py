"""Reads fields of a YAML mapping by type. A complaint gives the line and the path."""

import math
import reprlib
from collections.abc import Iterator
from types import UnionType
from typing import Any

from attrs import frozen

from schedref.conformance.errors import InputError, reading
from schedref.simulation.cluster.quantity import parse_quantity

# The largest number that a field of a Kubernetes object holds.
INT32_MAX = 2**31 - 1


def _spelling(key: object) -> str:
    return str(key).lower().replace("_", "").replace("-", "").removesuffix("s")


@frozen
class Fields:
    """A field that is null counts as absent, as it does for Kubernetes."""

    values: dict[Any, Any]
    path: str = ""
    line: int = 1

    def place(self, key: object = None) -> str:
        return f"line {self._line(key)}: {self._path(key)}".removesuffix(": ")

    def error(self, key: object, cause: str) -> InputError:
        return InputError(f"{self.place(key)}: {cause}")

    def has(self, key: str) -> bool:
        return self.get(key) is not None

    def get(self, key: str) -> Any:
        """A near miss is refused, since it would silently leave the field at its default."""
        if key not in self.values:
            for other in self.values:
                if _spelling(other) == _spelling(key):
                    raise self.error(other, f"no such field; it is spelled {key}")
        return self.values.get(key)

    def names(self) -> Iterator[str]:
        for key, value in self.values.items():
            if not isinstance(key, str) or not key:
                raise self._wrong(key, "a name", key)
            if value is not None:
                yield key

    def section(self, key: str) -> "Fields":
        return Fields(self._typed(key, {}, dict, "a mapping"), self._path(key), self._line(key))

    def required(self, key: str) -> "Fields":
        if not self.has(key):
            raise self.error(key, "missing")
        return self.section(key)

    def sections(self, key: str) -> list["Fields"]:
        items = [] if (value := self.get(key)) is None else value
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self._wrong(key, "a list of mappings, each starting with a dash", value)
        return [
            Fields(item, f"{self._path(key)}[{index}]", getattr(item, "line", self.line))
            for index, item in enumerate(items)
        ]

    def text(self, key: str, default: str = "") -> str:
        """Numbers and truth values are taken as text, as if they had been quoted."""
        value = self._typed(key, default, str | int | float, "text")
        return str(value).lower() if isinstance(value, bool) else str(value)

    def flag(self, key: str) -> bool:
        return bool(self._typed(key, False, bool, "true or false, without quotes"))

    def whole(self, key: str, default: int, low: int = 0, high: int = INT32_MAX) -> int:
        value = default if (value := self.get(key)) is None else value
        if type(value) not in (int, float) or not low <= value <= high or value % 1:
            raise self._wrong(key, f"a whole number from {low} to {high}, without quotes", value)
        return int(value)

    def number(self, key: str, default: float) -> float:
        value = default if (value := self.get(key)) is None else value
        if type(value) not in (int, float) or not 0 <= value <= INT32_MAX:
            raise self._wrong(key, f"a number from 0 to {INT32_MAX}, without quotes", value)
        return float(value)

    def quantity(self, key: str) -> int:
        """Rounded up, as Ray does."""
        with reading(self.place(key), ValueError):
            return math.ceil(parse_quantity(self.get(key)))

    def _typed(self, key: str, default: object, kind: type | UnionType, expected: str) -> Any:
        if (value := self.get(key)) is not None and not isinstance(value, kind):
            raise self._wrong(key, expected, value)
        return default if value is None else value

    def _line(self, key: object) -> int:
        return int(getattr(self.values, "lines", {}).get(key, self.line))

    def _path(self, key: object) -> str:
        return self.path if key is None else f"{self.path}.{key}".removeprefix(".")

    def _wrong(self, key: object, expected: str, value: object) -> InputError:
        return self.error(key, f"expected {expected}, found {reprlib.repr(value)}")
