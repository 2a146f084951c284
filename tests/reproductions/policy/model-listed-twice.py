import tempfile

from dynamo._core import KvRouterConfig

# The first profile names a family that it lacks, and is dropped without a word.
POLICY = """\
models:
  m: {default_policy_family: absent, uncached_isl_buckets: [], policy_classes: []}
  m:
    default_policy_family: f
    uncached_isl_buckets: [{min_tokens: 0, bucket: all}]
    policy_classes: [{name: a, quantum: 1, policy_family: f, cache_bucket: all}]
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
assert answer != "accepted"
