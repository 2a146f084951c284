"""A user's `Queue`, `Balancer` or `Scaler`, from its verdict to its exported test."""

import asyncio
import importlib.util
import math
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from schedref import engine
from schedref.conformance import registry
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.formats.report import Status
from schedref.conformance.pytest_plugin import LawTests
from schedref.conformance.running.open import open_given
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level

SAMPLES = Path(__file__).with_name("described_samples.py")
DOCS = Path(__file__).parents[2] / "docs"
samples = importlib.util.module_from_spec(importlib.util.spec_from_file_location("s", SAMPLES))
samples.__loader__.exec_module(samples)


def judged(user, cases=100, laws=(), component=None):
    component = registry.component(component or user.component)
    with closing(open_given(component, user)) as target:
        results = check(component, target, Plan(cases=cases, scenarios=False, laws=laws)).results
    return [result for result in results if result.law.level is Level.MUST]


def assert_passes(results):
    assert [tell(trace) for result in results for trace in result.traces] == []
    assert {result.status for result in results} <= {Status.PASSED, Status.SKIPPED}


def changed(base, **members):
    return type("Mine", (getattr(samples, base),), members)


class TestAsLawTests(LawTests):
    target = samples.RoundRobin
    cases = 20


@pytest.mark.parametrize(
    "name",
    "Heap Lottery Expiring RoundRobin RandomChoice LeastLoaded BetterOfTwo Follows Patient".split(),  # noqa: SIM905
)
def test_a_correct_one_passes(name):
    assert_passes(judged(getattr(samples, name)))


@pytest.mark.parametrize("page", ["queues", "balancers", "scalers"])
def test_the_manuals_class_passes(page):
    names = {"__name__": "mine"}
    exec(re.search(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.S)[1], names)
    assert_passes(judged(names[f"My{page[:-1].title()}"], cases=30))


@pytest.mark.parametrize(
    ("name", "law", "steps_max"),
    [
        ("RemovesWithoutHeapify", "priority-first", 8),
        ("NewestFirst", "first-come", 3),
        ("ClaimsToBeFair", "no-starved-flow", 1),
        ("ComparesItems", "responds", 2),
        ("ForgetsCost", "weighted-shares", 1),
        ("ExpiresLate", "never-late", 3),
        ("SkipsTheLast", "no-starved-member", 1),
        ("MostLoaded", "least-loaded", 2),
        ("GoesNegative", "least-loaded", 7),
        ("OverEager", "lasting-delay-kept", 2),
        ("Frozen", "demand-is-met", 1),
        ("CountsOnlyTheReady", "within-limits", 1),
        ("MissesDeaths", "demand-is-met", 3),
    ],
)
def test_a_broken_one_fails_with_a_short_story(name, law, steps_max):
    trace = judged(getattr(samples, name), laws=(law,))[0].traces[0]
    assert trace.verdict.law.endswith(law)
    assert len(trace.steps) <= steps_max, tell(trace)


async def returns_a_coroutine(self, queue):
    return asyncio.sleep(0)


def drops_a_coroutine(self, queue, item):
    asyncio.sleep(0)


async def waits_for_an_item(self, queue):
    await asyncio.Queue().get()


@pytest.mark.parametrize(
    ("base", "members", "words"),
    [
        ("RoundRobin", {"least_load": True}, "Did you mean `least_loaded`"),
        ("Lottery", {"fifo": True}, "no declaration; there are: by_priority"),
        ("Lottery", {"peak": lambda self, queue: None}, "Did you mean `peek`"),
        ("Follows", {"scaledown": "idle"}, "Did you mean `scale_down`"),
        ("Follows", {"scale_down": True}, 'must be "idle" or "lasting"'),
        ("Follows", {"period_s": 0}, "period_s must be"),
        ("Heap", {"fair": "yes"}, "must be True or False"),
        ("Heap", {"by_cost": True}, "only with `weighted = True`"),
        ("Heap", {"create": lambda self, limit: []}, r"needs create\(self\)"),
        ("Expiring", {"capacity": 5}, "capacity is set by each case"),
        ("RoundRobin", {"mark_dead": lambda *_: None}, "needs both `mark_dead` and `mark_alive`"),
    ],
)
def test_a_mistyped_class_is_told_what_is_wrong(base, members, words):
    with pytest.raises(InputError, match=words):
        judged(changed(base, **members))


@pytest.mark.parametrize(
    ("base", "members", "words"),
    [
        ("Heap", {"pop": returns_a_coroutine}, "lacks an `await`: `pop`"),
        ("Heap", {"push": drops_a_coroutine}, r"lacks an `await`.*test_descriptions.py, line"),
        ("Heap", {"pop": waits_for_an_item}, "`pop` waits for ever"),
        ("Heap", {"pop": lambda self, queue: queue.pop()}, "IndexError.*test_descriptions.py"),
        ("Heap", {"peek": lambda self, queue: queue[:1]}, r"`peek` must return Item \| None"),
        ("RoundRobin", {"pick": lambda self, turns: 0}, r"`pick` must return str \| None, not 0"),
        ("Follows", {"tick": lambda self, _, cloud: cloud.stop("a")}, "cloud.stop takes an id"),
    ],
)
def test_a_slip_at_the_first_use_is_no_defect(base, members, words):
    with pytest.raises(CannotJudge, match=words):
        judged(changed(base, **members))


