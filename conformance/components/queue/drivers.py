"""The three ways to use the engine's queue, each taking the commands that are meant for it."""

import asyncio
import gc
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, cast

from attrs import astuple, evolve

from schedref import engine
from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.invariants.text import Unknown
from schedref.model.queue import messages as say
from schedref.model.queue.messages import Command, Config, Reply

MICROSECOND = 1e-6
TURNED_AWAY = (engine.DeadlinePassed, engine.QueueFull, engine.NoWorker)

# Cases make the callback fail on purpose.
logging.getLogger("schedref.engine.queue").addHandler(logging.NullHandler())


def _given(**options: Any) -> dict[str, Any]:
    """Defaults are left to the engine, as a caller would leave them."""
    return {name: value for name, value in options.items() if value is not None}


def _unless_one(number: int) -> int | None:
    """A proof always gives it, since asking would double its paths."""
    return number if isinstance(number, Unknown) or number > 1 else None


def _engine_class(own: say.PolicyClass) -> engine.PolicyClass:
    return engine.PolicyClass(
        own.name,
        **_given(quantum=_unless_one(own.quantum)),
        policy=own.policy,
        busy_tokens=own.busy_tokens,
        busy_fraction=None if own.busy_quarters is None else own.busy_quarters / 4,
        request_limit=own.request_limit,
        raw_token_limit=own.raw_token_limit,
        cached_token_limit=own.cached_token_limit,
    )


def _options(submit: say.Submit) -> dict[str, Any]:
    return _given(
        tokens=_unless_one(submit.tokens),
        cached_tokens=submit.cached_tokens or None,
        worker=submit.pinned,
        strict_priority=submit.strict_priority or None,
        priority_jump=float(submit.jump_s) or None,
        timeout_s=submit.timeout_s,
    )


def _payloads(entries: Iterable[engine.QueueEntry[str]]) -> tuple[str, ...]:
    return tuple(entry.payload for entry in entries)


def _kept(queue: object) -> int:
    """The entries that have left, among all that the engine's own objects refer to."""
    found, unvisited = {id(queue): queue}, [queue]
    while unvisited:
        for part in gc.get_referents(unvisited.pop()):
            is_own = type(part).__module__.startswith(engine.__name__)
            if (is_own or isinstance(part, (dict, list, set, tuple))) and id(part) not in found:
                found[id(part)] = part
                unvisited.append(part)
    return sum(isinstance(one, engine.QueueEntry) and not one.is_waiting for one in found.values())


class Driver(ABC):
    queue: Any

    def __init__(self, config: Config) -> None:
        self.config = config
        self.now_s = 0.0
        self.early_readings = 0
        self._classes = [_engine_class(each) for each in config.classes]
        self._outcome = say.NOTHING

    @abstractmethod
    def holds(self, request: str) -> bool: ...

    @abstractmethod
    def call(self, **arguments: Any) -> None:
        """Hands in a request that the case does not follow."""

    @abstractmethod
    def _apply(self, command: Command) -> None: ...

    def step(self, command: Command) -> Reply:
        self._outcome = say.NOTHING
        try:
            self._apply(command)
        except TURNED_AWAY as error:
            self._note_error(cast(say.Submit, command).request, error)
        self.early_readings = 0
        return self._outcome

    def view(self) -> say.View:
        classes = tuple(self._class_view(each.name) for each in self._classes)
        raw_tokens = sum(each.raw_tokens for each in classes)
        return say.View(
            sum(each.requests for each in classes), raw_tokens, classes, _kept(self.queue)
        )

    def close(self) -> None:  # noqa: B027 - only one driver holds anything
        pass

    def _clock(self) -> float:
        if self.early_readings:
            self.early_readings -= 1
            return self.now_s - MICROSECOND
        return self.now_s

    def _class_view(self, name: str) -> say.ClassView:
        requests, tokens, cached_tokens, credit = astuple(self.queue.stats(name))
        return say.ClassView(name, requests, tokens, cached_tokens, credit, self._waiting(name))

    def _waiting(self, name: str) -> tuple[say.Waiting, ...]:
        return tuple(
            say.Waiting(
                getattr(entry.payload, "payload", entry.payload),
                None if entry.deadline == math.inf else int(entry.deadline),
                entry.worker,
            )
            for entry in self.queue.entries(name)
        )

    def _note(self, field: str, *items: Any) -> None:
        longer: dict[str, Any] = {field: (*getattr(self._outcome, field), *items)}
        self._outcome = evolve(self._outcome, **longer)

    def _note_error(self, request: str, error: Exception) -> None:
        if isinstance(error, engine.QueueFull):
            refusal = say.Refusal(cast(say.LimitKind, error.limit_kind), error.current, error.limit)
            self._outcome = evolve(self._outcome, refusal=refusal)
        else:
            self._note("failed" if isinstance(error, engine.NoWorker) else "expired", request)


