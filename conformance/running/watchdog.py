"""Turns a hang or a crash of code in this process into a finding."""

import io
import logging
import platform
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from schedref.conformance.errors import CRASH, HANG, CannotJudge, TargetFailed
from schedref.conformance.target import Target
from schedref.conformance.wire import lines

REPEAT_SECONDS = 0.1


class _TimedOut(SystemExit):
    """A SystemExit, because asyncio swallows every other exception but Ctrl-C."""


def _interrupt(*signal_and_frame: Any) -> None:
    raise _TimedOut


class Guarded(Target):
    """Hangs are caught by an alarm signal, so only on the main thread."""

    def __init__(self, build: Callable[[], Target], name: str) -> None:
        self._build = build
        self._inner = build()
        self._failed = False
        self.name = name
        self.features = self._inner.features
        self.python = platform.python_version()
        # Any event loop, real or virtual, tells this logger of the exceptions that it swallows.
        self._listener = logging.StreamHandler(io.StringIO())
        self._has_alarm = threading.current_thread() is threading.main_thread()
        self._handler_before = signal.getsignal(signal.SIGALRM)

    def reset(self, config: Any) -> None:
        if self._failed:
            self.close()
            self._inner = self._build()
            self._failed = False
        self._listener.stream = io.StringIO()
        logging.getLogger("asyncio").addHandler(self._listener)
        if self._has_alarm:
            signal.signal(signal.SIGALRM, _interrupt)
        self._call(self.timeout_seconds, self._inner.reset, config)

    def step(self, command: Any) -> Any:
        return self._call(self.wait_seconds, self._inner.step, command)

    def renew(self) -> None:
        self._failed = True

    def sources(self) -> dict[str, str]:
        return lines.sources()

    def read_log(self) -> str:
        return self._listener.stream.getvalue()

    def close(self) -> None:
        if self._has_alarm:
            signal.signal(signal.SIGALRM, _interrupt)
        # A target that has just failed may fail again here, which tells nothing new.
        with suppress(TargetFailed):
            self._call(self.wait_seconds, self._inner.close)
        logging.getLogger("asyncio").removeHandler(self._listener)
        # Another guarded target may be in mid-case, and an alarm with no handler ends the process.
        if self._has_alarm and callable(self._handler_before):
            signal.signal(signal.SIGALRM, self._handler_before)

    def _call(self, wait_seconds: float, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            if not self._has_alarm:
                return method(*arguments)
            try:
                signal.setitimer(signal.ITIMER_REAL, wait_seconds, REPEAT_SECONDS)
                return method(*arguments)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except (CannotJudge, TargetFailed, KeyboardInterrupt):
            self._failed = True
            raise
        except _TimedOut:
            self._failed = True
            raise TargetFailed(HANG, f"no reply within {wait_seconds:g} s") from None
        except BaseException as error:
            self._failed = True
            traceback.print_exception(error, file=self._listener.stream)
            raise TargetFailed(CRASH, traceback.format_exception_only(error)[-1].strip()) from error
