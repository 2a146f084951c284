"""A user's `Pool` class, from its verdict to its exported test."""

import gc
import importlib.util
import shutil
import socket
import subprocess
import sys
import time
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.checking.batches import Worker
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan, outcome_of
from schedref.conformance.checking.similar_cases import SimilarCases
from schedref.conformance.checking.sweeping import Sweeping
from schedref.conformance.components.pool import export
from schedref.conformance.errors import CRASH, CannotJudge, InputError, TargetFailed
from schedref.conformance.exporting.failure import Failure
from schedref.conformance.formats.report import Status
from schedref.conformance.harness import refusals
from schedref.conformance.pages.trace import trace_page
from schedref.conformance.pytest_plugin import LawTests
from schedref.conformance.running.open import TargetSpec, open_given, open_target
from schedref.conformance.running.run import run_case, walk
from schedref.conformance.running.workers import Processes
from schedref.conformance.target import MachineTarget
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level
from schedref.model.pool.messages import Ask, Calm, Cancel, Pause, Refill, Release

SAMPLES = Path(__file__).with_name("samples.py")
EXAMPLES = Path(__file__).parents[2] / "examples" / "pool"
POOL = registry.component("pool")

sys.modules["samples"] = samples = importlib.util.module_from_spec(
    importlib.util.spec_from_file_location("samples", SAMPLES)
)
samples.__loader__.exec_module(samples)


def judged(user, cases=40, laws=()):
    with closing(open_given(POOL, user)) as target:
        return check(POOL, target, Plan(cases=cases, scenarios=False, laws=laws))


class TestAsLawTests(LawTests):
    target = samples.Fair
    cases = 20


@pytest.mark.parametrize(
    "name", ["NewestFirst", "Polling", "Refusing", "Connections", "Retrying", "ReturnsInAFinalizer"]
)
def test_a_sound_pool_passes(name):
    results = [one for one in judged(getattr(samples, name)).results if one.law.level is Level.MUST]
    assert [tell(trace) for result in results for trace in result.traces] == []
    assert sum(result.status is Status.PASSED for result in results) >= 7


@pytest.mark.parametrize(
    ("name", "law", "sound"),
    [
        ("LosesGrantedSlot", "no-idle-wait", "Fair"),
        ("AwaitsBeforeReleasing", "no-lost-slot", "Fair"),
        ("FreesTwice", "within-limit", "Fair"),
        ("ClaimsToBeFair", "first-come", "Fair"),
        ("SwallowsInRelease", "cancellation-ends", "Fair"),
        ("ReleaseWaitsForAll", "release-returns", "Fair"),
        ("Miscounts", "true-free-count", None),
        ("LeavesItsReaper", "no-task-left", None),
        ("IgnoresItsTimeout", "timeout-ends", None),
        ("WrongTimeoutError", "fails-for-a-reason", None),
        ("LeaksInHandshake", "no-lost-connection", "Connections"),
        ("PoolsTwice", "never-shared", "Connections"),
        ("KeepsBroken", "discarded-stays-out", "Connections"),
    ],
)
def test_a_mistake_is_found_and_shows_on_the_real_loop(name, law, sound, first_trace):
    trace = first_trace(POOL, getattr(samples, name), law, 40)
    assert trace.verdict.law == f"pool.{law}"
    assert len(trace.steps) <= 7
    with pytest.raises(AssertionError):
        run_exported(trace, name)
    if sound:
        run_exported(trace, sound)


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("KeepsInterrupted", "interrupted-stays-out"),
        ("LeaksWhenTheBlockRaises", "no-lost-slot"),
        ("LetsInLate", "within-limit"),
        ("WallDeadline", "timeout-ends"),
        ("ReaperLosesSlot", "no-lost-slot"),
        ("OpensTooMany", "connection-limit"),
        ("LendsClosed", "never-lends-closed"),
        ("ClosesAtEndOfLife", "open-while-held"),
        ("ChecksOnlyOnReturn", "dropped-stays-out"),
        ("ClosingStrandsWaiters", "closing-ends-waits"),
        ("SurvivesTwoCancellations", "no-lost-slot"),
    ],
)
def test_a_mistake_is_found(name, law, first_trace):
    trace = first_trace(POOL, getattr(samples, name), law, 40)
    assert len(trace.steps) <= 4
    with pytest.raises(AssertionError):
        run_exported(trace, name)
    if not {"drops", "drops-interrupted", "close-in-use"} & trace.features:
        is_timed = "timeout" in trace.features and "connections" not in trace.features
        sound = "Connections" if "connections" in trace.features else "Fair"
        run_exported(trace, "Polling" if is_timed else sound)


