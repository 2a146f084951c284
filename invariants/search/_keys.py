"""Packs the key of a state into a few bytes, so that millions fit into memory."""

from array import array
from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any

from schedref.invariants.search.symmetry import compared_fields


class Keys:
    """A key is its parts' numbers. Keys are many, but most of their parts come again and again."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._getters: dict[type, Callable[[Any], Any] | None] = {}

    def packed(self, key: Hashable) -> bytes:
        """Equal for equal keys, and for no others."""
        parts: list[Any] = list(key) if type(key) is tuple else [key]
        numbers, getters = self._numbers, self._getters
        packed = [len(parts), type(key) is tuple]
        # The fields of a record join the list, and so are taken apart in their turn.
        for part in parts:
            kind = part.__class__
            if kind not in getters:
                fields = compared_fields(kind)
                getters[kind] = attrgetter(*fields) if len(fields) > 1 else None
            if getter := getters[kind]:
                parts += getter(part)
                part = kind
            packed.append(numbers.setdefault(part, len(numbers)))
        return array("I", packed).tobytes()
