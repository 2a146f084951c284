"""What a router may believe about a replica, going by the news that has reached it.

A router may take in an answer at any time from its arrival to its round's deadline, and may act
on it until the round ends. So several pieces of news can stand side by side. One is outdated only
by news that arrived after its round had ended, and that the router has certainly taken in.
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
    # The rounds that have brought later news, not yet taken in.
    rivals: frozenset[int] = frozenset()
    is_outdated: bool = False


Beliefs = frozenset[ReplicaReport]


def arrived(beliefs: Beliefs, news: ReplicaReport) -> Beliefs:
    """Only news of a round can come to outdate other news."""
    if news.round is None:
        return beliefs | {news}
    return frozenset(
        evolve(old, rivals=old.rivals | {news.round})
        if old.replica == news.replica and old.round is None and not old.is_outdated
        else old
        for old in beliefs
    ) | {news}


def taken_in(beliefs: Beliefs, round: int) -> Beliefs:
    def changed(news: ReplicaReport) -> ReplicaReport:
        if news.round == round:
            return evolve(news, is_taken_in=True)
        return evolve(news, is_outdated=True, rivals=frozenset()) if round in news.rivals else news

    return frozenset(map(changed, beliefs))


def closed(beliefs: Beliefs, round: int) -> Beliefs:
    def changed(news: ReplicaReport) -> ReplicaReport:
        if news.round == round:
            return evolve(news, round=None)
        return evolve(news, rivals=news.rivals - {round}) if round in news.rivals else news

    return frozenset(map(changed, beliefs))


def aged(beliefs: Iterable[ReplicaReport], ms: int, cache_ms: int | None) -> Beliefs:
    """Without a cache, a length is forgotten as soon as its round is over."""

    def changed(news: ReplicaReport) -> ReplicaReport:
        if news.round is not None or news.says in ("dead", "nothing"):
            return news
        if cache_ms is None or news.age_ms + ms > cache_ms:
            return ReplicaReport(news.replica, "nothing", rivals=news.rivals)
        return evolve(news, age_ms=news.age_ms + ms) if ms else news

    return frozenset(changed(news) for news in beliefs if not news.is_outdated)
