"""Exhaustive search of each model's default scope, beside the last release.

Every law is judged on every edge, and the search for cycles is included. Time is CPU time. Both
sides must finish, and break no law.
"""

from benchmarks._measure import Row
from benchmarks._released import component_rows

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
    return component_rows(SCRIPT, "`explore` on {} models", sum)
