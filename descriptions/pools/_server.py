"""Fake connections. Exported tests carry a copy of these two classes."""

import asyncio


class Connection:
    """Stands in for a socket."""

    def __init__(self, server: "Server", number: int) -> None:
        self._server = server
        self.number = number

    @property
    def is_closed(self) -> bool:
        return self.number not in self._server.open

    def close(self) -> None:
        self._server.open.discard(self.number)

    async def aclose(self) -> None:
        """Closes at once, then takes a turn of the loop, as `wait_closed` does."""
        self.close()
        await asyncio.sleep(0)

    async def ping(self) -> None:
        """An exchange with the server, which takes a turn of the loop."""
        await asyncio.sleep(0)


class Server:
    """Connecting takes a turn of the loop or, while it is slow, lasts until `answer`."""

    def __init__(self) -> None:
        self.is_slow = False
        self.open: set[int] = set()
        self.opened = 0
        self._attempts: list[asyncio.Future[bool]] = []

    async def connect(self) -> Connection:
        if self.is_slow:
            self._attempts.append(asyncio.get_running_loop().create_future())
            if not await self._attempts[-1]:
                raise ConnectionRefusedError("the fake server refuses")
        else:
            await asyncio.sleep(0)
        self.opened += 1
        self.open.add(self.opened)
        return Connection(self, self.opened)

    def pending(self) -> "list[asyncio.Future[bool]]":
        return [attempt for attempt in self._attempts if not attempt.done()]

    def answer(self, position: int = 0, *, accepts: bool = True) -> None:
        for attempt in self.pending()[position : position + 1]:
            attempt.set_result(accepts)

    def speed_up(self) -> None:
        self.is_slow = False
        for attempt in self.pending():
            attempt.set_result(True)
