"""Finds the line of a library at which a caller stands."""

import gc
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from schedref.conformance.harness.refusals import is_standard

_FRAMES = {"cr_frame": "cr_await", "ag_frame": "ag_await", "gi_frame": "gi_yieldfrom"}
_OURS = ("schedref.conformance.harness.", "schedref.pools.", "contextlib")
# Best first.
_LIBRARY, _BESIDE_THE_DESCRIPTION, _DESCRIPTION, _STANDARD, _NEVER = range(5)


def awaiting(awaited: Any) -> Iterator[FrameType]:
    """The frames of a suspended coroutine and of what it awaits, outermost first."""
    for attribute, inner in _FRAMES.items():
        if frame := getattr(awaited, attribute, None):
            yield frame
            yield from _in_greenlet(frame)
            yield from awaiting(getattr(awaited, inner))
            return
    if type(awaited).__name__.startswith(("async_generator_a", "coroutine_wrapper")):
        yield from awaiting(gc.get_referents(awaited)[0])


def _in_greenlet(frame: FrameType) -> list[FrameType]:
    """SQLAlchemy runs its blocking code in one."""
    frames = []
    if frame.f_code.co_name == "greenlet_spawn":
        inner = getattr(frame.f_locals.get("context"), "gr_frame", None)
        while inner := getattr(inner, "f_back", None):
            frames.append(inner)
    return frames[::-1]


def library_line(frames: Iterable[FrameType], description: type) -> str:
    """The innermost line that is the library's or, failing that, the user's or Python's."""
    best, best_rank, library = None, _STANDARD, ""
    for frame in frames:
        module = frame.f_globals.get("__name__", "")
        rank = _rank(frame.f_code, module, description)
        if rank == _LIBRARY:
            # The first that is called, and not one that it is built on.
            library = library or module.partition(".")[0]
            rank = _LIBRARY if module.partition(".")[0] == library else _NEVER
        if rank <= best_rank:
            best, best_rank = frame, rank
    if best is None:
        return ""
    path = _short_path(best.f_code.co_filename, best.f_globals["__name__"])
    return f"{path}:{best.f_lineno} in {best.f_code.co_name}"


@cache
def _rank(code: CodeType, module: str, description: type) -> int:
    if not module or module.startswith(_OURS):
        return _NEVER
    if is_standard(code.co_filename):
        return _STANDARD
    if module not in {base.__module__ for base in description.__mro__}:
        return _LIBRARY
    is_method = any(code.co_name in vars(base) for base in description.__mro__)
    owner = getattr(code, "co_qualname", "").partition(".")[0]
    is_own = owner in {base.__name__ for base in description.__mro__} if owner else is_method
    return _DESCRIPTION if is_own else _BESIDE_THE_DESCRIPTION


@cache
def _short_path(filename: str, module: str) -> str:
    """From the top of its package, so that a trace can be shared."""
    path = Path(filename)
    return "/".join(path.parts[-(module.count(".") + 1 + (path.stem == "__init__")) :])
