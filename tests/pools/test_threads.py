"""A user's `BlockingPool`, from its verdict to its exported test."""

import importlib.util
import shutil
import sys
import threading
from contextlib import chdir, closing
from pathlib import Path

import pytest

from schedref.conformance import registry
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.checking.sweeping import Sweeping
from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.exporting.export import export, run_test
from schedref.conformance.formats.report import Status
from schedref.conformance.harness import refusals
from schedref.conformance.pages.trace import trace_page
from schedref.conformance.pytest_plugin import LawTests
from schedref.conformance.running.open import TargetSpec, open_given
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level

SAMPLES = Path(__file__).with_name("thread_samples.py")
POOL = registry.component("pool")

sys.modules["thread_samples"] = samples = importlib.util.module_from_spec(
    importlib.util.spec_from_file_location("thread_samples", SAMPLES)
)
samples.__loader__.exec_module(samples)


def judged(name, cases, laws=()):
    with closing(open_given(POOL, getattr(samples, name))) as target:
        section = check(POOL, target, Plan(cases=cases, scenarios=False, laws=laws))
    return [result for result in section.results if result.law.level is Level.MUST]


class TestAsLawTests(LawTests):
    target = samples.Semaphore
    cases = 10


@pytest.mark.parametrize(
    "name",
    [
        *("Bounded", "PlainLock", "Reentrant", "OnAQueue", "OnASimpleQueue", "Resizable"),
        *("Polling", "InADataclass", "UsesAGlobalLock", "WithAWorker", "TakesWithItsLock"),
    ],
)
def test_a_sound_pool_passes_and_leaves_nothing_behind(name):
    before = threading.enumerate(), threading.Lock, threading.Thread.join
    results = judged(name, cases=12)
    assert [tell(trace) for result in results for trace in result.traces] == []
    assert sum(result.status is Status.PASSED for result in results) >= 6
    assert (threading.enumerate(), threading.Lock, threading.Thread.join) == before


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("LosesSlotOnFailure", "no-lost-slot"),
        ("ClosesAfterPooling", "open-while-held"),
        ("WaitsWithIf", "within-limit"),
        ("LeaksWhenTheBlockRaises", "no-lost-slot"),
        ("LeavesItsWorker", "no-task-left"),
        ("TakesWithoutItsLock", "within-limit"),
    ],
)
def test_a_mistake_is_found(name, law, first_trace):
    cases = 60 if name == "ClosesAfterPooling" else 20
    assert len(first_trace(POOL, getattr(samples, name), law, cases).steps) <= 7


def test_a_missing_lock_is_found_by_the_schedules_in_order_and_so_whatever_the_seed():
    with closing(open_given(POOL, samples.TakesWithoutItsLock)) as target:
        sweeping = Sweeping(POOL, target, [POOL.law("pool.within-limit")])
        outcomes = (outcome for _ in range(20) for outcome in sweeping.next_outcomes())
        trace = next(trace for outcome in outcomes for trace in outcome.failures)
    assert trace.config.switches_at_lines
    assert len(trace.steps) <= 3


def test_a_lost_wake_up_is_told_with_its_line_and_exported(tmp_path, first_trace):
    trace = first_trace(POOL, samples.ChecksThenWaits, "no-idle-wait", 40)
    lines = SAMPLES.read_text().splitlines()
    lost = next(number for number, line in enumerate(lines, 1) if "is lost here" in line)
    places = [f"pre-empted at thread_samples.py:{number} in acquire" for number in (lost - 4, lost)]
    assert any(place in tell(trace) and place in trace_page(trace) for place in places)

    module, test = Path(shutil.copy(SAMPLES, tmp_path)), tmp_path / "test_it.py"
    spec = TargetSpec("thread_samples:ChecksThenWaits")
    with chdir(tmp_path):
        exported = export([trace], spec)
        test.write_text(exported.text)
        assert run_test(test, *exported.is_broken, spec).has_passed is False
        module.write_text(f"{module.read_text()}\nChecksThenWaits = OnACondition\n")
        assert run_test(test, *exported.is_broken, spec).has_passed


def test_a_schedule_replays_exactly():
    with closing(open_given(POOL, samples.WithAWorker)) as target:
        runs = [walk(POOL, target, 0, index) for index in range(10)]
        assert all(run_case(POOL, target, run.case).steps == run.steps for run in runs)
    assert any(step.reply.preempted for run in runs for step in run.steps)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("UsesAnOldLock", "a lock that was made before `create`"),
        ("Spins", "spins without ever blocking"),
        ("OpensASocket", r"opens a socket.*thread_samples.py, line \d+"),
        ("IsAsync", "IsAsync.create is async, so subclass `Pool`"),
    ],
)
def test_what_no_schedule_can_decide_is_refused(name, message, monkeypatch):
    if name == "UsesAnOldLock":
        monkeypatch.setattr(refusals, "ALARM_SECONDS", 0.5)
    with pytest.raises((CannotJudge, InputError), match=message):
        open_given(POOL, getattr(samples, name))
