"""`ScalingDelay` beside the delay logic of Ray Serve.

Both get the same passes of a control loop on a virtual clock, and their decisions are compared.
The time is CPU time for one pass.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks._measure import Row, cpu_seconds, published, speedup
from schedref.engine import ScalingDelay

PASSES = 200_000
DELAYS_S = {"upscale_delay_s": 3.0, "downscale_delay_s": 10.0, "downscale_to_zero_delay_s": 20.0}

# The clock's reading, and the count that is wished for.
Pass = tuple[float, int]


def passes(number: int, change_percent: int) -> Iterator[Pass]:
    chance, now, wanted = random.Random(0), 0.0, 1
    for _ in range(number):
        now += chance.choice((0.125, 0.125, 0.25, 2.0))
        if chance.random() * 100 < change_percent:
            wanted = chance.randrange(8)
        yield now, wanted


def ours(work: list[Pass]) -> list[int]:
    now, replicas, decisions = 0.0, 1, []
    delay = ScalingDelay(**DELAYS_S, clock=lambda: now)
    for now, wanted in work:  # noqa: B007 - the clock reads it
        replicas = delay.decide(replicas, wanted)
        decisions.append(replicas)
    return decisions


def rays(work: list[Pass]) -> list[int]:
    from ray.serve.autoscaling_policy import _apply_delay_logic
    from ray.serve.config import AutoscalingConfig

    state: dict[str, object] = {}
    config, replicas, decisions = AutoscalingConfig(**DELAYS_S), 1, []
    for now, wanted in work:
        replicas, state = _apply_delay_logic(wanted, replicas, config, state, now)
        decisions.append(replicas)
    return decisions


def pass_seconds(side: Callable[[list[Pass]], list[int]], work: list[Pass]) -> float:
    return cpu_seconds(lambda: partial(side, work)) / len(work)


def rows() -> Iterator[Row]:
    for name, change_percent in (("steady load", 1), ("restless load", 30)):
        work = list(passes(PASSES, change_percent))
        if ours(work) != rays(work):
            raise RuntimeError(f"{name}: the two sides decided differently")
        row = speedup(f"One pass, {name}", pass_seconds(ours, work), pass_seconds(rays, work))
        yield published(row) if change_percent > 1 else row


def soak(operations: int) -> Iterator[None]:
    now, replicas = 0.0, 1
    delay = ScalingDelay(**DELAYS_S, clock=lambda: now)
    for tenth in range(10):
        start = now
        for reading, wanted in passes((operations + tenth) // 10, change_percent=10):
            now = start + reading
            replicas = delay.decide(replicas, wanted)
        yield
