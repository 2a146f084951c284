"""Gives the code on a `VirtualLoop` that loop's clock, and keeps it from sockets and threads.

Code that runs anywhere else gets the real functions.
"""

import asyncio
import gc
import random
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partialmethod
from types import FunctionType, ModuleType
from typing import Any

from schedref.conformance.harness import refusals
from schedref.conformance.harness.virtual_loop import VirtualLoop

# As on a real machine, the wall clock is decades ahead of the loop's.
WALL_SECONDS = 1_800_000_000

OnLoop = Callable[[VirtualLoop], Any]


class _Diverted:
    """An object, since a function would turn into a method when a class stores it."""

    def __init__(self, real: Callable[..., Any], on_loop: OnLoop) -> None:
        self._real = real
        self._on_loop = on_loop

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        loop = asyncio._get_running_loop()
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


def sandbox() -> ExitStack:
    """It lasts until the stack is closed."""
    stack = ExitStack()

    def replace(owner: Any, name: str, value: Any) -> None:
        stack.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    for owner, name, deed in _METHODS:
        replace(owner, name, partialmethod(_Diverted(getattr(owner, name), _refusing(deed))))
    seed = random.Random.seed

    def seed_repeatably(self: random.Random, a: Any = None, version: int = 2) -> None:
        is_ours = a is None and isinstance(asyncio._get_running_loop(), VirtualLoop)
        seed(self, random.getrandbits(64) if is_ours else a, version)

    replace(random.Random, "seed", seed_repeatably)
    # A library may have bound a clock to a name of its own, or made it a default argument.
    diverted = {id(real): _Diverted(real, how) for reals, how in _FUNCTIONS for real in reals}
    for module in list(sys.modules.values()):
        if type(module) is ModuleType:
            for name, value in list(vars(module).items()):
                if id(value) in diverted:
                    replace(module, name, diverted[id(value)])
    for function in gc.get_objects():
        if type(function) is FunctionType:
            positional, named = function.__defaults__ or (), function.__kwdefaults__ or {}
            if any(id(value) in diverted for value in positional):
                replace(function, "__defaults__", tuple(diverted.get(id(v), v) for v in positional))
            if any(id(value) in diverted for value in named.values()):
                named = {name: diverted.get(id(value), value) for name, value in named.items()}
                replace(function, "__kwdefaults__", named)
    return stack