def test_a_patch_lasts_for_one_case():
    seen = []

    def create(self):
        seen.append(math.tau)
        self.patch(math, "tau", 6)
        return samples.Heap.create(self)

    judged(changed("Heap", create=create), cases=3)
    assert set(seen) == {math.tau} != {6}


class Replica(str):
    loads = Counter()  # noqa: RUF012

    async def probe(self):
        return self.loads[self]


class EngineRouter(samples.Balancer):
    better_of_two = spreads_ties = True

    def create(self):
        self.patch(Replica, "loads", Counter())
        return engine.Router(cache_s=None)

    def members(self, router, names):
        router.update({Replica(name): 10_000 for name in names})

    async def pick(self, router):
        return str(await router.choose())

    def started(self, router, name):
        Replica.loads[name] += 1

    def ended(self, router, name, ticket):
        Replica.loads[name] -= 1


class EngineDelay(samples.Follows):
    scale_down = "lasting"

    def create(self, cloud):
        return engine.ScalingDelay(upscale_delay_s=0, downscale_delay_s=cloud.delay_s)

    def tick(self, delay, cloud):
        count = delay.decide(len(cloud.workers), self.wanted(cloud))
        while len(cloud.workers) < count:
            cloud.launch()
        for worker in cloud.workers[count:]:
            cloud.stop(worker)


@pytest.mark.parametrize("user", [EngineRouter, EngineDelay])
def test_the_engines_other_classes_pass(user):
    assert_passes(judged(user, cases=50))


PROGRAM = """
import json, sys
for line in sys.stdin:
    question = json.loads(line)
    answer = {{"type": "welcome", "protocol": 1, "components": {offer}}}
    if question["type"] == "reset":
        config, items, answer = question["config"], [], {{"type": "ready"}}
    if question["type"] == "step":
        call, reply = question["command"], {{}}
        {step}
        answer = {{"type": "reply", "reply": reply}}
    print(json.dumps({{"id": question["id"], **answer}}), flush=True)
"""
QUEUE = """if call["type"] == "push": items.append(call["item"])
        else: reply = {"item": items.pop(WRONG) if items else None}"""
BALANCER = """if call["type"] == "members": items = call["names"]
        if call["type"] == "send":
            items = items[1 + WRONG :] + items[: 1 + WRONG]
            reply = {"member": items[0]}"""
SCALER = """wanted = max(config["minimum"], min(config["maximum"], call["demand"] + WRONG))
        launch, stop = max(0, wanted - len(call["workers"])), call["workers"][wanted:]
        reply = {"type": "decision", "launch": launch, "stop": stop}"""


@pytest.mark.parametrize(
    ("component", "features", "step", "law"),
    [
        ("workqueue", ["fair", "first-come"], QUEUE, "first-come"),
        ("balancer", ["spreads-ties"], BALANCER, "spreads-ties"),
        ("scaler", ["fills-minimum"], SCALER, "demand-is-met"),
    ],
    ids=["workqueue", "balancer", "scaler"],
)
def test_a_program_answers_only_single_calls(component, features, step, law):
    def program(wrong):
        code = PROGRAM.format(offer={component: features}, step=step.replace("WRONG", wrong))
        return [sys.executable, "-c", code]

    assert_passes(judged(program("0"), 20, component=component))
    assert judged(program("-1"), 10, (law,), component)[0].status is Status.FAILED


@pytest.mark.node
def test_the_manuals_program_passes(tmp_path):
    text = (DOCS / "descriptions.md").read_text()
    (path := tmp_path / "queue.js").write_text(re.search(r"```js\n(.*?)```", text, re.S)[1])
    assert_passes(judged(["node", path], 30, component="workqueue"))


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("NewestFirst", "workqueue.first-come"),
        ("MostLoaded", "balancer.least-loaded"),
        ("OverEager", "scaler.lasting-delay-kept"),
    ],
)
def test_the_command_line_finds_and_exports_with_no_schedref_there(name, law, schedref, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    shutil.copy(SAMPLES, tmp_path)
    target = ["--target", f"described_samples:{name}", "--python", "bare/bin/python"]
    result = schedref("check", *target, "--cases", "30", "--law", law)
    assert result.exit_code == 1, result.output
    assert "Look at:  described_samples.py:" in result.output
    result = schedref("export", f"schedref-out/{law}.1.json", *target[:2], "--to", "test_it.py")
    assert f"fails on {name}" in result.output
