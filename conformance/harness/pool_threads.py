"""The callers of a `BlockingPool` as threads."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from types import CodeType, FrameType
from typing import Any, ClassVar

from schedref.conformance.errors import InputError
from schedref.conformance.harness.described import Plain
from schedref.conformance.harness.places import library_line
from schedref.conformance.harness.pool_adapter import PoolAdapter
from schedref.conformance.harness.pool_world import BlockError, Caller, PoolWorld
from schedref.conformance.harness.refusals import is_standard
from schedref.conformance.harness.sandbox import HERE
from schedref.conformance.harness.virtual_threads import (
    Job,
    Lock,
    VirtualThreads,
    sandbox_with_locks,
    switch_point,
)
from schedref.pools._server import Connection, Server


class Signal:
    """What one thread waits to be told, as an event or a future. That thread then runs next."""

    def __init__(self, threads: VirtualThreads) -> None:
        self._threads = threads
        self._waiter: Job | None = None
        self._value: bool | None = None

    def set(self, value: bool = True) -> None:
        self._value = value
        if self._waiter in self._threads.jobs and self._waiter:
            self._threads.run_next(self._waiter)

    def is_set(self) -> bool:
        return self._value is not None

    set_result, done = set, is_set

    def wait(self) -> bool:
        self._waiter = HERE.job
        HERE.job.wait(self.is_set)
        return bool(self._value)


class BlockingConnection(Connection):
    def close(self) -> None:
        switch_point()
        super().close()

    def ping(self) -> None:  # type: ignore[override]
        switch_point()
        self._fail_if_dropped()


class BlockingServer(Server):
    def connect(self) -> Connection:  # type: ignore[override]
        if self.is_slow:
            attempt: Any = Signal(HERE.loop)
            self._attempts.append(attempt)
            if not attempt.wait():
                raise ConnectionRefusedError("the fake server refuses")
        else:
            switch_point()
        return self._accept(BlockingConnection)


class ThreadWorld(PoolWorld):
    """It is made and used inside `threads.entered()`."""

    _MOVES: ClassVar[dict[str, Callable[[Any, Plain], None]]] = {
        **PoolWorld._MOVES,
        "switch": lambda world, command: None,
    }

    def __init__(self, user: Any, threads: VirtualThreads, config: Plain) -> None:
        super().__init__(user, threads, BlockingServer(), config)
        self._threads = threads
        self._pool = self._call("create", lambda: user.create(self._limit))
        if config.get("switches_at_lines") and not isinstance(self._pool, Lock):
            threads.switching_code = _methods_of(type(self._pool))

    def abandon(self) -> None:
        self.server.speed_up()
        for caller in self._callers.values():
            caller.told_to_release.set()
        self._threads.abandon()

    def step(self, command: Plain) -> Plain:
        if command["type"] in ("switch", "expire"):
            for job in [job for job in self._threads.jobs if job.name == command["caller"]]:
                self._threads.run_next(job)
        return super().step(command)

    def _run(self, pause: Plain | None) -> None:
        threads, points = self._threads, (pause or {}).get("points", 0)
        threads.last = None
        super()._run(pause and {"turns": 0, "callbacks": points})
        self._reply["ready"] = [job.name for job in threads.ready()]
        if (job := threads.last) and job.is_preempted:
            line = library_line(self._frames(job), type(self._user))
            self._reply["preempted"] = {"caller": job.name, "line": line}

    def _call(self, name: str, method: Callable[[], Any]) -> Any:
        results: list[Any] = []
        job = self._threads.spawn(name, lambda: results.append(method()))
        self._wait_while(lambda: not job.done())
        job.result()
        return results.pop() if results else self._threads.refuse(f"never returns from `{name}`")

    def _count_free(self) -> Any:
        """In a thread, since a lock may be held. A count that has to wait is left out."""
        counts: list[int] = []
        job = self._threads.spawn("free", lambda: counts.append(self._user.free(self._pool)))
        self._threads.run_until_idle()
        job.result()
        return next(iter(counts), None)

    def _start_caller(self, name: str, deadline_ms: int | None) -> None:
        caller = self._callers[name] = Caller(name, deadline_ms, Signal(self._threads))
        caller.task = self._threads.spawn(name, lambda: self._use_pool(caller))

    def _use_pool(self, caller: Caller) -> None:
        user, pool = self._user, self._pool
        if hasattr(user, "use"):
            with user.use(pool) as held:
                self._hold(caller, held)
                if caller.is_broken:
                    user.discard(pool, held)
            return
        held = user.acquire(pool)
        if held is False:
            self._threads.refuse("returns False from `acquire`; raise its `timeout_error` instead")
        try:
            self._hold(caller, held)
        finally:
            (user.discard if caller.is_broken else user.release)(pool, held)

    def _hold(self, caller: Caller, held: Any) -> None:
        self._begin_block(caller, held)
        caller.told_to_release.wait()
        self._end_block(caller, BlockError() if caller.raises else None)
        if caller.raises:
            raise BlockError

    def _interrupt(self, caller: Caller, repeats: bool) -> None:
        """A thread cannot be cancelled. If it ever gets a slot, it gives it straight back."""
        caller.told_to_release.set()

    def _start_resizing(self, limit: int) -> Job:
        earlier = list(self._resizes)

        def resize() -> None:
            HERE.job.wait(lambda: all(job.done() for job in earlier))
            self._user.resize(self._pool, limit)
            self._resized(limit)

        return self._threads.spawn("resize", resize)

    def _start_closing(self) -> Job:
        return self._threads.spawn("close", lambda: self._user.close(self._pool))

    def _tasks_left(self) -> list[str]:
        jobs = self._threads.jobs
        return [job.name for job in jobs if job is self._closing or job.is_the_librarys]

    def _frames(self, task: Job) -> list[FrameType]:
        return [frame for frame in task.frames() if not _wraps_a_lock(frame)]


def _methods_of(pool: type) -> set[CodeType]:
    members = (member for base in pool.__mro__ for member in vars(base).values())
    codes = (inspect.unwrap(member).__code__ for member in members if inspect.isfunction(member))
    return {code for code in codes if not is_standard(code.co_filename)}


def _wraps_a_lock(frame: Any) -> bool:
    """A library's `with` or `wait()` says more than the wrapper in another of its modules."""
    if frame.f_code.co_name not in ("__enter__", "__exit__", "wait", "set"):
        return False
    module, outer = (each.f_globals.get("__name__", "") for each in (frame, frame.f_back))
    return bool(module != outer and module.partition(".")[0] == outer.partition(".")[0])


class BlockingPoolAdapter(PoolAdapter):
    world_class = ThreadWorld

    def _new_loop(self) -> VirtualThreads:
        return VirtualThreads()

    def _sandbox(self) -> ExitStack:
        return sandbox_with_locks()

    def _first_look(self) -> frozenset[str]:
        user = self._user
        for method in (each.partition("(")[0] for each in self.methods):
            if inspect.iscoroutinefunction(getattr(user, method, None)):
                raise InputError(f"{type(user).__name__}.{method} is async, so subclass `Pool`")
        if user.cancels:
            raise InputError(
                f"{type(user).__name__} sets `cancels`, but no thread can be cancelled"
            )
        return super()._first_look() | {"threads"}
