from collections import Counter

import pytest

from schedref.conformance.components.queue.planted_bugs import DynamoCredit
from schedref.model.queue.machine import Queue
from schedref.model.queue.messages import Config, Finish, PolicyClass, Submit


def served(machine, quanta, arrivals, busy_tokens=0):
    """The order in which a backlog is served, once the request that held the worker finishes."""
    classes = [PolicyClass(name, quanta[name], busy_tokens=busy_tokens) for name in quanta]
    state = machine.start(Config((*classes, PolicyClass("hold", 100_000))))
    commands = [Submit("hold", "hold", 100_000)]
    commands += [Submit(name, name[0], tokens) for name, tokens in arrivals.items()]
    order = []
    for command in (*commands, *[Finish()] * len(arrivals)):
        state, outcome = machine.step(state, command)
        order += [each.request for each in outcome.served]
    return order[1:]


def backlog(count, **sizes):
    return {f"{name}{n}": size for name, size in sizes.items() for n in range(1, count + 1)}


@pytest.mark.parametrize("busy_tokens", [0, 25, 1000])
def test_order_is_the_same_however_capacity_returns(busy_tokens):
    order = served(Queue(), {"a": 30, "b": 10}, backlog(6, a=10, b=10), busy_tokens)
    assert " ".join(order) == "a1 a2 a3 b1 a4 a5 a6 b2 b3 b4 b5 b6"


def test_dynamos_rule_alternates_when_capacity_returns_a_slot_at_a_time():
    order = served(DynamoCredit(), {"a": 30, "b": 10}, backlog(3, a=10, b=10))
    assert " ".join(order) == "a1 b1 a2 b2 a3 b3"


@pytest.mark.parametrize(
    ("machine", "tokens"), [(Queue, (28_000, 28_000)), (DynamoCredit, (23_800, 34_000))]
)
def test_equal_quanta_and_unequal_sizes(machine, tokens):
    order = served(machine(), {"a": 300, "b": 300}, backlog(45, a=700, b=1000))
    counts = Counter(name[0] for name in order[:68])
    assert (counts["a"] * 700, counts["b"] * 1000) == tokens
