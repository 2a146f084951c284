"""Small pools as users write them: sound ones first, then one for each kind of mistake."""

import asyncio
import socket
import threading
import time
from collections import deque
from contextlib import asynccontextmanager, suppress
from time import monotonic

from schedref.pools import Pool


class Slots:
    def __init__(self, limit):
        self.limit, self.taken, self.line = limit, 0, deque()

    async def acquire(self):
        if self.taken < self.limit:
            self.taken += 1
            return
        self.line.append(waiter := asyncio.get_running_loop().create_future())
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                self.was_woken_in_vain()
            raise

    def was_woken_in_vain(self):
        self.release()

    def release(self):
        self.taken -= 1
        while self.line and self.taken < self.limit:
            if not (waiter := self.next_waiter()).done():
                self.taken += 1
                waiter.set_result(None)

    def next_waiter(self):
        return self.line.popleft()


class Fair(Pool):
    first_come = True
    slots = Slots

    def create(self, limit):
        return self.slots(limit)

    async def acquire(self, pool):
        await pool.acquire()

    def release(self, pool, held):
        pool.release()


class NewestFirst(Fair):
    first_come = False

    class slots(Slots):
        def next_waiter(self):
            return self.line.pop()


class Polling(Pool):
    """It reads a clock that it has bound to a name of its own."""

    timeout_error = TimeoutError

    def create(self, limit):
        return list(range(limit))

    async def acquire(self, pool):
        started = monotonic()
        while not pool:
            if self.timeout and monotonic() - started >= self.timeout:
                raise TimeoutError
            await asyncio.sleep(0.5)
        return pool.pop()

    def release(self, pool, held):
        pool.append(held)

    def resource(self, held):
        return held


class Refusing(Pool):
    full_error = asyncio.QueueFull

    def create(self, limit):
        return asyncio.Queue(limit)

    def acquire(self, pool):
        pool.put_nowait(None)

    def release(self, pool, held):
        pool.get_nowait()


class Connections(Pool):
    timeout_error = TimeoutError

    def create(self, limit):
        self.idle = []
        return Slots(limit)

    @asynccontextmanager
    async def use(self, pool):
        async with asyncio.timeout(self.timeout):
            await pool.acquire()
            try:
                connection = self.idle.pop() if self.idle else await self.open()
            except BaseException:
                pool.release()
                raise
        try:
            yield connection
        finally:
            self.keep(connection)
            pool.release()

    async def open(self):
        return await self.connect()

    def keep(self, connection):
        if not connection.is_closed:
            self.idle.append(connection)

    def discard(self, pool, held):
        held.close()


class Retrying(Connections):
    async def open(self):
        for pause in (5, 10, 20):
            with suppress(OSError):
                return await self.connect()
            await asyncio.sleep(pause)
        return await self.connect()


class ReturnsInAFinalizer(Fair):
    async def acquire(self, pool):
        await pool.acquire()
        return Lease(pool)

    def release(self, pool, held):
        held.cycle = held


class Lease:
    def __init__(self, pool):
        self.pool = pool

    def __del__(self):
        self.pool.release()


class LosesGrantedSlot(Fair):
    class slots(Slots):
        def was_woken_in_vain(self):
            pass


class FreesTwice(Fair):
    class slots(Slots):
        def was_woken_in_vain(self):
            self.release()
            self.release()


class ClaimsToBeFair(NewestFirst):
    first_come = True


class SwallowsInRelease(Fair):
    async def release(self, pool, held):
        pool.release()
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0)


class AwaitsBeforeReleasing(Fair):
    async def release(self, pool, held):
        await asyncio.sleep(0)
        pool.release()


class ReleaseWaitsForAll(Fair):
    async def release(self, pool, held):
        pool.release()
        if pool.taken and not pool.line and pool.limit > 1:
            await asyncio.Event().wait()


class Miscounts(Fair):
    def free(self, pool):
        return pool.limit


class IgnoresItsTimeout(Fair):
    timeout_error = TimeoutError


class WrongTimeoutError(Connections):
    timeout_error = LookupError


class LeaksInHandshake(Connections):
    async def open(self):
        connection = await self.connect()
        await connection.ping()
        return connection


