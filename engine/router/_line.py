"""The callers that wait for a replica."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from itertools import dropwhile
from typing import Generic, TypeVar

Replica = TypeVar("Replica")


class Waiter:
    __slots__ = ("is_retry", "wake")

    def __init__(self, is_retry: bool) -> None:
        self.is_retry = is_retry
        self.wake: asyncio.Future[None] = asyncio.get_running_loop().create_future()


class Line(Generic[Replica]):
    """Callers in order, with retries first. A replica can be taken back until its caller wakes."""

    def __init__(self) -> None:
        self._retries: OrderedDict[Waiter, None] = OrderedDict()
        self._newcomers: OrderedDict[Waiter, None] = OrderedDict()
        self._served: dict[Waiter, Replica | BaseException] = {}
        # Those in line, and those that were served but have not woken.
        self.callers = 0

    def __len__(self) -> int:
        return len(self._retries) + len(self._newcomers)

    def join(self, is_retry: bool) -> Waiter:
        waiter = Waiter(is_retry)
        self._part(waiter)[waiter] = None
        self.callers += 1
        return waiter

    async def wait(self, waiter: Waiter) -> Replica:
        await waiter.wake
        while waiter not in self._served:
            waiter.wake = asyncio.get_running_loop().create_future()
            await waiter.wake
        if isinstance(outcome := self._served[waiter], BaseException):
            raise outcome
        return outcome

    def leave(self, waiter: Waiter) -> None:
        self._part(waiter).pop(waiter, None)
        self._served.pop(waiter, None)
        self.callers -= 1

    def serve(self, outcome: Replica | BaseException) -> None:
        """Gives the first caller, if there is one, a replica or an error."""
        while part := self._retries or self._newcomers:
            waiter, _ = part.popitem(last=False)
            if not waiter.wake.cancelled():
                self._served[waiter] = outcome
                if not waiter.wake.done():
                    waiter.wake.set_result(None)
                return

    def recall(self, is_lost: Callable[[object], bool]) -> bool:
        """Puts back the callers whose replica is lost, and later ones, which would overtake."""
        recalled = list(dropwhile(lambda waiter: not is_lost(self._served[waiter]), self._served))
        for waiter in reversed(recalled):
            del self._served[waiter]
            self._part(waiter)[waiter] = None
            self._part(waiter).move_to_end(waiter, last=False)
        return bool(recalled)

    def _part(self, waiter: Waiter) -> OrderedDict[Waiter, None]:
        return self._retries if waiter.is_retry else self._newcomers
