"""`Router` on the real event loop. The conformance suite covers its decisions on virtual time."""

import asyncio
import gc
import itertools
import weakref
from collections import Counter

import pytest

from schedref.engine import ReplicaDied, ReplicaUnavailable, Router


class Replica:
    def __init__(self, result=0):
        self.result = result

    async def probe(self):
        if isinstance(self.result, BaseException):
            raise self.result
        return self.result


class Silent:
    def __init__(self, cleanup=None):
        self.cleanup = cleanup
        self.running = 0
        self.was_cancelled = asyncio.Event()

    async def probe(self):
        self.running += 1
        try:
            await asyncio.Event().wait()
        finally:
            self.was_cancelled.set()
            if self.cleanup:
                await self.cleanup()
            self.running -= 1


def on_the_loop(test):
    """Also fails on whatever the loop would have logged, such as an unretrieved exception."""

    def run(caplog):
        asyncio.run(asyncio.wait_for(test(caplog), 30))
        gc.collect(1)
        assert [record.message for record in caplog.records if record.name == "asyncio"] == []

    return run


@on_the_loop
async def test_a_round_returns_only_after_its_late_probe_has_stopped(caplog):
    late, prompt = Silent(lambda: asyncio.sleep(0)), Replica(2)
    assert await Router().probe([late, prompt], 0.2) == {prompt: 2}
    assert late.was_cancelled.is_set()
    assert late.running == 0


@on_the_loop
async def test_a_straggler_is_left_and_its_later_error_is_logged(caplog):
    cleanup = asyncio.get_running_loop().create_future()
    late = Silent(lambda: cleanup)
    assert await Router().probe([late], 0.01) == {}
    assert "still running" in caplog.text
    cleanup.set_exception(OSError("no route to the replica"))
    await asyncio.sleep(0.01)
    assert "no route to the replica" in caplog.text


@on_the_loop
async def test_a_round_cancelled_during_its_wait_keeps_its_results(caplog):
    cleaned_up = asyncio.Event()
    late, dead, prompt = Silent(cleaned_up.wait), Replica(ReplicaDied()), Replica(2)
    router = Router(deadline_s=60)
    router.update({late: 5, dead: 5, prompt: 5})
    probing = asyncio.create_task(router.probe([late, dead, prompt], 0.2))
    await late.was_cancelled.wait()
    probing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await probing
    cleaned_up.set()
    assert (router.replicas, router.queue_length(prompt)) == ((late, prompt), 2)


@on_the_loop
async def test_a_timeout_leaves_no_probe_and_no_task(caplog):
    silent, before = Silent(), asyncio.all_tasks()
    router = Router(deadline_s=0.01, deadline_max_s=0.01)
    router.update({silent: 1})
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(router.choose(), 0.1)
    await asyncio.sleep(0.05)
    assert (silent.running, router.waiting, asyncio.all_tasks()) == (0, 0, before)


@on_the_loop
async def test_callers_are_served_in_order_with_retries_first(caplog):
    router, served = Router(), []

    async def call(number):
        await router.choose(retry=number == 150)
        served.append(number)

    callers = asyncio.gather(*map(call, range(200)))
    await asyncio.sleep(0)
    assert router.waiting == 200
    router.update({Replica(): 1 for _ in range(40)})
    await callers
    assert served == [150, *range(150), *range(151, 200)]


@on_the_loop
async def test_a_probe_that_fails_in_any_way_is_passed_over(caplog):
    wrong = [-1, 1.5, None, True, ReplicaUnavailable(), OSError(), asyncio.CancelledError()]
    replicas, good = [Replica(result) for result in wrong], Replica()
    router = Router()
    router.update(dict.fromkeys([*replicas, good], 5))
    assert await router.probe([*replicas, good, good], 10) == {good: 0}
    assert await router.probe([], 10) == {}
    assert len(router.replicas) == len(wrong) + 1
    assert "the result of probe() must be a whole number, not 1.5" in caplog.text


@on_the_loop
async def test_every_ordered_pair_is_drawn_as_often(caplog):
    router = Router(seed=1)
    router.update({Replica(): 1 for _ in range(4)})
    pairs = Counter(router.candidates(0) for _ in range(12_000))
    assert len(pairs) == 12
    assert all(first is not second and 880 < pairs[first, second] < 1120 for first, second in pairs)


