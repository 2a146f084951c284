import json
from pathlib import Path

import pytest

from schedref.conformance.formats.json_errors import syntax_error

TRACE = """{"component": "coordinator", "title": "a \\"[, {", "config": {}, "steps": [
  {"command": {"type": "tick"}, "reply": {"ticking": true}},
  {"command": {"type": "request", "job": "B", "bundles": [{"resources": {"CPU": 10000}}]}}
]}"""


def remark(text):
    with pytest.raises(json.JSONDecodeError) as caught:
        json.loads(text)
    return syntax_error(caught.value)


def test_every_cut_is_called_one():
    assert all("cut short" in remark(TRACE[:end]) for end in range(len(TRACE)))


def test_the_step_and_the_field_are_named():
    assert "at step 2: command.bundles[0].resources.CPU;" in remark(TRACE[: TRACE.index("000")])
    assert remark(TRACE.replace('"B"', "B")) == " (at step 2: command.job)"
    assert remark(TRACE.replace("{},", "{,},")) == " (at config)"
    assert remark(TRACE + "}") == ""


def test_a_repeated_key_is_found(schedref):
    Path("t.json").write_text(TRACE.replace('"B"', '"B", "job": "C"'))
    assert "twice in one object (at step 2: command.job)" in schedref("show", "t.json").output


@pytest.mark.parametrize("command", ["show", "replay", "step"])
def test_commands_name_the_step_of_a_cut(schedref, command):
    Path("t.json").write_text(TRACE[: TRACE.index('B"')])
    done = schedref(command, "t.json")
    assert (done.exit_code, "step 2: command.job" in done.output) == (2, True)
