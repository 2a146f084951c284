"""One step of `check`'s seeded cases on the engine, beside the last release.

A step is drawn, put to the engine, and judged by every law and by the model. Time is CPU time. Each
side draws 400 cases with its own generator, so the steps are not the same: ours for `probe` have
waits of an hour, in which the router does thousands of things.
"""

from benchmarks._measure import Row, published, speedup
from benchmarks._released import RELEASE, beside_release

# By the import paths of that release, which still work.
SCRIPT = """
import json, time
from schedref.conformance import registry
from schedref.conformance.run import walk
from schedref.conformance.targets import TargetSpec, open_target

times = {}
for component in registry.components():
    target = open_target(component, TargetSpec("engine"))
    started = time.process_time()
    steps = sum(len(walk(component, target, 0, index).steps) for index in range(400))
    times[component.name] = (time.process_time() - started) / steps
    target.close()
print(json.dumps(times))
"""


def rows() -> list[Row]:
    times = beside_release(SCRIPT)
    ours, theirs = (sum(side) / len(times) for side in zip(*times.values(), strict=True))
    job = f"One seeded step, mean of {len(times)} components, beside commit {RELEASE}"
    whole = speedup(job, ours, theirs)
    return [*(speedup(name, *pair) for name, pair in times.items()), published(whole)]
