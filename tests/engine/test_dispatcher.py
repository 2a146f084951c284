"""What the conformance suite leaves out: calls made from `on_ready`, and a clock that fails."""

import pytest

from schedref.engine import Dispatcher, PolicyClass, QueueFull

ONE_AT_A_TIME = [PolicyClass("a", busy_tokens=0)]


class Host:
    """Runs `script` inside the next call of `on_ready`. Its clock fails after `readings`."""

    def __init__(self, classes, *workers):
        self.told, self.script, self.readings = [], None, None
        self.dispatcher = Dispatcher(classes, self.on_ready, clock=self.clock)
        for worker in workers:
            self.dispatcher.add_worker(worker)

    def on_ready(self, ticket):
        self.told.append((ticket.payload, ticket.worker or ticket.state))
        script, self.script = self.script, None
        if script:
            script()

    def clock(self):
        if self.readings is not None:
            self.readings -= 1
            if self.readings == -1:
                raise OSError
        return 0


@pytest.mark.parametrize("limit", [None, 0])
@pytest.mark.parametrize("readings", [0, 1])
def test_a_submit_whose_clock_fails_leaves_nothing_behind(readings, limit):
    host = Host([PolicyClass("a", busy_tokens=0, request_limit=limit)], "w")
    host.readings = readings
    with pytest.raises(OSError):
        host.dispatcher.submit("lost", "a")
    host.dispatcher.submit("next", "a")
    assert host.told == [("next", "w")]


def test_a_finish_whose_clock_fails_still_starts_the_next():
    host = Host(ONE_AT_A_TIME, "w")
    first, _ = (host.dispatcher.submit(name, "a") for name in "xy")
    host.readings = 0
    with pytest.raises(OSError):
        host.dispatcher.finish(first)
    assert (first.state, host.told) == ("finished", [("x", "w"), ("y", "w")])


def test_a_ticket_ends_once_and_only_in_its_own_dispatcher():
    dispatcher, other = (Host(ONE_AT_A_TIME, "w").dispatcher for _ in range(2))
    running, waiting, last = (dispatcher.submit(name, "a") for name in "xyz")
    assert not (other.finish(running) or dispatcher.finish(waiting) or dispatcher.cancel(running))
    assert [dispatcher.cancel(waiting), dispatcher.cancel(waiting)] == [True, False]
    assert [dispatcher.finish(running), dispatcher.finish(running)] == [True, False]
    dispatcher.remove_worker("w")
    assert [each.state for each in (running, waiting, last)] == [
        "finished",
        "cancelled",
        "finished",
    ]
    assert len({running, waiting, last}) == 3


@pytest.mark.parametrize("look", ["stats", "entries", "submit", None])
def test_tickets_that_were_taken_back_are_served_again_before_anyone_looks(look):
    host, seen = Host([PolicyClass("a", busy_tokens=0, request_limit=1)], 1, 2, 3), []
    dispatcher = host.dispatcher

    def script():
        for name in "yz":
            dispatcher.submit(name, "a")
        dispatcher.add_worker(4)
        dispatcher.remove_worker(2)
        dispatcher.remove_worker(1)
        if look == "submit":
            seen.append(dispatcher.submit("late", "a").state == "waiting")
        elif look:
            seen.append(dispatcher.entries("a") == [] if look == "entries" else None)
            seen.append(dispatcher.stats("a").requests == 0)

    host.script = script
    dispatcher.submit("x", "a")
    assert host.told == [("x", 1), ("y", 3), ("z", 4)] and False not in seen


def test_removing_a_worker_takes_back_nothing_that_was_served_before_its_own():
    host = Host(ONE_AT_A_TIME, 1, 2, 3)

    def script():
        earlier, later = (host.dispatcher.submit(name, "a") for name in "yz")
        host.dispatcher.remove_worker(3)
        host.told.append((earlier.state, later.state, later.worker))

    host.script = script
    host.dispatcher.submit("x", "a")
    assert host.told == [("x", 1), ("running", "waiting", None), ("y", 2)]


def test_a_ticket_that_has_finished_untold_is_not_taken_back():
    host = Host(ONE_AT_A_TIME, 1, 2, 3)

    def script():
        _, done = (host.dispatcher.submit(name, "a") for name in "yz")
        host.dispatcher.finish(done)
        host.dispatcher.remove_worker(2)
        host.told.append(done.state)

    host.script = script
    host.dispatcher.submit("x", "a")
    assert host.told == [("x", 1), "finished", ("z", 3), ("y", 3)]


def test_untold_tickets_of_a_class_that_never_queues_move_in_order_or_fail():
    host = Host([PolicyClass("a", busy_tokens=2, request_limit=0)], "dying")

    def script():
        host.dispatcher.submit("first", "a", 2)
        host.dispatcher.submit("second", "a", 2, cached_tokens=9)
        host.dispatcher.submit("third", "a", 5, cached_tokens=3)
        host.dispatcher.submit("refused", "a")

    def then_remove():
        with pytest.raises(QueueFull):
            script()
        host.dispatcher.add_worker("healthy")
        host.dispatcher.submit("holder", "a", worker="healthy")
        host.dispatcher.remove_worker("dying")

    host.script = then_remove
    host.dispatcher.submit("x", "a", 0)
    moved = [("first", "healthy"), ("second", "failed"), ("third", "failed")]
    assert host.told == [("x", "dying"), *moved, ("holder", "healthy")]


def test_taking_back_restores_the_credit_and_the_turn():
    def order(flickers):
        host = Host([PolicyClass("a", 3, busy_tokens=4), PolicyClass("b", 2, busy_tokens=4)], "w")
        dispatcher = host.dispatcher
        tickets = [dispatcher.submit("holder", "a", 5)]
        tickets += [
            dispatcher.submit(n, "ab"[n % 2], 2, cached_tokens=n % 3 // 2) for n in range(12)
        ]

        def script():
            for _ in range(flickers):
                dispatcher.add_worker("flickers")
                dispatcher.remove_worker("flickers")
                host.told.append(dispatcher.stats("a"))
                host.told.pop()

        host.script = script
        counters = []
        while running := [ticket for ticket in tickets if ticket.state == "running"]:
            dispatcher.finish(running[0])
            counters += map(dispatcher.stats, "ab")
        return host.told, counters

    assert order(0) == order(1) == order(3)


@pytest.mark.parametrize("allowed", ["w", [], ()])
def test_allowed_must_list_workers(allowed):
    with pytest.raises(ValueError, match="allowed must be a collection"):
        Host(ONE_AT_A_TIME, "w").dispatcher.submit("x", "a", allowed=allowed)
