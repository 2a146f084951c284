import json
import tempfile
from pathlib import Path

from dynamo._core import KvRouterConfig, run_mocker_trace_replay

quanta, sizes = {"a": 300, "b": 300}, {"a": 700, "b": 1000}
common = {"cache_bucket": "all", "prefill_busy_threshold": 0}
policy = {
    "default_policy_family": "a",
    "uncached_isl_buckets": [{"min_tokens": 0, "bucket": "all"}],
    "policy_classes": [
        {"name": n, "policy_family": n, "quantum": quanta[n], **common} for n in "ab"
    ],
}
# Two backlogs behind one worker, on virtual time. The output length tells their results apart.
rows = [
    {
        "timestamp": 0,
        "policy_class": name,
        "input_length": sizes[name],
        "output_length": 1 if name == "a" else 2,
        "hash_ids": [number * 10_000 + start for start in range(0, sizes[name], 512)],
    }
    for number, name in enumerate("ab" * 200)
]
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "policy.yaml").write_text(json.dumps(policy))
    Path(folder, "trace.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = run_mocker_trace_replay(
        [f"{folder}/trace.jsonl"],
        router_mode="kv_router",
        router_config=KvRouterConfig(router_policy_config=f"{folder}/policy.yaml"),
        capture_per_request=True,
    )

served = sorted(result.per_request, key=lambda request: request["first_admit_ms"])[:120]
tokens_of_a = sum(each["input_length"] for each in served if each["output_length"] == 1)
share = tokens_of_a / sum(each["input_length"] for each in served)
weight = quanta["a"] / sum(quanta.values())
print(f"class a has {weight:.0%} of the weight, and was served {share:.0%} of the tokens")
assert abs(share - weight) < 0.05
