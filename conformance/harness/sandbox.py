"""Gives the code on a `VirtualLoop` that loop's clock, and keeps it from sockets and threads.

Code that runs anywhere else gets the real functions.
"""

import _thread
import asyncio
import gc
import random
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from functools import partialmethod
from itertools import chain
from types import CellType, FunctionType, ModuleType
from typing import Any

from schedref.conformance.harness import refusals
from schedref.conformance.harness.virtual_loop import VirtualLoop

# As on a real machine, the wall clock is decades ahead of the loop's.
WALL_SECONDS = 1_800_000_000

OnLoop = Callable[[VirtualLoop], Any]


class _Here(threading.local):
    """It is filled in only in a thread that `VirtualThreads` runs."""

    loop: Any = None
    job: Any = None
    # By name, the functions that work there instead of being refused.
    instead: Any = None


HERE = _Here()


class _Diverted:
    """An object, since a function would turn into a method when a class stores it."""

    def __init__(self, real: Callable[..., Any], on_loop: OnLoop, name: str) -> None:
        self._real = real
        self._on_loop = on_loop
        self._name = name

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if HERE.instead and self._name in HERE.instead:
            return HERE.instead[self._name](*arguments, **keywords)
        loop = HERE.loop or asyncio._get_running_loop()
        if isinstance(loop, VirtualLoop):
            return self._on_loop(loop)
        return self._real(*arguments, **keywords)


def _refusing(deed: str) -> OnLoop:
    return lambda loop: loop.refuse(deed)


def _nanoseconds(loop: VirtualLoop) -> int:
    return round(loop.time() * 1e6) * 1000


_FUNCTIONS: tuple[tuple[tuple[Callable[..., Any], ...], OnLoop], ...] = (
    ((time.monotonic, time.perf_counter), VirtualLoop.time),
    ((time.monotonic_ns, time.perf_counter_ns), _nanoseconds),
    ((time.time,), lambda loop: WALL_SECONDS + loop.time()),
    ((time.time_ns,), lambda loop: WALL_SECONDS * 10**9 + _nanoseconds(loop)),
    ((time.sleep,), _refusing("blocks the event loop with time.sleep")),
    ((socket.getaddrinfo, socket.gethostbyname), _refusing(refusals.OPENS_A_SOCKET)),
)
_METHODS = (
    (socket.socket, "__init__", refusals.OPENS_A_SOCKET),
    (threading.Thread, "start", refusals.STARTS_A_THREAD),
    (subprocess.Popen, "__init__", refusals.STARTS_A_PROCESS),
)


def sandbox(fakes: Mapping[Any, Any], wrappers: Mapping[type, Any]) -> ExitStack:
    """It lasts until the stack is closed.

    `fakes` has further objects to replace. `wrappers` has what wraps each instance of a type.
    """
    stack = ExitStack()
    for owner, name, deed in _METHODS:
        method = _Diverted(getattr(owner, name), _refusing(deed), name)
        _replace(stack, owner, name, partialmethod(method))
    seed = random.Random.seed

    def seed_repeatably(self: random.Random, a: Any = None, version: int = 2) -> None:
        is_ours = a is None and isinstance(HERE.loop or asyncio._get_running_loop(), VirtualLoop)
        seed(self, random.getrandbits(64) if is_ours else a, version)

    _replace(stack, random.Random, "seed", seed_repeatably)
    functions = ((real, how) for reals, how in _FUNCTIONS for real in reals)
    diverted = {real: _Diverted(real, how, real.__name__) for real, how in functions}
    _rebind(stack, {id(real): fake for real, fake in {**diverted, **fakes}.items()}, wrappers)
    return stack


def _replace(stack: ExitStack, owner: Any, name: str, value: Any) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _rebind(stack: ExitStack, by_id: Mapping[int, Any], by_type: Mapping[type, Any]) -> None:
    """Swaps what modules, classes, closures and default arguments have bound."""

    def swap(value: Any) -> Any:
        wrap = by_type.get(type(value))
        return wrap(value) if wrap else by_id.get(id(value), value)

    def has_any(values: Collection[Any]) -> bool:
        return not ids.isdisjoint(map(id, values)) or bool(types and types & {*map(type, values)})

    ids, types = set(by_id), set(by_type)
    kinds = {FunctionType, CellType, ModuleType, *_with_subclasses(type)}
    # Frozen modules are hidden from the collector.
    everything = chain(list(sys.modules.values()), gc.get_objects())
    for owner in [one for one in everything if type(one) in kinds]:
        kind: type = type(owner)
        if kind is FunctionType:
            if (positional := owner.__defaults__) and has_any(positional):
                _replace(stack, owner, "__defaults__", tuple(map(swap, positional)))
            if (named := owner.__kwdefaults__) and has_any(named.values()):
                _replace(stack, owner, "__kwdefaults__", {key: swap(named[key]) for key in named})
        elif kind is CellType and has_any(gc.get_referents(owner)):
            _replace(stack, owner, "cell_contents", swap(owner.cell_contents))
        # Imports take their locks from `_thread`, and are no part of a schedule.
        elif (kind is ModuleType and owner is not _thread) or issubclass(kind, type):
            for name, value in list(vars(owner).items()) if has_any(vars(owner).values()) else ():
                if (swapped := swap(value)) is not value:
                    _replace(stack, owner, name, swapped)


def _with_subclasses(kind: type) -> Iterator[type]:
    yield kind
    yield from chain(*map(_with_subclasses, type.__subclasses__(kind)))