def test_a_rate_limiter_is_told_that_it_is_no_pool():
    trace = judged(samples.RateLimiter, cases=5, laws=("within-limit",)).results[0].traces[0]
    assert "a rate limiter is no pool" in tell(trace)


def test_some_seeded_cases_go_far_past_the_exhaustive_bound():
    with closing(open_given(POOL, samples.WearsOut)) as target:
        laws = [POOL.law("pool.no-lost-slot")]
        assert any(walk(POOL, target, 0, index, laws).findings for index in range(300))


def test_a_library_that_cannot_withdraw_a_waiter_is_never_cancelled():
    statuses = {one.law.name: one.status for one in judged(samples.CannotWithdraw).results}
    assert statuses["pool.cancellation-ends"] is Status.SKIPPED
    assert Status.FAILED not in statuses.values()


def test_a_target_that_does_not_mention_cancelling_is_still_cancelled():
    assert POOL.features_of(["many"]) == {"many", "cancel"}
    assert POOL.features_of(["many", "no-cancel"]) == {"many"}


def run_exported(trace, name):
    namespace = {}
    with chdir(SAMPLES.parent):
        text = export.export([Failure(POOL, trace, "test_it")], TargetSpec(f"samples:{name}"))
    exec(text, namespace)
    test = namespace["TestPool"]()
    test.setup_method()
    try:
        test.test_it()
    finally:
        test.teardown_method()
    return text


def test_a_move_between_two_callbacks_of_one_turn_is_exported_as_such():
    moves = Release("A", then=Pause()), Ask("D", then=Pause(callbacks=1)), Cancel("B"), Calm()
    with closing(open_given(POOL, samples.LosesGrantedSlot)) as target:
        run = run_case(POOL, target, Case(POOL.messages.config(), (*map(Ask, "ABC"), *moves)))
    assert run.steps[4].reply.turns == (1,)
    trace = run.trace(run.findings["pool.no-idle-wait", ""])
    with pytest.raises(AssertionError):
        run_exported(trace, "LosesGrantedSlot")
    run_exported(trace, "Fair")


def test_the_bound_that_was_covered_is_printed():
    section = judged(samples.Fair, cases=70)
    assert "at a limit of 1 to 2, every schedule of 2 moves among 4 callers" in section.summary
    assert "too few to finish any bound" in judged(samples.Fair, cases=1).summary


def test_no_schedule_whose_replies_lead_to_others_runs_twice(monkeypatch):
    asked, run = [], SimilarCases.run
    monkeypatch.setattr(SimilarCases, "run", lambda own, case: asked.append(case) or run(own, case))
    judged(samples.Fair, cases=40)
    unfinished = [case for case in asked if not isinstance(case.commands[-1], Refill)]
    assert len(unfinished) == len(set(unfinished)) > 20


@pytest.mark.slow
def test_a_default_run_tries_three_moves_among_four_callers_on_a_semaphore():
    hurried = evolve(POOL, budget_seconds=0.001, cases_min=1)
    with closing(open_given(POOL, samples.Fair)) as target:
        section = check(hurried, target, Plan(scenarios=False, laws=("no-lost-slot",)))
    assert "every schedule of 3 moves among 4 callers" in section.summary


def test_a_default_run_that_has_found_a_bug_owes_no_more_schedules():
    hurried = evolve(POOL, budget_seconds=0.001, cases_min=20)
    with closing(open_given(POOL, samples.LosesGrantedSlot)) as target:
        section = check(hurried, target, Plan(scenarios=False, laws=("no-lost-slot",)))
    assert section.results[0].traces and section.facts["swept"] < 1000


def test_workers_find_what_one_process_does_in_the_same_order(monkeypatch):
    monkeypatch.syspath_prepend(SAMPLES.parent)
    spec, seen = TargetSpec("samples:LosesGrantedSlot"), []
    for cores in (0, 2):
        with closing(open_target(POOL, spec)) as target:
            sweeping, worker = Sweeping(POOL, target, POOL.laws), Worker("pool", spec, Plan())
            if cores:
                sweeping.open_pool = partial(Processes, worker.run_enumerated, cores, worker.close)
            sweeping.widen()
            with closing(sweeping):
                outcomes = [one for _ in range(5) for one in sweeping.next_outcomes()]
                seen.append((outcomes, sweeping.summary()))
    assert seen[0] == seen[1]
    assert any(outcome.failures for outcome in outcomes)


def test_remembered_verdicts_are_those_of_a_plain_run():
    with closing(open_target(POOL, TargetSpec("fault:loses-wake-up"))) as target:
        runner = SimilarCases(POOL, target, POOL.laws)
        runs = [walk(POOL, target, 0, index) for index in range(30)] * 2
        assert runner.run_all(run.case for run in runs) == [*map(outcome_of, runs)]


