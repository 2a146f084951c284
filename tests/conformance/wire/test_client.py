"""Programs that break the protocol, through the command line."""

import json
import random
import tracemalloc

import pytest

from schedref.conformance.errors import CannotJudge, TargetFailed
from schedref.conformance.wire import client
from schedref.conformance.wire.server import LINE_BYTES_MAX
from schedref.model.delay.messages import Config, Wish

WELCOME = {"type": "welcome", "id": 0, "protocol": 1, "components": {"delay": []}}
READY = {"type": "ready", "id": 1}
REPLY = {"type": "reply", "id": 2, "reply": {"replicas": 1}}


def answering(*answers):
    return "".join(f"read line; echo '{json.dumps(answer)}'; " for answer in answers) + "read line"


def shell(script):
    """It leaves a grandchild running, and notes both process ids."""
    start = "sleep 600 >/dev/null 2>&1 & echo $$ $! >>pids; echo 'my last words' >&2; "
    return "--", "sh", "-c", start + script


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 7", "did not answer hello: the process ended with status 7"),
        ("sleep 600 & echo $! >>pids; exit 7", "the process ended with status 7"),
        ("yes junk", "it wrote 'junk', which is not JSON"),
        ("cat /dev/zero", "a line of over 16 MiB"),
        ("cat", "does not fit the protocol"),
        (answering({**WELCOME, "protocol": 2}), "it speaks protocol 2"),
        (answering({**WELCOME, "id": 5}), "it answered message 0 with id 5"),
        (answering({**READY, "id": 0}), 'expected a message of type "welcome", found "ready"'),
        (answering(WELCOME), "did not answer reset"),
        (answering(WELCOME, {"type": "error", "id": 1, "message": "no disk"}), "no disk"),
        (answering(WELCOME, READY, {**REPLY, "reply": {"replicas": "1"}}), "replicas: expected a"),
    ],
)
def test_a_broken_program_is_not_judged(schedref, tmp_path, all_gone, monkeypatch, script, message):
    monkeypatch.setattr(client.Conversation.close, "__defaults__", (0.5,))
    done = schedref("check", "delay", *shell(script))
    assert done.exit_code == 3
    assert message in done.stderr
    assert done.stderr.endswith("my last words\nExit status 3: the target could not be judged.\n")
    assert all_gone(tmp_path / "pids")


@pytest.mark.parametrize(
    "script", ["sleep 600", "yes ''", "yes noise >&2", "printf '{'; sleep 600"]
)
def test_silence_is_waited_for_once_whatever_the_components(
    schedref, tmp_path, all_gone, impatient, script
):
    done = schedref("check", *shell(script))
    assert done.exit_code == 3
    assert "did not answer hello: no reply within 1 s" in done.stderr
    assert len((tmp_path / "pids").read_text().splitlines()) == 1
    assert all_gone(tmp_path / "pids")


def test_hello_and_the_first_reset_share_one_wait(monkeypatch):
    program = client.Program(["sh", "-c", answering(WELCOME) + "; sleep 600"], "slow", {}, 4.0)
    conversation = client.Conversation(program, ["delay"])
    now = client.time.monotonic
    monkeypatch.setattr(client.time, "monotonic", lambda: now() + 3.5)
    with pytest.raises(CannotJudge, match="did not answer reset: no reply within 1 s"):
        conversation.reset("delay", {})


def test_a_program_that_offers_nothing_is_started_once(schedref, tmp_path):
    done = schedref("check", *shell(answering({**WELCOME, "components": {}})))
    assert done.exit_code == 3
    assert "cannot be judged as balancer: it offers none" in done.stderr
    assert len((tmp_path / "pids").read_text().splitlines()) == 1


def test_a_missing_program(schedref):
    done = schedref("check", "--", "./absent")
    assert (done.exit_code, done.stdout) == (3, "")
    assert "cannot start ./absent: No such file" in done.stderr


def test_floods_take_bounded_memory():
    script = "head -c 100000000 /dev/zero >&2; exec cat /dev/zero"
    tracemalloc.start()
    try:
        with pytest.raises(CannotJudge, match="a line of over"):
            client.Conversation(client.Program(["sh", "-c", script], "flood"), ["delay"])
        assert tracemalloc.get_traced_memory()[1] < 3 * LINE_BYTES_MAX
    finally:
        tracemalloc.stop()


def test_mangled_answers_raise_only_our_own_errors(delay, monkeypatch):
    chance = random.Random(0)
    pieces = [
        b"null",
        b"[]",
        b"{}",
        b'"',
        b"-1",
        b"1e999",
        b"NaN",
        b"\xff",
        b"\0",
        b"[" * 5000,
        b"",
    ]

    class Mangler:
        log = last_words = ""

        def __init__(self, *arguments):
            self.lines = [json.dumps(each).encode() for each in (REPLY, READY, WELCOME)]
            which = chance.randrange(3)
            words = self.lines[which].replace(b",", b" ,").replace(b"}", b" }").split()
            words[chance.randrange(len(words))] = chance.choice(pieces + words)
            self.lines[which] = b"".join(words)

        def exchange(self, line, timeout_seconds):
            return self.lines.pop()

        def stop(self, farewell_seconds):
            return 0

    monkeypatch.setattr(client, "Child", Mangler)
    refused = 0
    for _ in range(2000):
        try:
            target = client.WireTarget(delay, client.Program([], "mangler"))
            target.reset(Config(1))
            assert type(target.step(Wish(1)).replicas) is int
        except (CannotJudge, TargetFailed):
            refused += 1
    assert 1000 < refused < 2000
