"""A pool of connections for asyncio that loses nothing, wherever a caller is cancelled."""

import asyncio
import inspect
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable
from typing import Any, Generic, Self, TypeVar

from schedref.engine._inputs import CALLBACK_ERRORS, callback, non_negative, whole_number

Connection = TypeVar("Connection")
Errors = type[BaseException] | tuple[type[BaseException], ...]


class PoolClosed(Exception):
    """The pool was closed before the caller got a connection."""


class Pool(Generic[Connection]):
    """At most `limit` connections, opened on demand. Waiters are served in order.

    Giving a connection back never awaits, so no cancellation can interrupt it.
    """

    def __init__(
        self,
        connect: Callable[[], Awaitable[Connection]],
        disconnect: Callable[[Connection], object],
        *,
        limit: int,
        keep_on: Errors = (),
        is_alive: Callable[[Connection], bool] | None = None,
        disconnect_timeout_s: float = 5.0,
    ) -> None:
        for name, function in (("connect", connect), ("disconnect", disconnect)):
            if not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}")
        for kind in keep_on if isinstance(keep_on, tuple) else (keep_on,):
            if not (isinstance(kind, type) and issubclass(kind, BaseException)):
                raise TypeError(f"keep_on must be a class of exception or a tuple, not {kind!r}")
        self._keep_on = keep_on
        self._is_alive = None if is_alive is None else callback(is_alive, "is_alive")
        self._disconnect_timeout_s = non_negative(disconnect_timeout_s, "disconnect_timeout_s")
        self._connect = connect
        self._disconnect = disconnect
        self._limit = whole_number(limit, "limit", minimum=1)
        # A slot is taken while its connection is promised, opening, held or closing.
        self._taken = 0
        self._idle: list[Connection] = []
        # By the connection's id, an object that stands for this one loan of it.
        self._held: dict[int, list[Connection]] = {}
        self._line: OrderedDict[asyncio.Future[None], None] = OrderedDict()
        # Those with which `disconnect` has yet to be called.
        self._retiring: deque[Connection] = deque()
        self._is_retiring = False
        self._closing: dict[asyncio.Future[Any], asyncio.TimerHandle] = {}
        self._is_closed = False
        self._emptied = asyncio.Event()

    @property
    def limit(self) -> int:
        return self._limit

    @property
    def free(self) -> int:
        return 0 if self._is_closed else max(0, self._limit - self._taken)

    @property
    def waiting(self) -> int:
        return len(self._line)

    def hold(self, timeout_s: float | None = None) -> "_Hold[Connection]":
        """For `async with`. An exception in the block closes the connection, but for `keep_on`."""
        return _Hold(self, timeout_s)

    async def acquire(self, timeout_s: float | None = None) -> Connection:
        """Raises TimeoutError if waiting and connecting together outlast `timeout_s`."""
        if timeout_s is not None:
            timeout_s = non_negative(timeout_s, "timeout_s")
        if self._is_alive is not None and self._taken < self._limit:
            self._retire_dead(self._is_alive)
        if self._idle and self._taken < self._limit:
            self._taken += 1
            connection = self._idle.pop()
            self._held[id(connection)] = [connection]
            return connection
        if timeout_s is None:
            return await self._wait_and_connect()
        async with asyncio.timeout(timeout_s):
            return await self._wait_and_connect()

    def release(self, connection: Connection) -> None:
        self._take_back(connection)
        if self._is_closed or self._taken > self._limit:
            self._retire(connection)
        else:
            self._idle.append(connection)
            self._give_back()

    def discard(self, connection: Connection) -> None:
        """Closes a broken connection. Its slot is free again once it has closed."""
        self._take_back(connection)
        self._retire(connection)

    def resize(self, limit: int) -> None:
        """Holders keep their connections. Those over a lower limit are closed as they return."""
        limit = whole_number(limit, "limit", minimum=1)
        is_lower, self._limit = limit < self._limit, limit
        if is_lower:
            self._retire_idle(self._taken + len(self._idle) - limit)
        else:
            self._hand_over()

    async def close(self) -> None:
        """Turns every waiter away, and returns once all connections are back and closed."""
        self._is_closed = True
        while self._line:
            waiter, _ = self._line.popitem(last=False)
            if not waiter.done():
                self._taken += 1
                waiter.set_result(None)
        self._retire_idle(len(self._idle))
        while self._taken:
            self._emptied.clear()
            await self._emptied.wait()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def _wait_and_connect(self) -> Connection:
        if self._taken < self._limit or self._is_closed:
            self._taken += 1
        else:
            waiter = asyncio.get_running_loop().create_future()
            self._line[waiter] = None
            try:
                await waiter
            except BaseException:
                if waiter.done() and not waiter.cancelled():
                    self._give_back()
                else:
                    self._line.pop(waiter, None)
                raise
        try:
            if self._is_alive is not None:
                self._retire_dead(self._is_alive)
            if self._is_closed:
                raise PoolClosed
            connection = self._idle.pop() if self._idle else await self._connect()
            if id(connection) in self._held:
                raise ValueError(f"connect must return a new object each time, not {connection!r}")
        except BaseException:
            self._give_back()
            raise
        if self._is_closed:
            self._retire(connection)
            raise PoolClosed
        self._held[id(connection)] = [connection]
        return connection

    def _take_back(self, connection: Connection) -> None:
        try:
            del self._held[id(connection)]
        except KeyError:
            raise ValueError(f"{connection!r} is not held from this pool") from None

    def _give_back(self) -> None:
        self._taken -= 1
        if self._line:
            self._hand_over()
        elif self._is_closed and not self._taken:
            self._emptied.set()

    def _hand_over(self) -> None:
        while self._line and self._taken < self._limit:
            waiter, _ = self._line.popitem(last=False)
            if not waiter.done():
                self._taken += 1
                waiter.set_result(None)

    def _retire_idle(self, number: int) -> None:
        oldest = self._idle[: max(0, number)]
        del self._idle[: len(oldest)]
        self._taken += len(oldest)
        self._retire(*oldest)

    def _retire_dead(self, is_alive: Callable[[Connection], bool]) -> None:
        """Until the newest idle connection is a living one, or none is left."""
        while self._idle:
            connection = self._idle.pop()
            try:
                if is_alive(connection):
                    self._idle.append(connection)
                    return
            except CALLBACK_ERRORS as error:
                _report("check", error)
            self._taken += 1
            self._retire(connection)

    def _retire(self, *connections: Connection) -> None:
        """Each has a slot. If `disconnect` calls back in, its own call ends before the next."""
        self._retiring.extend(connections)
        if self._is_retiring:
            return
        self._is_retiring = True
        try:
            while self._retiring:
                try:
                    self._start_closing(self._retiring.popleft())
                except BaseException as error:
                    self._give_back()
                    if not isinstance(error, CALLBACK_ERRORS):
                        raise
                    _report("close", error)
        finally:
            self._is_retiring = False

    def _start_closing(self, connection: Connection) -> None:
        result = self._disconnect(connection)
        if not inspect.isawaitable(result):
            self._give_back()
            return
        loop, closing = asyncio.get_running_loop(), asyncio.ensure_future(result)
        self._closing[closing] = loop.call_later(self._disconnect_timeout_s, self._give_up, closing)
        closing.add_done_callback(self._closed)

    def _give_up(self, closing: "asyncio.Future[Any]") -> None:
        """The slot comes back even if `disconnect` ignores its cancellation."""
        if closing.cancel():
            del self._closing[closing]
            self._give_back()
            _report("close", TimeoutError(f"disconnect took {self._disconnect_timeout_s:g} s"))

    def _closed(self, closing: "asyncio.Future[Any]") -> None:
        if timer := self._closing.pop(closing, None):
            timer.cancel()
            self._give_back()
        if not closing.cancelled() and (error := closing.exception()):
            _report("close", error)


def _report(deed: str, error: BaseException) -> None:
    context = {"message": f"A pool could not {deed} a connection", "exception": error}
    asyncio.get_running_loop().call_exception_handler(context)


class _Hold(Generic[Connection]):
    __slots__ = ("_is_entered", "_loan", "_pool", "_timeout_s")

    def __init__(self, pool: Pool[Connection], timeout_s: float | None) -> None:
        self._pool = pool
        self._timeout_s = timeout_s
        self._is_entered = False

    async def __aenter__(self) -> Connection:
        if self._is_entered:
            raise RuntimeError("this hold() is already entered; call hold() once for each block")
        self._is_entered = True
        try:
            connection = await self._pool.acquire(self._timeout_s)
        except BaseException:
            self._is_entered = False
            raise
        self._loan = self._pool._held[id(connection)]
        return connection

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        pool, connection = self._pool, self._loan[0]
        self._is_entered = False
        if pool._held.get(id(connection)) is not self._loan:
            return  # The block has given it back.
        if error is None or isinstance(error, pool._keep_on):
            pool.release(connection)
        else:
            # A reply may be on its way, which the next holder would take for its own.
            pool.discard(connection)
