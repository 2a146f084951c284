"""What users' code may not do on the virtual loop, and how it is stopped."""

import signal
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

OPENS_A_SOCKET = "opens a socket; replace that with `self.patch`, or in a pool with `self.connect`"
STARTS_A_THREAD = "starts a thread, whose timing no schedule can decide"
STARTS_A_PROCESS = "starts a process, whose timing no schedule can decide"
BLOCKS_THE_LOOP = "blocks the event loop"
BLOCKS_A_THREAD = "blocks where no schedule can see, as on a lock that was made before `create`"
# A callback that is still running at two alarms in a row blocks the loop.
ALARM_SECONDS = 2.0
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class Refused(SystemExit):
    """A SystemExit, because asyncio swallows every other exception but Ctrl-C."""


def is_standard(path: str) -> bool:
    return path.startswith((_STANDARD_LIBRARY, "<frozen")) and "site-packages" not in path


def culprit(innermost: FrameType | None = None) -> str:
    """The innermost line of the running callback that is neither Python's nor the harness's."""
    for frame, line in traceback.walk_stack(innermost or sys._getframe()):
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        if code.co_name == "run_turn":
            break
        if not (is_standard(code.co_filename) or ".conformance.harness." in module):
            return f" ({code.co_filename}, line {line})"
    return ""


@contextmanager
def if_stuck(progress: Callable[[], int], refuse: Callable[[str], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    at_last_alarm = -1

    def on_alarm(*signal_and_frame: object) -> None:
        nonlocal at_last_alarm
        if at_last_alarm == progress():
            refuse(BLOCKS_THE_LOOP)
        at_last_alarm = progress()

    timer_before = signal.setitimer(signal.ITIMER_REAL, ALARM_SECONDS, ALARM_SECONDS)
    handler_before = signal.signal(signal.SIGALRM, on_alarm)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer_before)
        signal.signal(signal.SIGALRM, handler_before)
