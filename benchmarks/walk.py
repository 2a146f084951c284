"""One step of `check`'s seeded cases on the engine, beside the last release.

A step is drawn, put to the engine, and judged by every law and by the model. Time is CPU time. Each
side draws 400 cases with its own generator, so the steps are not the same: ours for `probe` have
waits of an hour, in which the router does thousands of things. Neither side may break a law.
"""

from statistics import fmean

from benchmarks._measure import Row
from benchmarks._released import component_rows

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
    steps = 0
    for index in range(400):
        run = walk(component, target, 0, index)
        assert not run.findings
        steps += len(run.steps)
    times[component.name] = (time.process_time() - started) / steps
    target.close()
print(json.dumps(times))
"""


def rows() -> list[Row]:
    return component_rows(SCRIPT, "One seeded step, mean of {} components", fmean)
