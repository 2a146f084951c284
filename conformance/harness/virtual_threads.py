"""Real threads that run one at a time, on the virtual clock.

A thread can be stopped at a switch point: before it takes a lock, after it releases one, and as
it sleeps or uses a fake connection. Conditions, semaphores, events and queues are Python's own,
built on these locks. Unless it is stopped, a thread runs until it blocks. Then the first in line
that can run takes its place.
"""

import _thread
import queue
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from types import CodeType, FrameType
from typing import Any, NoReturn
from unittest import mock

from schedref.conformance.harness import refusals
from schedref.conformance.harness.sandbox import HERE, sandbox
from schedref.conformance.harness.virtual_loop import EPOCH_SECONDS, NEVER_SECONDS, VirtualLoop

# A thread that has passed so many switch points in a row may be spinning, and goes to the back.
POINTS_IN_A_ROW_MAX = 500
POINTS_MAX = 100_000
# A thread that has caught `Abandoned` so often is left blocked.
UNWINDINGS_MAX = 100
_START, _JOIN = threading.Thread.start, threading.Thread.join
_THREADING: Any = threading


class Abandoned(SystemExit):
    """Ends a thread that still waits when its case is over."""


def _always() -> bool:
    return True


def switch_point() -> None:
    if HERE.job:
        HERE.job.wait()


class Lock:
    """In a thread that no scheduler runs, it is just the real lock."""

    def __init__(self, real: _thread.LockType | None = None) -> None:
        self._real = real or _thread.allocate_lock()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if HERE.job is None or (timeout != -1 and (timeout < 0 or not blocking)):
            return self._real.acquire(blocking, timeout)
        seconds = 0 if not blocking else None if timeout == -1 else timeout
        HERE.job.wait(lambda: not self._real.locked(), seconds)
        return self._real.acquire(False)

    def release(self) -> None:
        self._real.release()
        switch_point()

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_real"), name)


