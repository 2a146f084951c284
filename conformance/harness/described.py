"""What the adapters of all descriptions share: the check of a class, and the life of a case."""

import asyncio
import copy
import difflib
import gc
import inspect
import random
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import CodeType
from typing import Any, Protocol

from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.harness.sandbox import sandbox
from schedref.conformance.harness.virtual_loop import EPOCH_SECONDS, VirtualLoop
from schedref.described import Description

Plain = dict[str, Any]

ERROR_CHARACTERS_MAX = 200
CASES_PER_FREEZE = 50
_NEVER_AWAITED = "coroutine .* was never awaited"


class World(Protocol):
    """One case. It is made and used inside `loop.entered()`."""

    def step(self, command: Plain) -> Plain: ...

    def abandon(self) -> None: ...


class DescribedAdapter:
    """Runs each case on a copy of the user's object, on a new loop, with `random` seeded."""

    # Every method that the description may define, as `name(self, arguments)`.
    methods: tuple[str, ...]
    features: frozenset[str]

    def __init__(self, user: Description) -> None:
        check_names(user, self.methods)
        self.name: str = getattr(user, "name", type(user).__name__)
        self.component = user.component
        self.description_files = source_files(user)
        self._user: Any = user
        self._loop = self._new_loop()
        self._world: World | None = None
        self._patches = ExitStack()
        self._cases = 0
        self._undo = self._sandbox()
        self._undo.callback(random.setstate, random.getstate())
        # The collector runs only when the world asks for it, so that a case replays exactly.
        # Freezing what is older than the last few cases keeps that quick.
        self._resume_collector = gc.enable if gc.isenabled() else gc.disable
        self._undo.callback(gc.unfreeze)
        gc.freeze()
        try:
            with awaits_checked(user):
                self.features = self._first_look()
        except BaseException:
            self.close()
            raise
        gc.freeze()

    def _first_look(self) -> frozenset[str]:
        """Uses the library with nothing going wrong, and returns its features."""
        raise NotImplementedError

    def _begin(self, user: Any, config: Plain) -> World:
        raise NotImplementedError

    def reset(self, config: Plain) -> None:
        self._end_case()
        self._loop = self._new_loop()
        self._cases += 1
        if self._cases % CASES_PER_FREEZE == 0:
            gc.collect()
            gc.freeze()
        gc.disable()
        random.seed(config.get("seed", 0))
        user = copy.copy(self._user)
        user._patches = self._patches
        with self._loop.entered():
            self._world = self._begin(user, config)

    def step(self, command: Plain) -> Plain:
        return self.step_all([command])[0]

    def step_all(self, commands: list[Plain]) -> list[Plain]:
        if self._world is None:
            raise CannotJudge("a step needs a reset before it")
        with self._loop.entered():
            return [*map(self._world.step, commands)]

    def close(self) -> None:
        self._end_case()
        self._undo.close()

    def _end_case(self) -> None:
        if self._world is not None:
            with suppress(CannotJudge), self._loop.entered():
                self._world.abandon()
        self._world = None
        self._loop.close()
        self._patches.close()
        self._resume_collector()

    def _new_loop(self) -> VirtualLoop:
        return VirtualLoop(turns_max=2000, start_seconds=EPOCH_SECONDS, keeps_errors=False)

    def _sandbox(self) -> ExitStack:
        return sandbox({}, {})


async def called(method: Callable[..., Any], *arguments: Any) -> Any:
    """The result of one of the user's methods, whether or not it is async."""
    result = method(*arguments)
    # What `create` returns may be a pool that is to be awaited, as asyncpg's is.
    result = await result if inspect.isawaitable(result) else result
    if inspect.iscoroutine(result):
        result.close()
        loop: Any = asyncio.get_running_loop()
        loop.refuse(f"lacks an `await`: `{method.__name__}` returns {result.__qualname__}() unrun")
    return result


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:ERROR_CHARACTERS_MAX]


@contextmanager
def awaits_checked(user: Description) -> Iterator[None]:
    """Refuses a class that drops a coroutine. This comes before any error that follows from it."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.filterwarnings("always", _NEVER_AWAITED)
        try:
            yield
        finally:
            for warning in seen:
                if "never awaited" in str(warning.message) and warning.filename in source_files(
                    user
                ):
                    place = f"{warning.filename}, line {warning.lineno}"
                    raise CannotJudge(f"it lacks an `await`: {warning.message} ({place})")


def check_names(user: Description, methods: Collection[str]) -> None:
    """Refuses a misspelt method or declaration, and a method with the wrong arguments."""
    owner = type(user).__name__
    ours = [base for base in type(user).__mro__ if _is_ours(base)]
    defaults = {name: value for base in ours for name, value in vars(base).items()}
    signatures = {method.partition("(")[0]: method for method in methods}
    known = [name for name in (*signatures, *defaults) if not name.startswith("_")]
    flags = [name for name in known if isinstance(defaults.get(name), bool)]
    written = {name: value for base in _classes(user) for name, value in vars(base).items()}
    written.update(vars(user))
    # A name that the class's own code reads is one of its helpers.
    helpers = {name for code in _code(user) for name in code.co_names}
    for name, value in written.items():
        if name in signatures:
            _check_arguments(owner, getattr(user, name), signatures[name])
        elif name in flags and getattr(user, name) not in (True, False):
            raise InputError(f"{owner}.{name} must be True or False, not {value!r}")
        elif not (name in known or name in helpers or name.startswith("_")):
            unused = [each for each in known if each not in written]
            if close := difflib.get_close_matches(name.lower(), unused, 1, 0.72):
                raise InputError(f"{owner}.{name} means nothing. Did you mean `{close[0]}`?")
            if isinstance(value, bool):
                raise InputError(f"{owner}.{name} is no declaration; there are: {', '.join(flags)}")


def _check_arguments(owner: str, method: Any, signature: str) -> None:
    try:
        inspect.signature(method).bind(*re.findall(r"\w+", signature)[2:])
    except TypeError:
        raise InputError(f"{owner} needs {signature}") from None
    except ValueError:
        pass  # Compiled code may not say what it takes.


def _is_ours(base: type) -> bool:
    """A description itself lives in a package directly under `schedref`."""
    package = base.__module__.partition("._")[0]
    return package.count(".") == 1 and package.startswith("schedref.")


def _classes(user: Description) -> list[type]:
    return [base for base in type(user).__mro__[-2::-1] if not _is_ours(base)]


def _code(user: Description) -> Iterator[CodeType]:
    values = (value for base in _classes(user) for value in vars(base).values())
    functions = (inspect.unwrap(getattr(value, "fget", value)) for value in values)
    pending = [function.__code__ for function in functions if inspect.isfunction(function)]
    while pending:
        yield (code := pending.pop())
        pending += filter(inspect.iscode, code.co_consts)


def source_files(user: Description) -> set[str]:
    return {code.co_filename for code in _code(user)}
