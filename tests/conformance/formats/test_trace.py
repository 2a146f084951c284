import json
import random

import pytest

from schedref.conformance import registry
from schedref.conformance.errors import InputError
from schedref.conformance.formats import files
from schedref.conformance.formats.trace import STEPS_MAX, dumps, from_plain, read_trace
from schedref.conformance.running.run import walk
from schedref.conformance.target import MachineTarget
from schedref.conformance.views.story import tell

BY_HAND = {"component": "delay", "config": {"replicas": 1}, "steps": [{"command": {"replicas": 2}}]}
VERDICT = {"law": "delay.never-early", "step": 1, "expected": "", "actual": ""}
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1.5,
    2**53,
    10**400,
    "",
    "\x1b[2J",
    "\ud800",
    [],
    [[]],
    {},
    {"": 0},
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_reads_as_editors_save_it(path, encoding):
    path.write_text("\n" + json.dumps(BY_HAND, indent=1), encoding, newline="\r\n")
    assert read_trace(path) == from_plain(BY_HAND)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format": 2}, "a newer schedref wrote this trace"),
        ({"format": True}, "format: expected a whole number"),
        ({"format": 0}, "format: expected 1"),
        ({"results": []}, "not a trace"),
        ({"component": "dealy"}, "no component 'dealy'; there are: .*delay"),
        ({"config": {}}, "config: replicas: missing"),
        (
            {"steps": [{"command": {"replicas": -1}}]},
            "step 1: command: replicas: expected a number",
        ),
        ({"steps": [{}] * (STEPS_MAX + 1)}, "more than the limit"),
        ({"verdict": {**VERDICT, "law": "delay.x"}}, "verdict.law: no law 'delay.x'"),
        ({"verdict": {**VERDICT, "step": 2}}, "verdict.step: names step 2, but the trace has 1"),
        ({"verdict": {**VERDICT, "step": 0}}, "verdict.step: names step 0"),
        ({"loop": 0}, "loop: names step 0"),
    ],
)
def test_an_error_names_the_file_the_place_and_the_cause(path, fields, message):
    path.write_text(json.dumps({**BY_HAND, **fields}))
    with pytest.raises(InputError, match=f"trace.json: .*{message}"):
        read_trace(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1, column 1: not valid JSON"),
        (b'{"a": 1,\n}', "line [12], column .*: not valid JSON"),
        (b'{"steps": [], "steps": []}', "steps: a key stands twice"),
        (b"[" * 100_000, "nested too deeply"),
        (b"9" * 5000, "not valid JSON"),
        (b'"\xff"', "not valid JSON"),
    ],
    ids=range(6),
)
def test_broken_json(path, content, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_trace(path)


def test_a_verdict_on_the_start_needs_no_steps():
    assert from_plain({**BY_HAND, "steps": [], "verdict": {**VERDICT, "step": 0}}).steps == ()


@pytest.mark.parametrize("name", registry.component_names())
def test_a_mangled_trace_is_told_or_refused_and_never_a_traceback(name, places):
    component, chance = registry.component(name), random.Random(0)
    model = MachineTarget(component.model, frozenset(component.features))
    texts = [dumps(walk(component, model, 0, index, laws=()).trace()) for index in range(5)]
    refused = 0
    for _ in range(150):
        plain = json.loads(chance.choice(texts))
        del plain["steps"][8:]
        holder, key = chance.choice(list(places(plain)))
        holder[key] = chance.choice(ODD_VALUES)
        if chance.random() < 0.3:
            del holder[key]
        try:
            assert "\x1b" not in tell(from_plain(plain))
        except InputError:
            refused += 1
    assert 0 < refused < 150


def test_a_failed_write_changes_nothing(path, monkeypatch):
    def disk_full(*arguments):
        raise OSError(28, "No space left on device")

    path.write_text("before")
    monkeypatch.setattr(type(path), "replace", disk_full)
    with pytest.raises(InputError, match="cannot write it: No space"):
        files.write_text(path, "after")
    assert [each.read_text() for each in path.parent.iterdir()] == ["before"]
