"""Random testing of the engine, with every law judged.

It gives wall time for the same cases with two workers and with one, their start included. The two
reports must be equal. It needs two idle cores.
"""

import time
from collections.abc import Iterator

from benchmarks._measure import Row, published, speedup
from schedref.conformance.checking.campaign import Campaign
from schedref.conformance.checking.plan import Plan
from schedref.conformance.formats.report import Report
from schedref.conformance.running.open import TargetSpec

CASES = 2000


def _timed_campaign(workers: int) -> tuple[float, Report]:
    campaign = Campaign(TargetSpec(), ["queue"], Plan(cases=CASES, scenarios=False))
    started = time.perf_counter()
    report = campaign.run(workers)
    if campaign.ending:
        raise campaign.ending
    return time.perf_counter() - started, report


def rows() -> Iterator[Row]:
    (one_s, alone), (two_s, spread) = map(_timed_campaign, (1, 2))
    if spread != alone:
        raise RuntimeError("two workers gave another report than one")
    yield published(
        speedup(f"`check queue`, {CASES:,} cases: two workers beside one", two_s, one_s)
    )
