"""All that a machine's code can reach apart from its arguments: objects, classes and globals.

A proof changes them so that an unknown passes for a plain number, and watches that no step keeps
state in them.
"""

import builtins
import gc
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import _lru_cache_wrapper, cache
from types import (
    CodeType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any
from unittest.mock import patch

import attrs

from schedref.invariants.proving._branching import Unfollowable
from schedref.invariants.proving._numbers import Ratio, SymbolicInt
from schedref.invariants.proving._outline import Identity, attributes
from schedref.model.values import EMPTY

_LIBRARIES = {*sys.stdlib_module_names, "attr", "attrs", "yaml"}
_TRUSTED = ("schedref.model.immutable", "schedref.invariants.proving")
# Whatever can change in these is in an object that they lead to.
_FIXED = (FunctionType, type, tuple, frozenset, property, str, int, CodeType, MemberDescriptorType)
_CONTAINERS = {"builtins", "collections", "functools", "types"}


class _Surrogate(type):
    plain: type

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.plain)


class _Int(int, metaclass=_Surrogate):
    plain = int

    def __new__(cls, value: Any = 0, *base: int) -> Any:
        return math.trunc(value) if type(value) in (SymbolicInt, Ratio) else int(value, *base)


class _Float(float, metaclass=_Surrogate):
    plain = float

    def __new__(cls, value: Any = 0) -> Any:
        if type(value) is SymbolicInt:
            return Ratio(value)
        return value if type(value) is Ratio else float(value)


_TYPES = {int: _Int, SymbolicInt: _Int, float: _Float, Ratio: _Float}


def _type(value: Any) -> Any:
    return _TYPES.get(type(value), type(value))


def _id(value: Any) -> int:
    if type(value) in (SymbolicInt, Ratio):
        raise Unfollowable("an unknown has no identity")
    identity = Identity(id(value))
    identity.of = value
    return identity


def _is_finite(value: Any) -> bool:
    return type(value) in (SymbolicInt, Ratio) or math.isfinite(value)


_MATH = SimpleNamespace(**vars(math) | {"isfinite": _is_finite})
_SURROGATES = {id(int): _Int, id(float): _Float, id(type): _type, id(id): _id, id(math): _MATH}


