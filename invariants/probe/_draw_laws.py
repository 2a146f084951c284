"""What a router promises of the candidates that it draws."""

import math
from collections import Counter
from itertools import combinations

from schedref.invariants.law import HELD, Breach, LawBook, Verdict
from schedref.invariants.probe.common import ProbeEvent
from schedref.model.probe.messages import Drew, Routed

LAWS = LawBook("probe")

# Fair draws break the law in fewer than one step of this many.
ODDS = 10**12
# Enough that a router which takes the pairs in turn has come round several times.
DRAWS_PER_PAIR_AND_REQUEST = 10


def _surprise(seen: int, draws: int, chance: float) -> float:
    """By Chernoff's bound, fair draws stray this far to one side with a chance below e**-this."""
    parts = (seen, draws * chance), (draws - seen, draws * (1 - chance))
    return sum(times * math.log(times / due) for times, due in parts if times)


@LAWS.should(
    "pairs-are-even",
    "While requests that name no model wait in vain, a router that draws pairs draws each pair of "
    "replicas about as often as any other.",
    ground="Ray Serve's default router documents that it picks two replicas at random.",
)
def pairs_are_even(event: ProbeEvent) -> Verdict:
    """Judged within one step, in which the replicas and the requests stay the same."""
    draws = event.after.moments(Drew)
    if not draws or event.after.moments(Routed):
        return None
    scene = draws[0][0]
    pairs = list(combinations(sorted(scene.listed), 2))
    enough = DRAWS_PER_PAIR_AND_REQUEST * len(pairs) * max(1, len(scene.callers))
    if len(pairs) < 2 or len(draws) < enough or any(one.has_model for one in scene.callers):
        return None
    drawn = Counter(tuple(sorted(drew.replicas)) for _, drew in draws)
    if event.after.scene.suspected or not drawn.keys() <= set(pairs):
        return None
    surprises = {pair: _surprise(drawn[pair], len(draws), 1 / len(pairs)) for pair in pairs}
    worst = max(pairs, key=surprises.__getitem__)
    if surprises[worst] <= math.log(2 * len(pairs) * ODDS):
        return HELD
    return Breach(
        f"{' and '.join(worst)} are the pair in about {len(draws) // len(pairs):,} "
        f"of {len(draws):,} draws",
        f"they were in {drawn[worst]:,}",
    )
