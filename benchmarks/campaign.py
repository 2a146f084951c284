"""Random testing of the engine, with every law judged.

The first rows give the CPU time of one step, beside the last release. The last gives wall time for
the same cases with two workers and with one, their start included. The two reports must be equal.
It needs two idle cores.
"""

import time
from collections.abc import Iterator

from benchmarks._measure import Row, published, speedup
from benchmarks._released import RELEASE, beside_release
from schedref.conformance.checking.campaign import Campaign
from schedref.conformance.checking.plan import Plan
from schedref.conformance.formats.report import Report
from schedref.conformance.running.open import TargetSpec

CASES = 2000
# By the import paths of that release, which still work.
SCRIPT = """
import json, time
from schedref.conformance import registry
from schedref.conformance.run import walk
from schedref.conformance.targets import TargetSpec, open_target

times = {}
for component in registry.components():
    target = open_target(component, TargetSpec())
    walk(component, target, 1, 0)
    started = time.process_time()
    steps = sum(len(walk(component, target, 0, index).steps) for index in range(300))
    times[component.name] = (time.process_time() - started) / steps
print(json.dumps(times))
"""


def _timed_campaign(workers: int) -> tuple[float, Report]:
    campaign = Campaign(TargetSpec(), ["queue"], Plan(cases=CASES, scenarios=False))
    started = time.perf_counter()
    report = campaign.run(workers)
    if campaign.ending:
        raise campaign.ending
    return time.perf_counter() - started, report


def rows() -> Iterator[Row]:
    for name, pair in beside_release(SCRIPT).items():
        yield speedup(f"{name}: one step, beside commit {RELEASE}", *pair)
    (one_s, alone), (two_s, spread) = map(_timed_campaign, (1, 2))
    if spread != alone:
        raise RuntimeError("two workers gave another report than one")
    yield published(
        speedup(f"`check queue`, {CASES:,} cases: two workers beside one", two_s, one_s)
    )
