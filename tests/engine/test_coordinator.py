import asyncio
import logging
import math
import random
import threading

import pytest

from schedref.engine.coordinator import Coordinator, Demand, Node, Priority, Strategy, _allocation


def total(grant, name):
    return sum(amounts.get(name, 0) for amounts in grant.values())


def test_two_sharers_split_a_hundred_one_gpu_nodes():
    coordinator = Coordinator(lambda: [Node(f"n{n}", {"GPU": 1}) for n in range(100)])
    for job in "AB":
        coordinator.request(job, expire_after_s=1, share=["GPU"])
    assert [total(coordinator.read(job), "GPU") for job in "AB"] == [50, 50]


def test_fractions_fill_a_node_exactly():
    coordinator = Coordinator(lambda: [Node("n", {"CPU": 3})])
    coordinator.request("A", [{"CPU": 0.6}] * 5, expire_after_s=1)
    assert coordinator.read("A") == {"n": {"CPU": 3}}


@pytest.mark.parametrize("strategy", [Strategy.PACK, Strategy.STRICT_PACK])
@pytest.mark.parametrize("whole", [1, 2, 4, 8])
def test_every_even_split_fills_a_node_and_is_forwarded_as_it_was_asked(whole, strategy):
    for ways in range(2, 33):
        sent = []
        coordinator = Coordinator(lambda: [Node("n", {"GPU": whole})], sent.append)
        coordinator.request(
            "A", [{"GPU": whole / ways}] * ways, expire_after_s=9, strategy=strategy
        )
        coordinator.request("B", expire_after_s=9, share=["GPU"])
        assert (coordinator.read("A"), coordinator.read("B")) == ({"n": {"GPU": whole}}, {})
        asked = (whole / ways, ways) if strategy is Strategy.PACK else (whole, 1)
        assert sent[-1] == [Demand({"GPU": asked[0]}, {}, asked[1])]


