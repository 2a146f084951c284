"""Plays capacity commands to an asyncio implementation: its callers, its clock and its network."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from schedref.conformance.errors import HANG, TargetFailed
from schedref.conformance.harness.virtual_loop import LoopBlocked, VirtualLoop

Plain = dict[str, Any]
# A replica's name, and how to give its token back.
Grant = tuple[str, Callable[[], object]]
# Those that are not in `World.features`.
ROUTER_FEATURES = ("reservations", "unsent-reservations", "leases")


class Link:
    """Calls from the router to one queue, each way after the same delay, in the order sent."""

    def __init__(self, loop: VirtualLoop, latency_s: float, error: Callable[[], Exception]) -> None:
        self.is_down = False
        # How calls end once it is down.
        self.calls = "fail"
        self._hanging: list[asyncio.Future[Any]] = []
        self._loop = loop
        self._latency_s = latency_s
        self._error = error
        self._running: dict[asyncio.Future[Any], asyncio.Task[Any]] = {}

    def send(self, method: Callable[..., object], *arguments: Any) -> None:
        self._loop.call_later(self._latency_s, lambda: self.is_down or method(*arguments))

    def call(self, method: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
        answer = self._loop.create_future()
        self._loop.call_later(self._latency_s, self._arrive, answer, partial(method, *arguments))
        return answer

    def cancel(self, answer: "asyncio.Future[Any]") -> None:
        """Cancels a call at the far end, if it still runs when the message gets there."""
        self.send(lambda: answer in self._running and self._running[answer].cancel())

    def cut(self, calls: str = "fail") -> None:
        self.is_down, self.calls = True, calls
        hanging, self._hanging = self._hanging, []
        for answer in hanging:
            self._break_off(answer)
        for task in self._running.values():
            task.cancel()

    def _break_off(self, answer: "asyncio.Future[Any]", *, had_begun: bool = True) -> None:
        if self.calls == "hang":
            self._hanging.append(answer)
        elif self.calls == "interrupt" and had_begun:
            self._reply(answer, answer.cancel)
        else:
            error = RuntimeError("the call went wrong") if self.calls == "raise" else self._error()
            self._reply(answer, partial(answer.set_exception, error))

    def _reply(self, answer: "asyncio.Future[Any]", settle: Callable[[], object]) -> None:
        self._loop.call_later(self._latency_s, lambda: answer.done() or settle())

    def _arrive(self, answer: "asyncio.Future[Any]", call: Callable[[], Any]) -> None:
        if self.is_down:
            self._break_off(answer, had_begun=False)
        else:
            self._running[answer] = self._loop.create_task(call())
            self._running[answer].add_done_callback(partial(self._finish, answer))

    def _finish(self, answer: "asyncio.Future[Any]", task: "asyncio.Task[Any]") -> None:
        del self._running[answer]
        if self.is_down or task.cancelled():
            self._break_off(answer)
        else:
            self._reply(answer, partial(answer.set_result, task.result()))


class Handle:
    """One router's way to one queue, as with a Ray actor: `handle.METHOD.remote(...)`."""

    def __init__(self, world: "World", queue: Any) -> None:
        self._world = world
        self._link = world.link
        self._router = world.routers_started
        self._queue = queue

    def __getattr__(self, name: str) -> Any:
        return SimpleNamespace(remote=partial(self._call, name))

    def _call(self, name: str, *arguments: Any) -> Any:
        if self._router != self._world.routers_started:
            # Its router has died.
            return self._world.loop.create_future()
        self._world.asked += name == "acquire"
        way = self._link.call if name in ("acquire", "renew") else self._link.send
        return way(getattr(self._queue, name), *arguments)


