"""Fake replicas and callers around an asyncio router, on virtual time.

It plays the commands of `probe` and writes down what happens. The router makes every decision.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from schedref.conformance.harness.virtual_loop import Livelock, LoopBlocked, Task, VirtualLoop
from schedref.model.probe.messages import HAPPENINGS_MAX

Plain = dict[str, Any]
ProbeName = tuple[int, str]

# Tasks inherit it, so a probe knows which round sent it.
_ROUND: ContextVar[int] = ContextVar("round", default=0)


class _WatchedTask(Task):
    """Tells of its first cancellation when that is asked for, a turn before it arrives."""

    on_cancel: Any = None

    def cancel(self, msg: Any = None) -> bool:
        if self.on_cancel and not self.done():
            tell, self.on_cancel = self.on_cancel, None
            tell()
        return super().cancel(msg)


class _WatchedLoop(VirtualLoop):
    task_class = _WatchedTask


class CleanupError(Exception):
    def __init__(self, probe: ProbeName) -> None:
        super().__init__(f"the clean-up of batch {probe[0]}'s probe of {probe[1]!r} failed")


class _Listener(logging.Handler):
    def __init__(self, hear: Any) -> None:
        super().__init__(logging.WARNING)
        self._hear = hear

    def emit(self, record: logging.LogRecord) -> None:
        self._hear(f"{record.getMessage()} {record.exc_info[1] if record.exc_info else ''}")


class ProbeWorld(ABC):
    """A subclass connects one kind of router, and calls `drew` and `round` as that one acts."""

    loop: VirtualLoop

    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger
        self._listener = _Listener(self._hear)
        self._is_open = False

    @abstractmethod
    def build(self, config: Plain) -> None: ...

    @abstractmethod
    def add_replica(self, join: Plain) -> Any:
        """Makes the replica, whose probe calls `answer`. Returns what a log would call it."""

    @abstractmethod
    def update(self, listed: list[str]) -> None: ...

    @abstractmethod
    def report(self, replica: str, news: str, queue_length: int) -> None: ...

    @abstractmethod
    async def choose(self, request: Plain) -> str: ...

    @abstractmethod
    def view(self) -> dict[str, int | None]:
        """The router's replicas, each with the queue length that it trusts."""

    @abstractmethod
    def error(self, result: str) -> Exception:
        """What the probe of a dead or an unavailable replica raises."""

    def reset(self, config: Plain) -> None:
        self.close()
        self.loop = _WatchedLoop()
        self.loop.creeps = config.get("clock_creeps", False)
        self.loop.may_yet_be_retrieved = self._is_in_an_open_round
        self._behaviours: dict[str, Plain] = {}
        self._labels: dict[str, str] = {}
        self._listed: set[str] = set()
        self._callers: dict[str, asyncio.Task[None]] = {}
        self._happenings: list[Plain] = []
        self._told_ms = self._rounds_started = 0
        self._open_rounds: set[int] = set()
        self._probes: set[Any] = set()
        self._cleaning: dict[int, dict[str, Any]] = {}
        self._unlogged: dict[str, ProbeName] = {}
        self._raised_in: dict[BaseException, int] = {}
        self._unretrieved: set[BaseException] = set()
        self._frozen: LoopBlocked | None = None
        self._is_open = True
        self._logger.addHandler(self._listener)
        self._propagated, self._logger.propagate = self._logger.propagate, False
        self.loop.call(self.build, config)

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.loop.close()
            self._logger.removeHandler(self._listener)
            self._logger.propagate = self._propagated

    def step(self, command: Plain) -> Plain:
        self._happenings = []
        if self._frozen is None:
            try:
                self._play(command)
            except LoopBlocked as frozen:
                self._frozen = frozen
        if self._frozen is not None:
            return {"is_frozen": True, "has_yielded": isinstance(self._frozen, Livelock)}
        self._tell_time()
        view = self.loop.call(self.view)
        outsiders = {*self._probes, *self._callers.values()}
        return {
            "happenings": self._happenings,
            "members": sorted(view),
            "cached": {name: length for name, length in sorted(view.items()) if length is not None},
            "tasks": sum(task not in outsiders for task in self.loop.tasks),
            "unretrieved": self._newly_unretrieved() if command["turns"] is None else [],
        }

    def _play(self, command: Plain) -> None:
        if command["type"] == "wait":
            self._wait(command["ms"])
        else:
            self.loop.call(self._obey, command)
        if command["turns"] is None:
            self.loop.settle()
        for _ in range(command["turns"] or 0):
            self.loop.turn()

    def _wait(self, ms: int) -> None:
        end_ms = self.loop.now_ms + ms
        while (left_ms := end_ms - self.loop.now_ms) > 0:
            self.loop.settle()
            if len(self._happenings) >= HAPPENINGS_MAX:
                break
            self.loop.advance(min(left_ms, self.loop.next_timer_ms() or left_ms), settle=False)

    def _obey(self, command: Plain) -> None:
        kind = command["type"]
        name = command["request" if kind in ("request", "cancel") else "replica"]
        if kind == "join":
            if name not in self._behaviours:
                self._labels[name] = str(self.add_replica(command))
            self._behaviours[name] = command["behaviour"]
            self._listed.add(name)
            self.update(sorted(self._listed))
        elif kind == "leave":
            self._listed.discard(name)
            self.update(sorted(self._listed))
        elif kind == "become" and name in self._behaviours:
            self._behaviours[name] = command["behaviour"]
        elif kind == "report" and name in self._behaviours:
            self.report(name, command["news"], command["queue_length"])
        elif kind == "request" and name not in self._callers:
            task = self.loop.create_task(self._call(command))
            task.add_done_callback(partial(self._caller_ended, name))
            if not task.done():
                self._callers[name] = task
        elif kind == "cancel" and name in self._callers:
            self._callers[name].cancel()

    async def _call(self, request: Plain) -> None:
        """Tells of the replica in the very step in which the caller gets it."""
        self._tell("routed", request=request["request"], replica=await self.choose(request))
        self._callers.pop(request["request"], None)

    def _caller_ended(self, request: str, task: "asyncio.Task[None]") -> None:
        if task.cancelled():
            self._tell("request_cancelled", request=request)
        elif (error := task.exception()) is not None:
            self._tell("request_failed", request=request, error=repr(error))
        if self._callers.get(request) is task:
            del self._callers[request]

    def drew(self, replicas: Iterable[str], attempt: int) -> None:
        self._tell("drew", replicas=list(replicas), attempt=attempt)

    @contextmanager
    def round(self, replicas: Iterable[str], deadline_s: float = 0) -> Iterator[Plain]:
        """Put it around the router's own round. It yields the happening, to add a deadline to."""
        self._rounds_started += 1
        number, task = self._rounds_started, _current_task()
        self._open_rounds.add(number)
        task.on_cancel = partial(self._tell, "round_cancelled", round=number)
        _ROUND.set(number)
        is_cancelled = False
        try:
            yield self._tell(
                "round_started",
                round=number,
                replicas=list(replicas),
                deadline_ms=round(deadline_s * 1000),
            )
        except asyncio.CancelledError:
            is_cancelled = True
            raise
        finally:
            task.on_cancel = None
            # A round that outlives its case ends in the garbage collector, during a later case.
            if task.get_loop() is self.loop:
                self._open_rounds.remove(number)
                self._cleaning.pop(number, None)
                self._tell("round_ended", round=number, is_cancelled=is_cancelled)

    async def answer(self, replica: str) -> int:
        """One probe, from start to end."""
        number, behaviour, task = _ROUND.get(), self._behaviours[replica], _current_task()
        tell = partial(self._tell, round=number, replica=replica)
        tell("probe_sent")
        task.on_cancel = partial(tell, "probe_cancelled")
        self._probes.add(task)
        try:
            await self._pause(behaviour["answer_ms"])
            outcome = behaviour["result"]
        except asyncio.CancelledError:
            if number in self._open_rounds:
                self._cleaning.setdefault(number, {})[replica] = task
            await self._clean_up(behaviour["cleanup_ms"])
            outcome = behaviour["cleanup"]
        self._probes.remove(task)
        if outcome in ("answer", "late_answer"):
            tell("probe_ended", outcome=outcome, queue_length=behaviour["queue_length"])
            return int(behaviour["queue_length"])
        tell("probe_ended", outcome=outcome)
        raise self._failure((number, replica), outcome)

    async def _pause(self, ms: int | None) -> None:
        if ms != 0:
            await (self.loop.create_future() if ms is None else asyncio.sleep(ms / 1000))

    async def _clean_up(self, ms: int | None) -> None:
        """A second cancellation does not hurry it."""
        end_ms = None if ms is None else self.loop.now_ms + ms
        while self._is_open:
            with suppress(asyncio.CancelledError):
                await self._pause(None if end_ms is None else end_ms - self.loop.now_ms)
                break

    def _failure(self, probe: ProbeName, outcome: str) -> BaseException:
        error: Exception
        if outcome in ("stopped", "interrupted"):
            return asyncio.CancelledError()
        if outcome == "cleanup_error":
            error = CleanupError(probe)
            self._unlogged[str(error)] = probe
        else:
            error = RuntimeError("the probe failed") if outcome == "error" else self.error(outcome)
        self._raised_in[error] = probe[0]
        return error

    def _hear(self, text: str) -> None:
        """Recognises a log line by the error that it quotes, or the replica that it names."""
        quoted = [message for message in self._unlogged if message in text]
        for number, replica in map(self._unlogged.pop, quoted):
            self._tell("error_logged", round=number, replica=replica)
        for replica, task in self._cleaning.get(_ROUND.get(), {}).items():
            if self._labels[replica] in text and not task.done():
                self._tell("straggler_logged", round=_ROUND.get(), replica=replica)

    def _is_in_an_open_round(self, error: BaseException) -> bool:
        """A round in progress may yet look at the errors of its probes."""
        return self._raised_in.get(error) in self._open_rounds

    def _newly_unretrieved(self) -> list[str]:
        errors = [
            error
            for error in self.loop.unretrieved()
            if error not in self._unretrieved and not self._is_in_an_open_round(error)
        ]
        self._unretrieved.update(errors)
        return [type(error).__name__ for error in errors]

    def _tell_time(self) -> None:
        if self._told_ms < self.loop.now_ms:
            self._happenings.append({"type": "time_passed", "ms": self.loop.now_ms - self._told_ms})
            self._told_ms = self.loop.now_ms

    def _tell(self, kind: str, **fields: Any) -> Plain:
        happening = {"type": kind, **fields}
        if self._is_open:
            self._tell_time()
            self._happenings.append(happening)
        return happening


def _current_task() -> Any:
    return asyncio.current_task()
