"""Drives a description whose methods are called one at a time, each to its end.

A `World` turns a case's commands into such calls. For a description it runs beside the library,
with a `Driver`. For a program it runs in the referee, and the calls go over the wire.
"""

import asyncio
import inspect
import reprlib
import traceback
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.harness.described import (
    DescribedAdapter,
    Plain,
    called,
    describe,
    source_files,
)
from schedref.conformance.harness.virtual_loop import VirtualLoop

# On the virtual clock.
CALL_MS_MAX = 600_000


class World:
    """`call` takes the type and the fields of a message, and gives the answer."""

    def __init__(self, config: Plain, call: Callable[..., Plain]) -> None:
        self.config, self.call = config, call

    def step(self, command: Plain) -> Plain:
        raise NotImplementedError

    def abandon(self) -> None:
        """Lets the library's tasks end on this loop, rather than in the garbage collector."""
        loop: Any = asyncio.get_running_loop()
        for task in asyncio.all_tasks(loop):
            task.cancel()
        loop.run_until_idle()


class Driver:
    """Answers a world's calls with the user's methods."""

    def __init__(self, user: Any, loop: VirtualLoop, config: Plain) -> None:
        self.user, self.loop = user, loop

    def __call__(self, type: str, **fields: Any) -> Plain:
        raise NotImplementedError

    def invoke(self, name: str, *arguments: Any, gives: Any = object) -> Any:
        """None if the class lacks this method."""
        if (method := getattr(self.user, name, None)) is None:
            return None
        result = method(*arguments)
        if inspect.isawaitable(result):
            result = self._awaited(name, result)
        self.loop.run_until_idle()
        if not isinstance(result, gives):
            due = str(getattr(gives, "__name__", gives)).rpartition(".")[2]
            raise TypeError(f"`{name}` must return {due}, not {reprlib.repr(result)}")
        return result

    def _awaited(self, name: str, awaitable: Any) -> Any:
        def method() -> Any:
            return awaitable

        method.__name__ = name
        loop, end_ms = self.loop, self.loop.now_ms + CALL_MS_MAX
        task = loop.create_task(called(method))
        loop.run_until_idle()
        while not task.done():
            if (wait_ms := loop.next_timer_ms()) is None or loop.now_ms > end_ms:
                raise TimeoutError(f"`{name}` waits for ever, but must return by itself")
            loop.advance(wait_ms)
        return task.result()


class CallAdapter(DescribedAdapter):
    world: ClassVar[type[World]]
    driver: ClassVar[type[Driver]]
    # How many of the `methods`, from the first on, every class needs.
    required: ClassVar[int]
    # The methods and declarations that are features.
    optional: ClassVar[tuple[str, ...]]
    # A case in which nothing is hard: its config, and its commands.
    calm_config: ClassVar[Plain]

    def _calm_commands(self) -> Iterator[Plain]:
        raise NotImplementedError

    def _declared(self) -> set[str]:
        """Its features. Declarations that contradict each other are refused here."""
        return {name.replace("_", "-") for name in self.optional if getattr(self._user, name, None)}

    def _begin(self, user: Any, config: Plain) -> World:
        return self.world(config, self.driver(user, self._loop, config))

    def _first_look(self) -> frozenset[str]:
        """An error in the calm case is most likely the class's own."""
        for method in self.methods[: self.required]:
            if not hasattr(self._user, method.partition("(")[0]):
                raise InputError(f"{type(self._user).__name__} needs {method}")
        for name in ("weights", "capacity", "limit"):
            if name in self.calm_config and hasattr(self._user, name):
                raise InputError(f"{self.name}.{name} is set by each case, so leave it out")
        self.features = frozenset({"whole-steps", *self._declared()})
        try:
            self.reset(self.calm_config)
            for command in self._calm_commands():
                self.step(command)
        except CannotJudge:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [one for one in frames if one.filename in source_files(self._user)]
            where = "".join(f" in `{f.name}` ({f.filename}, line {f.lineno})" for f in theirs[-1:])
            raise CannotJudge(f"at its first, plain use: {describe(error)}{where}") from error
        return self.features
