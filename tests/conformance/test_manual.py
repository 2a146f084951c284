"""What the tutorial and the shared specs show is what happens."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from schedref.conformance.formats.trace import from_plain

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for named, text in found if named == language]


def marked(block, mark):
    return [line[1:] for line in block.splitlines() if line.startswith(mark)]


def test_the_conversation_in_the_wire_spec():
    [conversation] = blocks("specs/wire.md", "")
    answers = subprocess.check_output(
        [sys.executable, "-m", "schedref.cli.main", "serve"],
        input="\n".join(marked(conversation, ">")),
        text=True,
    )
    shown = [json.loads(line) for line in marked(conversation, "<")]
    assert [json.loads(line) for line in answers.splitlines()] == shown


def test_the_traces_in_the_trace_spec():
    traces = [from_plain(json.loads(block)) for block in blocks("specs/trace.md", "json")]
    assert [len(trace.steps) for trace in traces] == [2, 1]


@pytest.mark.node
def test_the_wire_tutorial(schedref, tmp_path):
    page = "docs/wire-protocol.md"
    [source], [fix] = blocks(page, "js"), blocks(page, "diff")
    (tmp_path / "delay.js").write_text(source)
    for session in blocks(page, "console"):
        call, _, shown = session.partition("\n")
        command, *rest = call.removeprefix("$ schedref ").split()
        quick = ["--cases", 200] if command == "check" else []
        assert schedref(command, *quick, *rest).stdout.startswith(shown.removesuffix("...\n"))
    (tmp_path / "delay.js").write_text(source.replace(*marked(fix, "-"), *marked(fix, "+")))
    assert schedref("check", "--strict", "--cases", 200, "--", "node", "delay.js").exit_code == 0
