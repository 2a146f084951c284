"""What the commands of `pool` do to a real pool, and what is seen of it.

A subclass brings the callers, such as asyncio's tasks, and the scheduler that runs them.
"""

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import FrameType
from typing import Any, ClassVar

from schedref.conformance.harness.described import Plain, describe
from schedref.conformance.harness.places import library_line
from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.pools._server import Connection, Server

# How long a calm stretch waits for what is owed, and through how many timers at most.
WAIT_MS_MAX = 600_000
TIMERS_MAX = 20_000
# A pool that polls would spend most of a check in the time that passes while nothing is owed.
TIMERS_IN_A_WAIT_MAX = 1000
TIMERS_IN_A_REFILL_MAX = 50


class BlockError(Exception):
    """What a holder raises in its block."""


class Caller:
    # As an asyncio task, it has `done`, `cancelled` and `exception`.
    task: Any

    def __init__(self, name: str, deadline_ms: int | None, told_to_release: Any) -> None:
        self.name = name
        self.deadline_ms = deadline_ms
        self.told_to_release = told_to_release
        self.stage = "asking"
        self.resource: int | None = None
        # The number of the fake connection that it holds.
        self.connection: int | None = None
        self.is_broken = self.raises = self.is_cancelled = False


class PoolWorld(ABC):
    """One case."""

    def __init__(self, user: Any, scheduler: VirtualLoop, server: Server, config: Plain) -> None:
        self.server = server
        # Only the first look at a pool keeps errors: a traceback keeps what a finalizer may free.
        self.on_error: Callable[[BaseException], None] = lambda error: None
        self.has_lent_a_connection = False
        self._user = user
        self._scheduler = scheduler
        self._limit: int = config["limit"]
        self._timeout_ms: int | None = config["timeout_ms"]
        self._is_slow: bool = config["is_slow"]
        self._callers: dict[str, Caller] = {}
        self._resources: list[object] = []
        # The connections that are being given back, or that a holder has given up as broken.
        self._leaving: set[int | None] = set()
        self._resizes: list[Any] = []
        self._closing: Any = None
        self._reply: Plain = {}
        self._step_began_ms = scheduler.now_ms
        self._has_refused = self._is_closed = False
        self._pool: Any = None
        server.on_close = self._note_closed
        user.timeout = None if self._timeout_ms is None else self._timeout_ms / 1000
        user.connect = server.connect

    @abstractmethod
    def _start_caller(self, name: str, deadline_ms: int | None) -> None:
        """Adds it to `_callers`. Its task calls `_begin_block` and `_end_block` around its hold."""

    @abstractmethod
    def _interrupt(self, caller: Caller, repeats: bool) -> None: ...

    @abstractmethod
    def _start_resizing(self, limit: int) -> Any:
        """A task that waits for earlier resizes, calls the user's, and then `_resized`."""

    @abstractmethod
    def _start_closing(self) -> Any: ...

    @abstractmethod
    def _tasks_left(self) -> list[str]:
        """The names of all that still run, but for the callers'."""

    @abstractmethod
    def _frames(self, task: Any) -> list[FrameType]:
        """Where it stands, outermost first."""

    def step(self, command: Plain) -> Plain:
        """A field of the reply that is at its default may be left out."""
        if self._is_closed:
            return {}
        reply = self._reply = {}
        self._step_began_ms = self._scheduler.now_ms
        self.server.is_slow = self._is_slow
        if move := self._MOVES.get(command["type"]):
            opened = self.server.opened
            move(self, command)
            self._run(command.get("then"))
            reply["opened"] = self.server.opened - opened
        else:
            self._CALM_STRETCHES[command["type"]](self, command)
        if self.server.open:
            reply["spare"] = len(self._spare())
        reply["took_ms"] = self._scheduler.now_ms - self._step_began_ms
        self._reply = {}
        return {field: value for field, value in reply.items() if value or field in _NOT_ZERO}

    # The moves.

    def _ask(self, command: Plain) -> None:
        self._scheduler.jump(command.get("after_ms", 0))
        if command["caller"] not in self._callers and self._closing is None:
            self._start(command["caller"])

    def _release(self, command: Plain) -> None:
        caller = self._callers.get(command["caller"])
        if caller and caller.stage == "holding" and not caller.told_to_release.is_set():
            caller.is_broken = command.get("is_broken", False)
            caller.raises = command.get("raises", False) and not caller.is_broken
            caller.told_to_release.set()

    def _cancel(self, command: Plain) -> None:
        if caller := self._callers.get(command["caller"]):
            caller.is_cancelled = True
            self._note_place(caller)
            self._interrupt(caller, command.get("repeats", False))

    def _expire(self, command: Plain) -> None:
        caller = self._callers.get(command["caller"])
        if caller and caller.stage == "asking" and caller.deadline_ms is not None:
            self._note_place(caller)
            self._scheduler.jump(max(0, caller.deadline_ms - self._scheduler.now_ms))

    def _answer(self, command: Plain) -> None:
        self._has_refused |= command["fails"]
        self.server.answer(command["position"], accepts=not command["fails"])

    def _resize(self, command: Plain) -> None:
        if self._closing is None:
            self._resizes.append(self._start_resizing(command["limit"]))

    def _drop(self, command: Plain) -> None:
        name = command["caller"]
        held = (each.connection for each in self._at("holding") if each.name == name)
        number = next(held, None) if name else min(self._spare(), default=None)
        if number is not None and number in self.server.open:
            self._note(name, "dropped", resource=number)
            self.server.drop(number)

    def _shutdown(self, command: Plain) -> None:
        self._closing = self._closing or self._start_closing()

    _MOVES: ClassVar[dict[str, Callable[[Any, Plain], None]]] = {
        "ask": _ask,
        "release": _release,
        "cancel": _cancel,
        "expire": _expire,
        "answer": _answer,
        "resize": _resize,
        "drop": _drop,
        "shutdown": _shutdown,
    }

    # The calm stretches.

    def _calm(self, command: Plain) -> None:
        self._let_calm()
        self._let_time_pass(command.get("wait_ms", 0), TIMERS_IN_A_WAIT_MAX)
        self._measure()

    def _drain(self, command: Plain) -> None:
        self._let_all_release()
        self._measure()

    def _refill(self, command: Plain) -> None:
        reply, wait_ms = self._reply, command.get("wait_ms", 0)
        self._let_all_release()
        if self._closing is None:
            if self._has_refused:
                # A pool may rightly turn callers away for a while after a failure.
                self._wait_while(lambda: True)
            reply["events"] = []
            for number in range(self._limit + 1):
                self._start(f"newcomer {number}")
                self._let_calm()
            holders = self._at("holding")
            reply["admitted"] = len(holders)
            reply["resources"] = [each.resource for each in holders if each.resource is not None]
            reply["error"] = next((one["error"] for one in reply["events"] if "error" in one), "")
            self._let_time_pass(wait_ms, TIMERS_IN_A_REFILL_MAX)
            reply["admitted_late"] = max(0, len(self._at("holding")) - len(holders))
            self._send_all_away()
            if len(self.server.open) > self._limit:
                self._collect_garbage()
            reply["unclosed"] = len(self.server.open.difference(self.server.connections))
            self._let_time_pass(wait_ms, TIMERS_IN_A_REFILL_MAX)
        reply["events"] = []

    def _close(self, command: Plain) -> None:
        self._send_all_away()
        self._shutdown(command)
        self._is_closed = True
        self._wait_while(lambda: bool(self.server.open or self._tasks_left()))
        if self._closing.done():
            self._closing.result()
        self._reply.update(events=[], unclosed=len(self.server.open), tasks=self._tasks_left())

    _CALM_STRETCHES: ClassVar[dict[str, Callable[[Any, Plain], None]]] = {
        "calm": _calm,
        "drain": _drain,
        "refill": _refill,
        "close": _close,
    }

    # What is seen.

    def _start(self, name: str) -> None:
        timeout_ms, now_ms = self._timeout_ms, self._scheduler.now_ms
        self._start_caller(name, timeout_ms and now_ms + timeout_ms)

    def _begin_block(self, caller: Caller, held: Any) -> None:
        resource = self._user.resource(held)
        caller.stage = "holding"
        if isinstance(resource, Connection):
            caller.resource = caller.connection = resource.number
            self.has_lent_a_connection = True
            self._leaving.discard(resource.number)
            if resource.is_closed and not resource.is_dropped:
                self._add("lent_closed", caller.name)
        elif resource is not None:
            caller.resource = self._number_of(resource)
        if self._callers.get(caller.name) is caller:
            self._note(caller.name, "granted", resource=caller.resource)

    def _end_block(self, caller: Caller, error: BaseException | None) -> None:
        caller.stage = "releasing"
        caller.is_broken &= error is None
        self._leaving.add(caller.connection)
        if self._callers.get(caller.name) is caller:
            how = {"error": type(error).__name__} if error else {}
            self._note(caller.name, "discarding" if caller.is_broken else "releasing", **how)

    def _resized(self, limit: int) -> None:
        self._limit = limit
        self._note("", "resized", limit=limit)

    def _number_of(self, resource: object) -> int:
        for number, known in enumerate(self._resources, 1):
            if known is resource or (isinstance(known, (int, str)) and known == resource):
                return number
        self._resources.append(resource)
        return len(self._resources)

    def _note_endings(self) -> None:
        for caller in [each for each in self._callers.values() if each.task.done()]:
            del self._callers[caller.name]
            if caller.task.cancelled():
                self._note(caller.name, "cancelled")
            elif (error := caller.task.exception()) is None or _is_the_blocks(error):
                self._note(caller.name, "done")
                if not (caller.is_broken or caller.raises):
                    self._leaving.discard(caller.connection)
            elif isinstance(error, self._user.timeout_error):
                self._note(caller.name, "timed_out", error=describe(error))
            elif isinstance(error, self._user.full_error):
                self._note(caller.name, "refused", error=describe(error))
            else:
                self.on_error(error)
                self._note(caller.name, "failed", error=describe(error))
        while self._resizes and self._resizes[0].done():
            self._resizes.pop(0).result()

    def _note_closed(self, number: int) -> None:
        for caller in self._at("holding"):
            if caller.connection == number:
                self._add("closed_in_use", caller.name)

    def _note_connections(self) -> None:
        """Only when nothing is ready to run, since a pool may be about to close one."""
        server = self.server
        opening, kept = len(server.pending()), server.open - self._leaving
        if opening + len(kept) > self._limit:
            # One that nothing refers to is lost, which another law reports.
            gc.collect()
            kept.intersection_update(server.connections)
        self._reply["most_open"] = max(self._reply.get("most_open", 0), opening + len(kept))

    def _note_place(self, caller: Caller) -> None:
        frames = self._frames(caller.task) if caller.stage != "holding" else []
        if line := library_line(frames, type(self._user)):
            is_connecting = any(one.f_code is type(self.server).connect.__code__ for one in frames)
            connecting = {"is_connecting": True} if is_connecting else {}
            self._add("places", {"caller": caller.name, "line": line, **connecting})

    def _note(self, caller: str, what: str, **more: Any) -> None:
        if at_ms := self._scheduler.now_ms - self._step_began_ms:
            more["at_ms"] = at_ms
        self._add("events", {"caller": caller, "what": what, **more})

    def _add(self, field: str, item: Any) -> None:
        self._reply.setdefault(field, []).append(item)

    def _at(self, stage: str) -> list[Caller]:
        return [caller for caller in self._callers.values() if caller.stage == stage]

    def _spare(self) -> set[int]:
        return self.server.open.difference(each.connection for each in self._callers.values())

    def _count_free(self) -> Any:
        return self._user.free(self._pool)

    def _measure(self) -> None:
        if hasattr(self._user, "free") and self._closing is None:
            self._reply["free"] = self._count_free()
        self._reply["waiting"] = [caller.name for caller in self._at("asking")]
        if self._owes_something():
            for caller in self._callers.values():
                self._note_place(caller)

    # Running the scheduler.

    def _run(self, pause: Plain | None) -> None:
        scheduler = self._scheduler
        if pause is None:
            turns = self._settle()
        else:
            turns = [scheduler.run_turn() for _ in range(pause["turns"]) if not scheduler.is_idle]
            if pause["callbacks"] and not scheduler.is_idle:
                turns.append(scheduler.run_turn(pause["callbacks"]))
            self._note_endings()
        self._reply.update(
            waiting=[caller.name for caller in self._at("asking")],
            connecting=len(self.server.pending()),
            turns=turns,
            is_idle=scheduler.is_idle,
        )

    def _settle(self) -> list[int]:
        turns = self._scheduler.run_until_idle()
        self._note_endings()
        if self.server.open or self.server.is_slow:
            self._note_connections()
        return turns

    def _let_calm(self) -> None:
        self.server.speed_up()
        self._wait_while(self._owes_something)

    def _let_time_pass(self, wait_ms: int, timers_max: int) -> None:
        """Timers fire at their own times. If there are too many, less time passes."""
        scheduler, end_ms = self._scheduler, self._scheduler.now_ms + wait_ms
        for _ in range(timers_max):
            left_ms, next_ms = end_ms - scheduler.now_ms, scheduler.next_timer_ms()
            if next_ms is None or next_ms > left_ms:
                scheduler.jump(max(0, left_ms))
                break
            scheduler.jump(next_ms)
            self._settle()
        if wait_ms and self._owes_something():
            self._let_calm()

    def _let_all_release(self) -> None:
        self._let_calm()
        while holders := self._at("holding"):
            holders[0].told_to_release.set()
            self._let_calm()

    def _send_all_away(self) -> None:
        self._let_all_release()
        if self._callers:
            for caller in self._callers.values():
                caller.is_cancelled = True
                self._interrupt(caller, repeats=False)
            self._let_all_release()
            self._callers.clear()

    def _owes_something(self) -> bool:
        """Only decides whether to wait longer. The laws judge what comes of it."""
        asking = holding = 0
        for each in self._callers.values():
            if each.stage == "holding":
                holding += 1
            elif each.stage == "releasing" or each.is_cancelled or self._is_overdue(each):
                return True
            else:
                asking += 1
        return bool(self._resizes or (asking and holding < self._limit))

    def _is_overdue(self, caller: Caller) -> bool:
        return caller.deadline_ms is not None and caller.deadline_ms <= self._scheduler.now_ms

    def _wait_while(self, is_owed: Callable[[], bool]) -> None:
        self._settle()
        if not is_owed():
            return
        scheduler, end_ms = self._scheduler, self._scheduler.now_ms + WAIT_MS_MAX
        self._collect_garbage()
        for _ in range(TIMERS_MAX):
            if not is_owed() or scheduler.now_ms >= end_ms:
                return
            left_ms, next_ms = end_ms - scheduler.now_ms, scheduler.next_timer_ms()
            scheduler.jump(left_ms if next_ms is None else min(left_ms, next_ms))
            self._settle()

    def _collect_garbage(self) -> None:
        """Some pools take a slot back in a finalizer."""
        gc.collect()
        self._settle()


# The fields of a reply whose default is not zero or empty.
_NOT_ZERO = ("is_idle", "free", "admitted")


def _is_the_blocks(error: BaseException) -> bool:
    """A task group around the block wraps it."""
    inner: list[BaseException] = getattr(error, "exceptions", [])
    return isinstance(error, BlockError) or (len(inner) == 1 and _is_the_blocks(inner[0]))
