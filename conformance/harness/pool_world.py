"""Callers that use a real pool on the virtual loop, and do what the commands of `pool` say."""

import asyncio
import gc
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

from schedref.conformance.harness.described import Plain, called, describe
from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.pools._server import Connection, Server

# How long a calm stretch waits for what is owed, and through how many timers at most.
PATIENCE_MS = 600_000
TIMERS_MAX = 20_000


class BlockError(Exception):
    """What a holder raises in its block."""


def _is_the_blocks(error: BaseException) -> bool:
    """A task group around the block wraps it."""
    inner: list[BaseException] = getattr(error, "exceptions", [])
    return isinstance(error, BlockError) or (len(inner) == 1 and _is_the_blocks(inner[0]))


class _Caller:
    task: "asyncio.Task[None]"

    def __init__(self, name: str, deadline_ms: int | None) -> None:
        self.name = name
        self.deadline_ms = deadline_ms
        self.stage = "asking"
        self.resource: int | None = None
        self.told_to_release = asyncio.Event()
        self.is_broken = self.raises = False
        self.is_cancelled = False


class PoolWorld:
    """One case. It is made and used inside `loop.entered()`."""

    def __init__(self, user: Any, loop: VirtualLoop, config: Plain) -> None:
        self.server = Server()
        # Only the first look at a pool keeps errors: a traceback keeps what a finalizer may free.
        self.on_error: Callable[[BaseException], None] = lambda error: None
        self._user = user
        self._loop = loop
        self._limit: int = config["limit"]
        self._timeout_ms: int | None = config["timeout_ms"]
        self._is_slow: bool = config["is_slow"]
        self._callers: dict[str, _Caller] = {}
        self._connections: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._resources: list[object] = []
        self._resizes: list[asyncio.Task[None]] = []
        self._events: list[Plain] = []
        self._step_began_ms = loop.now_ms
        self._has_refused = self._is_closed = False
        user.timeout = None if self._timeout_ms is None else self._timeout_ms / 1000
        user.connect = self._connect
        creating = loop.create_task(called(user.create, self._limit))
        self._wait_while(lambda: not creating.done())
        if not creating.done():
            loop.refuse("never returns from `create`")
        self._pool = creating.result()

    def step(self, command: Plain) -> Plain:
        if self._is_closed:
            return {}
        self._events = []
        self._step_began_ms = self._loop.now_ms
        self.server.is_slow = self._is_slow
        reply: Plain = self._HANDLERS[command["type"]](self, command)
        return {**reply, "took_ms": self._loop.now_ms - self._step_began_ms}

    def abandon(self) -> None:
        """Lets every task end on this loop, rather than in the garbage collector."""
        self.server.speed_up()
        for _ in range(5):
            for task in (tasks := asyncio.all_tasks(self._loop)):
                task.cancel()
            if not tasks:
                break
            self._loop.run_until_idle()

    # The moves.

    def _ask(self, command: Plain) -> Plain:
        self._loop.jump(command["after_ms"])
        if command["caller"] not in self._callers:
            self._start(command["caller"])
        return self._run(command["then"])

    def _release(self, command: Plain) -> Plain:
        caller = self._callers.get(command["caller"])
        if caller and caller.stage == "holding" and not caller.told_to_release.is_set():
            caller.is_broken = command["is_broken"]
            caller.raises = command.get("raises", False) and not caller.is_broken
            caller.told_to_release.set()
        return self._run(command["then"])

    def _cancel(self, command: Plain) -> Plain:
        if caller := self._callers.get(command["caller"]):
            caller.is_cancelled = True
            caller.task.cancel()
        return self._run(command["then"])

    def _expire(self, command: Plain) -> Plain:
        caller = self._callers.get(command["caller"])
        if caller and caller.stage == "asking" and caller.deadline_ms is not None:
            self._loop.jump(max(0, caller.deadline_ms - self._loop.now_ms))
        return self._run(command["then"])

    def _answer(self, command: Plain) -> Plain:
        self._has_refused |= command["fails"]
        self.server.answer(command["position"], accepts=not command["fails"])
        return self._run(command["then"])

    def _resize(self, command: Plain) -> Plain:
        async def resize(earlier: "list[asyncio.Task[None]]") -> None:
            for task in earlier:
                await task
            await called(self._user.resize, self._pool, command["limit"])
            self._limit = command["limit"]
            self._note("", "resized", limit=self._limit)

        self._resizes.append(self._loop.create_task(resize(list(self._resizes))))
        return self._run(command["then"])

    # The calm stretches.

    def _calm(self, command: Plain) -> Plain:
        self._let_calm()
        return self._calm_reply()

    def _drain(self, command: Plain) -> Plain:
        self._let_all_release()
        return self._calm_reply()

    def _refill(self, command: Plain) -> Plain:
        self._let_all_release()
        if self._has_refused:
            # A pool may rightly turn callers away for a while after a failure.
            self._wait_while(lambda: True)
        self._events = []
        for number in range(self._limit + 1):
            self._start(f"newcomer {number}")
            self._let_calm()
        holders = self._at("holding")
        errors = (event["error"] for event in self._events if "error" in event)
        reply = {
            "admitted": len(holders),
            "resources": [each.resource for each in holders if each.resource is not None],
            "error": next(errors, ""),
        }
        self._send_all_away()
        if len(self.server.open) > self._limit:
            self._collect_garbage()
        known = {connection.number for connection in self._connections}
        return {**reply, "unclosed": len(self.server.open - known)}

    def _close(self, command: Plain) -> Plain:
        self._send_all_away()
        self._is_closed = True
        closing = self._loop.create_task(called(self._user.close, self._pool))
        self._wait_while(lambda: bool(self.server.open or self._tasks_of_the_pool()))
        if closing.done():
            closing.result()
        names = (
            "close" if task is closing else getattr(task.get_coro(), "__qualname__", "a task")
            for task in self._tasks_of_the_pool()
        )
        return {"unclosed": len(self.server.open), "tasks": sorted(names)}

    _HANDLERS: ClassVar[dict[str, Callable[[Any, Plain], Plain]]] = {
        "ask": _ask,
        "release": _release,
        "cancel": _cancel,
        "expire": _expire,
        "answer": _answer,
        "resize": _resize,
        "calm": _calm,
        "drain": _drain,
        "refill": _refill,
        "close": _close,
    }

    # A caller's life.

    def _start(self, name: str) -> None:
        deadline_ms = None if self._timeout_ms is None else self._loop.now_ms + self._timeout_ms
        caller = self._callers[name] = _Caller(name, deadline_ms)
        caller.task = self._loop.create_task(self._use_pool(caller))

    async def _use_pool(self, caller: _Caller) -> None:
        user, pool = self._user, self._pool
        if hasattr(user, "use"):
            async with user.use(pool) as held:
                await self._hold(caller, held)
                if caller.is_broken:
                    await called(user.discard, pool, held)
            return
        held = await called(user.acquire, pool)
        try:
            await self._hold(caller, held)
        finally:
            await called(user.discard if caller.is_broken else user.release, pool, held)

    async def _hold(self, caller: _Caller, held: Any) -> None:
        caller.stage = "holding"
        caller.resource = self._number_of(self._user.resource(held))
        self._note_of(caller, "granted", resource=caller.resource)
        try:
            await caller.told_to_release.wait()
            if caller.raises:
                raise BlockError
        except BaseException as error:
            caller.is_broken = False
            self._note_of(caller, "releasing", error=type(error).__name__)
            raise
        else:
            self._note_of(caller, "discarding" if caller.is_broken else "releasing")
        finally:
            caller.stage = "releasing"

    def _number_of(self, resource: object) -> int | None:
        if resource is None or isinstance(resource, Connection):
            return None if resource is None else resource.number
        for number, known in enumerate(self._resources, 1):
            if known is resource or (isinstance(known, (int, str)) and known == resource):
                return number
        self._resources.append(resource)
        return len(self._resources)

    async def _connect(self) -> Connection:
        connection = await self.server.connect()
        self._connections.add(connection)
        return connection

    def _note_endings(self) -> None:
        for caller in [each for each in self._callers.values() if each.task.done()]:
            del self._callers[caller.name]
            if caller.task.cancelled():
                self._note(caller.name, "cancelled")
            elif (error := caller.task.exception()) is None or _is_the_blocks(error):
                self._note(caller.name, "done")
            elif isinstance(error, self._user.timeout_error):
                self._note(caller.name, "timed_out", error=describe(error))
            elif isinstance(error, self._user.full_error):
                self._note(caller.name, "refused", error=describe(error))
            else:
                self.on_error(error)
                self._note(caller.name, "failed", error=describe(error))
        while self._resizes and self._resizes[0].done():
            self._resizes.pop(0).result()

    def _note_of(self, caller: _Caller, what: str, **more: Any) -> None:
        if self._callers.get(caller.name) is caller:
            self._note(caller.name, what, **more)

    def _note(self, caller: str, what: str, **more: Any) -> None:
        at_ms = self._loop.now_ms - self._step_began_ms
        self._events.append({"caller": caller, "what": what, "at_ms": at_ms, **more})

    def _at(self, stage: str) -> list[_Caller]:
        return [caller for caller in self._callers.values() if caller.stage == stage]

    # Running the loop.

    def _run(self, pause: Plain | None) -> Plain:
        loop, opened = self._loop, self.server.opened
        if pause is None:
            turns = loop.run_until_idle()
        else:
            turns = [loop.run_turn() for _ in range(pause["turns"]) if not loop.is_idle]
            if pause["callbacks"] and not loop.is_idle:
                turns.append(loop.run_turn(pause["callbacks"]))
        self._note_endings()
        return {
            "events": self._events,
            "waiting": [caller.name for caller in self._at("asking")],
            "connecting": len(self.server.pending()),
            "turns": turns,
            "is_idle": loop.is_idle,
            "opened": self.server.opened - opened,
        }

    def _calm_reply(self) -> Plain:
        free = self._user.free(self._pool) if hasattr(self._user, "free") else None
        waiting = [caller.name for caller in self._at("asking")]
        return {"events": self._events, "waiting": waiting, "free": free}

    def _let_calm(self) -> None:
        self.server.speed_up()
        self._wait_while(self._owes_something)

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
                caller.task.cancel()
            self._let_all_release()
            self._callers.clear()

    def _owes_something(self) -> bool:
        """Only decides whether to wait longer. The laws judge what comes of it."""
        asking, now_ms = self._at("asking"), self._loop.now_ms
        return bool(
            (asking and len(self._at("holding")) < self._limit)
            or self._resizes
            or self._at("releasing")
            or any(each.is_cancelled for each in asking)
            or any(each.deadline_ms is not None and each.deadline_ms <= now_ms for each in asking)
        )

    def _wait_while(self, is_owed: Callable[[], bool]) -> None:
        loop, end_ms = self._loop, self._loop.now_ms + PATIENCE_MS
        for timers in range(TIMERS_MAX):
            loop.run_until_idle()
            self._note_endings()
            if timers == 0 and is_owed():
                self._collect_garbage()
            if not is_owed() or loop.now_ms >= end_ms:
                return
            next_ms = loop.next_timer_ms()
            loop.jump(min(end_ms - loop.now_ms, PATIENCE_MS if next_ms is None else next_ms))
        loop.run_until_idle()
        self._note_endings()

    def _collect_garbage(self) -> None:
        """Some pools take a slot back in a finalizer."""
        gc.collect()
        self._loop.run_until_idle()
        self._note_endings()

    def _tasks_of_the_pool(self) -> "list[asyncio.Task[Any]]":
        ours = self._use_pool.__code__
        tasks = asyncio.all_tasks(self._loop)
        return [task for task in tasks if getattr(task.get_coro(), "cr_code", None) is not ours]
