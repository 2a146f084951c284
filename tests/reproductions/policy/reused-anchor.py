import tempfile

from dynamo._core import KvRouterConfig

# *weight is 2, the latest value of that name. Dynamo takes the 0 of the anchor after it instead,
# which is no quantum. Were that a 3, the file would be accepted, and class c would have quantum 3.
POLICY = """\
default_policy_family: f
uncached_isl_buckets: [{min_tokens: 0, bucket: all}]
policy_classes:
- {name: a, quantum: &weight 1, policy_family: f, cache_bucket: all}
- {name: b, quantum: &weight 2, prefill_busy_threshold: &busy 0}
- {name: c, quantum: *weight}
"""
with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
    file.write(POLICY)
    file.flush()
    try:
        KvRouterConfig(router_policy_config=file.name)
        answer = "accepted"
    except ValueError as error:
        answer = f"refused: {error}"
print("the file was", answer)
assert answer == "accepted"