@on_the_loop
async def test_the_error_of_an_overridden_policy_reaches_each_caller(caplog):
    class Broken(Router):
        def candidates(self, attempt):
            raise LookupError

    router = Broken()
    callers = asyncio.gather(*(router.choose() for _ in range(5)), return_exceptions=True)
    await asyncio.sleep(0)
    router.update({Replica(): 1})
    assert [type(error) for error in await callers] == [LookupError] * 5


@on_the_loop
async def test_a_replica_that_has_left_is_not_kept(caplog):
    router, replica = Router(), Replica()
    router.update({replica: 1})
    await router.choose()
    router.update({})
    router.report(replica, 0)
    router.report_sent(replica)
    replica = weakref.ref(replica)
    await asyncio.sleep(0.01)
    assert replica() is None


@on_the_loop
async def test_bad_input_changes_nothing(caplog):
    router, replica = Router(), Replica()
    router.update({replica: 2})
    router.report(replica, 1)
    for limits, message in [
        ([replica], "must map each replica"),
        ({"name": 1}, "needs an async method"),
        ({Replica(): 1, replica: 0}, "at least 1"),
        ({replica: 1.5}, "whole number"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            router.update(limits)
    with pytest.raises(ValueError, match="queue_length"):
        router.report(replica, -1)
    with pytest.raises(ValueError, match="deadline_s"):
        await router.probe([replica], 0)
    assert (router.replicas, router.queue_length(replica)) == ((replica,), 1)


@pytest.mark.parametrize("turns", range(12))
@pytest.mark.parametrize("loss", ["report_dead", "update"])
def test_callers_whose_replica_is_lost_before_they_wake_get_a_live_one_in_order(loss, turns):
    async def scenario():
        router, dying, healthy, served = Router(cache_s=None), Replica(0), Replica(1), []

        async def call(number):
            served.append((number, await router.choose() in router.replicas))

        router.update({dying: 5, healthy: 5})
        callers = asyncio.gather(*map(call, range(3)))
        for _ in range(turns):
            await asyncio.sleep(0)
        getattr(router, loss)({healthy: 5} if loss == "update" else dying)
        await asyncio.wait_for(callers, 30)
        assert served == [(0, True), (1, True), (2, True)]

    asyncio.run(scenario())


@pytest.mark.parametrize("error", [OSError, asyncio.CancelledError])
@pytest.mark.parametrize("failing", range(8))
def test_a_clock_that_raises_once_fails_at_most_one_caller(failing, error):
    readings = itertools.count()

    def clock():
        if next(readings) == failing:
            raise error
        return 0.0

    async def scenario():
        router = Router(clock=clock)
        router.update({Replica(): 5})
        callers = asyncio.gather(*(router.choose() for _ in range(5)), return_exceptions=True)
        kinds = Counter(map(type, await asyncio.wait_for(callers, 30)))
        assert kinds in ({Replica: 5}, {Replica: 4, error: 1})

    asyncio.run(scenario())


class Slow(Replica):
    def __init__(self, seconds):
        self.seconds, self.running = seconds, 0

    async def probe(self):
        self.running += 1
        try:
            return await asyncio.sleep(self.seconds, 0)
        finally:
            self.running -= 1


@pytest.mark.parametrize("cache_s", [None, 10])
@pytest.mark.parametrize("seconds", [0.5, 1.05, 59.9])
def test_a_slow_replica_is_served_and_logged(loop, caplog, seconds, cache_s):
    router, slow = Router(cache_s=cache_s, clock=loop.time), Slow(seconds)
    loop.call(router.update, {slow: 1, Replica(1): 1})
    caller = loop.create_task(router.choose())
    loop.advance(round(seconds * 1000) + 100)
    assert caller.result() is slow and not loop.tasks
    loop.advance(100_000)
    assert caplog.text.count("is slow: its probe has taken over 1 s") == (seconds > 1)


def test_a_silent_replica_holds_up_nobody(loop):
    router, silent, full = Router(clock=loop.time), Slow(10**6), Replica(1)
    loop.call(router.update, {silent: 1, full: 1})
    caller = loop.create_task(router.choose())
    loop.advance(100_000)
    full.result = 0
    loop.advance(2500)
    assert caller.result() is full and not silent.running and not loop.tasks


def test_an_update_outside_the_loop_changes_nothing():
    router = Router()
    with pytest.raises(RuntimeError, match="running event loop"):
        router.update({Replica(): 1})
    assert router.replicas == ()


@pytest.mark.parametrize(
    "name",
    ["cache_s", "deadline_s", "deadline_max_s", "slow_deadline_s", "backoff_s", "backoff_max_s"],
)
@pytest.mark.parametrize("value", [-1, float("nan"), float("inf"), "1"])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        Router(**{name: value})


def test_deaths_leave_the_others_in_order_and_a_pair_of_full_replicas_is_drawn_again():
    class Idle:
        async def probe(self):
            return 0

    async def scenario():
        router, replicas = Router(seed=0), [Idle() for _ in range(8)]
        router.update(dict.fromkeys(replicas, 1))
        for place in (0, 7, 3, 3, 5):
            router.report_dead(replicas[place])
        living = tuple(replicas[place] for place in (1, 2, 4, 6))
        assert router.replicas == living
        for full in living[:2]:
            router.report(full, 1)
        first, later = ({frozenset(router.candidates(n)) for _ in range(300)} for n in (0, 1))
        assert later - first == {frozenset(living[:2])} and len(later) == 6

    asyncio.run(scenario())


def test_the_same_seed_gives_the_same_draws(loop):
    replicas = dict.fromkeys((Replica() for _ in range(9)), 1)

    def draws(seed):
        router = Router(seed=seed)
        loop.call(router.update, replicas)
        return [router.candidates(0) for _ in range(20)]

    assert draws(1) == draws(1) != draws(2)


def test_an_async_policy_is_refused():
    class Awaiting(Router):
        async def candidates(self, attempt):
            pass

    with pytest.raises(TypeError, match="candidates must be a plain function"):
        Awaiting()


@pytest.mark.parametrize(
    ("change", "is_avoided"),
    [
        (lambda router, limits, one: router.update(limits), True),
        (lambda router, limits, one: router.update(limits | {one: 2}), False),
        (lambda router, limits, one: router.report_finished(one), False),
        (lambda router, limits, one: router.report_unavailable(one), False),
    ],
)
def test_a_pair_is_avoided_only_while_both_were_last_seen_full(loop, change, is_avoided):
    router, limits = Router(seed=0), {Replica(1): 1, Replica(1): 1, Replica(): 1, Replica(): 1}
    pair = list(limits)[:2]
    loop.call(router.update, limits)
    loop.settle()
    loop.call(change, router, limits, pair[0])
    assert (set(pair) not in [set(router.candidates(0)) for _ in range(100)]) == is_avoided


def test_callers_that_do_not_wait_share_one_refresh(loop):
    rounds, known, unknown = [], Replica(), [Replica() for _ in range(3)]
    turns = itertools.cycle(unknown)

    class Watched(Router):
        def candidates(self, attempt):
            return known, next(turns)

        async def probe(self, replicas, deadline_s):
            rounds.append((list(replicas), deadline_s))
            return await super().probe(replicas, deadline_s)

    async def calls():
        for replica in unknown:
            router.report_unavailable(replica)
        return [await router.choose() for _ in range(5)]

    router = Watched()
    loop.call(router.update, dict.fromkeys([known, *unknown], 9))
    for _ in range(2):
        loop.settle()
        rounds.clear()
        turns, task = itertools.cycle(unknown), loop.create_task(calls())
        loop.settle()
        assert (task.result(), rounds) == ([known] * 5, [(unknown, 0.1)])


@pytest.mark.parametrize("turns", range(10))
def test_a_newcomer_overtakes_nobody_whose_replica_is_taken_back(loop, turns):
    router, served = Router(), []
    dying, healthy = Replica(0), Replica(1)

    async def call(name, retry=False):
        served.append((name, await router.choose(retry=retry) in router.replicas))

    loop.create_task(call("retry", retry=True))
    loop.create_task(call("first"))
    loop.settle()
    loop.call(router.update, {dying: 5, healthy: 5})
    for _ in range(turns):
        loop.turn()
    loop.create_task(call("newcomer"))
    loop.call(router.report_dead, dying)
    loop.advance(1000)
    assert served == [("retry", True), ("first", True), ("newcomer", True)] and not loop.tasks


def test_an_error_in_the_background_is_logged(loop, caplog):
    loop.call(Router(clock=lambda: 1 / 0).update, {Replica(): 1})
    loop.settle()
    assert "ZeroDivisionError" in caplog.text and not loop.unretrieved()


def test_a_replica_that_stays_silent_is_probed_slowly_again(loop):
    router, replica = Router(clock=loop.time), Slow(10**6)
    loop.call(router.update, {replica: 1})
    caller = loop.create_task(router.choose())
    loop.advance(30_000)
    replica.seconds = 5
    loop.advance(30_000)
    assert not caller.done() and replica.running <= 2
    loop.advance(8000)
    assert caller.result() is replica
