import asyncio
import gc
import itertools
import math
import random
import tracemalloc
from fractions import Fraction

import pytest

from schedref.engine import (
    AsyncDispatcher,
    ClassStats,
    DeadlinePassed,
    Dispatcher,
    NoWorker,
    PolicyClass,
    PolicyQueue,
    QueueFull,
)

ONE_AT_A_TIME = [PolicyClass("a", busy_tokens=0, request_limit=50)]
EMPTY = ClassStats(0, 0, 0, 0)


@pytest.mark.parametrize(
    "wrong",
    [
        {"policy_class": "unknown"},
        {"tokens": -1},
        {"tokens": 1.5},
        {"tokens": 2**53 + 1},
        {"cached_tokens": -1},
        {"strict_priority": True},
        {"priority_jump": math.nan},
        {"priority_jump": "1"},
        {"timeout_s": -1},
        {"worker": []},
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_bad_input_raises_and_changes_nothing(wrong):
    queue = PolicyQueue([PolicyClass("a")])
    with pytest.raises((TypeError, ValueError)):
        queue.enqueue("x", **{"policy_class": "a", **wrong})
    assert queue.stats("a") == EMPTY
    assert queue.pop() is None


@pytest.mark.parametrize(
    "build",
    [
        lambda: PolicyClass("a", 0),
        lambda: PolicyClass("a", policy="edf"),
        lambda: PolicyClass("a", request_limit=-1),
        lambda: PolicyQueue([]),
        lambda: PolicyQueue([PolicyClass("a")] * 2),
    ],
)
def test_bad_settings_are_refused(build):
    with pytest.raises(ValueError, match=r"must be|needs|two classes"):
        build()


def test_a_handle_from_another_queue_is_refused():
    one, other = PolicyQueue([PolicyClass("a")]), PolicyQueue([PolicyClass("a")])
    entry = one.enqueue("x", "a")
    with pytest.raises(ValueError, match="another queue"):
        other.cancel(entry)
    assert [one.cancel(entry), one.cancel(entry)] == [True, False]


def test_a_predicate_that_raises_loses_nothing():
    queue = PolicyQueue([PolicyClass("a")])
    for number in (1, 0):
        queue.enqueue(number, "a", worker="w")
    with pytest.raises(ZeroDivisionError):
        queue.take_if(lambda entry: 1 / entry.payload)
    with pytest.raises(ZeroDivisionError):
        queue.pop(lambda entry: 1 / 0)
    assert [queue.pop().payload, queue.pop().payload] == [1, 0]


def test_a_ticket_taken_back_from_a_removed_worker_keeps_its_deadline():
    now, told = 0, []

    def on_ready(ticket):
        told.append((ticket.payload, ticket.state))
        dispatcher.remove_worker("w")

    dispatcher = Dispatcher([PolicyClass("a", busy_tokens=1)], on_ready, clock=lambda: now)
    dispatcher.add_worker("busy")
    dispatcher.submit("holder", "a", 2)
    dispatcher.submit("first", "a", timeout_s=1)
    dispatcher.submit("second", "a", timeout_s=5)
    dispatcher.add_worker("w")
    assert dispatcher.next_deadline() == 5
    now = 5
    dispatcher.dispatch()
    assert told == [("holder", "running"), ("first", "running"), ("second", "expired")]


def test_idle_rounds_are_skipped_not_run():
    queue = PolicyQueue([PolicyClass("a", 1), PolicyClass("b", 2)])
    for name in "ab":
        queue.enqueue(name, name, 10**15)
    assert queue.pop().payload == "b"
    assert queue.stats("a").credit == 10**15 // 2


@pytest.mark.parametrize("lanes", [1, 100, 10_000])
def test_cancelled_entries_leave_no_memory(lanes):
    queue = PolicyQueue([PolicyClass("a")])
    queue.enqueue("stays", "a", timeout_s=1000)
    tracemalloc.start()
    entries = [
        queue.enqueue(n, "a", worker=n % lanes or None, timeout_s=2000) for n in range(10_000)
    ]
    random.Random(0).shuffle(entries)
    while entries:
        queue.cancel(entries.pop())
    gc.collect()
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < 10_000


def test_on_ready_may_use_the_dispatcher_without_deepening_the_stack():
    order = []

    def on_ready(ticket):
        order.append(ticket.payload)
        if ticket.payload:
            dispatcher.finish(ticket)

    dispatcher = Dispatcher([PolicyClass("a", busy_tokens=0)], on_ready)
    dispatcher.add_worker("w")
    tickets = [dispatcher.submit(number, "a") for number in range(3000)]
    dispatcher.finish(tickets[0])
    assert order == list(range(3000))


@pytest.mark.parametrize("ask", ["pop", "take_if"])
@pytest.mark.parametrize(
    "change",
    [
        lambda queue, entry: queue.enqueue(9, "a"),
        lambda queue, entry: queue.cancel(entry),
        lambda queue, entry: queue.pop(),
        lambda queue, entry: queue.drain(),
        lambda queue, entry: queue.recheck_worker("w"),
        lambda queue, entry: queue.recheck_all_workers(),
    ],
)
def test_a_predicate_may_read_the_queue_but_not_change_it(ask, change):
    queue = PolicyQueue([PolicyClass("a")])
    for number in range(2):
        queue.enqueue(number, "a")
    with pytest.raises(RuntimeError, match="may read it, but not change it"):
        getattr(queue, ask)(lambda entry: change(queue, entry))
    assert queue.pop(lambda entry: len(queue) == 2).payload == 0
    assert [entry.payload for entry in queue.drain()] == [1]


def test_an_error_in_on_ready_is_logged_and_stops_nothing(caplog):
    told = []

    def on_ready(ticket):
        told.append(ticket.payload)
        raise ConnectionError(ticket.payload)

    dispatcher = Dispatcher([PolicyClass("a", busy_tokens=100)], on_ready)
    dispatcher.add_worker("w")
    first, *rest = (dispatcher.submit(name, "a", 1000 if name == "x" else 1) for name in "xyz")
    assert dispatcher.finish(first)
    assert told == list("xyz") and {ticket.state for ticket in rest} == {"running"}
    assert [str(record.exc_info[1]) for record in caplog.records] == told


@pytest.mark.parametrize("limit", [None, 0])
def test_on_ready_may_remove_a_worker_that_later_tickets_were_given(limit):
    told = []

    def on_ready(ticket):
        told.append((ticket.payload, ticket.state, ticket.worker))
        if ticket.payload == "first":
            for number in range(2):
                dispatcher.submit(number, "a", 0)
            dispatcher.add_worker("healthy")
            dispatcher.remove_worker("dying")

    dispatcher = Dispatcher([PolicyClass("a", request_limit=limit)], on_ready)
    dispatcher.add_worker("dying")
    dispatcher.submit("first", "a", timeout_s=1)
    assert told[1:] == [(0, "running", "healthy"), (1, "running", "healthy")]


def test_requests_handed_to_a_dying_worker_are_served_elsewhere_in_order():
    served = []

    async def handle(gate, number, tokens):
        try:
            async with gate.slot("a", tokens) as worker:
                served.append((number, worker))
                for _ in range(1 if worker == "dying" else 5):
                    await asyncio.sleep(0)
                if worker == "dying":
                    raise ConnectionError
        except ConnectionError:
            gate.remove_worker(worker)

    async def scenario():
        gate = AsyncDispatcher([PolicyClass("a", busy_tokens=8192)])
        gate.add_worker("dying")
        gate.add_worker("healthy")
        await asyncio.gather(*(handle(gate, n, 9000 if n < 2 else 100) for n in range(52)))

    asyncio.run(scenario())
    assert served == [(0, "dying"), *((number, "healthy") for number in range(1, 52))]


def test_a_request_that_waits_again_keeps_its_deadline():
    async def scenario():
        gate = gate_with_worker()
        async with gate.slot("a"):
            waiting = asyncio.create_task(enter(gate, timeout_s=0.01))
            await asyncio.sleep(0)
            gate.add_worker("flickers")
            gate.remove_worker("flickers")
            with pytest.raises(DeadlinePassed):
                await asyncio.wait_for(waiting, 30)

    asyncio.run(scenario())


@pytest.mark.parametrize("build", [lambda classes: Dispatcher(classes, print), AsyncDispatcher])
def test_a_worker_needs_a_batch_size_if_only_a_share_of_it_limits_a_class(build):
    both = PolicyClass("both", busy_tokens=5, busy_fraction=0.5)
    build([both]).add_worker("w")
    gate = build([both, PolicyClass("share", busy_fraction=0.5)])
    with pytest.raises(ValueError, match=r"'w' needs batch_tokens: class 'share'"):
        gate.add_worker("w")
    gate.add_worker("w", 100)


@pytest.mark.parametrize("method", ["finish", "cancel"])
def test_what_is_no_ticket_is_a_type_error(method):
    with pytest.raises(TypeError, match="what submit returned"):
        getattr(Dispatcher(ONE_AT_A_TIME, print), method)("x")


@pytest.mark.parametrize("method", ["take_if", "retain"])
def test_an_async_predicate_is_refused(method):
    queue = PolicyQueue(ONE_AT_A_TIME)
    with pytest.raises(TypeError, match="plain function"):
        getattr(queue, method)(enter)


@pytest.mark.parametrize("limit", [None, 0])
@pytest.mark.parametrize("failing", range(16))
def test_a_clock_that_raises_once_fails_one_call_and_holds_up_no_other(failing, limit):
    readings = None

    def clock():
        if readings and next(readings) == failing:
            raise OSError
        return 0

    async def scenario():
        nonlocal readings
        gate = AsyncDispatcher([PolicyClass("a", busy_tokens=0, request_limit=limit)], clock=clock)
        gate.add_worker("w")
        readings = itertools.count()
        calls = (enter(gate, timeout_s=100) for _ in range(4))
        results = await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)
        assert sum(isinstance(result, OSError) for result in results) <= 1
        readings = None
        assert gate.stats("a") == EMPTY and await asyncio.wait_for(enter(gate), 30) == "w"

    asyncio.run(scenario())


@pytest.mark.parametrize("seed", range(10))
def test_workers_that_come_and_go_in_one_turn_leave_the_order_as_it_was(seed):
    async def scenario():
        gate, served, choose = gate_with_worker(), [], random.Random(seed)

        async def call(number):
            async with gate.slot("a", timeout_s=100) as worker:
                served.append((number, worker in workers))
                await asyncio.sleep(0)

        workers = ["w"]
        async with gate.slot("a"):
            calls = asyncio.gather(*map(call, range(40)))
            await asyncio.sleep(0)
            for name in range(20):
                gate.add_worker(name)
                workers.append(name)
                if choose.random() < 0.6:
                    gate.remove_worker(workers.pop(choose.randrange(1, len(workers))))
            if seed % 2:
                assert gate.stats("a").requests == 41 - len(workers)
        await asyncio.wait_for(calls, 30)
        assert served == [(number, True) for number in range(40)]

    asyncio.run(scenario())


async def enter(gate, **options):
    async with gate.slot("a", **options) as worker:
        await asyncio.sleep(0)
        return worker


def gate_with_worker():
    gate = AsyncDispatcher(ONE_AT_A_TIME)
    gate.add_worker("w")
    return gate


@pytest.mark.parametrize("seed", range(20))
def test_a_task_cancelled_at_any_moment_gives_everything_back(seed):
    async def scenario():
        gate, generator = gate_with_worker(), random.Random(seed)
        tasks = [asyncio.create_task(enter(gate)) for _ in range(12)]
        for _ in range(8):
            generator.choice(tasks).cancel()
            for _ in range(generator.randint(0, 2)):
                await asyncio.sleep(0)
        await asyncio.wait(tasks, timeout=10)
        assert all(task.cancelled() or task.result() == "w" for task in tasks)
        assert gate.stats("a") == EMPTY
        assert await enter(gate, timeout_s=10) == "w"

    asyncio.run(scenario())


def test_a_task_cancelled_just_as_it_is_granted_frees_the_worker():
    async def scenario():
        gate = gate_with_worker()
        async with gate.slot("a"):
            first, second = (asyncio.create_task(enter(gate, timeout_s=10)) for _ in range(2))
            await asyncio.sleep(0)
        first.cancel()
        assert await second == "w"
        assert first.cancelled()

    asyncio.run(scenario())


def test_a_slot_that_cannot_be_had_says_why():
    async def scenario():
        gate = gate_with_worker()
        async with gate.slot("a"):
            with pytest.raises(DeadlinePassed):
                await enter(gate, timeout_s=0.001)
            waiting = [asyncio.create_task(enter(gate)) for _ in range(50)]
            await asyncio.sleep(0)
            with pytest.raises(QueueFull, match="requests waiting 50, limit 50"):
                await enter(gate)
            gate.remove_worker("w")
        results = await asyncio.gather(*waiting, return_exceptions=True)
        assert set(map(type, results)) == {NoWorker}

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("tokens", "cached", "counted"),
    [(0, 0, (0, 0, 1)), (5, 5, (5, 5, 1)), (5, 9, (5, 5, 1)), (2**53, 1, (2**53, 1, 2**53 - 1))],
)
def test_an_entry_has_its_tokens_and_a_cost_of_at_least_one(tokens, cached, counted):
    queue = PolicyQueue([PolicyClass("a")])
    entry = queue.enqueue("x", "a", tokens, cached_tokens=cached)
    assert (entry.tokens, entry.cached_tokens, entry.cost) == counted
    assert repr(entry) == f"<QueueEntry 'x' in a, cost {counted[2]}>" and entry.is_waiting
    assert queue.pop() is entry and not entry.is_waiting and queue.stats("a") == EMPTY


