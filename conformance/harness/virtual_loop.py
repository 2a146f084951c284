"""An asyncio loop on virtual time that moves only when told, a turn at a time if need be.

Time is counted in whole microseconds, so sums of float delays meet exactly, and timers of one
instant fire in the order in which they were set. It has no sockets and no threads.
"""

import asyncio
import contextvars
import heapq
import itertools
import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, TypeVar

Result = TypeVar("Result")

# Some code takes a wall-clock time of 0 for "unset".
EPOCH_SECONDS = 1024.0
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
    return round(min(seconds, NEVER_SECONDS) * 1e6)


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
    """

    creeps = False

    task_class = Task

    def __init__(self, work_max: int = 2000, turns_max: int = 1000) -> None:
        # Stands in for the module `time` in the code under test.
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
        self._work = 0
        self._now_us = self._reading_ns = 0
        self._ready: deque[_Handle] = deque()
        self._timers: list[tuple[int, int, _Handle]] = []
        self._order = itertools.count()
        self._failed: list[asyncio.Task[Any]] = []
        self._unlogged: list[asyncio.Task[Any]] = []
        self._is_closing = self._is_closed = False

    @property
    def now_ms(self) -> int:
        return self._now_us // 1000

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
        """One pass of the loop: what is ready now, then the timers that are due."""
        with self._running():
            self._turn()

    def settle(self) -> None:
        """Turns until nothing is left to do at this instant."""
        with self._running():
            self._settle()

    def advance(self, milliseconds: int, *, settle: bool = True) -> None:
        """Lets time pass. Without `settle`, the timers of the last instant have yet to fire."""
        end_us = self._now_us + milliseconds * 1000
        with self._running():
            while self._now_us < end_us:
                self._settle()
                due_us = self._next_due_us()
                self._now_us = end_us if due_us is None else min(due_us, end_us)
            if settle:
                self._settle()

    def next_timer_ms(self) -> int | None:
        """How long until the next timer, rounded up."""
        due_us = self._next_due_us()
        return None if due_us is None else -((self._now_us - due_us) // 1000)

    def unretrieved(self) -> list[BaseException]:
        """The errors of finished tasks that nobody has asked for so far.

        A real loop reports these only when the garbage collector comes by.
        """
        self._failed = [task for task in self._failed if task._log_traceback]
        return [task._exception for task in self._failed if task._exception]

    def close(self) -> None:
        """Cancels what is left, without a word about it."""
        self._is_closing = True
        for _ in range(CLOSING_ROUNDS):
            for task in list(self.tasks):
                task.cancel()
            with suppress(LoopBlocked):
                self.settle()
        self._is_closed = True

    @contextmanager
    def _running(self) -> Iterator[None]:
        outer = asyncio._get_running_loop()
        asyncio._set_running_loop(self)
        try:
            yield
        finally:
            asyncio._set_running_loop(outer)

    def _next_due_us(self) -> int | None:
        while self._timers and self._timers[0][2].callback is None:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def _settle(self) -> None:
        for _ in range(self._turns_max):
            if not self._ready and self._next_due_us() != self._now_us:
                if self._unlogged:
                    self._log_unretrieved()
                return
            self._turn()
        raise Livelock("tasks keep each other busy and never sleep")

    def _turn(self) -> None:
        ready = self._ready
        while self._timers and self._timers[0][0] <= self._now_us:
            ready.append(heapq.heappop(self._timers)[2])
        for _ in range(len(ready)):
            handle = ready.popleft()
            if handle.callback is None:
                continue
            self._work = 0
            try:
                handle.context.run(handle.callback, *handle.arguments)
            except Exception as error:
                self.errors.append({"message": "Exception in callback", "exception": error})
                self._log("Exception in callback", error)
            if self._work > self._work_max:
                self._work = 0
                raise LoopBlocked("a task spins without yielding")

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
        if not self._is_closing:
            logging.getLogger("asyncio").error(message, exc_info=error)

    # What asyncio asks of a loop.

    def time(self) -> float:
        return self._now_us / 1e6

    def call_soon(self, callback: Any, *arguments: Any, context: Any = None) -> Any:
        handle = _Handle(callback, arguments, context, self._now_us)
        self._ready.append(handle)
        return handle

    call_soon_threadsafe = call_soon

    def call_later(self, delay: float, callback: Any, *arguments: Any, context: Any = None) -> Any:
        return self._set_timer(self._now_us + _microseconds(delay), callback, arguments, context)

    def call_at(self, when: float, callback: Any, *arguments: Any, context: Any = None) -> Any:
        return self._set_timer(_microseconds(when), callback, arguments, context)

    def _set_timer(self, due_us: int, callback: Any, arguments: Any, context: Any) -> _Handle:
        handle = _Handle(callback, arguments, context, max(due_us, self._now_us))
        heapq.heappush(self._timers, (handle.due_us, next(self._order), handle))
        return handle

    def create_future(self) -> "asyncio.Future[Any]":
        return Future(loop=self)

    def create_task(self, coro: Any, **options: Any) -> "asyncio.Task[Any]":
        task: asyncio.Task[Any] = self.task_class(coro, loop=self, **options)
        self.tasks[task] = None
        task.add_done_callback(self._forget)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        self.errors.append(context)

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return asyncio._get_running_loop() is self

    def is_closed(self) -> bool:
        return self._is_closed
