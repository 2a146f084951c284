"""Exhaustive search of each model's default scope, beside the last release.

Every law is judged on every edge, and the search for cycles is included. Time is CPU time. Both
sides must finish, and break no law.
"""

from benchmarks._measure import Row, published, speedup
from benchmarks._released import RELEASE, beside_release

# By the import paths of that release, which still work.
SCRIPT = """
import json, time, networkx, yaml
from schedref.conformance import registry
from schedref.conformance.explore import explore

times = {}
for component in registry.components():
    started = time.process_time()
    section = explore(component, budget_seconds=3600)
    times[component.name] = time.process_time() - started
    assert section.facts["finished"]
    assert {result.status for result in section.results} <= {"passed", "skipped", "inconclusive"}
print(json.dumps(times))
"""


def rows() -> list[Row]:
    times = beside_release(SCRIPT)
    ours, theirs = map(sum, zip(*times.values(), strict=True))
    whole = speedup(f"`explore` on {len(times)} models, beside commit {RELEASE}", ours, theirs)
    return [*(speedup(name, *pair) for name, pair in times.items()), published(whole)]