def _is_foreign(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES or (module or "").startswith(_TRUSTED)


def _is_fraction(value: Any) -> bool:
    return type(value) is float and math.isfinite(value) and not (value * 1024).is_integer()


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _contents(value: Any) -> list[Any]:
    if isinstance(value, type) or _is_foreign(type(value).__module__):
        return gc.get_referents(value)
    own = attributes(value.__class__)(value)
    if isinstance(value, dict):
        return [*own, *value, *value.values()]
    return [*own, *value] if isinstance(value, tuple | list | set | frozenset) else [*own]


@cache
def _is_holder(kind: type) -> bool:
    return attrs.has(kind) or issubclass(kind, tuple | list | dict | set | frozenset)


def _holds_unknowns(value: Any) -> bool:
    level = [value]
    while level:
        kinds = set(map(type, level))
        if SymbolicInt in kinds or Ratio in kinds:
            return True
        holders = {one for one in kinds if _is_holder(one)}
        level = gc.get_referents(*[one for one in level if type(one) in holders])
    return False


class Surroundings:
    """`callers` are the modules that only pass numbers on to the code, such as a target's.

    `stubs` take the place of what their dotted names refer to, for as long as a proof runs.
    """

    def __init__(
        self,
        roots: Iterable[Any],
        callers: Iterable[ModuleType] = (),
        stubs: Mapping[str, Any] = EMPTY,
    ) -> None:
        self._stubs = stubs
        self._codes: set[CodeType] = set()
        self._globals = {id(vars(module)): vars(module) for module in callers}
        self._watched: dict[int, tuple[str, Any]] = {}
        # Why the code cannot be proved, whatever it does.
        self._objection = ""
        self._is_counting = False
        # The functions that were seen to work on floats, whose rounding may send them another way.
        self.rounding: set[CodeType] = set()
        pending = [(type(root).__name__, root) for root in roots]
        while pending:
            name, value = pending.pop()
            if id(value) not in self._watched:
                pending += self._watch(name, value)
        self._watched = {
            at: one for at, one in self._watched.items() if not isinstance(one[1], _FIXED)
        }
        self._objects = [value for _, value in self._watched.values()]
        self._references: list[Any] = []
        self._contents: list[list[Any]] = []
        self._changes = [
            (names, name, names.get(name), self._surrogate(value))
            for names in self._globals.values()
            for name, value in (vars(builtins) | names).items()
            if id(value) in _SURROGATES or isinstance(value, _lru_cache_wrapper)
            if f"{names['__name__']}.{name}" not in stubs
        ]

    def _watch(self, name: str, value: Any) -> list[tuple[str, Any]]:
        """Gives what the value leads to."""
        kind = type(value)
        is_code = isinstance(value, type | FunctionType)
        if isinstance(value, ModuleType) or (is_code and _is_foreign(value.__module__)):
            return []
        if _is_foreign(kind.__module__) and isinstance(value, Iterator | bytearray):
            self._objection = f"`{name}` holds state outside the machine's"
        if not is_code and _is_foreign(kind.__module__) and kind.__module__ not in _CONTAINERS:
            return []
        if isinstance(value, _lru_cache_wrapper):
            return [(name, value.__wrapped__)]
        self._watched[id(value)] = name, value
        if isinstance(value, FunctionType):
            return self._reached_by(value)
        if is_code:
            # Python adds a class's annotations when they are first asked for, so ask now.
            name, _ = value.__name__, value.__annotations__
        own = None if is_code else getattr(value, "__dict__", None)
        return [(name, part) for part in (kind, own, *_contents(value))]

    def _reached_by(self, function: FunctionType) -> list[tuple[str, Any]]:
        if function.__code__.co_filename.startswith("<attrs"):
            return []
        codes = list(_codes(function.__code__))
        if function.__name__ != "__hash__":
            self._codes.update(codes)
        self._globals[id(function.__globals__)] = function.__globals__
        names = sorted({name for code in codes for name in code.co_names})
        modules = (function.__globals__.get(name, sys.modules.get(name)) for name in names)
        spaces = [function.__globals__, *(vars(m) for m in modules if isinstance(m, ModuleType))]
        parts = function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function)
        reached = [(function.__qualname__, part) for part in parts]
        for space in spaces:
            self._watched.setdefault(id(space), (space["__name__"], space))
            if not _is_foreign(space["__name__"]):
                reached += [(name, space[name]) for name in names if name in space]
        return reached

    def _surrogate(self, value: Any) -> Any:
        return _SURROGATES.get(id(value)) or self._cache(value)

    def _cache(self, cached: Any) -> Callable[..., Any]:
        """An unknown belongs to one path, so a call with one goes past the cache."""

        def call(*arguments: Any, **keywords: Any) -> Any:
            function = cached.__wrapped__ if _holds_unknowns((arguments, keywords)) else cached
            # Whether a call is a hit differs from run to run, so only its result is compared.
            was_counting, self._is_counting = self._is_counting, False
            result = function(*arguments, **keywords)
            self._is_counting = was_counting
            if result.__class__.__hash__ in (None, object.__hash__) and result is not None:
                raise Unfollowable(f"`{cached.__name__}` caches a value that can be changed")
            return result

        return call

    @contextmanager
    def taking_unknowns(self) -> Iterator[None]:
        """The code's type checks and fast paths then run as they do for a caller, with no hook."""
        with ExitStack() as undo:
            self._apply(self._changes, is_on=True)
            undo.callback(self._apply, self._changes, is_on=False)
            for name, stub in self._stubs.items():
                undo.enter_context(patch(name, stub))
            self._references = gc.get_referents(*self._objects)
            self._contents = list(map(_contents, self._objects))
            yield

    @staticmethod
    def _apply(changes: Iterable[tuple[dict[str, Any], str, Any, Any]], *, is_on: bool) -> None:
        for names, name, original, surrogate in changes:
            if is_on or original is not None:
                names[name] = surrogate if is_on else original
            else:
                del names[name]

    def check_unchanged(self) -> None:
        references = gc.get_referents(*self._objects)
        if references != self._references:
            # Some change is harmless, such as a hash that was cached.
            for (name, value), before in zip(self._watched.values(), self._contents, strict=True):
                if list(map(id, _contents(value))) != list(map(id, before)):
                    self._objection = self._objection or f"a step keeps state in `{name}`"
            self._references = references
        if self._objection:
            raise Unfollowable(self._objection)

    @contextmanager
    def tracing(self, counts: Counter[tuple[CodeType, int]], *, is_plain: bool) -> Iterator[None]:
        """Counts the instructions that the code runs. A plain run sees Python's own types."""

        def instruction(frame: FrameType, event: str, argument: object) -> Any:
            counts[frame.f_code, frame.f_lasti] += 1
            if event == "return" and any(map(_is_fraction, frame.f_locals.values())):
                self.rounding.add(frame.f_code)
            return instruction

        def call(frame: FrameType, event: str, argument: object) -> Any:
            if not self._is_counting or frame.f_code not in self._codes:
                return None
            frame.f_trace_opcodes, frame.f_trace_lines = True, False
            return instruction

        lifted = [one for one in self._changes if is_plain and one[3] in _SURROGATES.values()]
        outer, was_collecting = sys.gettrace(), gc.isenabled()
        self._apply(lifted, is_on=False)
        # A collection would run the `finally` blocks of coroutines from earlier paths.
        gc.disable()
        # Python 3.12 reports instructions only if some frame has asked for them beforehand.
        self._is_counting = sys._getframe().f_trace_opcodes = True
        sys.settrace(call)
        try:
            yield
        finally:
            sys.settrace(outer)
            self._is_counting = False
            if was_collecting:
                gc.enable()
            self._apply(lifted, is_on=True)
