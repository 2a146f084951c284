"""Takes a state apart into its structure and its numbers, leaving nothing out.

Every attribute counts, whether or not `==` looks at it. An object that cannot be looked into is an
error, so no state is passed over.
"""

import asyncio
import gc
import itertools
import math
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum
from functools import cache
from operator import attrgetter
from types import CodeType, FrameType, FunctionType, ModuleType, NoneType
from typing import Any

import attrs

from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._formulas import Node
from schedref.invariants.proving._numbers import Ratio, SymbolicBool, SymbolicInt, term_of
from schedref.invariants.proving.unread import Unordered, Unread
from schedref.model.values import Map

# A float is outlined as a whole number of these parts.
_PARTS = 10**6
_ATOMS = (NoneType, bool, bytes, Enum, type, CodeType, ModuleType, Unread)
# Types written in C that hold nothing but references.
_TRANSPARENT = {
    *("coroutine", "async_generator", "async_generator_asend", "FutureIter"),
    *("cell", "method", "builtin_function_or_method", "partial", "mappingproxy"),
}
_NOT_STATE = {"__weakref__", "__dict__", "__orig_class__"}
# The flag of a type that is written in C.
_BUILT_IN = 1 << 8
_UNSET = "unset"

Reader = Callable[[Any], Sequence[Any]]


@cache
def attributes(kind: Any) -> Reader:
    """Reads all of an object's attributes, except for what attrs and `Map` cache."""
    slots: list[str] = []
    for base in kind.__mro__:
        if "__attrs_attrs__" in vars(base):
            slots += [field.name for field in attrs.fields(base) if not field.inherited]
        elif base is not Map:
            slots += [name for name in vars(base).get("__slots__", ()) if name not in _NOT_STATE]
    if not kind.__dictoffset__ and attrs.has(kind) and len(slots) > 1:
        return attrgetter(*slots)

    def read(value: Any) -> list[Any]:
        others = sorted(vars(value).keys() - _NOT_STATE) if kind.__dictoffset__ else []
        return [*others, *(getattr(value, name, _UNSET) for name in (*slots, *others))]

    return read


def _is_mutable(kind: type) -> bool:
    is_frozen = attrs.has(kind) and kind.__setattr__ is not object.__setattr__
    return not (is_frozen or issubclass(kind, (tuple, frozenset, Map, Identity)))


class Identity(int):
    """What `id` gives in a proof. In a state it stands for the object, whatever its address."""

    of: Any


def _count(counter: Any) -> list[Any]:
    unknowns = [part for part in gc.get_referents(counter) if type(part) is SymbolicInt]
    return unknowns or [int(repr(counter).removeprefix("count(").removesuffix(")"))]


def _references(value: Any) -> list[Any]:
    frame = getattr(value, "cr_frame", None) or getattr(value, "ag_frame", None)
    parts = [part for part in gc.get_referents(value) if type(part) is not FrameType]
    if frame and parts[-1] is None:
        # What is left of an exception that it has handled.
        parts.pop()
    return [str(frame and frame.f_lasti), *parts]


_SPECIAL: dict[type, Reader] = {
    FunctionType: lambda function: [function.__code__, function.__closure__, vars(function)],
    asyncio.Future: lambda future: [future._state, future._result, future._exception],
    itertools.count: _count,
    Identity: lambda identity: [identity.of],
    bytearray: lambda flags: [bytes(flags)],
}


def _reader(kind: type) -> Reader:
    if special := next((read for base, read in _SPECIAL.items() if issubclass(kind, base)), None):
        return special
    if kind.__name__ in _TRANSPARENT:
        return _references
    if kind.__name__ == "RLock":
        return lambda lock: [lock._is_owned()]
    if kind is tuple or kind is list or kind is deque:
        return tuple
    own = attributes(kind)
    if issubclass(kind, dict):
        return lambda value: [*itertools.chain(*value.items()), *own(value)]
    if issubclass(kind, tuple | list | deque):
        return lambda value: [*value, *own(value)]
    if any(base.__flags__ & _BUILT_IN for base in kind.__mro__[:-1]) or not (
        kind.__dictoffset__ or hasattr(kind, "__slots__")
    ):
        raise TypeError(f"a state holds a {kind.__name__}, which a proof cannot look into")
    return own


