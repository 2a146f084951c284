"""The runner, the shrinker and the telling-apart of defects, on targets with planted defects."""

import asyncio
import signal
import sys
import time
from itertools import count

import pytest
from attrs import evolve

from schedref.conformance.case import Case
from schedref.conformance.checking import one_component as checking
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.component import Stage
from schedref.conformance.errors import HANG, CannotJudge, TargetFailed
from schedref.conformance.formats.report import Status
from schedref.conformance.formats.trace import UNSTABLE
from schedref.conformance.running import shrink as shrinking
from schedref.conformance.running.open import on_stage
from schedref.conformance.running.run import run_case
from schedref.conformance.running.shrink import shrink
from schedref.conformance.running.watchdog import Guarded
from schedref.conformance.target import Hangs, MachineTarget
from schedref.model.delay.machine import Delay
from schedref.model.delay.messages import Config, Decision, Wish


class Planted(MachineTarget):
    """The model, but `defect` may raise or give another reply. Hangs take no real time."""

    def __init__(self, defect=lambda target, wish: None):
        super().__init__(Delay, frozenset({"fine-time"}))
        self.defect = defect
        self.waits = []

    def reset(self, config):
        super().reset(config)
        self.config, self.wishes = config, []

    def step(self, command):
        self.wishes.append(command.replicas)
        reply = super().step(command)
        return self.defect(self, command) or reply

    def hang(self):
        self.waits.append(self.wait_seconds)
        raise TargetFailed(HANG, "no reply")


def results(delay, target, **plan):
    section = check(delay, target, Plan(**{"cases": 100, "scenarios": False, **plan}))
    return {result.law.name.removeprefix("delay."): result for result in section.results}


def failure(delay, target, wishes, law="delay.follows-the-wish"):
    run = run_case(delay, target, Case(Config(1), tuple(Wish(each, 777) for each in wishes)))
    return run.trace(next(found for found in run.findings.values() if found.law == law))


def after_7_and_9(target, wish):
    return Decision(99) if wish.replicas == 9 and 7 in target.wishes else None


def test_shrinking_keeps_only_what_the_defect_needs(delay):
    target = Planted(after_7_and_9)
    smallest = shrink(delay, target, failure(delay, target, [*range(8), *[3] * 50, 9]))
    assert smallest.case == Case(Config(0), (Wish(7), Wish(9)))
    assert (smallest.verdict.step, smallest.note) == (2, "")


