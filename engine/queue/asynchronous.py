"""The dispatcher for asyncio: a request waits for its worker in an `async with`."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Hashable, Iterable
from contextlib import asynccontextmanager

from schedref.engine._inputs import Clock
from schedref.engine.queue._lanes import QueueEntry
from schedref.engine.queue.classes import NEVER, ClassStats, DeadlinePassed, NoWorker, PolicyClass
from schedref.engine.queue.dispatcher import Dispatcher, Ticket, TicketState


class _Waker(Dispatcher[asyncio.Event]):
    """A ticket counts as told only once its task has woken. Tasks go on in the order of service."""

    def is_next(self, ticket: Ticket[asyncio.Event]) -> bool:
        self._catch_up()
        return next(iter(self._untold), None) is ticket

    def note_told(self, ticket: Ticket[asyncio.Event]) -> None:
        self._untold.pop(ticket, None)
        self._tell()

    def _report(self, ticket: Ticket[asyncio.Event], state: TicketState) -> None:
        super()._report(ticket, state)
        ticket.payload.set()

    def _tell(self) -> None:
        """A task that woke out of turn has gone back to sleep."""
        if first := next(iter(self._untold), None):
            first.payload.set()

    def _wait_again(self, entry: QueueEntry[Ticket[asyncio.Event]]) -> None:
        """Its task wakes to set its timer again."""
        super()._wait_again(entry)
        entry.payload.payload.set()


class AsyncDispatcher:
    """A policy queue in which asyncio tasks wait for a worker.

    A task that is cancelled at any moment gives back its place or its load.
    It belongs to one event loop. Threads may not share it.
    """

    def __init__(self, classes: Iterable[PolicyClass], *, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._dispatcher = _Waker(classes, lambda ticket: None, clock=clock)

    def add_worker(self, worker: Hashable, batch_tokens: int | None = None) -> None:
        self._dispatcher.add_worker(worker, batch_tokens)

    def remove_worker(self, worker: Hashable) -> None:
        """A request that was given the worker, but has not woken yet, waits again in its place."""
        self._dispatcher.remove_worker(worker)

    def stats(self, policy_class: str) -> ClassStats:
        return self._dispatcher.stats(policy_class)

    @asynccontextmanager
    async def slot(
        self,
        policy_class: str,
        tokens: int = 1,
        *,
        cached_tokens: int = 0,
        worker: Hashable = None,
        allowed: Collection[Hashable] | None = None,
        strict_priority: int = 0,
        priority_jump: float = 0.0,
        timeout_s: float | None = None,
    ) -> AsyncIterator[Hashable]:
        """Gives the worker, which carries the request's load until the block ends.

        Raises QueueFull, DeadlinePassed or NoWorker instead of entering.
        """
        ready = asyncio.Event()
        ticket = self._dispatcher.submit(
            ready,
            policy_class,
            tokens,
            cached_tokens=cached_tokens,
            worker=worker,
            allowed=allowed,
            strict_priority=strict_priority,
            priority_jump=priority_jump,
            timeout_s=timeout_s,
        )
        try:
            while not self._dispatcher.is_next(ticket):
                ready.clear()
                await self._wait(ready, ticket._entry.deadline if ticket._entry else NEVER)
            self._dispatcher.note_told(ticket)
            if ticket.state == "expired":
                raise DeadlinePassed(f"no worker had room within {timeout_s} s")
            if ticket.state != "running":
                raise NoWorker("no worker that the request may use exists")
            yield ticket.worker
        finally:
            self._dispatcher.note_told(ticket)
            if not self._dispatcher.cancel(ticket):
                self._dispatcher.finish(ticket)

    async def _wait(self, ready: asyncio.Event, deadline: float) -> None:
        try:
            async with asyncio.timeout(None if deadline == NEVER else deadline - self._clock()):
                await ready.wait()
        except TimeoutError:
            self._dispatcher.dispatch()