class Job:
    """A thread under the scheduler. It ends as an asyncio task does, but is never cancelled."""

    def __init__(self, scheduler: "VirtualThreads", name: str, thread: threading.Thread) -> None:
        self.name, self.thread = name, thread
        self.is_the_librarys = self.is_preempted = self._is_done = False
        self.due_us: int | None = None
        self._until: Callable[[], object] = _always
        self._error: BaseException | None = None
        self._scheduler = scheduler
        self._unwindings = 0
        self.baton = _thread.allocate_lock()
        self.baton.acquire()

    def done(self) -> bool:
        return self._is_done

    def cancelled(self) -> bool:
        return False

    def exception(self) -> BaseException | None:
        return self._error

    def result(self) -> None:
        if self._error:
            raise self._error

    def can_run(self) -> bool:
        is_due = self.due_us is not None and self.due_us <= self._scheduler.now_us
        return bool(is_due or self._until())

    def frames(self) -> list[FrameType]:
        """Outermost first."""
        innermost = sys._current_frames().get(self.thread.ident or 0)
        return [frame for frame, _ in traceback.walk_stack(innermost)][::-1] if innermost else []

    def run(self, body: Callable[[], object]) -> None:
        # A cycle would keep what the thread used from being freed as it ends.
        del vars(self.thread)["run"]
        self.baton.acquire()
        HERE.job, HERE.loop = self, self._scheduler
        HERE.instead = {"sleep": self._sleep, "start": self._scheduler.adopt}
        if self._scheduler.switching_code:
            sys.settrace(self._on_event)
        try:
            body()
        except BaseException as error:
            self._error = error
        vars(HERE).clear()
        self._is_done = True
        self._scheduler.baton.release()

    def _on_event(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            switch_point()
        return self._on_event if frame.f_code in self._scheduler.switching_code else None

    def wait(self, until: Callable[[], object] = _always, seconds: float | None = None) -> None:
        """A switch point, at which it stays until the condition holds or the time is up."""
        scheduler = self._scheduler
        self._until, self.due_us = until, None
        if seconds is not None:
            # What is left of a deadline may be a rounding error. It must pass too.
            delay_us = round(min(seconds, NEVER_SECONDS) * 1e6) or int(seconds > 0)
            self.due_us = scheduler.now_us + delay_us
        can_run = self.can_run()
        if scheduler.is_abandoned and self._unwindings < UNWINDINGS_MAX:
            if can_run:
                return
            self._unwindings += 1
            raise Abandoned
        if not (can_run and scheduler.lets_go_on()):
            self.is_preempted = can_run
            scheduler.baton.release()
            self.baton.acquire()
            if not self.can_run():
                raise Abandoned
        self._until, self.due_us, self.is_preempted = _always, None, False

    def _sleep(self, seconds: float) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        self.wait(lambda: False, seconds)


class VirtualThreads(VirtualLoop):
    """It keeps the loop's clock and refusals. Its callbacks are the runs between switch points."""

    def __init__(self) -> None:
        super().__init__(start_seconds=EPOCH_SECONDS, keeps_errors=False)
        # The line of unfinished jobs.
        self.jobs: list[Job] = []
        self.last: Job | None = None
        # Each line of these functions is a switch point too.
        self.switching_code: set[CodeType] = set()
        self.is_abandoned = False
        self.baton = _thread.allocate_lock()
        self.baton.acquire()
        self._points_left = self._adopted = 0

    @property
    def now_us(self) -> int:
        return self._now_us

    @property
    def is_idle(self) -> bool:
        return not any(self.ready())

    def ready(self) -> Iterator[Job]:
        return filter(Job.can_run, self.jobs)

    def spawn(self, name: str, body: Callable[[], object]) -> Job:
        job = self._start(name, threading.Thread(name=name), body)
        self.run_next(job)
        return job

    def adopt(self, thread: threading.Thread) -> None:
        """Starts one of the library's own threads."""

        def run(own_run: Callable[[], None] = thread.run) -> None:
            try:
                own_run()
            except Exception:
                if not self.is_abandoned:
                    traceback.print_exc()

        self._adopted += 1
        self._start(f"thread {self._adopted}", thread, run).is_the_librarys = True
        switch_point()

    def _start(self, name: str, thread: threading.Thread, body: Callable[[], object]) -> Job:
        job, starter = Job(self, name, thread), HERE.job
        thread.daemon = True
        vars(thread)["run"] = partial(job.run, body)
        # Starting is a real wait for the new thread.
        HERE.job = None
        try:
            _START(thread)
        finally:
            HERE.job = starter
        self.jobs.append(job)
        return job

    def run_next(self, job: Job) -> None:
        self.jobs.remove(job)
        self.jobs.insert(0, job)

    def lets_go_on(self) -> bool:
        """Counts a switch point at which the running thread need not stop."""
        self._callbacks_run += 1
        self._points_left -= 1
        return self._points_left > 0

    def run_turn(self, callbacks_max: int = POINTS_MAX) -> int:
        passed = 0
        while passed < callbacks_max and not self._refusal and (job := next(self.ready(), None)):
            self.run_next(job)
            points = self._points_left = min(callbacks_max - passed, POINTS_IN_A_ROW_MAX)
            self._hand_to(job)
            passed += points - self._points_left + (not job.is_preempted)
            if not (job.done() or (job.is_preempted and passed >= callbacks_max)):
                self.jobs.append(self.jobs.pop(0))
        if self._refusal:
            raise refusals.Refused
        return passed

    def run_until_idle(self) -> list[int]:
        passed = self.run_turn()
        if passed >= POINTS_MAX:
            self.refuse("spins without ever blocking or sleeping")
        return [passed] if passed else []

    def _hand_to(self, job: Job) -> None:
        self.last = job
        self._callbacks_run += 1
        job.baton.release()
        self.baton.acquire()
        if job.done():
            self.last = None
            self.jobs.remove(job)
            _JOIN(job.thread)

    def refuse(self, deed: str) -> NoReturn:
        if deed == refusals.BLOCKS_THE_LOOP and self.last and not self._refusal:
            self._refusal = (
                f"it {refusals.BLOCKS_A_THREAD}{refusals.culprit(self.last.frames()[-1])}"
            )
        super().refuse(deed)

    def abandon(self) -> None:
        """Lets the threads finish what they can, and then unwinds them."""
        self.run_until_idle()
        self.is_abandoned, self._points_left = True, POINTS_IN_A_ROW_MAX
        for job in list(self.jobs):
            self._hand_to(job)

    def _next_due_us(self) -> int | None:
        return min((job.due_us for job in self.jobs if job.due_us is not None), default=None)


def _join(thread: threading.Thread, timeout: float | None = None) -> None:
    jobs = HERE.loop.jobs if HERE.job else ()
    if job := next((each for each in jobs if each.thread is thread and each is not HERE.job), None):
        HERE.job.wait(job.done, timeout and max(timeout, 0))
    else:
        _JOIN(thread, timeout)


def sandbox_with_locks() -> ExitStack:
    """Until the stack is closed, the scheduler sees new locks and queues, and global locks."""
    simple_queue = vars(queue)["_PySimpleQueue"]
    reals = {threading.Lock: Lock, _thread.allocate_lock: Lock, queue.SimpleQueue: simple_queue}
    reals[_THREADING._CRLock or _THREADING._PyRLock] = _THREADING._PyRLock
    stack = sandbox(reals, {_thread.LockType: Lock})
    stack.enter_context(mock.patch.object(threading.Thread, "join", _join))
    return stack
