"""Each kind of event that every world has shows a bug that nothing else would."""

import asyncio
from contextlib import closing, nullcontext
from itertools import pairwise
from statistics import mean

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.components.delay.engine import DelayEngine
from schedref.conformance.components.pool.engine import EnginePool
from schedref.conformance.harness.pool_adapter import PoolAdapter
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.target import MachineTarget
from schedref.conformance.wire.bridge import AdapterTarget
from schedref.engine import AsyncDispatcher, Router
from schedref.engine.capacity import _client
from schedref.engine.coordinator import _coordinator
from schedref.engine.queue import dispatcher
from schedref.invariants.law import Level
from schedref.model.capacity import messages as capacity
from schedref.model.coordinator.messages import Request
from schedref.model.delay.machine import Delay
from schedref.model.values import Map


def first_breach(name, target=None, without=(), cases=400):
    component = registry.component(name)
    musts = [law for law in component.laws if law.level is Level.MUST]
    with closing(target or open_target(component, TargetSpec("engine"))) as target:
        target.features = target.features - set(without)
        runs = (walk(component, target, 0, index, musts) for index in range(cases))
        return next((law for run in runs for law, _ in run.findings), None)


@pytest.mark.parametrize("name", registry.component_names())
def test_a_case_may_repeat_a_command(name):
    component = registry.component(name)

    class Counting(component.generator):
        made = 0

        def command(self):
            Counting.made += 1
            return super().command()

        def calm(self):
            return ()

    target = MachineTarget(component.model, frozenset(component.features))
    counting = evolve(component, generator=Counting)
    steps = sum(len(walk(counting, target, 0, index, ()).steps) for index in range(30))
    assert Counting.made < steps


def test_a_refused_request_is_made_again_more_often_than_another():
    component = registry.component("coordinator")
    target = MachineTarget(component.model, frozenset(component.features))
    repeats = {True: [], False: []}
    for index in range(500):
        for first, second in pairwise(walk(component, target, 0, index, ()).steps):
            if isinstance(first.command, Request):
                repeats[bool(first.reply.error)].append(first.command == second.command)
    assert mean(repeats[True]) > 2 * mean(repeats[False])


@pytest.mark.parametrize(
    ("name", "module", "feature"),
    [("coordinator", _coordinator, "interruptions"), ("queue", dispatcher, "callbacks")],
)
def test_a_callback_may_raise_cancelled_error(monkeypatch, name, module, feature):
    monkeypatch.setattr(module, "CALLBACK_ERRORS", Exception)
    assert first_breach(name)
    assert first_breach(name, without=[feature], cases=100) is None


def test_a_creeping_clock_shows_a_router_that_trusts_two_readings_to_agree(monkeypatch):
    def remember(router, replica, length, right=Router._remember):
        if router._clock() == router._clock():
            right(router, replica, length)

    monkeypatch.setattr(Router, "_remember", remember)
    assert first_breach("probe") == "probe.results-applied-first"
    assert first_breach("probe", without=["creeping-clock"], cases=30) is None


def test_a_delay_may_go_by_any_reading_of_its_pass():
    class Late(DelayEngine):
        def _read_clock(self):
            return max(super()._read_clock(), super()._read_clock())

    assert first_breach("delay", Late()) is None


def test_a_delay_must_count_the_time_inside_its_passes():
    class Forgetful(Delay):
        def step(self, state, command):
            return super().step(state, type(command)(command.replicas, command.after_ms))

    target = MachineTarget(Forgetful, frozenset({"fine-time", "slow-calls"}))
    assert first_breach("delay", target) == "delay.granted-on-time"


def test_a_call_to_the_capacity_queue_may_raise_any_error(monkeypatch):
    monkeypatch.setattr(_client, "Exception", ConnectionError, raising=False)
    assert first_breach("capacity") == "capacity.responds"
    assert first_breach("capacity", without=["call-endings"], cases=100) is None


@pytest.mark.parametrize(
    ("calls", "before_the_restart"), [("fail", 1), ("raise", 1), ("interrupt", 1), ("hang", 0)]
)
@pytest.mark.parametrize("name", ["model", "engine"])
def test_a_request_outlives_its_call_to_a_dead_queue(name, calls, before_the_restart):
    component = registry.component("capacity")
    config = capacity.Config(Map({"r1": 1}), router=capacity.Router())
    outage = (capacity.Acquire("a"), capacity.QueueDies(calls), capacity.Wait(10_000))
    case = Case(config, (*outage, capacity.QueueRestarts(), capacity.Wait(10_000)))
    with closing(open_target(component, TargetSpec(name))) as target:
        run = run_case(component, target, case)
    answers = [len(step.reply.answers) for step in run.steps]
    # The laws let a request wait while calls hang, as the model's does. The engine's does without.
    before_the_restart |= name == "engine"
    assert answers == [0, 0, before_the_restart, 0, 1 - before_the_restart]
    assert not run.findings


def test_early_readings_show_a_waiter_that_trusts_its_timer(monkeypatch):
    async def wait(host, ready, deadline, right=AsyncDispatcher._wait):
        await right(host, ready, deadline)
        if host._dispatcher.next_deadline() == deadline:
            await ready.wait()

    monkeypatch.setattr(AsyncDispatcher, "_wait", wait)
    assert first_breach("queue", cases=3000) == "queue.expires-on-time"
    assert first_breach("queue", without=["early-readings"]) is None


def test_a_creeping_clock_shows_a_pool_that_trusts_two_readings_to_agree():
    class Trusting(EnginePool):
        def use(self, pool):
            clock = asyncio.get_running_loop().time
            return super().use(pool) if clock() == clock() else nullcontext()

    def target():
        return AdapterTarget(PoolAdapter(Trusting()), registry.component("pool").messages)

    assert first_breach("pool", target())
    assert first_breach("pool", target(), without=["creeping-clock"], cases=50) is None
