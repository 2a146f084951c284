"""The asyncio classes as pools, whose callers are cancelled at every turn of the loop."""

from schedref.conformance.pytest_plugin import LawTests
from schedref.engine import (
    AsyncDispatcher,
    CapacityQueue,
    DeadlinePassed,
    PolicyClass,
    Router,
)
from schedref.pools import Pool


class Tokens(Pool):
    first_come = True
    timeout_error = TimeoutError

    def create(self, limit):
        self.limit, queue = limit, CapacityQueue()
        queue.register("replica", limit)
        return queue

    def resize(self, queue, limit):
        self.limit = limit
        queue.register("replica", limit)

    def free(self, queue):
        return max(0, self.limit - queue.in_flight()["replica"])


class HeldTokens(Tokens):
    def use(self, queue):
        return queue.hold(self.timeout)


class FlickeringTokens(Tokens):
    """At each release another replica comes and goes, so grants are taken back all the time."""

    async def acquire(self, queue):
        return await queue.acquire(self.timeout)

    def release(self, queue, token):
        queue.register("flickers", 1)
        queue.release(token)
        queue.unregister("flickers")


class Slots(Pool):
    first_come = True
    timeout_error = DeadlinePassed

    def create(self, limit):
        gate = AsyncDispatcher([PolicyClass("a", busy_tokens=limit - 1)])
        gate.add_worker("worker")
        return gate

    def use(self, gate):
        return gate.slot("a", timeout_s=self.timeout)


class FlickeringSlots(Slots):
    def use(self, gate):
        gate.add_worker("flickers")
        gate.remove_worker("flickers")
        return super().use(gate)


class Choices(Pool):
    """The router reserves nothing, so the replica turns away what it has no room for."""

    def create(self, limit):
        self.limit, self.load, router = limit, 0, Router()
        router.update({self: limit})
        return router

    async def probe(self):
        return self.load

    async def acquire(self, router):
        await router.choose()
        while self.load >= self.limit:
            router.report(self, self.load)
            await router.choose(retry=True)
        self.load += 1
        router.report_sent(self)

    def release(self, router, held):
        self.load -= 1
        router.report_finished(self)


class TestCapacityQueue(LawTests):
    target, cases = HeldTokens, 40


class TestCapacityQueueWithRevokedGrants(LawTests):
    target, cases = FlickeringTokens, 20


class TestAsyncDispatcher(LawTests):
    target, cases = Slots, 40


class TestAsyncDispatcherWithUndonePops(LawTests):
    target, cases = FlickeringSlots, 20


class TestRouter(LawTests):
    target, cases = Choices, 20