def test_long_replies_use_up_the_effort_of_shrinking_sooner(delay):
    replies = count()

    class Wordy(Decision):
        def __repr__(self):
            return "x" * (shrinking.STEPS_MAX // 4 * shrinking.REPLY_CHARACTERS_PER_STEP)

    def defect(target, wish):
        if after_7_and_9(target, wish):
            next(replies)
            return Wordy(99)
        return None

    target = Planted(defect)
    smaller = shrink(delay, target, failure(delay, target, [*range(8), *[3] * 50, 9]))
    assert 2 < len(smaller.steps) < 59
    assert next(replies) == 1 + 4 + shrinking.REPEATS


def test_a_candidate_that_the_adapter_refuses_does_not_lose_the_finding(delay):
    def defect(target, wish):
        if target.config.replicas == 0:
            raise CannotJudge("it cannot start from zero")
        return after_7_and_9(target, wish)

    target = Planted(defect)
    smallest = shrink(delay, target, failure(delay, target, [1, 7, 2, 9]))
    assert smallest.case == Case(Config(1), (Wish(7), Wish(9)))


@pytest.mark.parametrize("needs_a_seven", [False, True])
def test_a_surrogate_saves_steps_but_only_the_target_gives_verdicts(delay, needs_a_seven):
    class Likeness(Delay):
        def step(self, state, command):
            after, reply = super().step(state, command)
            return after, Decision(98) if command.replicas == 9 else reply

    def shrunk(surrogate):
        steps = count()

        def defect(target, wish):
            next(steps)
            is_due = wish.replicas == 9 and (7 in target.wishes or not needs_a_seven)
            return Decision(99) if is_due else None

        trace = failure(delay, Planted(defect), [*range(8), *[3] * 50, 9])
        target = Planted(defect)
        target.surrogate = surrogate
        return shrink(delay, target, trace), next(steps)

    (alone, steps_alone), (helped, steps_helped) = map(shrunk, (None, Likeness))
    assert helped == alone
    assert (steps_helped < steps_alone) != needs_a_seven


def test_a_breach_that_never_recurs_is_reported_as_such(delay):
    steps = count()
    found = results(delay, Planted(lambda *_: Decision(99) if next(steps) == 50 else None))
    assert [trace.note for trace in found["follows-the-wish"].traces] == [UNSTABLE]


def test_a_common_defect_does_not_hide_a_rare_one_under_the_same_law(delay):
    def two_defects(target, wish):
        if target.config.upscale_delay_ms:
            return Decision(99)
        if target.config.downscale_to_zero_delay_ms == 250 and wish.replicas == 3:
            return Decision(98)
        return None

    traces = results(delay, Planted(two_defects), cases=300)["follows-the-wish"].traces
    assert sorted(trace.steps[-1].reply.replicas for trace in traces) == [98, 99]


def test_one_defect_is_reported_once(delay):
    found = results(delay, Planted(lambda target, wish: Decision(99)))
    assert len(found["follows-the-wish"].traces) == 1


def test_one_broken_law_does_not_hide_a_later_one(delay):
    def defect(target, wish):
        if len(target.wishes) == 3:
            raise TargetFailed("crash", "boom")
        return Decision(99)

    found = results(delay, Planted(defect))
    assert found["follows-the-wish"].status is found["responds"].status is Status.FAILED


def test_a_target_that_keeps_hanging_costs_under_a_minute(delay):
    target = Planted(lambda target, wish: target.hang() if len(target.wishes) > 1 else None)
    section = check(delay, target, Plan(cases=100_000))
    assert section.facts["stopped"] == f"{checking.HUNG_CASES_MAX} cases hung"
    assert [len(trace.steps) for result in section.results for trace in result.traces] == [2]
    assert sum(target.waits) < 60


def test_hangs_met_while_shrinking_something_else_are_waited_for_once(delay):
    def defect(target, wish):
        return target.hang() if target.wishes[0] != 5 else after_7_and_9(target, wish)

    target = Planted(defect)
    assert shrink(delay, target, failure(delay, target, [5, *range(10)]))
    assert len(target.waits) > 1 == target.waits.count(target.timeout_seconds)
    assert not target.timeouts.has_hung


def test_one_slow_step_is_neither_a_hang_nor_a_pass(delay):
    steps = count()
    target = Planted(lambda target, wish: target.hang() if next(steps) == 50 else None)
    responds = results(delay, target)["responds"]
    assert (responds.status, responds.reason) == (Status.INCONCLUSIVE, checking.UNCONFIRMED_HANG)
    assert not target.timeouts.has_hung


def test_a_stage_shares_its_timeouts_with_its_actor(delay):
    actor = Planted()
    staged = evolve(delay, stage=Stage(delay.messages, lambda actor: Planted(), lambda same: same))
    with on_stage(staged, actor).timeouts.meanwhile(Hangs.SUSPECTED):
        assert actor.wait_seconds < actor.timeout_seconds


def test_unexercised_and_unsupported_laws_are_not_passes(delay):
    needy = evolve(delay, reference_needs=frozenset({"exact"}))
    found = results(needy, Planted(), cases=0)
    assert found.pop("matches-reference").status is Status.SKIPPED
    assert found.pop("bad-input-refused").status is Status.SKIPPED
    assert {result.status for result in found.values()} == {Status.INCONCLUSIVE}


def test_a_target_gets_no_case_that_it_has_not_asked_for(delay):
    with pytest.raises(CannotJudge, match="too few features for a case of delay, such as exact"):
        results(evolve(delay, needs=lambda case: frozenset({"exact"})), Planted())


def test_the_budget_ends_the_search(delay):
    assert check(delay, Planted(), Plan(budget_seconds=0)).facts["cases"] == 0
    assert check(delay, Planted(), Plan(budget_seconds=0.05)).facts["cases"] > 0


def spin():
    while True:
        pass


def cancelled():
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("misdeed", "kind"),
    [
        (spin, "hang"),
        (lambda: time.sleep(3600), "hang"),
        (sys.exit, "crash"),
        (cancelled, "crash"),
        (lambda: 1 / 0, "crash"),
    ],
)
def test_the_guard_turns_misdeeds_into_failures_and_builds_afresh(misdeed, kind):
    defects = iter([lambda *_: misdeed(), lambda *_: None])
    guarded = Guarded(lambda: Planted(next(defects)), "planted")
    guarded.reset(Config(1))
    guarded.timeout_seconds = 0.05 if kind == "hang" else 60
    with pytest.raises(TargetFailed) as caught:
        guarded.step(Wish(2))
    assert caught.value.kind == kind
    guarded.timeout_seconds = 60
    guarded.reset(Config(1))
    assert guarded.step(Wish(2)) == Decision(2)
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
