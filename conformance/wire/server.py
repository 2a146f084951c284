"""The target's side of the wire protocol. It needs only Python 3.10's standard library."""

import json
import os
import sys
import traceback
from collections.abc import Callable, Collection, Mapping
from typing import Any, Protocol, TextIO

from schedref.conformance.errors import CannotJudge, InputError, TargetFailed

PROTOCOL = 1
LINE_BYTES_MAX = 16 * 2**20
FAILED_TO_LOAD = "it failed to load"

Plain = dict[str, Any]


class Adapter(Protocol):
    """One component of an implementation, in plain JSON values.

    It translates, and never repairs, judges or imitates. It may also have a `name` and a
    `close()`. Raising `CannotJudge` blames the adapter; any other exception in a step is a crash.
    """

    @property
    def features(self) -> Collection[str]: ...

    def reset(self, config: Any) -> None: ...

    def step(self, command: Any) -> Any: ...


def take_standard_output() -> TextIO:
    """Keeps the protocol's channel to itself: whatever else is printed goes to standard error."""
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return channel


def serve(builders: Mapping[str, Callable[[], Adapter]], channel: TextIO, **about: str) -> None:
    """Answers questions until standard input ends. `about` adds fields to the welcome."""
    server = _Server(builders, about)
    try:
        while line := sys.stdin.buffer.readline(LINE_BYTES_MAX):
            if line.strip():
                channel.write(_line(server.answer(line)))
                channel.flush()
    finally:
        server.close()


def _line(answer: Plain) -> str:
    try:
        return json.dumps(answer) + "\n"
    except (TypeError, ValueError) as error:
        message = f"the adapter's reply is not plain JSON: {error}"
        return _line({"id": answer["id"], "type": "error", "message": message})


def _summary(error: BaseException) -> str:
    if isinstance(error, TargetFailed):
        return error.message
    if isinstance(error, (CannotJudge, InputError)):
        return str(error)
    traceback.print_exception(error)
    return traceback.format_exception_only(error)[-1].strip()


class _Server:
    def __init__(self, builders: Mapping[str, Callable[[], Adapter]], about: Plain) -> None:
        self._builders = builders
        self._about = about
        self._adapters: dict[str, Adapter] = {}
        self._current: Adapter | None = None
        self._handlers = {"hello": self._hello, "reset": self._reset, "step": self._step}

    def answer(self, line: bytes) -> Plain:
        number = 0
        try:
            question = _parse(line)
            number = question["id"]
            return {"id": number, **self._handlers[question["type"]](question)}
        except Exception as error:
            return {"id": number, "type": "error", "message": _summary(error)}

    def close(self) -> None:
        for adapter in self._adapters.values():
            getattr(adapter, "close", lambda: None)()

    def _adapter(self, component: Any) -> Adapter:
        if not isinstance(component, str) or component not in self._builders:
            raise CannotJudge(f"it offers {', '.join(self._builders)}, not {component}")
        if component not in self._adapters:
            self._adapters[component] = self._builders[component]()
        return self._adapters[component]

    def _hello(self, question: Plain) -> Plain:
        if question.get("protocol") != PROTOCOL:
            raise CannotJudge(f"this target speaks protocol {PROTOCOL}")
        offered, unavailable, name = {}, {}, ""
        wanted = question.get("components") or list(self._builders)
        if not isinstance(wanted, list) or not all(isinstance(each, str) for each in wanted):
            raise CannotJudge('expected "components" to be a list of names')
        for component in wanted:
            try:
                adapter = self._adapter(component)
                offered[component] = sorted(getattr(adapter, "features", ()))
                name = str(getattr(adapter, "name", name))
            except InputError:
                raise
            except CannotJudge as error:
                unavailable[component] = str(error)
            except Exception as error:
                unavailable[component] = f"{FAILED_TO_LOAD}: {_summary(error)}"
        return {
            "type": "welcome",
            "protocol": PROTOCOL,
            "name": name,
            "components": offered,
            "unavailable": unavailable,
            **self._about,
        }

    def _reset(self, question: Plain) -> Plain:
        self._current = None
        adapter = self._adapter(question.get("component"))
        adapter.reset(question.get("config"))
        self._current = adapter
        return {"type": "ready"}

    def _step(self, question: Plain) -> Plain:
        if self._current is None:
            raise CannotJudge("a step needs a reset before it")
        try:
            return {"type": "reply", "reply": self._current.step(question.get("command"))}
        except (CannotJudge, KeyboardInterrupt):
            raise
        except BaseException as error:
            return {"type": "crash", "message": _summary(error)}


def _parse(line: bytes) -> Plain:
    try:
        question = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise CannotJudge(f"not a line of JSON: {error}") from error
    if not isinstance(question, dict) or type(question.get("id")) is not int:
        raise CannotJudge('expected an object with a whole number as its "id"')
    if question.get("type") not in ("hello", "reset", "step"):
        raise CannotJudge('expected "type" to be hello, reset or step')
    return question
