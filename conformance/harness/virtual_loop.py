"""An asyncio loop on virtual time that moves only when told, and can stop at any callback.

Time is counted in whole microseconds, so sums of float delays meet exactly. As on a real loop,
callbacks run in order, and due timers join them by deadline as a turn begins. It has no sockets
and no threads.
"""

import asyncio
import contextvars
import heapq
import itertools
import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, NoReturn, TypeVar

from schedref.conformance.errors import CannotJudge
from schedref.conformance.harness import refusals

Result = TypeVar("Result")

# Some code takes a time of 0 for "unset".
EPOCH_SECONDS = 1024
NEVER_SECONDS = 1e18
CLOSING_ROUNDS = 5
_CREEP_NS_MAX = 400
# Type checkers would ask for the methods of sockets, pipes and threads too.
_AbstractLoop: Any = asyncio.AbstractEventLoop


class LoopBlocked(BaseException):
    """The code on the loop keeps time from moving. `except Exception` does not swallow it."""


class Livelock(LoopBlocked):
    """Its tasks do yield, but never sleep."""


def _microseconds(seconds: float) -> int:
    """A real loop takes an infinite delay, and never fires it."""
    return round(max(-NEVER_SECONDS, min(seconds, NEVER_SECONDS)) * 1e6)


class _Handle:
    __slots__ = ("arguments", "callback", "context", "due_us")

    def __init__(self, callback: Any, arguments: Any, context: Any, due_us: int) -> None:
        self.callback = callback
        self.arguments = arguments
        self.context = contextvars.copy_context() if context is None else context
        self.due_us = due_us

    def cancel(self) -> None:
        self.callback = self.arguments = None

    def cancelled(self) -> bool:
        return self.callback is None

    def when(self) -> float:
        return self.due_us / 1e6


class _Numbered:
    """Hashed by order of birth, not by address, so that a set of them has one order in every run.

    `asyncio.wait` returns such sets, and what a library does may hang on their order.
    """

    def __init__(self, *arguments: Any, loop: "VirtualLoop", **options: Any) -> None:
        self._birth = next(loop.births)
        super().__init__(*arguments, loop=loop, **options)  # type: ignore[call-arg]

    def __hash__(self) -> int:
        return self._birth


class Future(_Numbered, asyncio.Future):  # type: ignore[type-arg]
    pass


class Task(_Numbered, asyncio.Task):  # type: ignore[type-arg]
    pass


