"""What a proof has really drawn: the values of each field, and how many things of each kind."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Any

import attrs

from schedref.invariants import fields
from schedref.invariants.proving._numbers import SymbolicInt
from schedref.invariants.proving.symbolic import Path
from schedref.invariants.text import count

# A size says "2 jobs on 2 nodes" of these.
_PLACES = ("node", "replica", "worker", "machine")

_TEXT_MAX = 160

# The number of names of each kind.
Size = Mapping[str, int]


class Shape:
    def __init__(self) -> None:
        self._parts: dict[str, _Values] = {}
        self._names: dict[str, set[str]] = defaultdict(set)
        self._choices: set[frozenset[tuple[str, int]]] = set()
        self._states: set[tuple[frozenset[str], frozenset[tuple[str, int]]]] = set()

    def add_messages(self, path: Path, parts: Mapping[str, Iterable[Any]]) -> None:
        """`parts` has the messages of each part of a run, such as its opening."""
        if (choices := frozenset(path.facts.chosen.items())) not in self._choices:
            self._choices.add(choices)
            for part, messages in parts.items():
                self._parts.setdefault(part, _Values(self._names)).add(path, tuple(messages), "")

    def add_state(self, outline: Iterable[Any], counts: Size) -> None:
        texts = frozenset([part for part in outline if type(part) is str])
        self._states.add((texts, frozenset(counts.items())))

    @property
    def sizes(self) -> list[Size]:
        """What some state held at once."""
        return largest(
            {kind: len(names & texts) for kind, names in self._names.items()} | dict(counts)
            for texts, counts in self._states
        )

    def __str__(self) -> str:
        return " ".join(
            f"{part}: {text}." for part, one in self._parts.items() if (text := str(one))
        )


class _Values:
    """For each class of message, and each of its fields, the values in words."""

    def __init__(self, names: dict[str, set[str]]) -> None:
        self._values: dict[type, dict[str, dict[str, None]]] = {}
        self._names = names

    def __str__(self) -> str:
        return "; ".join(sorted(map(self._described, self._values)))

    def _described(self, kind: type) -> str:
        shown = []
        for field in attrs.fields(kind):
            values = sorted(self._values[kind][field.name], key=lambda words: (len(words), words))
            default = field.default
            default = default.factory() if hasattr(default, "factory") else default
            if values != [_Values(self._names).add(Path(), default, "")]:
                text = " | ".join(values)
                text = text if len(text) <= _TEXT_MAX else f"one of {count(len(values), 'value')}"
                shown.append(f"{field.name}={text}")
        return f"{kind.__name__}({', '.join(shown)})" if shown else kind.__name__

    def add(self, path: Path, value: Any, kind_of_name: str) -> str:
        kind: Any = type(value)
        if kind is SymbolicInt:
            return path.extent(value)
        if kind is str and kind_of_name and value:
            self._names[kind_of_name].add(value)
        if declared := fields.kinds_of_names(kind):
            own = self._values.setdefault(kind, defaultdict(dict))
            for name, inner in declared.items():
                own[name][self.add(path, getattr(value, name), inner)] = None
        elif isinstance(value, dict):
            keys = (self.add(path, key, kind_of_name) for key in value)
            pairs = zip(keys, (self.add(path, one, "") for one in value.values()), strict=True)
            return "{" + ", ".join(sorted(map(": ".join, pairs))) + "}"
        elif isinstance(value, tuple | frozenset):
            parts = [self.add(path, one, kind_of_name) for one in value]
            return f"[{', '.join(parts if kind is tuple else sorted(parts))}]"
        elif attrs.has(kind):
            self._values.setdefault(kind, {})
        else:
            return value.name if isinstance(value, Enum) else str(value) or "''"
        return str(kind.__name__)


def largest(sizes: Iterable[Size]) -> list[Size]:
    """Those that no other exceeds in every kind."""
    distinct = {tuple(sorted(item for item in size.items() if item[1])) for size in sizes}

    def is_within(size: Iterable[tuple[str, int]], other: Size) -> bool:
        return all(number <= other.get(kind, 0) for kind, number in size)

    return [
        dict(size)
        for size in sorted(distinct, reverse=True)
        if size and not any(is_within(size, dict(other)) for other in distinct - {size})
    ]


def in_words(sizes: Iterable[Size]) -> str:
    """Such as "up to 2 jobs on 2 nodes". It is empty if the messages name nothing."""

    def counted(size: Size, *, are_places: bool) -> Iterator[str]:
        for kind, number in size.items():
            if (kind in _PLACES) == are_places:
                yield count(number, kind, f"{kind}es" if kind.endswith("s") else "")

    def phrase(size: Size) -> str:
        parts = (" and ".join(counted(size, are_places=each)) for each in (False, True))
        return " on ".join(filter(None, parts))

    phrases = " or ".join(map(phrase, largest(sizes)))
    return phrases and f"up to {phrases}"
