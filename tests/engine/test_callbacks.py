"""The one rule for callbacks, on every class that takes one."""

import functools
from types import SimpleNamespace

import pytest

from schedref.engine import (
    AsyncDispatcher,
    CapacityQueue,
    Coordinator,
    Demand,
    DemandScheduler,
    Dispatcher,
    NodeType,
    PolicyClass,
    PolicyQueue,
    Reconciler,
    Router,
    ScalingDelay,
)
from schedref.engine.coordinator import Node

CLASSES = [PolicyClass("a")]
SCHEDULER = DemandScheduler([NodeType("a", {"CPU": 1})])


def provider(**methods):
    usual = {"machines": list, "scale": lambda *wish: None, "drain": lambda name, force: True}
    return SimpleNamespace(**usual | methods)


async def awaited(*arguments):
    pass


class Awaited:
    async def __call__(self):
        pass


BUILDERS = [
    ("on_ready", lambda function: Dispatcher(CLASSES, function)),
    ("list_nodes", Coordinator),
    ("send_demand", lambda function: Coordinator(list, function)),
    *(
        (name, lambda function, name=name: Reconciler(provider(**{name: function}), SCHEDULER))
        for name in ("machines", "scale", "drain")
    ),
    *(
        ("clock", lambda function, build=build: build[0](*build[1:], clock=function))
        for build in [
            (PolicyQueue, CLASSES),
            (Dispatcher, CLASSES, print),
            (AsyncDispatcher, CLASSES),
            (CapacityQueue,),
            (Router,),
            (ScalingDelay, 1, 1),
            (Coordinator, list),
            (Reconciler, provider(), SCHEDULER),
        ]
    ),
]


@pytest.mark.parametrize(("name", "build"), BUILDERS)
def test_a_callback_that_cannot_be_called_plainly_is_refused_at_construction(name, build):
    for wrong in (None, 7, awaited, functools.partial(awaited, 1), Awaited()):
        with pytest.raises(TypeError, match=name):
            build(wrong)


def test_demand_that_changes_while_it_is_sent_is_sent_again_afterwards():
    sent = []

    def send(demand):
        coordinator.cancel("A")
        coordinator.tick()
        sent.append(len(demand))

    coordinator = Coordinator(list, send)
    coordinator.request("A", [{"CPU": 1}], expire_after_s=60)
    assert sent == [1, 0]


def test_a_listing_may_ask_for_a_fresh_read(caplog):
    seen, built = [], []

    def list_nodes():
        seen.extend(coordinator.read("A", fresh=True) for coordinator in built)
        return [Node("n", {"CPU": 1 + len(seen)})]

    built.append(Coordinator(list_nodes))
    built[0].request("A", expire_after_s=60, share=["CPU"])
    assert built[0].read("A", fresh=True) == {"n": {"CPU": 2}}
    assert seen == [{"n": {"CPU": 1}}] and not caplog.records


def test_a_provider_that_calls_back_in_does_not_disturb_the_round():
    def machines():
        reconciler.configure(DemandScheduler([NodeType("b", {"CPU": 1})]))
        return reconciler.reconcile([])

    reconciler = Reconciler(provider(machines=machines), SCHEDULER)
    first, second = (reconciler.reconcile([], [Demand({"CPU": 1})]) for _ in range(2))
    assert (first.plan.launch, second.plan.launch) == ({"a": 1}, {"b": 1})
    assert "inside a round" in str(first.errors[0])


def test_a_huge_batch_is_refused_before_it_can_overflow():
    dispatcher = Dispatcher([PolicyClass("a", busy_fraction=0.5)], print)
    with pytest.raises(ValueError, match="batch_tokens is too large"):
        dispatcher.add_worker("w", 10**400)
    assert dispatcher.submit("x", "a").state == "failed"
