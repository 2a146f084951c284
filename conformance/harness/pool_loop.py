"""The virtual loop, made to stop between any two callbacks, and to refuse the outside world."""

import asyncio
import heapq
import signal
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from schedref.conformance.errors import CannotJudge
from schedref.conformance.harness.virtual_loop import EPOCH_SECONDS, Task, VirtualLoop

TURNS_MAX = 2000
# A callback that is still running at two alarms in a row blocks the loop.
ALARM_SECONDS = 2.0
# In a whole case, so that it never adds up to a millisecond.
CREEP_US_MAX = 900
_NOT_THE_CULPRIT = (str(Path(__file__).parent), sysconfig.get_path("stdlib"))


class _Refused(SystemExit):
    """A SystemExit, because asyncio swallows every other exception but Ctrl-C."""


class SteppedLoop(VirtualLoop):
    """As on a real loop, callbacks run in order, and due timers join them as a turn begins."""

    def __init__(self) -> None:
        super().__init__()
        self._now_us = round(EPOCH_SECONDS * 1e6)
        self._left_in_turn = self._crept_us = 0
        self._callbacks_run = 0
        self._run_at_alarm = -1
        self._refusal = ""

    @property
    def is_idle(self) -> bool:
        if self._ready:
            return False
        due_us = self._next_due_us()
        return due_us is None or due_us > self._now_us

    def jump(self, milliseconds: int) -> None:
        """Moves the clock, as a slow callback would. No timer has fired yet."""
        self._now_us += milliseconds * 1000

    def run_turn(self, callbacks_max: int = sys.maxsize) -> int:
        """Runs the rest of this turn, or a new one. Returns the number of callbacks."""
        ready = self._ready
        if not self._left_in_turn:
            while self._timers and self._timers[0][0] <= self._now_us:
                if (timer := heapq.heappop(self._timers)[2]).callback is not None:
                    ready.append(timer)
            self._left_in_turn = len(ready)
        callbacks = min(callbacks_max, self._left_in_turn)
        for _ in range(callbacks):
            handle = ready.popleft()
            self._left_in_turn -= 1
            self._callbacks_run += 1
            try:
                if handle.callback is not None:
                    handle.context.run(handle.callback, *handle.arguments)
            except (Exception, asyncio.CancelledError) as error:
                self.call_exception_handler({"exception": error})
        return callbacks

    def run_until_idle(self) -> list[int]:
        turns: list[int] = []
        while not self.is_idle:
            if len(turns) == TURNS_MAX:
                self.refuse(f"keeps the loop busy for {TURNS_MAX:,} turns without ever sleeping")
            turns.append(self.run_turn())
        return turns

    def refuse(self, deed: str) -> NoReturn:
        """Ends the check with no verdict, even if the code on the loop catches everything."""
        self._refusal = self._refusal or f"it {deed}{_culprit()}"
        raise _Refused

    @contextmanager
    def entered(self) -> Iterator[None]:
        """All else is called inside this."""
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, self._close_generator)
        self._run_at_alarm = -1
        try:
            with self._running(), _alarms(self._check_progress):
                yield
        except _Refused:
            pass
        finally:
            sys.set_asyncgen_hooks(*hooks)
        if self._refusal:
            raise CannotJudge(self._refusal)

    def close(self) -> None:
        self._is_closed = True
        self._ready.clear()
        self._timers.clear()

    def _check_progress(self, *signal_and_frame: Any) -> None:
        if self._run_at_alarm == self._callbacks_run:
            self.refuse("blocks the event loop")
        self._run_at_alarm = self._callbacks_run

    def _close_generator(self, generator: Any) -> None:
        if not self._is_closed:
            self.call_soon(self.create_task, generator.aclose())

    # What asyncio asks of a loop.

    def time(self) -> float:
        if self.creeps and self._crept_us < CREEP_US_MAX:
            self._crept_us += 1
            self._now_us += 1
        return super().time()

    def create_task(self, coro: Any, **options: Any) -> "asyncio.Task[Any]":
        """With no callback of ours, so that a turn holds just what it would on a real loop."""
        return Task(coro, loop=self, **options)

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """A real loop logs it and goes on. Keeping it would keep what a finalizer may free."""

    def get_task_factory(self) -> None:
        return None

    def run_in_executor(self, *arguments: Any) -> NoReturn:
        self.refuse(STARTS_A_THREAD)

    def _use_socket(self, *arguments: Any, **keywords: Any) -> NoReturn:
        self.refuse(OPENS_A_SOCKET)

    def _start_process(self, *arguments: Any, **keywords: Any) -> NoReturn:
        self.refuse(STARTS_A_PROCESS)

    create_connection = create_unix_connection = create_datagram_endpoint = _use_socket
    create_server = create_unix_server = getaddrinfo = getnameinfo = _use_socket
    sock_connect = sock_accept = sock_recv = sock_recv_into = sock_sendall = _use_socket
    add_reader = add_writer = _use_socket
    subprocess_exec = subprocess_shell = _start_process


OPENS_A_SOCKET = "opens a socket; give the pool `self.connect` to make its connections with"
STARTS_A_THREAD = "starts a thread, whose timing no schedule can decide"
STARTS_A_PROCESS = "starts a process, whose timing no schedule can decide"


def _culprit() -> str:
    for frame in reversed(traceback.extract_stack()):
        if frame.name == "run_turn":
            break
        if "site-packages" in frame.filename or not frame.filename.startswith(_NOT_THE_CULPRIT):
            return f" ({frame.filename}, line {frame.lineno})"
    return ""


@contextmanager
def _alarms(handler: Callable[..., None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    timer_before = signal.setitimer(signal.ITIMER_REAL, ALARM_SECONDS, ALARM_SECONDS)
    handler_before = signal.signal(signal.SIGALRM, handler)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer_before)
        signal.signal(signal.SIGALRM, handler_before)
