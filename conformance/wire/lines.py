"""Tells which code of a Python target ran. It needs only Python 3.10's standard library."""

import gc
import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from schedref.conformance.wire.branches import Meter

# In place of a command. Only our own host is sent these, so they are no part of the protocol.
START = {"schedref": "record lines"}
READ = {"schedref": "read lines"}
# This one has the meter's `settings` beside it.
MEASURE = {"schedref": "measure branches"}
READ_BRANCHES = {"schedref": "read branches"}
READ_SOURCES = {"schedref": "read sources"}
# What a target's sources name beside packages.
COMMAND, PYTHON, START_UP = "(command)", "(python)", "sitecustomize"
# Its `case` is a config and commands, as JSON text. The answer has a line of JSON for each reply,
# by which the referee knows one that it has read before.
RUN_CASE = {"schedref": "run a case"}
# The parts of the standard library that may be what is judged.
JUDGED = ("asyncio.locks", "asyncio.queues")
_BEFORE_THE_ADAPTER = frozenset(sys.modules)


def sources(leave_out: frozenset[str] = frozenset()) -> dict[str, str]:
    """The file or folder of each loaded package that is neither Python's nor ours."""
    found, library = {}, Path(os.__file__).parent
    others = leave_out | sys.stdlib_module_names
    for name, module in list(sys.modules.items()):
        is_package = name.isidentifier() and not name.startswith("__") and name != "schedref"
        if name == START_UP or (is_package and name not in others):
            fields = getattr(module, "__dict__", {})
            place = next(iter(fields.get("__path__") or ()), fields.get("__file__"))
            if isinstance(place, str) and Path(place).parent != library:
                found[name] = str(Path(place).resolve())
    # With no package in sight, as when a service is judged, the environment is all that differs.
    return {START_UP: "", **found, PYTHON: sys.base_prefix if {*found} - {START_UP} else sys.prefix}


class Recording:
    """An adapter as it is, until it is told to record the rest of a case."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self._is_recording = False
        # Each file, line and function, in the order in which they first ran.
        self._lines: dict[tuple[str, int, str], None] = {}
        self._meter: Meter | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)

    def reset(self, config: Any) -> None:
        self._lines = {}
        self._is_recording = False
        # A process that hangs is killed, and then only its last case is lost.
        if self._meter:
            self._meter.save()
        self._adapter.reset(config)

    def close(self) -> None:
        if self._meter:
            self._meter.stop()
        getattr(self._adapter, "close", lambda: None)()

    def step(self, command: Any) -> Any:
        if isinstance(command, dict) and command.get("schedref") == RUN_CASE["schedref"]:
            config, *commands = json.loads(command["case"])
            self.reset(config)
            step_all = getattr(self._adapter, "step_all", partial(map, self._adapter.step))
            return "\n".join(map(json.dumps, step_all(commands)))
        if command == START:
            # Or the finalizers of an earlier case would count as this one's lines.
            gc.collect()
            self._is_recording = True
            return None
        if command == READ_SOURCES:
            return sources(_BEFORE_THE_ADAPTER)
        if command == READ:
            return self._read()
        if isinstance(command, dict) and command.get("schedref") == MEASURE["schedref"]:
            self._meter = self._meter or Meter(*command["settings"])
            return None
        if command == READ_BRANCHES and self._meter:
            meter, self._meter = self._meter, None
            meter.stop()
            return meter.read()
        if not self._is_recording:
            return self._adapter.step(command)
        outer = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            return self._adapter.step(command)
        finally:
            sys.settrace(outer)

    def _read(self) -> list[tuple[str, int, str]]:
        """If a library's own lines ran, those of its description and of asyncio are left out."""
        described = getattr(self._adapter, "description_files", ())
        others = [getattr(sys.modules.get(name), "__file__", "") for name in JUDGED]
        own = [line for line in self._lines if line[0] not in (*described, *others)]
        return own or [line for line in self._lines if not line[2].startswith("Event.")]

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any] | None:
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        is_foreign = package == "schedref" or package in sys.stdlib_module_names
        if (is_foreign and module not in JUDGED) or frame.f_code.co_filename.startswith("<"):
            return None
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any]:
        if event == "line":
            code = frame.f_code
            place = code.co_filename, frame.f_lineno, getattr(code, "co_qualname", code.co_name)
            self._lines[place] = None
        return self._on_line
