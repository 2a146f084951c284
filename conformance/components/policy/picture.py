"""Which class serves each family and bucket, under the file in force."""

from collections.abc import Iterator

from markupsafe import Markup

from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.picture import Picture, from_ledgers
from schedref.invariants.policy.ledger import PolicyLedger
from schedref.invariants.text import listing
from schedref.model.policy.grammar import Profile


def _profiles(ledger: PolicyLedger) -> dict[str, Profile]:
    if ledger.file is None or ledger.file.errors:
        return {}
    root = {"root": ledger.file.root} if ledger.file.root else {}
    return root | {f"model {name}": profile for name, profile in ledger.file.models.items()}


def _facts(ledger: PolicyLedger) -> dict[str, str]:
    return {
        f"classes of {owner}": listing(entry.settings.name for entry in profile.entries)
        for owner, profile in _profiles(ledger).items()
    } or {"profiles": "none"}


def _rows(owner: str, profile: Profile) -> Iterator[Strip]:
    names = {(entry.family, entry.bucket): entry.settings.name for entry in profile.entries}
    for family in dict.fromkeys(entry.family for entry in profile.entries if entry.family):
        pieces = [
            Piece(1, "blue pale", f"{names[family, bucket]} from {start:,}")
            for bucket, start in profile.buckets
        ]
        remark = "default" if family == profile.default_family else ""
        yield Strip(f"{owner}: {family}", pieces, len(pieces), remark=remark)


def _drawing(ledger: PolicyLedger) -> Markup:
    fallback = Strip("any model", [Piece(1, "quiet pale", "the fallback class")], 1)
    rows = [row for each in _profiles(ledger).items() for row in _rows(*each)]
    return strips("Classes by family and uncached tokens", rows or [fallback])


PICTURE = Picture(_facts, from_ledgers(_drawing))
