"""Bounds: which configs and commands a search or a proof covers.

They are written as patterns. `Span`, `OneOf` and `Like` stand for several values, and so does a
tuple or `Map` that holds one. A function is called for its value. Anything else stands for itself.
"""

from collections.abc import Iterable, Mapping
from enum import Enum
from types import FunctionType, MethodType
from typing import Any, Protocol, TypeVar

import attrs

from schedref.model.values import Map

Item = TypeVar("Item")

# A field whose pattern gives this keeps its default.
DEFAULT: Any = object()


class Draw(Protocol):
    """A source of decisions: seeded, Hypothesis's, exhaustive or symbolic.

    No two decisions of one command have the same name.
    """

    def integer(self, name: str, low: int | None = 0, high: int | None = None) -> int: ...

    def choice(self, name: str, options: Iterable[Item]) -> Item:
        """With no options, the command is abandoned."""

    def assume(self, condition: bool) -> None:
        """Abandons the command unless the condition holds."""


@attrs.frozen
class Span:
    """The integers from `low` to `high`. Only a proof can leave an end open."""

    low: int | None = 0
    high: int | None = None
    # Each is multiplied by this.
    unit: int = 1

    def __str__(self) -> str:
        if self.high is None:
            return "any number" if self.low is None else f"{self.low} or more"
        return f"{self.high} or less" if self.low is None else f"{self.low} to {self.high}"


class OneOf:
    """Any of these patterns. A seeded draw prefers one that is repeated."""

    def __init__(self, *options: Any) -> None:
        self.options = options

    def __str__(self) -> str:
        return " | ".join(dict.fromkeys(map(spelled, self.options)))


class Like:
    """A message of this class, with a pattern for each field that is not at its default."""

    def __init__(self, kind: type, /, **fields: Any) -> None:
        self.kind, self.fields = kind, fields

    def __str__(self) -> str:
        fields = ", ".join(f"{name}={spelled(one)}" for name, one in self.fields.items())
        return f"{self.kind.__name__}({fields})" if fields else self.kind.__name__


def drawn(draw: Draw, name: str, pattern: Any) -> Any:
    """One of the values that the pattern stands for."""
    kind = type(pattern)
    if kind is OneOf:
        options = pattern.options
        place = 0 if len(options) == 1 else draw.choice(f"{name}?", range(len(options)))
        chosen = options[place]
        return drawn(draw, name + "'" * (type(chosen) is OneOf), chosen)
    if kind is Span:
        return draw.integer(name, pattern.low, pattern.high) * pattern.unit
    if kind is Like:
        fields = {key: drawn(draw, f"{name} {key}", one) for key, one in pattern.fields.items()}
        return pattern.kind(**{key: one for key, one in fields.items() if one is not DEFAULT})
    if kind is tuple:
        return tuple(drawn(draw, f"{name} {at}", one) for at, one in enumerate(pattern))
    if kind is Map:
        return Map({key: drawn(draw, f"{name} {key}", one) for key, one in pattern.items()})
    return pattern() if kind in (FunctionType, MethodType) else pattern


def spelled(pattern: Any) -> str:
    if attrs.has(type(pattern)) and not isinstance(pattern, Span):
        values = ((one, getattr(pattern, one.name)) for one in attrs.fields(type(pattern)))
        return str(Like(type(pattern), **{f.name: one for f, one in values if one != f.default}))
    if isinstance(pattern, Mapping):
        return "{" + ", ".join(f"{key}: {spelled(one)}" for key, one in pattern.items()) + "}"
    if isinstance(pattern, tuple | frozenset):
        parts = map(spelled, pattern)
        return f"[{', '.join(parts if isinstance(pattern, tuple) else sorted(parts))}]"
    return str(pattern.value if isinstance(pattern, Enum) else pattern)


@attrs.frozen(eq=False)
class Bounds:
    """The configs, and which of a component's actions may follow, with which values."""

    config: Any
    # An action that makes one of these messages takes its fields from one of these patterns.
    values: tuple[Like, ...] = ()
    # The groups of actions that are in, beside those that belong to none. None means all.
    topics: tuple[str, ...] | None = ()
    # How many callers or requests there may be at once, if the actions count them.
    at_once: int | None = None

    def draw_config(self, draw: Draw) -> Any:
        return drawn(draw, "config", self.config)
