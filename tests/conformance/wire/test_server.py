import json
import random
import subprocess
import sys

import jsonschema

from schedref.conformance.formats.schema import schema
from schedref.conformance.wire import messages

SERVE = [sys.executable, "-m", "schedref.cli.main", "serve"]
QUESTIONS = [
    {"type": "hello", "id": 0, "protocol": 1, "components": ["delay"]},
    {"type": "reset", "id": 1, "component": "delay", "config": {"replicas": 1}},
    {"type": "step", "id": 2, "command": {"replicas": 3}},
]


def answers(lines):
    done = subprocess.run(SERVE, input=b"\r\n".join(lines), capture_output=True, check=True)
    assert done.stderr == b""
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_every_line_gets_one_well_formed_answer_and_the_server_lives_on():
    chance = random.Random(0)
    odd = [None, True, -1, 1.5, "", "\ud800", "delay", [], [[]], [1], {}, {"replicas": []}]
    lines = [b"junk", b"\xff", b"[]", b"[" * 100_000, b"9" * 5000]
    for _ in range(500):
        question = dict(chance.choice(QUESTIONS))
        key = chance.choice(list(question))
        question[key] = chance.choice([question[key], *odd])
        if question.get("components", True):
            lines.append(json.dumps(question).encode())
    lines += [json.dumps(question).encode() for question in QUESTIONS]
    got = answers(lines)
    assert len(got) == len(lines)
    validator = jsonschema.Draft202012Validator(schema(messages.Answer, "answer"))
    assert [answer for answer in got if not validator.is_valid(answer)] == []
    assert {answer["type"] for answer in got} == {"welcome", "ready", "reply", "error"}
    assert got[-1] == {"id": 2, "type": "reply", "reply": {"replicas": 3}}


def test_the_wire_changes_no_result(schedref):
    arguments = ("check", "delay", "--cases", 30)
    here = schedref(*arguments, "--target", "fault:overshoots")
    there = schedref(*arguments, "--", *SERVE, "--target", "fault:overshoots")
    assert here.exit_code == there.exit_code == 1
    stories = [
        [x for x in done.stdout.splitlines() if "Replay:" not in x] for done in (here, there)
    ]
    assert stories[0] == stories[1]
