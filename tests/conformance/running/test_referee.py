from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.conformance.running.open import open_given
from schedref.conformance.running.run import run_case
from schedref.model.capacity.messages import Acquire, Config, Router
from schedref.model.delay.messages import Config as DelayConfig
from schedref.model.delay.messages import Wish
from schedref.model.values import Map


def test_steps_on_which_the_model_has_no_opinion_are_not_counted():
    capacity = registry.component("capacity")
    counts = []
    for router in (None, Router()):
        case = Case(Config(Map({"r1": 1}), router=router), (Acquire("a"), Acquire("b")))
        run = run_case(capacity, open_given(capacity, "model"), case)
        counts.append(run.exercised[capacity.matches_reference.name])
    assert counts == [2, 0]


def test_a_task_that_dies_on_the_virtual_loop_is_shown_with_the_finding(delay):
    class Adapter:
        def reset(self, config):
            self.loop = VirtualLoop()

        def step(self, command):
            async def worker():
                raise KeyError("lost")

            self.loop.create_task(worker())
            self.loop.settle()
            return {"replicas": 99}

    target = open_given(delay, Adapter)
    run = run_case(delay, target, Case(DelayConfig(1), (Wish(2),)))
    target.close()
    assert {found.log.splitlines()[-1] for found in run.findings.values()} == {"KeyError: 'lost'"}
