import json
from pathlib import Path

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.components.queue.engine import QueueEngine
from schedref.conformance.components.queue.faults import DynamoCredit
from schedref.conformance.running.run import walk
from schedref.engine import Dispatcher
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
        result = run(lines if isinstance(lines, str) else "\n".join(lines), *options, **keywords)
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
        (b"\x1f\x8b\x08", (), "unpack it"),
        ('{"timestamp": 0}', (), "input_length: missing"),
        (row(input_length=1.5), (), "input_length: expected a whole number"),
        (row(timestamp=float("nan")), (), "timestamp: expected a number"),
        (row(hash_ids=[[1]]), (), "hash_ids: expected a list"),
        (row(3), (), "policy_class: expected a name"),
        (row(), ("--classes", "c"), "the policy has a, b"),
        (row(), ("--classes", "a=0"), "above 0"),
        (row(), ("--model", "big"), "no profile for model 'big'"),
        (row(), ("--speed", "nan"), "not a number"),
    ],
    ids=range(14),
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
