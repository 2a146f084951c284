"""Judges a share in a way that a random choice passes too."""

from collections.abc import Mapping

from schedref.invariants.law import HELD, Breach, Verdict

DEVIATIONS_MAX = 6


def judge_shares(counts: Mapping[str, int], weights: Mapping[str, int]) -> Verdict:
    """Each count is within six standard deviations of what a lottery by weight would give."""
    total, whole = sum(counts.values()), sum(weights.values())
    for name, weight in sorted(weights.items()):
        count = counts.get(name, 0)
        spread = DEVIATIONS_MAX**2 * total * weight * (whole - weight)
        if (count * whole - total * weight) ** 2 > spread:
            due = total * weight // whole
            subjects = {"name": name, "due": due, "slack": int(spread**0.5 / whole) + 2}
            return Breach(f"about {due:,} of {total:,} for {name}", f"{count:,}", "", subjects)
    return HELD
