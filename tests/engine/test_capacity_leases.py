"""The two ends of a remote capacity queue on virtual time, with messages lost and out of order."""

import asyncio
from contextlib import closing
from pathlib import Path

import pytest

from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.engine import CapacityQueue
from schedref.engine.capacity._client import Client
from schedref.engine.capacity._server import Server


class Ends:
    """A server with one slot, and a client whose transport is this."""

    def __init__(self, loop):
        self.loop, self.warnings, self.renewals = loop, [], []
        self.loses_releases, self.renewals_fail = False, False
        self.is_responsive = asyncio.Event()
        self.is_responsive.set()
        self.client = Client(self, lambda attempt: asyncio.sleep(0.025), self.warnings.append)
        self.restart()

    def restart(self):
        self.queue = CapacityQueue()
        self.server = Server(self.queue, acquire_timeout_s=600)
        self.server.update({"r": 1})

    async def acquire(self, ticket):
        await self.is_responsive.wait()
        return await self.server.acquire(ticket)

    async def renew(self, tickets):
        self.renewals.append(list(tickets.values()))
        await self.is_responsive.wait()
        if self.renewals_fail:
            raise ConnectionError
        await self.server.renew(tickets)

    def release(self, ticket):
        if not self.loses_releases:
            self.server.release(ticket)

    def start(self, coroutine):
        task = self.loop.create_task(coroutine)
        self.loop.settle()
        return task

    def request(self):
        return self.start(self.client.acquire(lambda replica: True))

    def taken_after(self, ms):
        self.loop.advance(ms)
        return self.queue.in_flight()["r"]


@pytest.fixture
def ends():
    with closing(VirtualLoop()) as loop:
        yield Ends(loop)
        assert (loop.errors, loop.unretrieved()) == ([], [])


def test_a_long_request_keeps_its_token_and_a_long_wait_its_place(ends):
    grant, waiter = ends.request().result(), ends.request()
    assert (ends.taken_after(60_000), ends.queue.waiting) == (1, 1)
    assert (ends.renewals, ends.warnings) == ([["r", None]] * 60, [])
    ends.loop.call(ends.client.release, grant.ticket)
    ends.loop.settle()
    ends.loop.call(ends.client.release, waiter.result().ticket)
    assert ends.taken_after(5000) == 0
    assert ends.loop.next_timer_ms() is None


def test_a_lost_release_costs_five_seconds(ends):
    ends.loses_releases = True
    ends.loop.call(ends.client.release, ends.request().result().ticket)
    assert (ends.taken_after(4999), ends.taken_after(1)) == (1, 0)


def test_a_token_counts_again_once_its_router_is_heard_again(ends):
    grant = ends.request().result()
    ends.renewals_fail = True
    assert ends.taken_after(6000) == 0
    ends.renewals_fail = False
    assert (ends.taken_after(1000), ends.taken_after(9000), ends.warnings) == (1, 1, [])
    ends.restart()
    assert (ends.taken_after(0), ends.taken_after(1000)) == (0, 1)
    ends.loop.call(ends.client.release, grant.ticket)
    assert ends.taken_after(0) == 0


def test_a_release_counts_whatever_it_overtakes(ends):
    server = ends.server
    ends.loop.call(server.release, "early")
    assert ends.start(server.acquire("early")).result() is None
    assert ends.start(server.acquire("held")).result() == "r"
    asks = [ends.start(server.acquire(ticket)) for ticket in ("waits", "granted")]
    ends.loop.call(server.release, "waits")
    ends.loop.turn()
    ends.loop.call(server.release, "waits")
    ends.loop.settle()
    assert ends.queue.waiting == 1
    for ticket in ("held", "granted"):
        ends.loop.call(server.release, ticket)
    ends.start(server.renew({"held": "r", "unknown": "gone", "asking": None})).result()
    assert ([ask.result() for ask in asks], ends.taken_after(0)) == ([None, None], 0)


def test_a_suspended_replica_is_offered_again_on_time_with_its_newest_limit(ends):
    for replica, seconds in (("r", 2), ("r", 1), ("unknown", 1)):
        ends.loop.call(ends.server.suspend, replica, seconds)
    for _ in range(3):
        ends.request()
    ends.loop.call(ends.server.update, {"r": 2})
    assert (ends.taken_after(1999), ends.taken_after(1)) == (0, 2)
    assert list(ends.queue.in_flight()) == ["r"]


def test_no_waiter_is_served_under_a_limit_that_falls_in_the_same_update(ends):
    queue = CapacityQueue(token_ttl_s=1, clock=lambda: now)
    now, server = 0, Server(queue, acquire_timeout_s=600)
    server.update({"a": 0, "b": 1})
    asks = [ends.start(server.acquire(ticket)) for ticket in "123"]
    now = 1
    ends.loop.call(server.update, {"a": 1, "b": 0})
    ends.loop.settle()
    assert (asks[1].result(), queue.in_flight()) == ("a", {"a": 1, "b": 0})


def test_requests_do_without_a_server_that_hangs_until_it_answers_again(ends):
    grant = ends.request().result()
    ends.loop.advance(2000)
    ends.loop.call(ends.client.release, grant.ticket)
    ends.is_responsive.clear()
    first = ends.request()
    ends.loop.advance(4000)
    assert not first.done()
    ends.loop.advance(100)
    second = ends.request()
    ends.loop.advance(100)
    assert (first.result(), second.result(), len(ends.warnings)) == (None, None, 1)
    third = ends.request()
    ends.loop.call(ends.is_responsive.set)
    ends.loop.advance(100)
    assert third.result().replica == "r"


def test_an_ask_that_was_refused_is_not_renewed(ends):
    ends.server = Server(CapacityQueue(), acquire_timeout_s=0.3)
    ends.request()
    ends.loop.advance(2000)
    assert ends.renewals == [[None], [None]]


@pytest.mark.ray
def test_the_drop_in_avoids_dead_and_full_replicas_and_ends_reservations(under_ray):
    under_ray(Path(__file__).with_name("capacity_drop_in.py"))
