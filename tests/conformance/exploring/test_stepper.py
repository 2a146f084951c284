import json
import random
from contextlib import closing
from pathlib import Path

import pytest

from schedref.cli._dialogue import Dialogue
from schedref.conformance import registry
from schedref.conformance.exploring.stepper import Stepper
from schedref.conformance.formats.trace import read_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import walk

SLOW_LOOP = Path(__file__).parents[3] / "specs/delay/scenarios/slow-loop.json"
CONFIG = '{"replicas": 1, "upscale_delay_ms": 30000}'


def typed(schedref, lines, *arguments, status=0):
    done = schedref("step", *arguments, input="".join(f"{line}\n" for line in lines))
    assert done.exit_code == status, done.output
    return done.output


def replies(name):
    return [step.reply.replicas for step in read_trace(Path(name)).steps]


def test_starts_from_nothing_and_saves_what_is_left_after_undo(schedref):
    lines = ['{"replicas": 2}', '{"replicas": 1}', "undo", '{"replicas": 2, "after_ms": 31000}']
    output = typed(schedref, [*lines, "laws", "save a.json"], "delay", "--config", CONFIG)
    assert "replicas: 2 (was: 1)" in output
    assert "delay.granted-on-time    holds, tested at 1 step" in output
    assert "delay.stops-at-one       not tested yet" in output
    assert replies("a.json") == [1, 2]


def test_a_number_applies_the_command_that_is_listed(schedref):
    output = typed(schedref, ["json 7", "7", "save a.json"], "delay")
    (step,) = json.loads(Path("a.json").read_text())["steps"]
    assert json.dumps(step["command"]).removesuffix("}") in output
    listed = output.partition("\n   7  ")[2].splitlines()[0]
    assert f"\n1. {listed}\n" in output


def test_what_if_a_step_is_put_into_a_trace(schedref):
    lines = ['{"replicas": 1}', "next", "save a.json", "goto 2", "save b.json"]
    output = typed(schedref, lines, SLOW_LOOP, "--at", 1)
    assert "came from Ray" in output
    assert (replies("a.json"), replies("b.json")) == ([1, 1, 1], [1, 2])


def test_a_broken_law_is_shown_saved_and_undone(schedref):
    fault = "fault:" + registry.component("delay").faults[0].name
    schedref("explore", "delay", "--fault", fault.removeprefix("fault:"), "--json", "r.json")
    result = next(one for one in json.loads(Path("r.json").read_text())["results"] if one["traces"])
    lines = ["undo", "laws", "next", "laws", "save a.json"]
    before, after = typed(schedref, lines, result["traces"][0]).split("> next")
    assert "BROKEN" not in before
    assert f"Breaks {result['law']}" in after
    assert "BROKEN at step" in after
    assert read_trace(Path("a.json")).verdict.law == result["law"]
    assert schedref("replay", "a.json", "--target", fault).exit_code == 1


def test_a_crash_can_be_undone(schedref):
    lines = ["1", "1", "1", '{"replicas": 1}', "undo", "save a.json"]
    output = typed(schedref, lines, "delay", "--target", "fault:crashes", status=2)
    assert "Breaks delay.responds" in output
    assert "undo that step first" in output
    assert len(replies("a.json")) == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("99", "no command 99"),
        ("0", "no command 0"),
        ("undo 5", "cannot go back 5 steps"),
        ("goto 9", "no step 9"),
        ("goto x", "whole number"),
        ("next", "no trace"),
        ("dance", "one of: next"),
        ('{"replicas": "2"}', "replicas: expected a whole number"),
        ('{"replicas": ', "not valid JSON"),
        ('{"a":' * 5000, "not valid JSON"),
        ("save", "name a file"),
        ("save " + "x" * 300, "cannot write"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_and_changes_nothing(schedref, line, cause):
    assert cause in typed(schedref, ["1", line, "save a.json"], "delay", status=2)
    assert len(replies("a.json")) == 1


def test_a_script_may_be_saved_any_way(schedref):
    schedref("step", "Delay", input="\ufeff 1 \r\n\r\n1\r\nUNDO\r\nSave 'a b.json'\r\n".encode())
    assert len(replies("a b.json")) == 1


def test_a_file_is_replaced_only_on_request(schedref):
    Path("a.json").write_text("mine")
    typed(schedref, ["save a.json"], "delay", status=2)
    assert Path("a.json").read_text() == "mine"
    typed(schedref, ["overwrite a.json", "1", "save a.json"], "delay")
    assert len(replies("a.json")) == 1


def test_a_trace_cannot_choose_code_to_run(schedref):
    Path("t.json").write_text(SLOW_LOOP.read_text().replace("Ray 2.54.1", "absent:thing"))
    assert "the model replies" in typed(schedref, [], "t.json")


@pytest.mark.parametrize("name", registry.component_names())
def test_what_is_offered_can_be_applied_far_outside_the_scope(name):
    component, choose = registry.component(name), random.Random(0)
    for index, fault in enumerate(component.faults[:6]):
        with closing(open_target(component, TargetSpec(f"fault:{fault.name}"))) as target:
            case = walk(component, target, 0, index, ()).case
            stepper = Stepper(component, target, case, component.scope)
            stepper.go_to(min(len(case.commands), 8))
            dialogue, facts, taken = Dialogue(stepper), stepper.facts(), len(stepper.run.steps)
            while len(stepper.run.steps) < taken + 4 and (options := stepper.options()):
                dialogue.answer(str(choose.randint(1, len(options))))
            assert all(map(dialogue.answer, ["model", "laws", "story", "state"]))
            dialogue.answer(f"undo {len(stepper.run.steps) - taken}")
            assert stepper.facts() == facts