@pytest.mark.parametrize("seed", range(30))
def test_grants_do_not_depend_on_earlier_listings_or_on_the_order_of_reads(seed):
    dice, names = random.Random(seed), ["CPU", "GPU", "memory"]

    def node(number):
        resources = {"CPU": dice.choice([4, 4, 6.5]), "memory": 101, f"own{number}": 1}
        return Node(f"n{dice.random()}", resources, {"zone": dice.choice("aab")})

    def started():
        coordinator = Coordinator(lambda: nodes)
        for job, (bundles, options) in enumerate(requests):
            coordinator.request(job, bundles, expire_after_s=60, **options)
        return coordinator

    nodes, requests = [node(number) for number in range(4)], []
    for _ in range(7):
        bundle = {dice.choice(["CPU"] * 9 + ["own0"]): dice.choice([1, 0.3])}
        selector = dice.choice([{}, {}, {}, {"zone": "a"}])
        share = dice.choice([[], ["CPU"], names, names])
        requests.append(([bundle] * 2, {"share": share, "selectors": [selector] * 2}))
    coordinator = started()
    for number in range(4, 12):
        nodes[dice.randrange(4)] = node(number)
        coordinator.tick()
        for job in dice.sample(range(7), dice.randint(1, 7)):
            assert coordinator.read(job) == started().read(job)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bundles": [{"CPU": 1}, {"CPU": -1}]}, "bundle 1: CPU must be finite and at least 0"),
        ({"bundles": [{"CPU": math.nan}]}, "not nan"),
        ({"bundles": [{"CPU": math.inf}]}, "not inf"),
        ({"bundles": [{"CPU": True}]}, "must be a number"),
        ({"bundles": [{"CPU": 1e-9}]}, "must be 0 or at least 0.0001"),
        ({"bundles": [{"CPU": 1e308}] * 2}, "must be at most"),
        ({"bundles": [{7: 1}]}, "name must be a string"),
        ({"bundles": {"CPU": 1}}, "bundles must be a list"),
        ({"bundles": ["CPU"]}, "bundle 0 must map"),
        ({"share": "CPU"}, "share must list resource names"),
        ({"share": True}, "share must list resource names"),
        ({"share": [1]}, "share must list resource names"),
        ({"expire_after_s": math.nan}, "expire_after_s"),
        ({"selectors": [{}]}, "0 bundles but 1 selectors"),
        ({"bundles": [{}], "selectors": {"zone": "a"}}, "selectors must be a list"),
        ({"bundles": [{}], "selectors": [None]}, "selector 0 must be a mapping"),
        ({"bundles": [{}], "selectors": [{"zone": "us east"}]}, "not a valid condition"),
        ({"subcluster": "!t"}, "one label value"),
        ({"strategy": "TIGHT"}, "not a valid Strategy"),
        ({"priority": Priority.HIGH}, "cannot change its priority"),
        ({"strategy": Strategy.SPREAD, "share": ["CPU"]}, "share and strategy"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(arguments, message):
    sent = []
    coordinator = Coordinator(lambda: [Node("n", {"CPU": 2})], sent.append)
    coordinator.request("A", [{"CPU": 1}], expire_after_s=math.inf)
    with pytest.raises((TypeError, ValueError), match=message):
        coordinator.request("A", **{"expire_after_s": 0, **arguments})
    assert coordinator.read("A", fresh=True) == {"n": {"CPU": 1}}
    assert sent == [[Demand({"CPU": 1}, {}, 1)]] * 2


def test_callers_values_are_not_shared_with_the_coordinator():
    coordinator = Coordinator(lambda: [Node("n", {"CPU": 2})])
    bundles = [{"CPU": 1}]
    coordinator.request("A", bundles, expire_after_s=60)
    bundles[0]["CPU"] = 2
    coordinator.read("A")["n"]["CPU"] = 5
    assert coordinator.read("A") == {"n": {"CPU": 1}}


def test_a_bad_listing_is_logged_and_the_last_one_stays(caplog):
    nodes = [Node("n", {"CPU": 1})]
    coordinator = Coordinator(lambda: nodes)
    coordinator.request("A", expire_after_s=60, share=["CPU"])
    nodes.append(Node("n", {"CPU": 4}))
    with caplog.at_level(logging.ERROR):
        assert coordinator.read("A", fresh=True) == {"n": {"CPU": 1}}
    assert "two nodes have the same id" in caplog.text


def test_run_goes_on_ticking_while_sends_fail():
    async def scenario():
        attempts = asyncio.Queue()

        def send(demand):
            attempts.put_nowait(demand)
            raise ConnectionError

        ticking = asyncio.create_task(Coordinator(list, send).run(interval_s=0))
        seen = [await attempts.get() for _ in range(3)]
        ticking.cancel()
        return seen

    assert asyncio.run(asyncio.wait_for(scenario(), 30)) == [[], [], []]


def test_threads_share_a_coordinator():
    coordinator = Coordinator(lambda: [Node("n", {"CPU": 4})])
    grants = []

    def work(job):
        for _ in range(200):
            coordinator.request(job, [{"CPU": 1}], expire_after_s=60)
            grants.append(coordinator.read(job, fresh=True))
            coordinator.cancel(job)

    threads = [threading.Thread(target=work, args=[job]) for job in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert grants == [{"n": {"CPU": 1}}] * 800


def test_run_ticks_every_twenty_seconds_whatever_the_clock_does(loop, caplog):
    sent, readings = [], iter([None, 1, 2])
    coordinator = Coordinator(list, sent.append, clock=lambda: next(readings) + 0)
    loop.create_task(coordinator.run())
    loop.advance(39_999)
    assert (sent, [record.exc_info[0] for record in caplog.records]) == ([], [TypeError])
    loop.advance(1)
    assert sent == [[]]
    with pytest.raises(ValueError, match="interval_s"):
        asyncio.run(coordinator.run(-1))


def test_a_cancel_whose_clock_fails_changes_nothing():
    readings = [0]
    coordinator = Coordinator(lambda: [Node("n", {"CPU": 1})], clock=readings.pop)
    coordinator.request("A", [{"CPU": 1}], expire_after_s=60)
    with pytest.raises(IndexError):
        coordinator.cancel("A")
    assert coordinator.read("A") == {"n": {"CPU": 1}}


def test_a_failed_send_is_logged(caplog):
    Coordinator(list, lambda demand: 1 / 0).tick()
    assert "Sending the demand failed" in caplog.text


def test_a_request_made_while_demand_is_sent_is_sent_afterwards():
    sent = []

    def send(demand):
        sent.append(len(demand))
        coordinator.request("B", [{"GPU": 1}], expire_after_s=60)

    coordinator = Coordinator(list, send)
    coordinator.tick()
    assert sent == [0, 1]


def test_rounding_in_clock_readings_does_not_keep_a_request():
    now = 0.1
    coordinator = Coordinator(lambda: [Node("n", {"CPU": 1})], clock=lambda: now)
    coordinator.request("A", [{"CPU": 1}], expire_after_s=0.2)
    for now, is_kept in ((0.299, True), (0.3, False)):  # noqa: B007 - the clock reads it
        assert bool(coordinator.read("A", fresh=True)) == is_kept


def test_a_node_that_is_changed_in_place_is_read_again():
    node = Node("n", {"CPU": 1})
    coordinator = Coordinator(lambda: [node])
    coordinator.request("A", expire_after_s=60, share=["CPU"])
    node.resources["CPU"] = 2
    assert [coordinator.read("A", fresh=is_fresh)["n"]["CPU"] for is_fresh in (0, 1)] == [1, 2]


def test_sharers_get_none_of_what_a_bundle_has_beyond_its_whole_parts():
    coordinator = Coordinator(lambda: [Node("n", {"GPU": 1, "CPU": 1})])
    coordinator.request("A", [{"GPU": 1 / 3, "CPU": 0.5}] * 2, expire_after_s=60)
    coordinator.request("B", expire_after_s=60, share=["GPU", "CPU"])
    assert coordinator.read("A") == {"n": {"GPU": pytest.approx(2 / 3, abs=1e-12), "CPU": 1}}
    assert coordinator.read("B") == {"n": {"GPU": 0.3333}}


@pytest.mark.parametrize("seed", range(10))
def test_grants_do_not_depend_on_reads_between_requests_or_on_remembered_shapes(seed, monkeypatch):
    def grants(reads_each):
        dice = random.Random(seed)
        nodes = [Node(str(n), {"CPU": 4.5}, {"zone": dice.choice("ab")}) for n in range(6)]
        coordinator = Coordinator(lambda: nodes)
        for job in range(10):
            coordinator.request(
                job,
                [{"CPU": dice.choice([1, 0.5, 1 / 3])} for _ in range(3)],
                selectors=[dice.choice([{}, {"zone": "a"}]) for _ in range(3)],
                share=dice.choice([[], ["CPU"]]),
                priority=dice.choice([*Priority, Priority.LOW]),
                expire_after_s=60,
            )
            if reads_each:
                coordinator.read(job // 2)
        return [coordinator.read(job) for job in range(10)]

    expected = grants(reads_each=False)
    monkeypatch.setattr(_allocation, "REMEMBERED_SHAPES", 2)
    assert grants(reads_each=True) == expected


def test_the_least_leftover_is_shared_too():
    coordinator = Coordinator(lambda: [Node("n", {"CPU": 0.0001})])
    coordinator.request("A", expire_after_s=60, share=["CPU"])
    assert coordinator.read("A") == {"n": {"CPU": 0.0001}}
