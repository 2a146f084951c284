"""What a router may believe about a replica, going by the reports that have reached it.

A router may take in an answer at any time from its arrival to its round's deadline, and may act
on it until the round ends. So several reports can stand side by side. One is outdated only
by one that arrived after its round had ended, and that the router has certainly taken in.
"""

from collections.abc import Iterable
from typing import Literal

from attrs import field

from schedref.model.immutable import evolve, frozen

# Stands for the round of a report, which starts and ends at once.
NO_ROUND = -1


@frozen
class ReplicaReport:
    """`count` is a length that the router worked out itself; `nothing` is a forgotten one."""

    replica: str
    says: Literal["answer", "dead", "count", "nothing"]
    # The amounts are compared but not hashed, since those of a proof have no hash.
    queue_length: int = field(default=0, hash=False)
    # The round that brought it, while that lasts. It ages only afterwards.
    round: int | None = None
    age_ms: int = field(default=0, hash=False)
    is_taken_in: bool = False
    # The rounds that have brought later reports, not yet taken in.
    rivals: frozenset[int] = frozenset()
    is_outdated: bool = False


Beliefs = frozenset[ReplicaReport]


def arrived(beliefs: Beliefs, report: ReplicaReport) -> Beliefs:
    """Only a report from a round can come to outdate others."""
    if report.round is None:
        return beliefs | {report}
    return frozenset(
        evolve(old, rivals=old.rivals | {report.round})
        if old.replica == report.replica and old.round is None and not old.is_outdated
        else old
        for old in beliefs
    ) | {report}


def taken_in(beliefs: Beliefs, round: int) -> Beliefs:
    def changed(report: ReplicaReport) -> ReplicaReport:
        if report.round == round:
            return evolve(report, is_taken_in=True)
        if round in report.rivals:
            return evolve(report, is_outdated=True, rivals=frozenset())
        return report

    return frozenset(map(changed, beliefs))


def closed(beliefs: Beliefs, round: int) -> Beliefs:
    def changed(report: ReplicaReport) -> ReplicaReport:
        if report.round == round:
            return evolve(report, round=None)
        return evolve(report, rivals=report.rivals - {round}) if round in report.rivals else report

    return frozenset(map(changed, beliefs))


def aged(beliefs: Iterable[ReplicaReport], ms: int, cache_ms: int | None) -> Beliefs:
    """Without a cache, a length is forgotten as soon as its round is over."""

    def changed(report: ReplicaReport) -> ReplicaReport:
        if report.round is not None or report.says in ("dead", "nothing"):
            return report
        if cache_ms is None or report.age_ms + ms > cache_ms:
            return ReplicaReport(report.replica, "nothing", rivals=report.rivals)
        return evolve(report, age_ms=report.age_ms + ms) if ms else report

    return frozenset(changed(report) for report in beliefs if not report.is_outdated)
