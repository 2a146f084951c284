import json
import subprocess

import pytest

from schedref.engine import PolicyClass, PolicyFile, PolicyFileError

POLICY = """\
default_policy_family: standard
uncached_isl_buckets:
  - {min_tokens: 0, bucket: short}
  - {min_tokens: 3000, bucket: long}
policy_classes:
  - {name: quick, policy_family: standard, cache_bucket: short, quantum: 2048, queue_policy: wspt}
  - {name: slow, policy_family: standard, cache_bucket: long, quantum: 512}
  - name: batch
    quantum: 64
    prefill_busy_threshold: 100
    prefill_busy_threshold_frac: 1.5
    request_queue_limit_per_worker: 7
    raw_isl_token_queue_limit_per_worker: 8
    cached_token_queue_limit_per_worker: null
"""
MODEL = """\
models:
  org/big:
    default_policy_family: f
    uncached_isl_buckets: [{min_tokens: 0, bucket: all}]
    policy_classes: [{name: only, policy_family: f, cache_bucket: all, quantum: 1}]
"""


def edited(old, new):
    assert old in POLICY
    return POLICY.replace(old, new, 1)


ACCEPTED = [
    POLICY,
    MODEL,
    POLICY + MODEL,
    POLICY + "models:\n",
    "# A title\n---\n" + POLICY.replace("\n", "\r\n"),
    edited("name: batch", "name: no"),
    edited("name: batch", "name: 2024"),
    edited("name: quick", "name: standard"),
    edited("quantum: 64", "quantum: 0x40"),
    edited("frac: 1.5", "frac: 2"),
    edited("frac: 1.5", "frac: 1e1"),
    edited("frac: 1.5", "frac: 010"),
    edited("name: batch", "name: " + "9" * 5000),
    edited("64", "&n 64").replace("threshold: 100", "threshold: &n 100"),
    edited("threshold: 100", "threshold: 0"),
    "worker_selection: {aggregated: default}",
    "request_classifier: {type: mine}",
]
REFUSED = [
    ("", "expected one YAML document"),
    ("{}", "policy_classes: missing"),
    (POLICY + "---\n" + POLICY, "expected one YAML document"),
    (POLICY + "extra: 1", "line 15: extra: unknown key"),
    (POLICY + "models: []", "models: expected a mapping"),
    (POLICY + "models: null", "models: missing; expected a mapping"),
    (POLICY + "request_classifier: {type: default}", "default is reserved"),
    (POLICY + "request_classifier: {type: a b}", "type: expected a name"),
    (POLICY + "request_classifier: {type: a, parameters: 3}", "parameters: expected a mapping"),
    (edited("name: batch", "name: +1"), "a name of letters"),
    (edited("threshold: 100", "threshold: -0"), "at least 0"),
    (edited("quantum: 64", "quantum: '64'"), "found '64' in quotes"),
    (edited("quantum: 64", "quantum: " + "9" * 5000), "a whole number"),
    (POLICY + "router: 3", "router: expected a mapping"),
    (POLICY + "worker_selection: {}", "selects nothing"),
    (POLICY + "worker_selection: {decoder: x}", "worker_selection.decoder: unknown key"),
    (POLICY + "request_classifier: {}", "request_classifier.type: missing"),
    (MODEL.replace("org/big", '""'), "must not be empty"),
    (MODEL.replace("    default_policy_family: f\n", ""), "org/big.default_policy_family: missing"),
    (edited("default_policy_family: standard\n", ""), "default_policy_family: missing"),
    (edited("family: standard", "family: batch"), "line 1: default_policy_family: expected a fam"),
    (edited("min_tokens: 0", "min_tokens: 1"), "0 in the first bucket"),
    (edited("min_tokens: 3000", "min_tokens: 0"), "buckets[1].min_tokens: expected more than 0"),
    (edited("bucket: long}", "bucket: short}"), "another bucket"),
    (edited("name: batch", "name: slow"), "another class"),
    (edited("name: batch", "name: standard"), "also the name of a family"),
    (edited("name: batch", "name: a b"), "a name of letters"),
    (edited("cache_bucket: long", "cache_bucket: short"), "already has a class"),
    (edited("cache_bucket: long", "cache_bucket: huge"), "one of short, long"),
    (edited("cache_bucket: long, ", ""), "cache_bucket: missing"),
    (edited("standard, cache_bucket: long", "other, cache_bucket: long"), "no class for bucket"),
    (edited("wspt", "lcfs"), "queue_policy: expected fcfs or wspt"),
    (edited("wspt", "WSPT"), "lower case"),
    (edited("    quantum: 64\n", ""), "policy_classes[2].quantum: missing"),
    (edited("quantum: 64", "quantum: 64\n    quantum: 65"), "already stands"),
    (edited("quantum: 64", "quantum: 64\n    <<: {queue_policy: wspt}"), "<<: unknown key"),
    (edited("quantum: 64", "Quantum: 64"), "Quantum: unknown key"),
    *(
        (edited("quantum: 64", f"quantum: {value}"), "line 9: policy_classes[2].quantum: expected")
        for value in ("0", "-1", "64.0", "'64'", "true", "1_000", "064", 2**64)
    ),
    *((edited("1.5", value), "finite number") for value in ("-1", ".inf", ".nan", "half", "0x10")),
    (edited("per_worker: 7", "per_worker: -7"), "at least 0"),
]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "policy.yaml").write_bytes(text.encode())
        return PolicyFile.read(tmp_path / "policy.yaml")

    return read