class Bare(Driver):
    queue: engine.PolicyQueue[str]

    def __init__(self, config: Config, build: type[engine.PolicyQueue[str]]) -> None:
        super().__init__(config)
        count = _given(worker_count=None if config.workers == 1 else config.workers)
        self.queue = build(self._classes, clock=self._clock, **count)
        self._handles: dict[str, engine.QueueEntry[str]] = {}

    def holds(self, request: str) -> bool:
        return request in self._handles and self._handles[request].is_waiting

    def call(self, **arguments: Any) -> None:
        self.queue.enqueue("", **arguments)

    def view(self) -> say.View:
        return evolve(super().view(), requests=len(self.queue))

    def _apply(self, command: Command) -> None:
        queue = self.queue
        match command:
            case say.Submit(request, policy_class):
                self._handles[request] = queue.enqueue(request, policy_class, **_options(command))
            case say.Pop(rejects):
                entry = queue.pop((lambda head: head.payload not in rejects) if rejects else None)
                if entry:
                    self._note("served", say.Served(entry.payload))
            case say.RecheckWorker(worker):
                queue.recheck_worker(worker)
            case say.RecheckAllWorkers():
                queue.recheck_all_workers()
            case say.Advance():
                for _ in range(1 + self.early_readings):
                    self._note("expired", *_payloads(queue.expire()))
            case say.Cancel(request) if request in self._handles:
                if queue.cancel(self._handles[request]):
                    self._note("removed", request)
            case say.TakeIf(requests, name) if name is None or self.config.named(name):
                taken = queue.take_if(lambda entry: entry.payload in requests, name)
                self._note("removed", *_payloads(taken))
            case say.Retain(requests):
                queue.retain(lambda entry: entry.payload in requests)
            case say.Drain():
                self._note("removed", *_payloads(queue.drain()))


class _Host(Driver):
    def _add_workers(self) -> None:
        for worker in range(1, self.config.workers + 1):
            self._join(worker, self.config.batch_tokens)

    def _join(self, worker: int, batch_tokens: int) -> None:
        """The size of a batch is given only where a class reads it."""
        is_read = any(each.busy_fraction is not None for each in self._classes)
        self.queue.add_worker(worker, batch_tokens if is_read else None)


