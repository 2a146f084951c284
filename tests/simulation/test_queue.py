import gzip
import json
from pathlib import Path

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.components.queue.engine import QueueEngine
from schedref.conformance.components.queue.planted_bugs import DynamoCredit
from schedref.conformance.running.run import walk
from schedref.engine import Dispatcher
from schedref.simulation.queue import _rows
from schedref.simulation.queue.dynamo_rule import DynamoRuleQueue

POLICY = """\
default_policy_family: b
uncached_isl_buckets: [{min_tokens: 0, bucket: all}]
policy_classes:
  - {name: a, quantum: 300, prefill_busy_threshold: 0}
  - {name: b, policy_family: b, cache_bucket: all, quantum: 100, prefill_busy_threshold: 0}
"""


def row(name=None, **fields):
    return json.dumps({"timestamp": 0, "input_length": 100, "policy_class": name, **fields})


def blocks(size, first=0):
    """2,048 tokens, of which the first 256 are the same in every such row."""
    ids = [at if at * size < 256 else first + at for at in range(2048 // size)]
    return row("a", input_length=2048, hash_ids=ids)


def event(name, received_ms, hashes, kind="request_end"):
    replay = {
        "trace_block_size": 64,
        "input_length": 64 * len(hashes),
        "input_sequence_hashes": hashes,
    }
    request = {"request_id": name, "request_received_ms": received_ms, "replay": replay}
    return json.dumps({"schema": "dynamo.request.trace.v1", "event_type": kind, "request": request})


@pytest.fixture
def run(schedref):
    def run(trace, *options, policy=POLICY):
        Path("policy.yaml").write_text(policy)
        Path("trace.jsonl").write_bytes(trace if isinstance(trace, bytes) else trace.encode())
        settings = "--workers", 1, "--speed", 100, "--json", "out.json"
        return schedref("simulate", "queue", "policy.yaml", "trace.jsonl", *settings, *options)

    return run


@pytest.fixture
def simulate(run):
    def simulate(lines, *options, **keywords):
        result = run("\n".join(lines) if isinstance(lines, list) else lines, *options, **keywords)
        assert result.exit_code == 0, result.output
        return json.loads(Path("out.json").read_text())

    return simulate


def test_shares_hold_for_us_and_not_under_dynamos_rule(simulate):
    result = simulate([row("a")] * 300 + [row("b")] * 300, "--dynamo", "--html", "page.html")
    ours, theirs = result["classes"]["a"], result["dynamo"]["classes"]["a"]
    assert (ours["weight"], ours["share"], ours["contested_due"]) == (0.75, 0.5, 0.75)
    assert ours["contested_share"] == pytest.approx(0.75, abs=0.01)
    assert theirs["contested_share"] == pytest.approx(0.5, abs=0.01)
    assert (result["weights_hold"], result["dynamo"]["weights_hold"]) == (True, False)
    [warning] = result["warnings"]
    assert "quanta of 300:100 promise 75.0%" in warning
    assert "Wait by percentile" in Path("page.html").read_text()


def test_there_is_no_warning_where_dynamos_rule_keeps_the_weights(simulate):
    policy = POLICY.replace("quantum: 300", "quantum: 100")
    assert simulate([row("a"), row("b")] * 100, policy=policy)["warnings"] == []


def test_waits_and_rejections(simulate):
    policy = POLICY.replace("quantum: 300", "quantum: 300, request_queue_limit_per_worker: 9")
    result = simulate([row("a")] * 12, policy=policy)
    figures = result["classes"]["a"]
    assert (result["duration_s"], figures["rejected"]) == (10, 2)
    assert figures["wait_s"] == {"p50": 4, "p90": 8, "p99": 9, "max": 9}


def test_a_class_that_never_queues_is_counted(simulate):
    policy = POLICY.replace("quantum: 300", "quantum: 300, request_queue_limit_per_worker: 0")
    figures = simulate([row("a")] * 3, "--html", "page.html", policy=policy)["classes"]["a"]
    assert (figures["served_tokens"], figures["rejected"]) == (100, 2)


def test_a_prefix_seen_before_is_free(simulate):
    lines = [row("a", input_length=1500, hash_ids=ids) for ids in ([1, 2, 3], [1, 9, 3])]
    assert simulate(lines)["classes"]["a"]["served_tokens"] == 3000 - 512
    assert simulate(lines, "--no-cache")["classes"]["a"]["served_tokens"] == 3000


@pytest.mark.parametrize("size", [1, 16, 64, 256])
def test_the_block_size_is_inferred(simulate, size):
    result = simulate([blocks(size, 10_000), blocks(size, 20_000)])
    assert result["classes"]["a"]["served_tokens"] == 2 * 2048 - 256
    assert f"stands for {size} token" in result["warnings"][0]


def test_a_given_block_size_that_does_not_fit_is_used_with_a_warning(simulate):
    result = simulate([blocks(64, 100), blocks(64, 200)], "--block-tokens", 128)
    assert result["classes"]["a"]["served_tokens"] == 2 * 2048 - 512
    assert "32 hash ids of 128 tokens cannot be 2,048 tokens" in result["warnings"][0]


def test_time_to_first_token_counts_the_wait_at_a_worker(simulate, run):
    policy = POLICY.replace(", prefill_busy_threshold: 0", "")
    for each, longest_wait in ((policy, 0), (POLICY, 19)):
        figures = simulate([row("a")] * 20, policy=each)["classes"]["a"]
        assert figures["wait_s"]["max"] == longest_wait
        assert figures["first_token_s"] == {"p50": 10, "p90": 18, "p99": 20, "max": 20}
    assert "a      10 s " in run("\n".join([row("a")] * 20), policy=policy).output


def test_dynamos_own_log(simulate):
    # It is written as requests end, so not in order of arrival.
    lines = [event("late", 10**12 + 5000, [7, 9]), event("", 0, [], "tool_end")]
    lines.append(json.dumps({"timestamp": 3, "event": json.loads(event("r", 10**12, [7, 8]))}))
    result = simulate(lines)
    assert (result["requests"], result["classes"]["b"]["served_tokens"]) == (2, 192)
    assert result["duration_s"] == pytest.approx(5.64)
    assert simulate(b"".join(gzip.compress(f"{line}\n".encode()) for line in lines)) == result


def needs(name, trigger, delay_ms):
    return [{"request_id": name, "trigger": trigger, "delay_ms": delay_ms}]


@pytest.mark.parametrize(
    ("second", "arrival_s"),
    [
        ({"session_id": "s", "delay": 4000}, 5),
        ({"session_id": "s", "delay_ms": 4000, "timestamp": 9000}, 5),
        ({"session_id": "s", "created_time": 4000}, 5),
        ({"session_id": "s"}, 1),
        ({"session_id": "other", "timestamp": 4000}, 4),
        ({"wait_for": ["r"], "delay": 1000, "tool_wait_ms": 2000, "timestamp": 9000}, 4),
        ({"dependencies": needs("r", "completion", 2000), "not_before_ms": 0}, 3),
        ({"dependencies": needs("r", "dispatch", 2000), "not_before_ms": 0}, 2),
        ({"dependencies": needs("r", "completion", 2000), "not_before_ms": 7000}, 7),
    ],
)
def test_when_a_later_turn_arrives(simulate, second, arrival_s):
    """Each request takes a second."""
    lines = [row("a", session_id="s", request_id="r"), row("a", **{"timestamp": None, **second})]
    result = simulate(lines)
    assert result["duration_s"] == arrival_s + 1
    assert result["classes"]["a"]["first_token_s"]["max"] == 1


def test_a_session_goes_on_after_a_rejection(simulate):
    policy = POLICY.replace("quantum: 300", "quantum: 300, request_queue_limit_per_worker: 0")
    lines = [row("b"), row("a", session_id=1), row("a", session_id=1, delay=3000)]
    result = simulate(lines, policy=policy)
    assert (result["classes"]["a"]["rejected"], result["duration_s"]) == (1, 4)


def test_deltas_add_up_to_the_whole_prompt(simulate):
    lines = [row("a", session_id="s", output_length=5)] * 3
    assert simulate(lines, "--deltas", "--no-cache")["classes"]["a"]["served_tokens"] == 615
    assert simulate(lines, "--deltas")["classes"]["a"]["served_tokens"] == 300


def test_a_length_may_be_left_to_the_blocks(simulate):
    header = json.dumps({"schema": "dynamo.agentic_mooncake", "version": 2, "block_size": 32})
    line = row("a", input_length=None, hash_ids=[1, 2])
    assert simulate([line])["classes"]["a"]["served_tokens"] == 1024
    assert simulate([header, line])["classes"]["a"]["served_tokens"] == 64


def test_priority_lets_a_request_jump(simulate):
    def longest_wait(**last):
        lines = [row("a"), row("a", input_length=900), row("a", timestamp=1, **last)]
        return simulate(lines)["classes"]["a"]["wait_s"]["max"]

    assert (round(longest_wait()), longest_wait(priority=5)) == (10, 2)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_past_the_limit_is_refused_before_any_line_is_parsed(run, pack, monkeypatch):
    monkeypatch.setattr(_rows, "parse", None)
    result = run(pack(b"{}\n" * 2_000_001))
    assert (result.exit_code, "past the limit of 2,000,000 lines" in result.output) == (2, True)


def test_classes_are_assigned_only_where_the_trace_has_none(simulate):
    classes = simulate([row()] * 400 + [row("b")] * 100, "--classes", "a=3, b=1")["classes"]
    assert classes["a"]["requests"] == pytest.approx(300, abs=30)
    assert "--classes a,b" in simulate([row()])["warnings"][0]
    assert "(gold)" in simulate([row("gold")])["warnings"][0]


def test_a_trace_reads_the_same_however_it_was_saved(simulate):
    lines = [row("a", timestamp=0), row("b", timestamp=500), row("a", timestamp=700)]
    messy = "\ufeff# A title\r\n\r\n" + "\r\n".join(lines[::-1]).replace("timestamp", "Timestamp")
    assert simulate(messy + "\r\n\r\n") == simulate(lines)


@pytest.mark.parametrize(
    ("trace", "options", "cause"),
    [
        ("", (), "trace.jsonl: no requests"),
        (row() + "\nMy trace", (), "line 2: expected one whole JSON object"),
        ("[" * 100_000, (), "line 1: expected one whole JSON object"),
        (" " * 2**20, (), "longer than the limit"),
        (b"\x1f\x8b\x08", (), "cut short"),
        ('{"timestamp": 0}', (), "input_length: missing"),
        (row(input_length=1.5), (), "input_length: expected a whole number"),
        (row(timestamp=float("nan")), (), "timestamp: expected a number"),
        (row(hash_ids=[[1]]), (), "hash_ids: expected a list"),
        (row(3), (), "policy_class: expected a name"),
        (row(), ("--classes", "c"), "the policy has a, b"),
        (row(), ("--classes", "a=0"), "above 0"),
        (row(), ("--model", "big"), "no profile for model 'big'"),
        (row(), ("--speed", "nan"), "not a number"),
        (b"\xff\xfe{", (), "save it as UTF-8"),
        (row(timestamp=None), (), "line 1: timestamp: missing"),
        (row(delay=5), (), "line 1: delay: no earlier line"),
        (row(input_tokens=5), (), "one field, but differ"),
        (row(), ("--deltas",), "it has none"),
        (row(wait_for=["x"]), (), "waits for 'x', which no line has"),
        (row(request_id="x", wait_for=["x"]), (), "in a cycle"),
        (row(input_length=5000, hash_ids=[1]), (), "give --block-tokens"),
        (row(input_length=1000, hash_ids=[*range(10)]), (), "any size from 100 to 111 fits"),
        (blocks(64) + "\n" + blocks(16), (), "shows no one size"),
        (event("r", 0, [1]), ("--block-tokens", 16), "its blocks have 64 tokens"),
        (event("r", 0, [1]) + "\n" + event("r", 1, [2]), (), "request_id: as on line 1"),
        (event("r", 0, [1]).replace(".v1", ".v9"), (), "schema: expected"),
    ],
    ids=range(27),
)
def test_bad_input_is_refused_with_its_cause(run, trace, options, cause):
    result = run(trace, *options)
    assert (result.exit_code, Path("out.json").exists()) == (2, False)
    assert cause in result.output


def test_the_queue_with_dynamos_rule_agrees_with_the_fault():
    class Target(QueueEngine):
        features = QueueEngine.features - {"awaited"}
        queue_type = DynamoRuleQueue
        dispatcher_type = type("Host", (Dispatcher,), {"_queue_type": DynamoRuleQueue})

    like_dynamo = evolve(registry.component("queue"), model=DynamoCredit)
    for index in range(60):
        assert walk(like_dynamo, Target(), 0, index, [like_dynamo.matches_reference]).findings == {}


def test_each_model_has_its_own_profile_queue_and_cache(run):
    limited = POLICY.replace("quantum: 100,", "quantum: 100, request_queue_limit_per_worker: 1,")
    policy = (
        POLICY + "models:\n  big:\n" + "".join(f"    {line}\n" for line in limited.splitlines())
    )

    def rejected(*models, options=()):
        rows = (row("b", model=model) for model in models for _ in range(5))
        assert run("\n".join(rows), *options, policy=policy).exit_code == 0
        classes = json.loads(Path("out.json").read_text())["classes"]
        return {name: one["rejected"] for name, one in classes.items() if one["requests"]}

    assert rejected("big") == {"b": 3}
    assert rejected("big", "small") == {"big/b": 3, "small/b": 0}
    assert rejected("big", "small", options=("--model", "big")) == {"b": 8}


@pytest.mark.parametrize(("recorded", "served"), [(None, 513), (0, 1024), (500, 24)])
def test_recorded_cached_tokens_outrank_the_hashes(run, recorded, served):
    run("\n".join([row("a", input_length=512, hash_ids=[1], cached_tokens=recorded)] * 2))
    assert json.loads(Path("out.json").read_text())["classes"]["a"]["served_tokens"] == served