def test_classes_keep_their_order_and_settings(read):
    assert read(POLICY).profile().classes == (
        PolicyClass("quick", 2048, "wspt"),
        PolicyClass("slow", 512),
        PolicyClass(
            "batch", 64, busy_tokens=100, busy_fraction=1.5, request_limit=7, raw_token_limit=8
        ),
    )


@pytest.mark.parametrize(
    ("requested", "uncached", "chosen"),
    [
        ("standard", 2999, "quick"),
        ("standard", 3000, "slow"),
        ("batch", 9000, "batch"),
        (None, 0, "quick"),
        ("unknown", 9000, "slow"),
        ("slow", 1, "quick"),
    ],
)
def test_a_request_goes_by_family_and_bucket(read, requested, uncached, chosen):
    assert read(POLICY).profile().class_for(requested, uncached) == chosen


def test_a_model_falls_back_to_the_root_and_then_to_one_class(read):
    assert read(POLICY + MODEL).profile("org/big").class_for("batch", 1) == "only"
    assert read(POLICY + MODEL).profile("other") == read(POLICY).profile()
    fallback = read(MODEL).profile("other", fallback_policy="lcfs", fallback_busy_fraction=2)
    assert fallback.classes == (PolicyClass("default", 1, "lcfs", busy_fraction=2),)
    assert fallback.class_for("anything", 5) == "default"


@pytest.mark.parametrize("name", ["1.50", "0x10", "1e3", "True", ".inf"])
def test_a_name_is_kept_as_it_is_written(read, name):
    text = MODEL.replace("org/big", name).replace("only", name)
    assert read(text).profile(name).class_for(None, 1) == name


@pytest.mark.parametrize("text", ACCEPTED, ids=range(len(ACCEPTED)))
def test_accepted_files_give_a_profile(read, text):
    assert read(text).profile("org/big").classes


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_refused_files_name_the_key_and_the_cause(read, text, cause):
    with pytest.raises(PolicyFileError, match=r"policy\.yaml: ") as refusal:
        read(text)
    assert cause in str(refusal.value)


# Building a router's configuration reads the file, and starts nothing.
ASK_DYNAMO = """
import json, pathlib, sys
from dynamo._core import KvRouterConfig

def is_accepted(text):
    pathlib.Path("policy.yaml").write_bytes(text.encode())
    try:
        KvRouterConfig(router_policy_config="policy.yaml")
    except ValueError:
        return False
    return True

print(json.dumps([text for text in json.load(sys.stdin) if is_accepted(text)]))
"""


@pytest.mark.dynamo
def test_dynamo_accepts_and_refuses_the_same_files(dynamo_python, tmp_path):
    texts = json.dumps(ACCEPTED + [text for text, _ in REFUSED])
    answer = subprocess.check_output(
        [dynamo_python, "-c", ASK_DYNAMO], input=texts, cwd=tmp_path, text=True
    )
    assert json.loads(answer.splitlines()[-1]) == ACCEPTED