def test_a_crash_in_a_whole_case_is_reported_even_if_it_does_not_come_again():
    class CrashesOnce(MachineTarget):
        def replies(self, config, commands):
            raise TargetFailed(CRASH, "once")

    runner = SimilarCases(POOL, CrashesOnce(POOL.model, frozenset()), POOL.laws)
    outcome, answer = runner.run(Case(POOL.messages.config(), (Ask("A"), Calm())))
    assert (outcome.crash.actual, answer) == ("once", None)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Sleeps", r"blocks the event loop with time.sleep \(.*samples.py, line \d+\)"),
        ("Blocks", r"blocks the event loop \(.*samples.py"),
        ("Spins", "keeps the loop busy"),
        ("OpensASocket", "opens a socket"),
        ("StartsAThread", "starts a thread"),
        ("UsesAnExecutor", "starts a thread"),
        ("Misspelt", r"AttributeError: .*relaese.*samples.py"),
        ("UndeclaredLock", "is_lock = True"),
        ("UndeclaredRefusal", "QueueFull.*full_error"),
    ],
)
def test_what_no_schedule_can_decide_gets_no_verdict(name, cause, monkeypatch):
    if name == "Blocks":
        monkeypatch.setattr(refusals, "ALARM_SECONDS", 0.5)
    with pytest.raises(CannotJudge, match=cause):
        judged(getattr(samples, name))


def test_a_ready_made_target_says_that_a_release_is_too_old(schedref, tmp_path, monkeypatch):
    (tmp_path / "httpcore.py").touch()
    (about := tmp_path / "httpcore-0.9.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: httpcore\nVersion: 0.9.0\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = schedref("check", "--target", "httpcore")
    assert result.exit_code == 3
    assert "httpcore 0.9.0 is too old" in result.output
    assert "AttributeError" not in result.output


def test_a_story_has_a_column_for_each_caller_and_the_line_where_one_was_cancelled():
    moves = Release("A", then=Pause(1)), Cancel("B"), Calm()
    with closing(open_given(POOL, samples.LosesGrantedSlot)) as target:
        run = run_case(POOL, target, Case(POOL.messages.config(), (*map(Ask, "ABC"), *moves)))
    trace = run.trace(run.findings["pool.no-idle-wait", ""])
    place = f"samples.py:{SAMPLES.read_text().splitlines().index(' ' * 12 + 'await waiter') + 1}"
    assert f"""
     A           B           C
  1. asks -> holds
  2. |           asks -> waits
  3. |           |           asks -> waits
  4. releases -> is done
     [in the same turn:]
  5. |           is cancelled
     |             at {place} in acquire
     |           ends cancelled
  6. [all goes calm]
     |           |           is stuck at {place} in acquire
""" in tell(trace)
    last_frame = (page := trace_page(trace)).rpartition("<template>")[2]
    assert f"<i></i>  at {place}" in page
    assert "What was owed" in last_frame
    assert "the same" not in last_frame


def test_defects_are_counted_by_cause(schedref, tmp_path):
    shutil.copy(SAMPLES, tmp_path)
    result = schedref("check", "--target", "samples:ForgetsTwoSlots", "--cases", "20")
    assert "Defects: 2 new" in result.output


def test_an_unfinished_class_is_told_what_it_lacks():
    with pytest.raises(InputError, match=r"release\(self, pool, held\).*it has acquire"):
        judged(samples.LacksRelease)


def test_the_process_is_left_as_it_was():
    before = time.monotonic, samples.monotonic, socket.socket.__init__, gc.isenabled()
    judged(samples.Polling, cases=1)
    assert (time.monotonic, samples.monotonic, socket.socket.__init__, gc.isenabled()) == before


def test_the_command_line_finds_and_exports_a_bug_with_no_schedref_installed(schedref, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    shutil.copy(SAMPLES, tmp_path)
    target = ["--target", "samples:LosesGrantedSlot", "--python", "bare/bin/python"]
    result = schedref("check", *target, "--cases", "5")
    assert result.exit_code == 1, result.output
    assert "Defects: 1 new" in result.output
    assert "at samples.py:" in result.output
    trace = "schedref-out/pool.no-idle-wait.1.json"
    result = schedref("export", trace, *target[:2], "--to", "test_it.py")
    assert "it fails on LosesGrantedSlot, as the trace does" in result.output


@pytest.mark.parametrize("target", ["my_pool:MyPool", "my_connections:MyConnections"])
def test_the_examples_pass(schedref, target, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    result = schedref("check", "--target", target, "--cases", "10")
    assert result.exit_code == 0, result.output