class Outliner:
    """`is_opaque` names the types that belong to the caller's side, and are no part of a state."""

    def __init__(self, is_opaque: Callable[[type], bool] = lambda kind: False) -> None:
        self._is_opaque = is_opaque
        self._atoms: set[type] = set()
        self._readers: dict[type, tuple[Reader | None, bool]] = {}

    def outline(self, value: Any, terms: list[Node], names: Mapping[str, str]) -> tuple[Any, ...]:
        """The value with its numbers left out. Those are added to `terms`."""
        outline: list[Hashable] = []
        pending = [value]
        # The mutable objects so far, since it matters which of them are one and the same.
        seen: dict[int, tuple[int, Any]] = {}
        while pending:
            kind: Any = type(value := pending.pop())
            if kind is SymbolicInt or kind is int:
                terms.append(term_of(value))
                outline.append(int)
            elif kind is str:
                outline.append(names.get(value, value))
            elif kind is Unread:
                outline.append(Unread)
            elif kind in self._atoms:
                outline.append(value)
            elif kind is Ratio or kind is float:
                outline.append(_float(value, terms))
            elif kind is SymbolicBool:
                outline.append(bool(value))
            elif kind not in self._readers:
                self._learn(kind)
                pending.append(value)
            else:
                read, is_mutable = self._readers[kind]
                if is_mutable or (seen and kind is tuple and any(map(_is_object, value))):
                    place, _ = seen.setdefault(id(value), (len(outline), value))
                    if place < len(outline):
                        outline.append(("the same as", place))
                        continue
                parts = read(value) if read else self._in_order(value, names)
                outline.append((kind, len(parts)))
                pending += parts
        return tuple(outline)

    def _learn(self, kind: type) -> None:
        if issubclass(kind, _ATOMS):
            self._atoms.add(kind)
        elif issubclass(kind, Map | Unordered | frozenset | set):
            self._readers[kind] = None, _is_mutable(kind)
        elif self._is_opaque(kind) and not issubclass(kind, asyncio.Future):
            self._readers[kind] = (lambda value: ()), True
        else:
            self._readers[kind] = _reader(kind), _is_mutable(kind)

    def _in_order(self, value: Any, names: Mapping[str, str]) -> list[Any]:
        """Any order is sound: collections whose members fit in pairs are equal."""

        def key(member: Any) -> Any:
            if type(member) is str:
                return repr(names.get(member, member))
            terms: list[Node] = []
            return repr(self.outline(member, terms, names)) + str([one.value for one in terms])

        members = list(dict.keys(value) if isinstance(value, dict) else value)
        if len(members) > 1:
            members.sort(key=None if type(members[0]) is SymbolicInt else key)
        if isinstance(value, dict):
            members += [value[member] for member in members]
        is_plain = type(value) in (Map, frozenset, set)
        return members if is_plain else [*members, *attributes(value.__class__)(value)]


def _is_object(value: Any) -> bool:
    return value.__class__.__hash__ is object.__hash__ and not isinstance(value, _ATOMS)


def _float(value: Any, terms: list[Node]) -> Hashable:
    if type(value) is Ratio:
        if _PARTS % value.denominator:
            raise TypeError("a state holds a float that is no whole number of millionths")
        terms.append(term_of(value.numerator * (_PARTS // value.denominator)))
    elif math.isfinite(value):
        terms.append(formulas.constant(round(value * _PARTS)))
        # What rounding leaves of a float that a step has made would otherwise be lost.
        return float if value == round(value, 6) else (float, "inexact", value)
    else:
        return str(value)
    return float
