"""The value types that every model is built from."""

from collections.abc import Callable
from typing import Annotated, Any, NoReturn, TypeVar

from attrs import field, frozen

Key = TypeVar("Key")
Value = TypeVar("Value")

# One CPU, GPU or byte, as Ray's own scheduler counts it.
UNIT = 10_000


@frozen
class Range:
    """The values that an integer field may take. Readers enforce it and schemas state it.

    The shrinker prefers multiples of `unit`, which keeps counterexamples round.
    """

    low: int
    high: int
    unit: int = 1


@frozen
class Name:
    """Marks a string as the name of a job, a node or the like. Any other name would do as well."""

    kind: str


@frozen
class Needs:
    """The feature that a field needs unless it is at its default or, if given, `when` it says so.

    A message that needs a feature whatever its fields has the class attribute `feature`.
    """

    feature: str
    when: Callable[[Any], object] | None = None


@frozen
class Says:
    """How a story tells a field that is not at its default.

    `{}` stands for its value, and `{phrase}` for the words so far, which start as the class
    attribute `phrase`.
    """

    words: str


OMIT_IF_DEFAULT = "omit_if_default"


def omit_if_default(default: Value) -> Value:
    """A field that came with a feature. At its default it is not sent, as before that feature."""
    return field(default=default, metadata={OMIT_IF_DEFAULT: True})


# Every range stays below 2**53, so that a JavaScript target reads the same numbers.
Milliseconds = Annotated[int, Range(0, 10**12, unit=1000)]
Amount = Annotated[int, Range(0, 9 * 10**15, unit=UNIT)]


class Map(dict[Key, Value]):
    """An immutable, hashable mapping. Equality ignores order, so no decision may depend on it."""

    __slots__ = ("_hash",)
    _hash: int

    def set(self, key: Key, value: Value) -> "Map[Key, Value]":
        changed = Map(self)
        dict.__setitem__(changed, key, value)
        return changed

    def without(self, *keys: Key) -> "Map[Key, Value]":
        if self.keys().isdisjoint(keys):
            return self
        return Map({key: value for key, value in self.items() if key not in keys})

    def __hash__(self) -> int:  # type: ignore[override]
        found = getattr(self, "_hash", None)
        if found is None:
            found = self._hash = hash(frozenset(self.items()))
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return Map, (dict(self),)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a Map cannot be changed; use set() or without()")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse


EMPTY: Map[Any, Any] = Map()