class PoolsTwice(Connections):
    def keep(self, connection):
        super().keep(connection)
        if asyncio.current_task().cancelling():
            super().keep(connection)


class KeepsBroken(Connections):
    def keep(self, connection):
        self.idle.append(connection)


class KeepsInterrupted(Connections):
    drops_interrupted = True


class LeaksWhenTheBlockRaises(Pool):
    create = Fair.create
    slots = Slots

    @asynccontextmanager
    async def use(self, pool):
        await pool.acquire()
        try:
            yield
        except asyncio.CancelledError:
            pool.release()
            raise
        pool.release()


class LeavesItsReaper(Fair):
    def create(self, limit):
        self.reaper = asyncio.create_task(asyncio.sleep(10**6))
        return super().create(limit)

    def close(self, pool):
        pass


class Sleeps(Fair):
    def release(self, pool, held):
        time.sleep(0.001)


class Blocks(Fair):
    def create(self, limit):
        return threading.Semaphore(limit)

    def acquire(self, pool):
        pool.acquire()


class Spins(Fair):
    async def acquire(self, pool):
        while pool.taken == pool.limit:
            await asyncio.sleep(0)
        pool.taken += 1


class OpensASocket(Fair):
    async def acquire(self, pool):
        with suppress(BaseException):
            socket.socket().close()


class StartsAThread(Fair):
    async def acquire(self, pool):
        threading.Thread(target=int).start()


class UsesAnExecutor(Fair):
    async def acquire(self, pool):
        await asyncio.to_thread(int)


class Misspelt(Fair):
    def release(self, pool, held):
        pool.relaese()


class UndeclaredRefusal(Refusing):
    full_error = ()


class UndeclaredLock(Fair):
    def create(self, limit):
        return asyncio.Lock()


class LacksRelease(Pool):
    def create(self, limit): ...

    def acquire(self, pool): ...


class LetsInLate(Fair):
    async def acquire(self, pool):
        with suppress(TimeoutError):
            async with asyncio.timeout(0.05):
                await pool.acquire()
                return True

    def release(self, pool, held):
        if held:
            pool.release()


class RateLimiter(Fair):
    async def acquire(self, pool):
        await pool.acquire()
        asyncio.get_running_loop().call_later(60, pool.release)

    def release(self, pool, held):
        pass


class WallDeadline(Fair):
    timeout_error = TimeoutError

    async def acquire(self, pool):
        async with asyncio.timeout_at(self.timeout and time.time() + self.timeout):
            await pool.acquire()


class ReaperLosesSlot(Fair):
    released_at = None

    async def acquire(self, pool):
        if self.released_at and monotonic() - self.released_at > 60 and not pool.taken:
            pool.taken += 1
        await pool.acquire()

    def release(self, pool, held):
        self.released_at = monotonic()
        pool.release()


class WearsOut(Fair):
    """Far past the exhaustive bound."""

    uses = 0

    def release(self, pool, held):
        self.uses += 1
        if self.uses != 90 or pool.limit < 10:
            pool.release()


class OpensTooMany(Fair):
    async def acquire(self, pool):
        connection = await self.connect()
        try:
            await pool.acquire()
        except BaseException:
            connection.close()
            raise
        return connection

    def release(self, pool, held):
        held.close()
        pool.release()


class LendsClosed(Connections):
    def keep(self, connection):
        connection.close()
        self.idle.append(connection)


class ClosesAtEndOfLife(Connections):
    async def open(self):
        connection = await self.connect()
        asyncio.get_running_loop().call_later(3600, connection.close)
        return connection


class ChecksOnlyOnReturn(Connections):
    replaces_dropped = True


class ClosingStrandsWaiters(Fair):
    closes_in_use = True

    def close(self, pool):
        pool.limit = 0


class SurvivesTwoCancellations(Fair):
    async def release(self, pool, held):
        for attempt in range(3):
            try:
                await asyncio.sleep(0)
                break
            except asyncio.CancelledError:
                if attempt == 2:
                    raise
        pool.release()


class CannotWithdraw(LosesGrantedSlot):
    cancels = False


class ForgetsTwoSlots(Fair):
    """Two mistakes, each of which breaks the same two laws."""

    async def acquire(self, pool):
        await pool.acquire()
        (await self.connect()).close()

    def discard(self, pool, held):
        pass