class Hosted(_Host):
    queue: engine.Dispatcher[str]

    def __init__(self, config: Config, build: type[engine.Dispatcher[str]]) -> None:
        super().__init__(config)
        self.queue = build(self._classes, self._on_ready, clock=self._clock)
        self._tickets: dict[str, engine.Ticket[str]] = {}
        self._started: list[engine.Ticket[str]] = []
        self._error: type[BaseException] | None = None
        self._add_workers()

    def holds(self, request: str) -> bool:
        return request in self._tickets and self._tickets[request].state in ("waiting", "running")

    def call(self, **arguments: Any) -> None:
        self.queue.submit("", **arguments)

    def _apply(self, command: Command) -> None:
        match command:
            case say.Submit(request, name, allowed=allowed):
                ticket = self.queue.submit(request, name, allowed=allowed, **_options(command))
                self._tickets[request] = ticket
            case say.Cancel(request) if request in self._tickets:
                if self.queue.cancel(self._tickets[request]):
                    self._note("removed", request)
            case say.Finish(None):
                # Those that have ended already say so.
                while self._started and not self.queue.finish(self._started.pop(0)):
                    pass
            case say.Finish(request) if request in self._tickets:
                self.queue.finish(self._tickets[request])
            case say.Join(worker, batch_tokens):
                self._join(worker, batch_tokens)
            case say.Leave(worker):
                self.queue.remove_worker(worker)
            case say.BreakCallback(is_interrupted):
                self._error = asyncio.CancelledError if is_interrupted else ConnectionError
            case say.Advance():
                for _ in range(1 + self.early_readings):
                    if self.queue.next_deadline() <= self.now_s:
                        self.queue.dispatch()

    def _on_ready(self, ticket: engine.Ticket[str]) -> None:
        if ticket.state == "running":
            self._started.append(ticket)
            self._note("served", say.Served(ticket.payload, cast(int, ticket.worker)))
        else:
            self._note(ticket.state, ticket.payload)
        if self._error:
            self.queue.dispatch()
            raise self._error("the caller has gone away")


class Awaited(_Host):
    """Each request is a task, which stays in its `async with` until it is cancelled."""

    queue: engine.AsyncDispatcher

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.queue = engine.AsyncDispatcher(self._classes, clock=self._clock)
        self._loop = VirtualLoop()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        # The worker of each request that runs, oldest first.
        self._running: dict[str, int] = {}
        self._add_workers()

    def holds(self, request: str) -> bool:
        return request in self._tasks

    def call(self, **arguments: Any) -> None:
        task = self._loop.create_task(self.queue.slot(**arguments).__aenter__())
        self._loop.settle()
        if task.done():
            task.result()

    def view(self) -> say.View:
        return evolve(super().view(), classes=())

    def close(self) -> None:
        self._loop.close()

    def _waiting(self, name: str) -> tuple[say.Waiting, ...]:
        return ()

    def _apply(self, command: Command) -> None:
        match command:
            case say.Submit(request):
                self._tasks[request] = self._loop.create_task(self._serve(command))
            case say.Cancel(request) if request in self._tasks and request not in self._running:
                self._tasks[request].cancel()
                self._note("removed", request)
            case say.Finish(request):
                name = next(iter(self._running), None) if request is None else request
                if name in self._running:
                    self._tasks[name].cancel()
            case say.Join(worker, batch_tokens):
                self._join(worker, batch_tokens)
            case say.Crash(worker):
                self._join(worker, self.config.batch_tokens)
                if self._end_requests_on(worker):
                    # They leave their blocks in this turn, and the next would wake their heirs.
                    self._loop.turn()
                self.queue.remove_worker(worker)
            case say.Leave(worker):
                self.queue.remove_worker(worker)
                self._end_requests_on(worker)
            case say.Advance(seconds, early_readings):
                # A timer that has fired early is set again.
                self._loop.advance(seconds * 1000 + bool(early_readings))
        self._loop.settle()
        for name in [name for name, task in self._tasks.items() if task.done()]:
            if not (task := self._tasks.pop(name)).cancelled():
                task.result()

    def _end_requests_on(self, worker: int) -> int:
        return sum(self._tasks[name].cancel() for name, at in self._running.items() if at == worker)

    async def _serve(self, submit: say.Submit) -> None:
        options = {"timeout_s": math.inf, **_options(submit)}
        slot = self.queue.slot(submit.policy_class, allowed=submit.allowed, **options)
        try:
            async with slot as worker:
                self._running[submit.request] = cast(int, worker)
                self._note("served", say.Served(submit.request, cast(int, worker)))
                await asyncio.Event().wait()
        except TURNED_AWAY as error:
            self._note_error(submit.request, error)
        finally:
            self._running.pop(submit.request, None)
