from pathlib import Path

import pytest

TRACE = """{"component": "coordinator", "title": "a \\"[, {", "config": {}, "steps": [
  {"command": {"type": "tick"}, "reply": {"ticking": true}},
  {"command": {"type": "request", "job": "B", "bundles": [{"resources": {"CPU": 10000}}]}}
]}"""


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ('"B"', '"B", "job": "C"', "step 2: command: job"),
        ('"CPU"', '"CPU": 1, "CPU"', "step 2: command: bundles[0].resources['CPU']"),
        ('"type"', '"type": "tick", "type"', "step 1: command"),
        ('"reply"', '"reply": null, "reply"', "step 1: reply"),
        ('"config"', '"config": {}, "config"', "config"),
        ('"steps"', '"steps": [], "steps"', "steps"),
    ],
)
def test_a_repeated_key_is_found(schedref, old, new, place):
    Path("t.json").write_text(TRACE.replace(old, new))
    done = schedref("show", "t.json")
    assert (done.exit_code, f"{place}: a key stands twice" in done.output) == (2, True), done.output


@pytest.mark.parametrize("command", ["show", "replay", "step"])
def test_commands_name_the_line_of_a_cut(schedref, command):
    Path("t.json").write_text(TRACE[: TRACE.index('B"')])
    done = schedref(command, "t.json")
    assert (done.exit_code, "t.json: line 3, column 42" in done.output) == (2, True)