class World(ABC):
    """An adapter for one queue and its router. The abstract methods are called inside the loop."""

    features: tuple[str, ...] = ("ttl", "line-length", "router", "creeping-clock", "call-endings")
    loop: VirtualLoop

    @abstractmethod
    def start_queue(self) -> None:
        """Builds a queue that knows no replica."""

    @abstractmethod
    def start_router(self) -> None:
        """Builds a router that knows no replica. A dead one must send nothing more."""

    @abstractmethod
    def tell_queue(self, limits: dict[str, int]) -> None: ...

    @abstractmethod
    def tell_router(self, limits: dict[str, int]) -> None: ...

    @abstractmethod
    async def acquire(self, timeout_s: float | None) -> Grant | None:
        """Straight from the queue. None is a timeout."""

    @abstractmethod
    async def route(self, request_id: str, *, is_turned_away: bool, is_never_sent: bool) -> Grant:
        """Through the router. The flags are false without their features."""

    @abstractmethod
    def in_flight(self) -> dict[str, int]: ...

    @abstractmethod
    def in_line(self) -> int: ...

    def lost_connection(self) -> Exception:
        return ConnectionError("the queue is dead")

    def reset(self, config: Plain) -> None:
        self.close()
        # Ties may be broken by the global generator, and a case must replay.
        random.seed(0)
        self.loop = VirtualLoop()
        self._clock_creeps = config.get("clock_creeps", False)
        self.router: Plain | None = config["router"]
        self.latency_s: float = self.router["latency_ms"] / 1000 if self.router else 0
        self.acquire_timeout_s = self.router["acquire_timeout_ms"] / 1000 if self.router else None
        self.ttl_s = _seconds(config["ttl_ms"])
        self.limits: dict[str, int] = dict(sorted(config["replicas"].items()))
        self.asked = self.routers_started = 0
        self._waiting: dict[str, asyncio.Task[None]] = {}
        self._holding: dict[str, Grant] = {}
        # Those whose call may raise a CancelledError that is not meant for them.
        self._interrupted: set[str] = set()
        self.loop.call(self._start_queue)
        self._known = dict(self.limits)
        if self.router:
            self.loop.call(self._start_router)
        self.loop.settle()

    def step(self, command: Plain) -> Plain:
        self._began_ms, self.asked = self.loop.now_ms, 0
        self._answers: list[Plain] = []
        try:
            self.loop.creeps = self._clock_creeps
            self._play(command)
            self.loop.settle()
            self._stop_the_clock()
        except LoopBlocked as frozen:
            raise TargetFailed(HANG, f"the event loop is frozen: {frozen}") from None
        for error in self.loop.errors:
            if error["message"] == "Exception in callback":
                raise error["exception"]
        for caller, task in list(self._waiting.items()):
            if task.done():
                del self._waiting[caller]
                if not task.cancelled():
                    task.result()
        reply: Plain = {"answers": self._answers, "asked": self.asked}
        if not self.link.is_down:
            reply["in_flight"] = self.loop.call(self.in_flight)
            reply["in_line"] = self.in_line()
        return reply

    def close(self) -> None:
        if hasattr(self, "loop"):
            self.loop.close()

    def busy(self, replica: str) -> int:
        """What a probe of the replica finds."""
        return sum(held == replica for held, _ in self._holding.values())

    def _stop_the_clock(self) -> None:
        """A queue may notice an expiry only when it is looked at, and the reply must show both."""
        if self.loop.creeps:
            self.loop.creeps = False
            self.loop.call(self.in_flight)
            self.loop.settle()

    def _play(self, command: Plain) -> None:
        if command["type"] == "race":
            first, second = self._prepare(command["first"]), self._prepare(command["second"])
            self.loop.call(first)
            for _ in range(command["turns"]):
                self.loop.turn()
            self.loop.call(second)
        elif command["type"] == "wait":
            racing = self._prepare(command["racing"])
            self.loop.advance(command["ms"], settle=False)
            # In one pass of the loop with the timers of this instant, and ahead of them.
            self.loop.call_soon(racing)
        else:
            self.loop.call(self._prepare(command))

    def _prepare(self, action: Plain | None) -> Callable[[], object]:
        """Whether an action is possible is decided now, at the start of the step."""
        match action or {}:
            case {"type": "acquire", "caller": caller} as acquire:
                if caller not in self._waiting and caller not in self._holding:
                    return partial(self._acquire, acquire)
            case {"type": "release", "caller": caller} if caller in self._holding:
                return lambda: self._holding.pop(caller)[1]()
            case {"type": "cancel", "caller": caller}:
                return partial(self._cancel, caller)
            case {"type": "register", "replica": replica, "limit": limit}:
                return partial(self._set_limit, replica, limit)
            case {"type": "unregister", "replica": replica}:
                return partial(self._set_limit, replica, None)
            case {"type": "queue_dies"} if self.router:
                return partial(self._end_queue, (action or {}).get("calls", "fail"))
            case {"type": "queue_restarts"} if self.link.is_down:
                return self._replace_queue
            case {"type": "router_dies"} if self.router:
                return self._start_router
        return lambda: None

    def _cancel(self, caller: str) -> None:
        self._interrupted.discard(caller)
        if caller in self._waiting:
            self._waiting[caller].cancel()

    def _end_queue(self, calls: str) -> None:
        if calls == "interrupt":
            self._interrupted.update(self._waiting)
        self.link.cut(calls)

    def _replace_queue(self) -> None:
        """By now the old one is known to be dead, and calls to it say so."""
        self.link.cut()
        self._start_queue()

    def _start_queue(self) -> None:
        self.link = Link(self.loop, self.latency_s, self.lost_connection)
        self.start_queue()
        self.tell_queue(self.limits)

    def _start_router(self) -> None:
        self.routers_started += 1
        for caller in self._waiting:
            self._cancel(caller)
        self._holding.clear()
        self.start_router()
        self.tell_router(self._known)

    def _tell_router(self, limits: dict[str, int]) -> None:
        self._known = limits
        self.tell_router(limits)

    def _set_limit(self, replica: str, limit: int | None) -> None:
        if limit is None:
            self.limits.pop(replica, None)
        else:
            self.limits[replica] = limit
        self.tell_queue(self.limits)
        if self.router and self.router["lag_ms"]:
            lag_s = self.router["lag_ms"] / 1000
            self.loop.call_later(lag_s, self._tell_router, dict(self.limits))
        elif self.router:
            self._tell_router(dict(self.limits))

    def _acquire(self, action: Plain) -> None:
        caller = action["caller"]
        ask: Callable[[], Awaitable[Grant | None]]
        if self.router:
            # The prefixes keep a caller's name apart from a shared id.
            shared = action["request_id"]
            flags = {name: action.get(name, False) for name in ("is_turned_away", "is_never_sent")}
            request_id = f"shared {shared}" if shared else f"own {caller}"
            ask = partial(self.route, request_id, **flags)
        else:
            ask = partial(self.acquire, _seconds(action["timeout_ms"]))
        self._waiting[caller] = self.loop.create_task(self._caller(caller, ask))

    async def _caller(self, caller: str, ask: Callable[[], Awaitable[Grant | None]]) -> None:
        try:
            grant = await ask()
        except asyncio.CancelledError:
            if caller not in self._interrupted:
                raise
            # A router may pass the error on. Its caller then asks again.
            self._interrupted.remove(caller)
            await self._caller(caller, ask)
            return
        if grant:
            self._holding[caller] = grant
        at_ms = self.loop.now_ms - self._began_ms
        self._answers.append({"caller": caller, "replica": grant and grant[0], "at_ms": at_ms})


def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000
