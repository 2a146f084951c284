"""The virtual clock, and the trouble that a round has in store for one call."""

import asyncio
import logging
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

EPOCH_NS = 1_750_000_000 * 10**9


class Clock:
    """A fake `time` module. As on a real clock, no two readings are equal."""

    now_ms = 0
    readings = 0
    tick_ns = 1
    asctime, localtime = time.asctime, time.gmtime

    def time_ns(self) -> int:
        self.readings += 1
        return EPOCH_NS + self.now_ms * 10**6 + self.readings * self.tick_ns

    def time(self) -> float:
        return self.time_ns() / 10**9

    monotonic = perf_counter = time

    def stamp(self, record: logging.LogRecord) -> bool:
        record.created, record.msecs = (EPOCH_NS // 10**6 + self.now_ms) / 1000, self.now_ms % 1000
        return True

    def install(self, package: str) -> None:
        for name, module in list(sys.modules.items()):
            if name.startswith(package) and vars(module).get("time") is time:
                vars(module)["time"] = self


class Calls:
    def __init__(self) -> None:
        self.clock = Clock()
        self._trouble: dict[str, Any] | None = None
        self._made: Counter[str] = Counter()

    def show(self, view: dict[str, Any]) -> None:
        self.clock.now_ms = view["now_ms"]
        self._trouble = view.get("trouble")
        self._made.clear()

    @contextmanager
    def making(self, call: str) -> Iterator[None]:
        """The body is the call's effect."""
        trouble, ending = self._trouble, "succeeds"
        if trouble and (trouble["call"], trouble["after"]) == (call, self._made[call]):
            self.clock.now_ms += trouble["takes_ms"]
            ending = trouble["ending"]
        self._made[call] += 1
        if ending == "fails":
            raise ConnectionError(f"the {call} call failed")
        if ending == "is interrupted":
            raise asyncio.CancelledError
        yield
        if ending == "is unanswered":
            raise TimeoutError(f"the {call} call got no answer")