def test_a_jump_is_any_real_number_and_a_negative_one_is_none():
    queue = PolicyQueue([PolicyClass("a")], clock=lambda: 0)
    for jump in (0, -5, -0.5, 0.0, Fraction(1, 4), 0.5, 1):
        queue.enqueue(jump, "a", priority_jump=jump)
    assert [repr(queue.pop().payload) for _ in range(7)] == [
        *("1", "0.5", "Fraction(1, 4)", "0", "-5", "-0.5", "0.0")
    ]


def test_an_unknown_class_is_refused_with_the_known_ones():
    queue = PolicyQueue([PolicyClass("a"), PolicyClass("b")])
    for call in (queue.stats, queue.entries, lambda name: queue.take_if(bool, name)):
        with pytest.raises(ValueError, match="no class 'c'; there are: a, b"):
            call("c")


def test_only_a_finite_timeout_is_a_deadline():
    queue = PolicyQueue([PolicyClass("a")], clock=lambda: 10)
    assert queue.enqueue("x", "a", timeout_s=math.inf).deadline == queue.next_deadline() == math.inf
    entry = queue.enqueue("y", "a", timeout_s=5)
    assert queue.next_deadline() == 15
    assert queue.pop() is entry and queue.next_deadline() == math.inf


@pytest.mark.parametrize("seed", range(12))
def test_plain_requests_go_as_they_would_if_they_were_ranked(seed):
    dice, now = random.Random(seed), 0
    classes = [PolicyClass(name, dice.randint(1, 9)) for name in "abc"[: 1 + seed % 3]]
    plain, ranked = (PolicyQueue(classes, clock=lambda: now) for _ in range(2))
    pairs = []
    for number in range(150):
        now, move = now + dice.randint(0, 1), dice.random()
        request = number, dice.choice(classes).name, dice.randint(0, 12)
        if move < 0.5:
            jump = {"priority_jump": 1.0} if move < 0.02 else {}
            one = plain.enqueue(*request, **jump)
            pairs.append((one, ranked.enqueue(*request, timeout_s=math.inf, **jump)))
        elif move < 0.53 and pairs:
            one, other = dice.choice(pairs[-5:])
            assert plain.cancel(one) == ranked.cancel(other)
        else:
            can_run = (lambda entry: entry.payload % 3) if move < 0.58 else None
            assert repr(plain.pop(can_run)) == repr(ranked.pop(can_run))
        assert plain.stats(request[1]) == ranked.stats(request[1])


def test_limits_follow_the_worker_count():
    queue = PolicyQueue([PolicyClass("a", request_limit=1)])
    queue.worker_count += 1
    for name in "xy":
        queue.enqueue(name, "a")
    with pytest.raises(QueueFull, match="limit 2"):
        queue.enqueue("z", "a")
