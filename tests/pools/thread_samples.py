"""Pools for threads, sound and broken."""

import queue
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import BoundedSemaphore, Condition, Lock

from schedref.pools import BlockingPool

GLOBAL_LOCK = Lock()
MADE_AT_IMPORT = threading.RLock()


class Semaphore(BlockingPool):
    def create(self, limit):
        return threading.Semaphore(limit)

    def use(self, pool):
        return pool


class Bounded(Semaphore):
    def create(self, limit):
        return BoundedSemaphore(limit)


class PlainLock(Semaphore):
    is_lock = True

    def create(self, limit):
        return Lock()

    def free(self, pool):
        return int(not pool.locked())


class Reentrant(Semaphore):
    is_lock = True

    def create(self, limit):
        return threading.RLock()


@dataclass
class Guarded:
    lock: object = field(default_factory=Lock)


class InADataclass(Reentrant):
    def create(self, limit):
        return Guarded().lock


class OnAQueue(BlockingPool):
    timeout_error = queue.Empty
    replaces_dropped = True
    queue_class = "Queue"

    def create(self, limit):
        pool = getattr(queue, self.queue_class)()
        for _ in range(limit):
            pool.put(None)
        return pool

    def acquire(self, pool):
        held = pool.get(timeout=self.timeout)
        try:
            return held if held and not held.is_closed else self.connect()
        except OSError:
            self.after_failing(pool)
            raise

    def after_failing(self, pool):
        pool.put(None)

    def release(self, pool, held):
        pool.put(held)

    def discard(self, pool, held):
        held.close()
        pool.put(None)

    def free(self, pool):
        return pool.qsize()

    def close(self, pool):
        while not pool.empty():
            if held := pool.get():
                held.close()


class OnASimpleQueue(OnAQueue):
    queue_class = "SimpleQueue"


class LosesSlotOnFailure(OnAQueue):
    def after_failing(self, pool):
        pass


class ClosesAfterPooling(OnAQueue):
    def discard(self, pool, held):
        pool.put(held)
        held.close()


class OnACondition(BlockingPool):
    def create(self, limit):
        self.limit, self.taken = limit, 0
        return Condition()

    def acquire(self, pool):
        with pool:
            pool.wait_for(lambda: self.taken < self.limit)
            self.taken += 1

    def release(self, pool, held):
        with pool:
            self.taken -= 1
            pool.notify()


class Resizable(OnACondition):
    def resize(self, pool, limit):
        with pool:
            self.limit = limit
            pool.notify_all()


class WaitsWithIf(OnACondition):
    def acquire(self, pool):
        with pool:
            if self.taken >= self.limit:
                pool.wait()
            self.taken += 1


class ChecksThenWaits(OnACondition):
    def acquire(self, pool):
        while True:
            with pool:
                if self.taken < self.limit:
                    self.taken += 1
                    return
            with pool:  # The wake-up is lost here.
                pool.wait()


class Slots:
    def __init__(self, limit):
        self.limit, self.taken, self.lock = limit, [], Lock()

    def try_to_take(self):
        if len(self.taken) >= self.limit:
            return False
        self.taken.append(None)
        return True

    def try_to_take_safely(self):
        with self.lock:
            return self.try_to_take()


class TakesWithoutItsLock(BlockingPool):
    method = "try_to_take"

    def create(self, limit):
        return Slots(limit)

    def acquire(self, pool):
        while not getattr(pool, self.method)():
            time.sleep(5)

    def release(self, pool, held):
        pool.taken.pop()


class TakesWithItsLock(TakesWithoutItsLock):
    method = "try_to_take_safely"


class Polling(Semaphore):
    @contextmanager
    def use(self, pool):
        while not pool.acquire(blocking=False):
            time.sleep(5)
        try:
            yield
        finally:
            pool.release()


class LeaksWhenTheBlockRaises(Semaphore):
    @contextmanager
    def use(self, pool):
        pool.acquire()
        yield
        pool.release()


class WithAWorker(BlockingPool):
    """A thread of its own gives the slots back. Each caller keeps its token in a thread-local."""

    def create(self, limit):
        self.slots, self.returns = threading.Semaphore(limit), queue.Queue()
        self.local = threading.local()
        worker = threading.Thread(target=self.work)
        worker.start()
        return worker

    def work(self):
        while self.returns.get():
            self.slots.release()

    def acquire(self, pool):
        token = self.local.token = object()
        self.slots.acquire()
        return token

    def release(self, pool, held):
        self.returns.put(held is self.local.token)

    def close(self, pool):
        self.returns.put(False)
        pool.join()
        assert not pool.is_alive()


class LeavesItsWorker(WithAWorker):
    def close(self, pool):
        pass


class UsesAGlobalLock(PlainLock):
    def create(self, limit):
        return GLOBAL_LOCK


class UsesAnOldLock(Reentrant):
    def create(self, limit):
        return MADE_AT_IMPORT


class Spins(Semaphore):
    @contextmanager
    def use(self, pool):
        while not pool.acquire(blocking=False):
            pass
        yield
        pool.release()


class OpensASocket(Semaphore):
    def create(self, limit):
        return socket.socket()


class IsAsync(Semaphore):
    async def create(self, limit):
        return threading.Semaphore(limit)
