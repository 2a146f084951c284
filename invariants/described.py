"""What the laws of `workqueue`, `balancer` and `scaler` share."""

from collections.abc import Callable, Mapping

from schedref.invariants.law import HELD, Breach, Judge, LawBook, Verdict

DEVIATIONS_MAX = 6


class DescribedLaws(LawBook):
    """A `must` is what every such system promises, or else what this one has declared."""

    def always(self, *methods: str) -> Callable[[Judge], Judge]:
        return self.must(ground="Every such system promises it.", needs=methods)

    def declared(self, feature: str) -> Callable[[Judge], Judge]:
        return self.must(ground="The system declares it.", needs=[feature])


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