class VirtualLoop(_AbstractLoop):  # type: ignore[misc]
    """Raises `LoopBlocked` past `work_max` units of work in a callback, or `turns_max` at once.

    Reading `wall_time` is a unit of work, and so is a call of `count_work`. If the clock `creeps`,
    each reading of it is a nanosecond later than the last, which is too little to move a timer.

    Unless it `keeps_errors`, it holds no task and no error. A turn then has just the callbacks of
    a real loop's, and no traceback keeps alive what a finalizer would free.
    """

    creeps = False
    # For how many more readings `time()` moves on by a microsecond.
    creep_us = 0
    task_class = Task

    def __init__(
        self,
        work_max: int = 2000,
        turns_max: int = 1000,
        *,
        start_seconds: int = 0,
        keeps_errors: bool = True,
    ) -> None:
        # Replaces the module `time` in the code under test.
        self.time_module = SimpleNamespace(time=self.wall_time, monotonic=self.wall_time)
        # Unfinished tasks, oldest first.
        self.tasks: dict[asyncio.Task[Any], None] = {}
        # What a real loop would have logged, except for `unretrieved` errors.
        self.errors: list[dict[str, Any]] = []
        # A real loop logs a task's error only once nobody holds the task. A world may know when.
        self.may_yet_be_retrieved: Callable[[Any], bool] = lambda error: False
        self.births = itertools.count()
        self._work_max = work_max
        self._turns_max = turns_max
        self._keeps_errors = keeps_errors
        self._task_factory: Any = None
        self._now_us = start_seconds * 1_000_000
        self._work = self._reading_ns = self._left_in_turn = self._callbacks_run = 0
        self._refusal = ""
        self._ready: deque[_Handle] = deque()
        self._timers: list[tuple[int, int, _Handle]] = []
        self._order = itertools.count()
        self._failed: list[asyncio.Task[Any]] = []
        self._unlogged: list[asyncio.Task[Any]] = []
        self._is_closing = self._is_closed = False

    @property
    def now_ms(self) -> int:
        return self._now_us // 1000

    @property
    def is_idle(self) -> bool:
        if self._ready:
            return False
        due_us = self._next_due_us()
        return due_us is None or due_us > self._now_us

    def wall_time(self) -> float:
        self.count_work()
        if self._reading_ns or self.creeps:
            now_ns = self._now_us * 1000
            crept_ns = min(self._reading_ns + self.creeps, now_ns + _CREEP_NS_MAX)
            self._reading_ns = max(now_ns, crept_ns)
            return EPOCH_SECONDS + self._reading_ns / 1e9
        return EPOCH_SECONDS + self._now_us / 1e6

    def count_work(self) -> None:
        self._work += 1
        if self._work > self._work_max:
            raise LoopBlocked("a task spins without yielding")

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Calls a function as if from inside the loop. What it schedules has yet to run."""
        with self._running():
            self._work = 0
            return function(*arguments)

    def turn(self) -> None:
        with self._running():
            self.run_turn()

    def settle(self) -> None:
        with self._running():
            self.run_until_idle()

    def advance(self, milliseconds: int, *, settle: bool = True) -> None:
        """Lets time pass. Without `settle`, the timers of the last instant have yet to fire."""
        end_us = self._now_us + milliseconds * 1000
        with self._running():
            while self._now_us < end_us:
                self.run_until_idle()
                due_us = self._next_due_us()
                self._now_us = end_us if due_us is None else min(due_us, end_us)
            if settle:
                self.run_until_idle()

    def jump(self, milliseconds: int) -> None:
        """Moves the clock, as a slow callback would. No timer has fired yet."""
        self._now_us += milliseconds * 1000

    @contextmanager
    def entered(self) -> Iterator[None]:
        """For running users' code. It gets no verdict if it blocks the loop or keeps it busy."""
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, self._close_generator)
        try:
            with self._running(), refusals.if_stuck(lambda: self._callbacks_run, self.refuse):
                yield
        except Livelock:
            busy = f"it keeps the loop busy for {self._turns_max:,} turns without ever sleeping"
            raise CannotJudge(busy) from None
        finally:
            sys.set_asyncgen_hooks(*hooks)

    def run_turn(self, callbacks_max: int = sys.maxsize) -> int:
        """Runs the rest of this turn, or a new one, from inside the loop. Counts the callbacks."""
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
            self._work = 0
            try:
                if handle.callback is not None:
                    handle.context.run(handle.callback, *handle.arguments)
            except (Exception, asyncio.CancelledError) as error:
                self.call_exception_handler(
                    {"message": "Exception in callback", "exception": error}
                )
                self._log("Exception in callback", error)
            if self._work > self._work_max:
                self._work = 0
                raise LoopBlocked("a task spins without yielding")
        return callbacks

    def run_until_idle(self) -> list[int]:
        """Turns until nothing is left to do at this instant. Counts each turn's callbacks."""
        turns: list[int] = []
        while not self.is_idle:
            if len(turns) == self._turns_max:
                raise Livelock("tasks keep each other busy and never sleep")
            turns.append(self.run_turn())
        if self._unlogged:
            self._log_unretrieved()
        return turns

    def refuse(self, deed: str) -> NoReturn:
        """Ends the check with no verdict, even if the code on the loop catches everything."""
        self._refusal = self._refusal or f"it {deed}{refusals.culprit()}"
        raise refusals.Refused

    def next_timer_ms(self) -> int | None:
        """How long until the next timer, rounded up."""
        due_us = self._next_due_us()
        return None if due_us is None else max(0, -((self._now_us - due_us) // 1000))

    def unretrieved(self) -> list[BaseException]:
        """The errors of finished tasks that nobody has asked for so far.

        A real loop reports these only when the garbage collector comes by.
        """
        self._failed = [task for task in self._failed if task._log_traceback]
        return [task._exception for task in self._failed if task._exception]

    def close(self) -> None:
        """Cancels what is left, without a word about it."""
        self._is_closing = True
        for _ in range(CLOSING_ROUNDS * self._keeps_errors):
            for task in list(self.tasks):
                task.cancel()
            with suppress(LoopBlocked):
                self.settle()
        self._is_closed = True
        self._ready.clear()
        self._timers.clear()
        self._left_in_turn = 0

    @contextmanager
    def _running(self) -> Iterator[None]:
        outer = asyncio._get_running_loop()
        asyncio._set_running_loop(self)
        try:
            with suppress(refusals.Refused):
                yield
        finally:
            asyncio._set_running_loop(outer)
        if self._refusal:
            raise CannotJudge(self._refusal)

    def _close_generator(self, generator: Any) -> None:
        if not self._is_closed:
            self.call_soon(self.create_task, generator.aclose())

    def _next_due_us(self) -> int | None:
        while self._timers and self._timers[0][2].callback is None:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def _forget(self, task: "asyncio.Task[Any]") -> None:
        del self.tasks[task]
        if task._log_traceback:
            self._failed.append(task)
            self._unlogged.append(task)

    def _log_unretrieved(self) -> None:
        tasks, self._unlogged = self._unlogged, []
        for task in (task for task in tasks if task._log_traceback):
            if self.may_yet_be_retrieved(task._exception):
                self._unlogged.append(task)
            else:
                self._log("Task exception was never retrieved", task._exception)

    def _log(self, message: str, error: BaseException | None) -> None:
        """As a real loop does. The referee shows it beside the story."""
        if self._keeps_errors and not self._is_closing:
            logging.getLogger("asyncio").error(message, exc_info=error)

    # What asyncio asks of a loop.

    def time(self) -> float:
        if self.creep_us:
            self.creep_us -= 1
            self._now_us += 1
        return self._now_us / 1e6

    def call_soon(self, callback: Any, *arguments: Any, context: Any = None) -> Any:
        handle = _Handle(callback, arguments, context, self._now_us)
        self._ready.append(handle)
        return handle

    call_soon_threadsafe = call_soon

    def call_later(self, delay: float, callback: Any, *arguments: Any, context: Any = None) -> Any:
        # What is left of a deadline on the wall clock may be a rounding error. It must pass too.
        delay_us = _microseconds(delay) or int(delay > 1e-8)
        return self._set_timer(self._now_us + delay_us, callback, arguments, context)

    def call_at(self, when: float, callback: Any, *arguments: Any, context: Any = None) -> Any:
        return self._set_timer(_microseconds(when), callback, arguments, context)

    def _set_timer(self, due_us: int, callback: Any, arguments: Any, context: Any) -> _Handle:
        handle = _Handle(callback, arguments, context, due_us)
        heapq.heappush(self._timers, (due_us, next(self._order), handle))
        return handle

    def create_future(self) -> "asyncio.Future[Any]":
        return Future(loop=self)

    def create_task(self, coro: Any, **options: Any) -> "asyncio.Task[Any]":
        task: asyncio.Task[Any] = (self._task_factory or self._new_task)(self, coro, **options)
        if self._keeps_errors:
            self.tasks[task] = None
            task.add_done_callback(self._forget)
        return task

    def _new_task(self, loop: "VirtualLoop", coro: Any, **options: Any) -> Task:
        return self.task_class(coro, loop=loop, **options)

    def set_task_factory(self, factory: Any) -> None:
        self._task_factory = factory

    def get_task_factory(self) -> Any:
        return self._task_factory

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        if self._keeps_errors:
            self.errors.append(context)

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return asyncio._get_running_loop() is self

    def is_closed(self) -> bool:
        return self._is_closed

    def run_in_executor(self, *arguments: Any) -> NoReturn:
        self.refuse(refusals.STARTS_A_THREAD)

    def _use_socket(self, *arguments: Any, **keywords: Any) -> NoReturn:
        self.refuse(refusals.OPENS_A_SOCKET)

    def _start_process(self, *arguments: Any, **keywords: Any) -> NoReturn:
        self.refuse(refusals.STARTS_A_PROCESS)

    create_connection = create_unix_connection = create_datagram_endpoint = _use_socket
    create_server = create_unix_server = getaddrinfo = getnameinfo = _use_socket
    sock_connect = sock_accept = sock_recv = sock_recv_into = sock_sendall = _use_socket
    add_reader = add_writer = _use_socket
    subprocess_exec = subprocess_shell = _start_process
