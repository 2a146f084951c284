"""Fake connections, and the server at their other end."""

import asyncio
import weakref
from collections.abc import Callable


class Connection:
    """A fake connection, which a pool holds in place of a socket."""

    # If it is set, it is called as the server drops the connection.
    on_drop: Callable[[], object] | None = None

    def __init__(self, server: "Server", number: int) -> None:
        self._server = server
        self.number = number

    @property
    def is_closed(self) -> bool:
        """At either end."""
        return self.number not in self._server.open

    @property
    def is_dropped(self) -> bool:
        return self.number in self._server.dropped

    def close(self) -> None:
        if not self.is_closed:
            self._server.open.remove(self.number)
            self._server.on_close(self.number)

    async def aclose(self) -> None:
        """Closes at once, then takes a turn of the loop, as `wait_closed` does."""
        self.close()
        await asyncio.sleep(0)

    async def ping(self) -> None:
        """An exchange with the server, which takes a turn of the loop."""
        await asyncio.sleep(0)
        self._fail_if_dropped()

    def _fail_if_dropped(self) -> None:
        if self.is_dropped:
            raise ConnectionResetError("the fake server has dropped the connection")


class Server:
    """Connecting takes a turn of the loop or, while it is slow, lasts until `answer`."""

    def __init__(self) -> None:
        self.is_slow = False
        self.open: set[int] = set()
        self.dropped: set[int] = set()
        self.opened = 0
        self.on_close: Callable[[int], None] = lambda number: None
        # Those that something still refers to.
        self.connections: weakref.WeakValueDictionary[int, Connection]
        self.connections = weakref.WeakValueDictionary()
        self._attempts: list[asyncio.Future[bool]] = []

    async def connect(self) -> Connection:
        if self.is_slow:
            self._attempts.append(asyncio.get_running_loop().create_future())
            if not await self._attempts[-1]:
                raise ConnectionRefusedError("the fake server refuses")
        else:
            await asyncio.sleep(0)
        return self._accept(Connection)

    def _accept(self, kind: type[Connection]) -> Connection:
        self.opened += 1
        self.open.add(self.opened)
        connection = self.connections[self.opened] = kind(self, self.opened)
        return connection

    def pending(self) -> "list[asyncio.Future[bool]]":
        if self._attempts:
            self._attempts = [attempt for attempt in self._attempts if not attempt.done()]
        return self._attempts

    def answer(self, position: int = 0, *, accepts: bool = True) -> None:
        for attempt in self.pending()[position : position + 1]:
            attempt.set_result(accepts)

    def speed_up(self) -> None:
        self.is_slow = False
        for attempt in self.pending():
            attempt.set_result(True)

    def drop(self, number: int) -> None:
        self.open.remove(number)
        self.dropped.add(number)
        if (connection := self.connections.get(number)) and connection.on_drop:
            connection.on_drop()
