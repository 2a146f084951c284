"""Timing and memory, measured the same way for every benchmark."""

import gc
import math
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, replace

Work = Callable[[], object]


@dataclass(frozen=True)
class Row:
    """`result` is the figure to read, such as a ratio. `met` is None where there is no goal."""

    work: str
    ours: str
    peer: str
    result: str
    goal: str = ""
    met: bool | None = None
    is_published: bool = False


def published(row: Row) -> Row:
    """For docs/performance.md: a whole job, beside a peer that does the same work."""
    return replace(row, is_published=True)


def cpu_seconds(prepare: Callable[[], Work], repeats: int = 5) -> float:
    """The best of several runs. `prepare` sets each one up, untimed, and returns the work."""
    best = float("inf")
    for _ in range(repeats):
        work = prepare()
        gc.collect()
        started = time.process_time()
        work()
        best = min(best, time.process_time() - started)
    return best


def ready(work: Work) -> Callable[[], Work]:
    """For work that needs no setting up."""
    return lambda: work


def peak_bytes(work: Work) -> int:
    gc.collect()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds: float) -> str:
    for limit, unit in ((1, "s"), (1e-3, "ms")):
        if seconds >= limit:
            return f"{seconds / limit:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def size(number_of_bytes: float) -> str:
    return f"{number_of_bytes / 2**20:.3g} MiB"


def speedup(work: str, ours_s: float, peer_s: float, at_least: float | None = None) -> Row:
    ratio = peer_s / ours_s
    goal, met = ("", None) if at_least is None else (f"at least {at_least:,g}x", ratio >= at_least)
    return Row(work, duration(ours_s), duration(peer_s), f"{ratio:,.1f}x as fast", goal, met)


def cost(
    work: str,
    ours: float,
    baseline: float,
    at_most: float = math.inf,
    show: Callable[[float], str] = duration,
) -> Row:
    """Ours as a multiple of a baseline, such as the same work at a tenth of the size."""
    ratio = ours / baseline
    result = f"{ratio:,.1f}x the cost"
    return Row(work, show(ours), show(baseline), result, f"at most {at_most:g}x", ratio <= at_most)
